/* What the command says for itself, on stderr and by its exit code. */
#pragma once

enum sb_exit_code {
    SB_EXIT_DONE = 0,
    SB_EXIT_CHECK_FAILED = 1,
    SB_EXIT_BAD_INPUT = 2,
};

/* Prints one line, whatever bytes its arguments hold. */
void sb_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints one line as sb_say does, and returns the exit code for bad input. */
int sb_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The path, quoted if a shell would need that. The caller frees it. */
char *sb_shell_word(const char *path);
