/* Rules 4 and 5: shares a call's wait among the operations on its critical path. */
#pragma once

#include "analysis/blame/blamed.h"
#include "analysis/blame/observing.h"
#include "analysis/timeline/tracker.h"

/* Adds a part for each share, and returns their sum. */
uint64_t sb_blame_wait(struct sb_tracker *tracker, struct sb_observing *observing,
                       const struct sb_call *call, struct sb_blamed *blamed);

/* What was running, of all that a call which has not returned can wait for; or NULL. */
const struct sb_op *sb_running_for(struct sb_tracker *tracker, const struct sb_call *call);
