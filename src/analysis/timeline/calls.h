/* Takes call, return and activity records into the timeline, and decides what each call waited for.
 */
#pragma once

#include "analysis/timeline/range_tracker.h"
#include "analysis/timeline/tracker.h"

void sb_take_call(struct sb_tracker *tracker, struct sb_ranges *ranges,
                  const struct sb_call_record *record);

/* Moves the thread's open call into the window. */
void sb_take_return(struct sb_tracker *tracker, struct sb_ranges *ranges,
                    const struct sb_return_record *record);

void sb_take_activity(struct sb_tracker *tracker, const struct sb_activity_record *record);

/* These two want the records that followed the call, so they run well behind the reader. First,
 * learns the call's cost if it had nothing to wait for. */
void sb_learn_from_call(struct sb_tracker *tracker, const struct sb_call *call);

/* Then settles whether it did wait, and passes what that shows on to the operations. */
void sb_judge_call(struct sb_tracker *tracker, struct sb_call *call);

void sb_call_release(struct sb_call *call);
void sb_tracker_free(struct sb_tracker *tracker);
