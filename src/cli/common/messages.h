/* What the command says for itself, on stderr. */
#pragma once

/* Prints one line, whatever bytes its arguments hold. */
void sb_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints one line as sb_say does, and returns the exit code for bad input. */
int sb_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The path, quoted if a shell would need that. The caller frees it. */
char *sb_shell_word(const char *path);
