/* The lines of a library among which the time under one line of the user's divides. */
#pragma once

#include "support/memory.h"
#include "support/string_pool.h"
#include "symbols/symbols.h"

struct sb_inner_line {
    const struct sb_site *site; /* see sb_origin's `inner` */
    const char *via;            /* what that line called */
    uint64_t ns;
};

/* Time that passed at no such line is in none of them. */
typedef SB_LIST(struct sb_inner_line) sb_inner_lines;

/* Does nothing for a line with no site. */
void sb_add_inner_line(sb_inner_lines *lines, struct sb_inner_line line);

void sb_add_inner_lines(sb_inner_lines *lines, const sb_inner_lines *more);

/* Sorts them, largest first, and keeps as many as a report lists. */
void sb_rank_inner_lines(sb_inner_lines *lines);

/* The first of ranked lines if it has at least half of `whole_ns`, and so can stand for it. */
const struct sb_inner_line *sb_main_inner_line(const sb_inner_lines *lines, uint64_t whole_ns);

/* "transformers/generation/utils.py:2845", as a library's file names are often too common to stand
 * alone. A longer path keeps only its last folder. */
const char *sb_inner_place(struct sb_string_pool *pool, const struct sb_site *site);

/* "in Tensor.item at generation/utils.py:2845". */
const char *sb_inner_line_phrase(struct sb_string_pool *pool, const struct sb_inner_line *line);

/* "62% of it in Tensor.item at generation/utils.py:2845", for the first of ranked lines. It is
 * empty if that has too little of `whole_ns` to be worth a clause. */
const char *sb_inner_clause(struct sb_string_pool *pool, const sb_inner_lines *lines,
                            uint64_t whole_ns);
