#include "process/exit_report.h"

#include "command_line/shell.h"
#include "loader/installation.h"
#include "loader/symbols.h"
#include "process/reporter.h"
#include "support/typed.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct stat first_stderr;
static bool knows_first_stderr;
static int stderr_copy = -1;

__attribute__((constructor)) static void remember_stderr(void)
{
    int saved_errno = errno;
    fstat(STDERR_FILENO, &first_stderr);
    knows_first_stderr = true;
    errno = saved_errno;
}

/* A program that closes stderr may get its number back for a file of data, or a socket. */
static bool stderr_is_for_messages(void)
{
    struct stat now;
    return !knows_first_stderr || isatty(STDERR_FILENO) ||
           (fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev &&
            now.st_ino == first_stderr.st_ino);
}

/* A closed pipe on stderr, or a limit on its file's size, must not kill the program for our sake.
 */
static void write_to_stderr(const char *text, size_t bytes)
{
    sigset_t fatal;
    sigset_t before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    if (write(STDERR_FILENO, text, bytes) < 0 && (errno == EPIPE || errno == EFBIG)) {
        int raised = errno == EPIPE ? SIGPIPE : SIGXFSZ;
        sigdelset(&fatal, errno == EPIPE ? SIGXFSZ : SIGPIPE);
        if (!sigismember(&before, raised))
            sigtimedwait(&fatal, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void sb_say(const char *format, ...)
{
    char line[PATH_MAX] = "stallblame: ";
    size_t bytes = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + bytes, sizeof line - bytes - 1, format, arguments);
    va_end(arguments);
    bytes = strlen(line);
    line[bytes++] = '\n';
    if (stderr_is_for_messages())
        write_to_stderr(line, bytes);
}

static char **environment_without_preload(void)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **copy = mmap(NULL, (count + 1) * sizeof *copy, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return NULL;
    for (size_t from = 0, to = 0; from < count; from++)
        if (strncmp(environ[from], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            copy[to++] = environ[from];
    return copy;
}

/* SIGCHLD stays blocked until the child is reaped, so that no handler of the program's takes it. */
static bool run_command(char *command, const char *folder, pid_t member)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", member);
    char *quiet = stderr_copy >= 0 || stderr_is_for_messages() ? NULL : "quiet";
    char *arguments[] = {command, "at-exit", (char *)folder, pid, quiet, NULL};
    char **environment = environment_without_preload();
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child_signal, NULL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    bool is_ready = environment &&
                    (stderr_copy < 0 ||
                     posix_spawn_file_actions_adddup2(&actions, stderr_copy, STDERR_FILENO) == 0);
    pid_t child = 0;
    bool started =
        is_ready && posix_spawn(&child, command, &actions, NULL, arguments, environment) == 0;
    posix_spawn_file_actions_destroy(&actions);
    while (started && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return started;
}

static void copy_stderr(void *unused)
{
    (void)unused;
    int saved_errno = errno;
    /* libc's fcntl would ask for glibc 2.28. */
    if (sb_reporter_is_appointed() && stderr_is_for_messages())
        stderr_copy = (int)syscall(SYS_fcntl, STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    errno = saved_errno;
}

/* exit runs its thread's destructors before any handler. glibc 2.17 has none. */
void sb_keep_stderr_for_report(void)
{
    int (*at_thread_exit)(void (*)(void *), void *, void *) =
        sb_find_symbol(RTLD_DEFAULT, "__cxa_thread_atexit_impl");
    if (at_thread_exit)
        at_thread_exit(copy_stderr, NULL, &stderr_copy);
}

bool sb_report_is_wanted(int32_t rank)
{
    bool is_wanted = true;
    sb_read_switch("STALLBLAME_REPORT", &is_wanted);
    return is_wanted && rank <= 0;
}

void sb_report_at_exit(const char *folder, pid_t member)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    char command[PATH_MAX];
    char *word = sb_find_command(command) && run_command(command, folder, member)
                     ? NULL
                     : sb_shell_folder(folder, sb_printable_ascii_bytes);
    if (word)
        sb_say("the recording is in %s; read it with: stallblame report %s", word, word);
    free(word);
}
