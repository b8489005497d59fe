/* Puts together a polling loop that is on record in several pieces. */
#pragma once

#include "analysis/timeline/tracker.h"

/* Takes a poll as it returns. If it goes on with a loop, it takes over the pieces just before it,
 * or where other calls lie between, the two pieces grow to meet them. */
void sb_join_loop(struct sb_tracker *tracker, struct sb_call *poll);

/* Notes whether the thread asks so often that someone must be waiting for the answer. */
void sb_count_poll(struct sb_tracker *tracker, const struct sb_call *call);
