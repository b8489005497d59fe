/* Names and source text are arbitrary bytes. These make them safe to print. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The length of the character that starts the text, or 0 if its bytes are not valid UTF-8. */
size_t sb_utf8_decode(const char *text, uint32_t *code_point);

/* A copy with '?' for each invalid byte and unprintable character. The caller frees it. */
char *sb_printable(const char *text);
