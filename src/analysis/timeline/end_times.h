/* Rule 3: settles on one time for each operation's end, within the range that was seen. */
#pragma once

#include "analysis/timeline/baselines.h"
#include "analysis/timeline/timeline.h"

/* Sets start_ns and end_ns of a bounded operation, and first of its predecessors. */
void sb_resolve(struct sb_timeline *timeline, struct sb_baselines *baselines, struct sb_op *op);

/* The predecessor that ended last, resolved; op is NULL if there is none. One that is not known to
 * have ended by `limit_ns` cannot have been waited for, and its own predecessors stand in for it.
 * With a limit of SB_NEVER such a one is the answer, unresolved. */
struct sb_edge sb_last_predecessor(struct sb_timeline *timeline, struct sb_baselines *baselines,
                                   struct sb_op *op, uint64_t limit_ns);

static inline uint64_t sb_end_of(const struct sb_op *op)
{
    return !op ? 0 : op->resolved ? op->end_ns : SB_NEVER;
}
