/* Follows each stream's marks, from the launches that they cover to the polls that found them. */
#pragma once

#include "analysis/timeline/tracker.h"

/* The operation's call has returned, with a mark or with the promise of a later one. */
void sb_await_mark(struct sb_timeline *timeline, struct sb_op *op);

void sb_take_late_mark(struct sb_timeline *timeline, const struct sb_late_mark_record *record);

/* Short launches that share a mark and ran long become a group, unless CUPTI `tells_apart`. */
void sb_take_progress(struct sb_tracker *tracker, const struct sb_progress_record *progress,
                      bool tells_apart);

/* At the recording's end, the same for those that are still pending. */
void sb_group_pending_launches(struct sb_tracker *tracker);
