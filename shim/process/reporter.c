#include "process/reporter.h"

#include "process/ancestors.h"
#include "process/job.h"
#include "support/typed.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

/* By the environment at the start, which is all that descendants can see. Empty if none. */
static char first_folder[PATH_MAX];
static pid_t own_pid;
static char own_file[PATH_MAX];
static pid_t ancestor;
static char ancestors_file[PATH_MAX];

static bool would_report(char *const *environment, char folder[PATH_MAX])
{
    bool is_wanted = true;
    sb_parse_switch(sb_variable(environment, "STALLBLAME_REPORT"), &is_wanted);
    return is_wanted && sb_job_fixed_folder(environment, folder);
}

static bool file_for(const char *folder, pid_t pid, char path[PATH_MAX])
{
    struct utsname system;
    return *folder && uname(&system) == 0 &&
           snprintf(path, PATH_MAX, "%s/.stallblame-reporter-%s-%d", folder, system.nodename, pid) <
               PATH_MAX;
}

void sb_reporter_take_new_pid(void)
{
    own_pid = file_for(first_folder, getpid(), own_file) ? getpid() : 0;
}

bool sb_reporter_prepare(void)
{
    if (!would_report(environ, first_folder))
        first_folder[0] = '\0';
    sb_reporter_take_new_pid();
    return own_pid;
}

/* A Go program exits by a bare system call, unseen. Its build's note is near its start. */
static bool is_written_in_go(pid_t pid)
{
    static const char note[] = "\4\0\0\0Go\0";
    char path[32];
    char start[4097];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return memmem(start, sb_read_small_file(path, start, sizeof start), note, sizeof note);
}

void sb_reporter_appoint(const char *folder)
{
    pid_t pid = getpid();
    for (int i = 0; i < SB_MAX_ANCESTORS && (pid = sb_preloaded_parent(pid)); i++) {
        char theirs[PATH_MAX];
        char **environment = sb_environment_of(pid);
        if (would_report(environment, theirs) && strcmp(theirs, folder) == 0 &&
            !is_written_in_go(pid))
            ancestor = pid;
        free(environment);
    }
    char text[16];
    size_t bytes = (size_t)snprintf(text, sizeof text, "%10d\n", getpid());
    struct rlimit limit; /* writing past it would raise SIGXFSZ */
    bool may_write = ancestor && file_for(folder, ancestor, ancestors_file) &&
                     getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= bytes;
    int descriptor =
        may_write ? open(ancestors_file, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600) : -1;
    if (descriptor < 0 || write(descriptor, text, bytes) != (ssize_t)bytes)
        ancestor = 0;
    if (descriptor >= 0)
        close(descriptor);
}

bool sb_reporter_is_another(void)
{
    return ancestor && access(ancestors_file, F_OK) == 0 && kill(ancestor, 0) == 0;
}

bool sb_reporter_is_appointed(void)
{
    return own_pid && own_pid == getpid() && access(own_file, F_OK) == 0;
}

const char *sb_reporter_claim_report(pid_t *descendant)
{
    char text[16];
    if (!sb_reporter_is_appointed())
        return NULL;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    sb_read_small_file(own_file, text, sizeof text);
    *descendant = (pid_t)strtol(text, NULL, 10);
    return unlink(own_file) == 0 && *descendant > 0 ? first_folder : NULL;
}
