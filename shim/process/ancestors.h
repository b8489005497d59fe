/* What /proc tells of the processes that this one descends from. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define SB_MAX_ANCESTORS 32

/* Reads as much as fits, and ends it with a zero. Returns its length. */
size_t sb_read_small_file(const char *path, char *text, size_t capacity);

/* In clock ticks. Pids repeat, above all in containers, but not together with a start time. */
unsigned long long sb_start_time(pid_t pid);

/* Its parent, if that has the shim too; else 0. A test runner that starts each test under the
 * preload is thus no part of their jobs. */
pid_t sb_preloaded_parent(pid_t pid);

/* The oldest in the line of preloaded parents that run our program, or this process. */
pid_t sb_root_process(void);

/* Whether it is an ancestor that runs our program. A signal handler may ask. */
bool sb_is_ancestor_in_program(pid_t pid);

/* The environment that it started with, in one block that the caller frees; or NULL. */
char **sb_environment_of(pid_t pid);

/* As getenv, but NULL for an empty value too. */
const char *sb_variable(char *const *environment, const char *name);
