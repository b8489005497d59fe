/* Puts a sentence together, piece by piece. */
#pragma once

#include "result/phrases.h"

/* All zeros but the pointers is empty. */
struct sb_draft {
    const struct sb_result *result;
    struct sb_string_pool *pool; /* holds the text */
    struct sb_sentence sentence;
    const struct sb_site *inner; /* the line inside a library that the sentence names, if any */
};

void sb_draft_say(struct sb_draft *draft, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The same, for the words that name what is to blame. A sentence has one such stretch. */
void sb_draft_accuse(struct sb_draft *draft, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
