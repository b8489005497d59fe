/* Names and source text are arbitrary bytes. These make them safe to print. */
#pragma once

#include "support/characters.h"

/* A copy with '?' for each invalid byte and unprintable character. The caller frees it. */
char *sb_printable(const char *text);
