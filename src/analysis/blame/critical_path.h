/* The small timeline of one call: where the operations that it waited for lay, and their
 * contenders. Its size has a bound, however many there were. */
#pragma once

#include "analysis/blame/blamed.h"
#include "analysis/timeline/tracker.h"

/* Where the operation that has this share lay; or with an activity record, where that part of it
 * lay. */
struct sb_placement sb_placement_of(const struct sb_tracker *tracker, const struct sb_op *op,
                                    const struct sb_activity *activity, struct sb_interval share);

/* Keeps it if it is among those that overlapped the call's shares for longest. */
void sb_keep_contender(const struct sb_tracker *tracker, const struct sb_op *op,
                       struct sb_interval run, uint64_t overlap_ns, struct sb_blamed *blamed);

/* Replaces the instance's timeline. */
void sb_keep_critical_path(struct sb_instance *instance, const struct sb_blamed *blamed);

/* Drops the timelines that would only swell the report: all but the longest call's, beyond the few
 * stalls that waited most, and that one too beyond a few more. */
void sb_trim_critical_paths(struct sb_result *result);
