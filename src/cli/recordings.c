#include "cli/recordings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int compare_names(const void *left, const void *right)
{
    const struct sb_process_files *a = left, *b = right;
    int order = strcmp(basename(a->prefix), basename(b->prefix));
    /* Of two copies of one process, the later one has more segments. */
    return order ? order
                 : (a->segment_count < b->segment_count) - (a->segment_count > b->segment_count);
}

/* A process's name has a random part, so equal names are one process, by whatever path. */
static void drop_repeats(struct sb_folder *all)
{
    SB_SORT(all->processes, compare_names);
    struct sb_process_files *items = all->processes.items;
    size_t kept = 0;
    for (size_t i = 0; i < all->processes.count; i++) {
        if (kept && strcmp(basename(items[kept - 1].prefix), basename(items[i].prefix)) == 0)
            free(items[i].prefix);
        else
            items[kept++] = items[i];
    }
    all->processes.count = kept;
}

static int add_folder(struct sb_folder *all, const char *path, struct sb_error *error)
{
    struct sb_folder folder = {0};
    int status = sb_folder_list(path, &folder, error);
    if (status == 0 && folder.processes.count == 0)
        status = sb_fail(
            error, ENODATA,
            "%s holds no recording: it is the wrong folder, or " SB_WHY_NOTHING_IS_RECORDED, path);
    SB_EACH (files, folder.processes) {
        struct sb_process_files *copy = SB_APPEND(all->processes);
        *copy = *files;
        copy->prefix = sb_duplicate(files->prefix);
    }
    sb_folder_free(&folder);
    return status;
}

int sb_analyse_folders(char *const *paths, size_t path_count,
                       const struct sb_analysis_options *options, struct sb_result **out,
                       struct sb_error *error)
{
    struct sb_folder all = {0};
    int status = 0;
    for (size_t i = 0; status == 0 && i < path_count; i++)
        status = add_folder(&all, paths[i], error);
    if (status == 0) {
        drop_repeats(&all);
        struct sb_analysis_options with_folders = *options;
        with_folders.folders = paths;
        with_folders.folder_count = path_count;
        status = sb_analyse(all.processes.items, all.processes.count, &with_folders, out, error);
    }
    for (size_t i = 0; status == 0 && i < path_count; i++)
        sb_symbols_save((*out)->symbols, paths[i]);
    sb_folder_free(&all);
    return status;
}
