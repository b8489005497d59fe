/* What a diff says of the steps, as text. Each writes nothing unless they were compared. */
#pragma once

#include "compare/change.h"
#include "report/text/text.h"

/* Adds the sentence on the median step, which the caller ends. */
void sb_add_step_verdict(struct sb_text *text, const struct sb_step_diff *steps,
                         enum sb_style style);

/* The runs' lengths and tails, and the parts of a step that changed. Returns how many of those it
 * left out. */
size_t sb_write_step_changes(struct sb_text *text, const struct sb_step_diff *steps, size_t limit);
