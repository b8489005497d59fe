/* What was in flight when a device faulted. */
#pragma once

#include "analysis/pass.h"
#include "recording/reader/reader.h"

/* Must see each record before the timeline does, which forgets the work that a fault ends. */
void sb_watch_for_fault(struct sb_pass *pass, const union sb_record *record);

/* Call after the last record. */
void sb_finish_fault(struct sb_pass *pass);

/* Whether the operation died in the fault, if there was one. */
bool sb_was_lost_in_fault(const struct sb_pass *pass, const struct sb_op *op);
