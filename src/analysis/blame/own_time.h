/* Rule 6: the time that a call did not spend waiting is its own, as far as that is plausible. */
#pragma once

#include "analysis/blame/blamed.h"
#include "analysis/timeline/tracker.h"

/* Adds parts that come to own_ns. */
void sb_blame_own_time(struct sb_tracker *tracker, const struct sb_call *call, uint64_t own_ns,
                       struct sb_blamed *blamed);

/* The cause of a call's own time, if it took this long. */
struct sb_cause_key sb_own_cause(struct sb_tracker *tracker, const struct sb_call *call,
                                 uint64_t own_ns);
