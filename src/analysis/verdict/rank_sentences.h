/* Says which ranks held a job up, and which were missing from a collective. */
#pragma once

#include "analysis/verdict/sentence.h"

/* Puts the stragglers in the place of the verdict on the stalls, if they matter more. */
void sb_tell_stragglers(struct sb_result *result);

/* Puts the first missing collective in the verdict's place. Returns false if there is none, or if
 * it shows nothing but that some members were not recorded. */
bool sb_tell_missing(struct sb_result *result);

bool sb_missing_is_telling(const struct sb_missing *missing);
struct sb_sentence sb_missing_sentence(struct sb_string_pool *pool, const struct sb_result *result,
                                       const struct sb_missing *missing);

/* "rank 2", "ranks 0, 1 and 3", "ranks 0-6", "1,022 ranks". They must be in order. */
const char *sb_ranks_phrase(struct sb_string_pool *pool, const int32_t *ranks, size_t count);

/* How many of the absent from this one on are in the same place. */
size_t sb_absent_alike(const struct sb_missing *missing, const struct sb_absent_rank *first);

/* "ranks 2 and 3 were sleeping at train.py:9", for those that are alike. */
const char *sb_absent_phrase(struct sb_string_pool *pool, const struct sb_missing *missing,
                             const struct sb_absent_rank *first);

/* "rank 1 called Broadcast of 4 B from root 0 at train.py:9". */
const char *sb_variant_phrase(struct sb_string_pool *pool, const struct sb_call_variant *variant);
