#include "cli/recordings.h"

#include "analysis/summaries/notes.h"
#include "cli/common/report_flags.h"
#include "live/summary.h"
#include "recording/reader/jobs.h"
#include "support/progress.h"
#include "support/times.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A running job may drop the segments that were about to be read. */
#define ATTEMPTS 5

static int compare_names(const void *left, const void *right)
{
    const struct sb_process_files *a = left, *b = right;
    int order = strcmp(basename(a->prefix), basename(b->prefix));
    /* Of two copies of one process, the later one has more segments. */
    return order ? order : sb_order(b->segment_count, a->segment_count);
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

static int add_folder(struct sb_folder *all, const char *path, uint32_t job,
                      struct sb_job_choice *choice, struct sb_error *error)
{
    struct sb_folder folder = {0};
    int status = sb_folder_list(path, &folder, error);
    if (status == 0 && folder.processes.count == 0)
        status = sb_fail(
            error, ENODATA,
            "%s holds no recording: it is the wrong folder, or " SB_WHY_NOTHING_IS_RECORDED, path);
    *choice = sb_keep_job(&folder, job);
    if (status == 0 && folder.processes.count == 0)
        status = sb_fail(error, ENODATA, "%s has no job %u: it holds %u", path, job, choice->count);
    SB_EACH (files, folder.processes) {
        struct sb_process_files *copy = SB_APPEND(all->processes);
        *copy = *files;
        copy->prefix = sb_duplicate(files->prefix);
    }
    sb_folder_free(&folder);
    return status;
}

struct sb_analysis_options sb_options_for_folders(const struct sb_analysis_options *options,
                                                  char *const *paths, size_t path_count)
{
    struct sb_analysis_options completed = *options;
    completed.folders = paths;
    completed.folder_count = path_count;
    completed.show_progress = sb_progress_show;
    return completed;
}

/* A summary is of one folder, and two cannot be added up. */
static bool needs_summary(const struct sb_folder *all, const struct sb_analysis_options *options)
{
    bool needs_stacks = options->stacks && !options->stacks_are_optional;
    if (options->folder_count != 1 || needs_stacks || options->observer ||
        sb_narrowing_flag(options))
        return false;
    SB_EACH (files, all->processes)
        if (sb_has_checkpoint(files))
            return true;
    return false;
}

static bool is_one_job(const char *path)
{
    struct sb_folder folder = {0};
    sb_folder_list(path, &folder, &(struct sb_error){0});
    uint32_t count = sb_keep_job(&folder, SB_LAST_JOB).count;
    sb_folder_free(&folder);
    return count == 1;
}

static int attempt(const struct sb_analysis_options *options, struct sb_result **out,
                   struct sb_error *error)
{
    struct sb_folder all = {0};
    int status = 0;
    struct sb_job_choice among_most = {0};
    for (size_t i = 0; status == 0 && i < options->folder_count; i++) {
        struct sb_job_choice choice;
        status = add_folder(&all, options->folders[i], options->job, &choice, error);
        if (choice.count > among_most.count)
            among_most = choice;
    }
    drop_repeats(&all);
    /* A summary is of the one job that `run` recorded. */
    bool from_summary = status == 0 && needs_summary(&all, options) &&
                        (options->job != SB_ALL_JOBS || is_one_job(options->folders[0]));
    if (from_summary)
        status = sb_summary_load(options->folders[0], &all, out, error);
    if (from_summary ? status == -ENOENT : status == 0) {
        status = sb_analyse(all.processes.items, all.processes.count, options, out, error);
        for (size_t i = 0; status == 0 && i < options->folder_count; i++)
            sb_symbols_save((*out)->symbols, options->folders[i]);
    }
    if (status == 0 && among_most.count > 1)
        sb_add_note(*out, SB_LEVEL_WARNING, "other-jobs",
                    "This is job %u of %u in the folder. --job N picks another, and --job all adds "
                    "them up.",
                    among_most.number, among_most.count);
    sb_folder_free(&all);
    return status;
}

int sb_analyse_folders(char *const *paths, size_t path_count,
                       const struct sb_analysis_options *options, struct sb_result **out,
                       struct sb_error *error)
{
    struct sb_analysis_options completed = sb_options_for_folders(options, paths, path_count);
    int status = -ESTALE;
    sb_progress_begin();
    unsigned attempts = options->observer ? 1 : ATTEMPTS; /* what it was told stays told */
    for (unsigned i = 0; i < attempts && status == -ESTALE; i++)
        status = attempt(&completed, out, error);
    sb_progress_end();
    return status;
}
