/* Says in one sentence where the time of one stall went. */
#pragma once

#include "analysis/verdict/sentence.h"
#include "result/entries.h"

/* What the verdict is, if that sentence is the verdict. */
struct sb_judgement {
    enum sb_verdict_kind kind;
    const struct sb_site *site;
};

/* Leaves out the full stop. */
struct sb_judgement sb_say_stall(struct sb_draft *draft, const struct sb_entry *entry);
