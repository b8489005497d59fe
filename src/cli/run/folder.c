#include "cli/run/folder.h"

#include "recording/reader/recorders.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int make(struct sb_run_folder *folder, const char *path, mode_t mode)
{
    if (mkdir(path, mode) < 0)
        return -errno;
    *SB_APPEND(folder->made) = sb_duplicate(path);
    return 0;
}

static int make_fresh(struct sb_run_folder *folder)
{
    char name[64];
    struct tm local;
    time_t now = time(NULL);
    strftime(name, sizeof name, "stallblame-%Y%m%d-%H%M%S", localtime_r(&now, &local));
    int status = -EEXIST;
    for (unsigned attempt = 1; status == -EEXIST; attempt++) {
        free(folder->path);
        folder->path = attempt == 1 ? sb_duplicate(name) : sb_format("%s-%u", name, attempt);
        status = make(folder, folder->path, 0700);
    }
    return status;
}

static int make_requested(struct sb_run_folder *folder, const char *requested)
{
    char *path = folder->path = sb_duplicate(requested);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    /* If a parent cannot be made, the last mkdir would only say that it is missing. */
    int status = 0;
    for (char *slash = path; *slash && status == 0; slash++) {
        if (*slash != '/' || slash == path)
            continue;
        *slash = '\0';
        status = access(path, F_OK) == 0 ? 0 : make(folder, path, 0777);
        status = status == -EEXIST ? 0 : status;
        *slash = '/';
    }
    if (status == 0)
        status = make(folder, path, 0700);
    return status == -EEXIST ? 0 : status;
}

/* Permissions do not tell of a read-only or special file system, so try it. */
static int try_writing(const char *path)
{
    char *probe = sb_format("%s/.probe-XXXXXX", path);
    int fd = mkstemp(probe);
    int status = fd < 0 ? -errno : 0;
    if (fd >= 0) {
        close(fd);
        unlink(probe);
    }
    free(probe);
    return status;
}

static int check_unused(const char *path, int32_t rank, struct sb_error *error)
{
    bool used = false;
    /* In a job, only a process of our own rank is surely from an earlier run. One rank looks. */
    struct sb_folder listing = {0};
    int status = rank > 0 ? 0 : sb_folder_list(path, &listing, error);
    SB_EACH (files, listing.processes)
        used = used || rank < 0 || sb_recorder_rank(files, NULL) == rank;
    sb_folder_free(&listing);
    if (status == 0 && used)
        return sb_fail(error, EEXIST, "%s holds an earlier run; remove it or name another folder",
                       path);
    return status;
}

int sb_run_folder_open(const char *requested, int32_t rank, struct sb_run_folder *out,
                       struct sb_error *error)
{
    int status = requested ? make_requested(out, requested) : make_fresh(out);
    if (status == 0)
        status = try_writing(out->path);
    if (status < 0)
        return sb_fail(error, -status, "cannot record into %s: %s%s", out->path, strerror(-status),
                       requested ? "" : "; name another folder with -o");
    return check_unused(out->path, rank, error);
}

void sb_run_folder_close(struct sb_run_folder *folder)
{
    while (folder->made.count) {
        char *path = folder->made.items[--folder->made.count];
        rmdir(path);
        free(path);
    }
    free(folder->made.items);
    free(folder->path);
}
