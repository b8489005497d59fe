/* Finds the name that a mistyped word most likely stands for. */
#pragma once

#include <stddef.h>

struct sb_guess {
    const char *word;
    size_t bytes;
    const char *name; /* the likeliest so far; NULL while none is near */
    size_t slips;
};

/* The word need not end after `bytes`. */
struct sb_guess sb_guess_for(const char *word, size_t bytes);

/* Keeps the name if the word is a slip of a few letters from it, or a part of it. */
void sb_guess_consider(struct sb_guess *guess, const char *name);
