/* Writes text so that a POSIX shell reads it back as it was. The result is always printable and on
 * one line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* A shell drops the newlines at the end of what printf gives it, so a word that ends in one needs
 * this in front of its command. */
#define SB_SHELL_NEWLINE_SETUP "nl=$(printf '\\n.') && "

/* Gives the bytes of the first character if it can be printed as it is, and 0 if it must be
 * escaped. The command passes sb_printable_bytes. The shim has libc alone, and passes the one
 * below. */
typedef size_t sb_printable_test(const char *text);
size_t sb_printable_ascii_bytes(const char *text);

/* A word, or a part of one. Returns whether it needs SB_SHELL_NEWLINE_SETUP. */
bool sb_shell_write(FILE *out, const char *text, size_t bytes, sb_printable_test *test);

/* A folder as an operand, which needs no setup. The caller frees it; NULL if memory ran out. */
char *sb_shell_folder(const char *path, sb_printable_test *test);
