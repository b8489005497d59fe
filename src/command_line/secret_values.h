/* Finds the values that follow a secret's name inside one text: a script, a URL's query, a DSN, a
 * header, JSON or YAML. It need not know which, as the signs around the name tell. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum sb_text_kind {
    SB_TEXT_ARGUMENT, /* NAME=VALUE goes on to its end */
    SB_TEXT_SCRIPT,   /* a value ends where a shell's word would */
    SB_TEXT_JOINED,   /* arguments with spaces between them, which a value may have had too */
    SB_TEXT_SOURCE,   /* a line of code, where only literals and comments can hold a secret */
};

/* Sets hidden[i] for each byte of such a value. */
void sb_mark_secret_values(const char *text, enum sb_text_kind kind, bool *hidden);

/* Whether a word of `bytes` is the next option, rather than a value that begins with a dash. */
bool sb_looks_like_option(const char *word, size_t bytes);

/* The words between an Authorization header's name and its secret. */
bool sb_is_authorization_scheme(const char *word, size_t bytes);
