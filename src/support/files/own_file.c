#include "support/files/own_file.h"

#include "support/files/regular_file.h"
#include "support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_COUNT 8

static char *name_number(const char *default_name, unsigned number)
{
    return number == 0   ? sb_duplicate(default_name)
           : number == 1 ? sb_format("stallblame-%s", default_name)
                         : sb_format("stallblame-%u-%s", number, default_name);
}

static char *path_number(const struct sb_own_file *file, unsigned number)
{
    char *name = name_number(file->name, number);
    char *path = sb_format("%s/%s", file->folder, name);
    free(name);
    return path;
}

static bool holds_ours(const struct sb_own_file *file, const char *path, bool may_be_link)
{
    struct stat status;
    if (!file->is_ours || lstat(path, &status) < 0 || (S_ISLNK(status.st_mode) && !may_be_link))
        return false;
    int descriptor = sb_open_regular_file(path);
    if (descriptor < 0)
        return false;
    bool is_ours = file->is_ours(descriptor, file->data);
    close(descriptor);
    return is_ours;
}

static char *find(const struct sb_own_file *file, bool may_be_link)
{
    for (unsigned number = 0; number < NAME_COUNT; number++) {
        char *path = path_number(file, number);
        if (holds_ours(file, path, may_be_link))
            return path;
        free(path);
    }
    return NULL;
}

/* Tools that store data turn files into links. Those can be read, but we never made one. */
char *sb_own_file_find(const struct sb_own_file *file)
{
    char *path = find(file, false);
    return path ? path : find(file, true);
}

int sb_rename_if_free(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    /* Network file systems do not take the flag. */
    if (errno != EINVAL && errno != ENOSYS)
        return -errno;
    if (lstat(to, &(struct stat){0}) == 0)
        return -EEXIST;
    return rename(from, to) == 0 ? 0 : -errno;
}

/* Fills in the end of `draft`. On failure no file is left. */
static int write_draft(char *draft, const void *content, size_t bytes)
{
    int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0)
        return -errno;
    int status = 0;
    for (size_t done = 0; status == 0 && done < bytes;) {
        ssize_t written = write(descriptor, (const char *)content + done, bytes - done);
        status = written < 0 ? -errno : 0;
        done += (size_t)written;
    }
    if (close(descriptor) < 0 && status == 0)
        status = -errno;
    if (status < 0)
        unlink(draft);
    return status;
}

int sb_replace_file(const char *path, const void *content, size_t bytes)
{
    char *draft = sb_format("%s.XXXXXX", path);
    int status = write_draft(draft, content, bytes);
    if (status == 0 && rename(draft, path) < 0) {
        status = -errno;
        unlink(draft);
    }
    free(draft);
    return status;
}

/* Another of our processes may have taken a name meanwhile. */
static int give_a_name(const struct sb_own_file *file, const char *draft)
{
    int status = -EEXIST;
    for (unsigned number = 0; status == -EEXIST && number < NAME_COUNT; number++) {
        char *path = find(file, false);
        if (path)
            status = rename(draft, path) == 0 ? 0 : -errno;
        else
            status = sb_rename_if_free(draft, path = path_number(file, number));
        free(path);
    }
    return status;
}

int sb_own_file_save(const struct sb_own_file *file, const void *content, size_t bytes)
{
    char *draft = sb_format("%s/.stallblame-%s.XXXXXX", file->folder, file->name);
    int status = write_draft(draft, content, bytes);
    if (status == 0 && (status = give_a_name(file, draft)) < 0)
        unlink(draft);
    free(draft);
    return status;
}

bool sb_is_name_for(const char *name, const char *default_name)
{
    bool is_one = false;
    for (unsigned number = 0; !is_one && number < NAME_COUNT; number++) {
        char *candidate = name_number(default_name, number);
        is_one = strcmp(name, candidate) == 0;
        free(candidate);
    }
    return is_one;
}

void sb_read_start(int descriptor, char *text, size_t capacity)
{
    ssize_t bytes = pread(descriptor, text, capacity - 1, 0);
    text[bytes > 0 ? bytes : 0] = '\0';
}
