#include "recording/retention_files.h"

#include "support/times.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define CLAIM_SUFFIX ".lock"
#define REQUEST_SUFFIX ".request"
#define TAKEN_SUFFIX ".taken"

/* Whoever looks at a claim holds it for a moment. */
#define CLAIM_ATTEMPTS 10

struct path {
    char text[PATH_MAX + 16];
};

static const char *path_of(struct path *path, const char *name, const char *suffix)
{
    snprintf(path->text, sizeof path->text, "%s%s", name, suffix);
    return path->text;
}

static int open_beside(const char *name, const char *suffix, int flags)
{
    struct path path;
    return open(path_of(&path, name, suffix), flags | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0600);
}

static bool exists(const char *name, const char *suffix)
{
    struct path path;
    return access(path_of(&path, name, suffix), F_OK) == 0;
}

static void remove_beside(const char *name, const char *suffix)
{
    struct path path;
    unlink(path_of(&path, name, suffix));
}

void sb_host_claim_name(const char *folder, char name[PATH_MAX])
{
    struct utsname system = {0};
    uname(&system);
    if (snprintf(name, PATH_MAX, "%s/.stallblame-run-%s", folder, system.nodename) >= PATH_MAX)
        *name = '\0';
}

/* Some network file systems have no locks. There a claim is held for as long as its file exists. */
int sb_claim_take(const char *name)
{
    int descriptor = *name ? open_beside(name, CLAIM_SUFFIX, O_RDWR | O_CREAT | O_EXCL) : -1;
    bool is_new = descriptor >= 0;
    if (!is_new && (descriptor = open_beside(name, CLAIM_SUFFIX, O_RDWR)) < 0)
        return -1;
    for (int attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || (errno != EWOULDBLOCK && is_new))
            return descriptor;
        usleep(SB_TOTALS_RETRY_MS * 1000);
    }
    close(descriptor);
    return -1;
}

void sb_claim_drop(const char *name, int descriptor)
{
    if (descriptor < 0)
        return;
    remove_beside(name, CLAIM_SUFFIX);
    remove_beside(name, REQUEST_SUFFIX);
    remove_beside(name, TAKEN_SUFFIX);
    close(descriptor);
}

bool sb_claim_is_held(const char *name)
{
    int descriptor = open_beside(name, CLAIM_SUFFIX, O_RDONLY);
    if (descriptor < 0)
        return false;
    bool is_held = flock(descriptor, LOCK_SH | LOCK_NB) < 0;
    /* A child that was forked just now has the descriptor too. */
    if (!is_held)
        flock(descriptor, LOCK_UN);
    close(descriptor);
    return is_held;
}

void sb_claim_renew(int descriptor)
{
    if (descriptor >= 0)
        futimens(descriptor, NULL);
}

uint64_t sb_claim_stamp(const char *name)
{
    struct path path;
    struct stat status;
    bool is_there = stat(path_of(&path, name, CLAIM_SUFFIX), &status) == 0;
    return is_there ? sb_timespec_ns(status.st_mtim) : 0;
}

bool sb_totals_ask(const char *prefix)
{
    int descriptor =
        sb_claim_is_held(prefix) ? open_beside(prefix, REQUEST_SUFFIX, O_WRONLY | O_CREAT) : -1;
    if (descriptor >= 0)
        close(descriptor);
    return descriptor >= 0;
}

bool sb_totals_are_awaited(const char *prefix)
{
    if (!exists(prefix, REQUEST_SUFFIX) && !exists(prefix, TAKEN_SUFFIX))
        return false;
    if (sb_claim_is_held(prefix))
        return true;
    remove_beside(prefix, REQUEST_SUFFIX);
    return false;
}

bool sb_totals_take_request(const char *prefix)
{
    struct path request, taken;
    return access(path_of(&request, prefix, REQUEST_SUFFIX), F_OK) == 0 &&
           rename(request.text, path_of(&taken, prefix, TAKEN_SUFFIX)) == 0;
}

void sb_totals_answer(const char *prefix)
{
    remove_beside(prefix, TAKEN_SUFFIX);
}
