/* Finds one process's steps as its pass goes on. It sees each call's record as that is read, and
 * what the time went to a window later. */
#pragma once

#include "analysis/blame/blamed.h"
#include "analysis/input/host_stretch.h"
#include "analysis/timeline/tracker.h"
#include "recording/reader/record.h"

struct sb_stepping;

struct sb_stepping *sb_stepping_begin(struct sb_tracker *tracker);

/* Sees each record after the tracker has. */
void sb_stepping_take_record(struct sb_stepping *stepping, const union sb_record *record);

/* Around each round of blame, which has the calls that returned by `until_ns`. */
void sb_stepping_begin_round(struct sb_stepping *stepping, bool is_last);
void sb_stepping_end_round(struct sb_stepping *stepping, uint64_t until_ns);

/* Each driver call of the round, before its idle time is charged; each of the user's calls that
 * counts; and each idle stretch, for which `data` is the stepping. */
void sb_stepping_take_call(struct sb_stepping *stepping, const struct sb_call *call,
                           const struct sb_blamed *blamed, const struct sb_cause_key *own);
void sb_stepping_take_stall(struct sb_stepping *stepping, const struct sb_blamed *blamed);
void sb_stepping_take_idle(void *data, const struct sb_host_stretch *stretch);

/* Whether a time of this round lies in a warm-up that is long enough to mislead a finding. */
bool sb_stepping_is_warmup(const struct sb_stepping *stepping, uint64_t at_ns);

/* Once the stalls and idle lines are in the result. Adds the process's steps to the job's, if it
 * has any, and frees it all. */
void sb_stepping_end(struct sb_stepping *stepping, sb_steps_list *job);
