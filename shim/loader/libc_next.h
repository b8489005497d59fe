/* The functions of libc's that the shim stands in front of. */
#pragma once

#include <signal.h>

struct sb_libc {
    void (*exit_at_once)(int status);
    int (*execve)(const char *path, char *const *words, char *const *environment);
    int (*execvpe)(const char *name, char *const *words, char *const *environment);
    int (*fexecve)(int descriptor, char *const *words, char *const *environment);
    int (*sigaction)(int number, const struct sigaction *action, struct sigaction *previous);
    sighandler_t (*sigset)(int number, sighandler_t handler);
    sighandler_t (*sysv_signal)(int number, sighandler_t handler);
    sighandler_t (*signal)(int number, sighandler_t handler);
};

/* They are found as the shim loads, since a signal handler or a vfork's child cannot use the
 * loader. */
const struct sb_libc *sb_libc(void);
