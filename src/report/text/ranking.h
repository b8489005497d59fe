/* Puts stalls and idle time in one order of size, and chooses how much of each to show. */
#pragma once

#include "report/text/text.h"

enum sb_form {
    SB_FORM_LEFT_OUT,
    SB_FORM_BRIEF,
    SB_FORM_FULL
};

struct sb_ranked {
    const struct sb_entry *stall; /* or else: */
    const struct sb_idle_entry *idle;
    uint64_t ns;
    uint64_t steady_ns;
    bool is_set_apart; /* the verdict is about the steady steps, and most of this is not in them */
    enum sb_form form;
};

typedef SB_LIST(struct sb_ranked) sb_ranking;

/* The caller frees the items. */
sb_ranking sb_rank_entries(const struct sb_text *text);
void sb_choose_forms(const struct sb_text *text, sb_ranking *ranking);

/* Neither start-up alone, nor background polling. */
static inline bool sb_is_stall(const struct sb_entry *entry)
{
    return entry->ns && !entry->largest->background;
}
