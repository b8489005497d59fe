/* Ways to leave a program that run no destructor: _exit, and the exec family. */
#include "core/base.h"
#include "loader/libc_next.h"
#include "process/session.h"

#include <alloca.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

/* Ending and reporting take a few paths' worth of stack, which a signal's own may lack. */
#define LEAST_STACK_BYTES (32 << 10)

static bool has_stack_to_spare(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_ONSTACK) ||
           stack.ss_size >= LEAST_STACK_BYTES;
}

/* Python's workers and some shells always end so. With a failure, it is a way out of trouble. */
SB_EXPORT void _exit(int status)
{
    if (has_stack_to_spare())
        sb_session_end_at_exit(status == 0);
    sb_libc()->exit_at_once(status);
    __builtin_unreachable();
}

SB_EXPORT void _Exit(int status)
{
    _exit(status);
}

static int after_failure(bool had_ended, int result)
{
    int saved_errno = errno;
    if (had_ended)
        sb_session_go_on();
    errno = saved_errno;
    return result;
}

/* A search of PATH is a row of failures, none of which should show as an end. */
SB_EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    bool has_ended = sb_session_is_ours() && access(path, F_OK) == 0 && sb_session_end_for_exec();
    return after_failure(has_ended, sb_libc()->execve(path, argv, envp));
}

SB_EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
    bool has_ended = sb_session_end_for_exec();
    return after_failure(has_ended, sb_libc()->execvpe(file, argv, envp));
}

SB_EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
    bool has_ended = sb_session_end_for_exec();
    return after_failure(has_ended, sb_libc()->fexecve(fd, argv, envp));
}

/* libc's forms reach one another directly, so each needs a stand-in. */
SB_EXPORT int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

SB_EXPORT int execvp(const char *file, char *const argv[])
{
    return execvpe(file, argv, environ);
}

static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    while (va_arg(counted, char *))
        count++;
    va_end(counted);
    char **words = alloca((count + 1) * sizeof *words);
    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    return exec(path, words, has_environment ? va_arg(rest, char **) : environ);
}

SB_EXPORT int execl(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = exec_list(execve, path, arg, rest, false);
    va_end(rest);
    return result;
}

SB_EXPORT int execle(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = exec_list(execve, path, arg, rest, true);
    va_end(rest);
    return result;
}

SB_EXPORT int execlp(const char *file, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = exec_list(execvpe, file, arg, rest, false);
    va_end(rest);
    return result;
}
