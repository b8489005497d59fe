/* Words for the account and for idle time, alike in every format. A returned phrase lives in the
 * pool. */
#pragma once

#include "report/idle_entries.h"
#include "result/extra_phrases.h"

#define SB_ACCOUNT_PARTS 5

struct sb_account_part {
    const char *id; /* its field in JSON, without the unit */
    const char *words;
    uint64_t ns;
};

/* In the order of time. */
void sb_split_account(const struct sb_account *account,
                      struct sb_account_part parts[SB_ACCOUNT_PARTS]);

/* "4.10 s before CUDA, 1.40 s GPU at work, 3.70 s GPU idle" */
const char *sb_account_phrase(struct sb_string_pool *pool, const struct sb_account *account,
                              bool with_tiny_parts);

/* Its activity, or else what the thread did for nearly all its time; or NULL. */
const char *sb_idle_subject(const struct sb_idle_entry *entry);

/* Its subject and its place: "data loading at train.py:41". */
const char *sb_idle_entry_phrase(struct sb_string_pool *pool, const struct sb_idle_entry *entry);

/* What a row has beyond its entry's place: " in Tiles.__getitem__ at data.py:18", ", held at
 * log.py:7", or nothing. */
const char *sb_idle_row_detail(struct sb_string_pool *pool, const struct sb_idle_row *row);
