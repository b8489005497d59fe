/* Names and source text are arbitrary bytes. These read them as UTF-8, whatever the locale. Each
 * takes a terminated text. */
#pragma once

#include <stddef.h>

/* The bytes of the first character; 0 if it is invalid, or one that a terminal acts on: a control
 * character, or a mark that reorders text. */
size_t sb_printable_bytes(const char *text);

/* A copy with '?' for each invalid byte and unprintable character. The caller frees it. */
char *sb_printable(const char *text);

/* A copy with U+FFFD for each invalid byte. The caller frees it. */
char *sb_valid_utf8(const char *text);

/* How many columns of a terminal the first character takes. */
unsigned sb_character_columns(const char *text);

/* The length of the longest start of the text that fits, and that splits no character. */
size_t sb_utf8_prefix_bytes(const char *text, size_t most_bytes);
