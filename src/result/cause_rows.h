/* An entry's causes, rolled up into the rows that the text shows. */
#pragma once

#include "result/entries.h"
#include "result/phrases.h"

enum sb_grouping {
    SB_GROUP_AUTOMATIC, /* cause by cause, or by launching line where there are many */
    SB_GROUP_BY_LINE,
    SB_GROUP_BY_KERNEL,
    SB_GROUP_BY_RANGE,
};

struct sb_cause_row {
    const struct sb_cause *largest;
    struct sb_cause_key key; /* the largest's, as the entry sees it */
    size_t position;         /* of the largest among the entry's causes */
    size_t name_count;
    bool one_site;
    bool one_range;
    bool ambiguous;
    uint64_t ns;
    uint64_t estimated_ns;
    uint64_t queued_ns;
    uint64_t migration_ns;
    struct sb_inner_line inner; /* the one with most of its time; no site if there is none */
};

struct sb_cause_rows {
    SB_LIST(struct sb_cause_row) list; /* largest first; free(list.items) ends it */
};

/* SB_GROUP_AUTOMATIC here keeps each name and site apart. Kinds are never mixed in a row. */
struct sb_cause_rows sb_roll_up(const struct sb_entry *entry, enum sb_grouping grouping);

/* "chiefly launched" and "at llama/modeling_llama.py:67". Where a line inside a library made the
 * work, the user's line around it is added unless it is `known`. */
struct sb_place_phrase sb_row_place(struct sb_string_pool *pool, const struct sb_cause_row *row,
                                    const struct sb_site *known);

/* The largest row of that kind, or NULL. */
const struct sb_cause_row *sb_first_row(const struct sb_cause_rows *rows, enum sb_cause_kind kind);
