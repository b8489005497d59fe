/* Accounts for one process's time, and blames the GPU's idle part on the host's lines. Samples are
 * taken as they are read; the rest goes in rounds, with the calls that leave the window. */
#pragma once

#include "analysis/idle/lines.h"
#include "analysis/idle/outside_waits.h"
#include "analysis/timeline/range_tracker.h"

struct sb_idling;

/* `had_calls` says that the records begin after the process's first call. */
struct sb_idling *sb_idling_begin(struct sb_tracker *tracker, struct sb_ranges *ranges,
                                  struct sb_observing *observing, bool had_calls);

/* Has `take` told of each idle stretch as it is charged. */
void sb_idling_report_to(struct sb_idling *idling,
                         void (*take)(void *data, const struct sb_host_stretch *stretch),
                         void *data);

/* Sees each record after the tracker has. */
void sb_idling_take_record(struct sb_idling *idling, const union sb_record *record);
size_t sb_idling_samples_held(const struct sb_idling *idling);

/* A round has the calls that returned by `until_ns`; the last one ends with the recording. */
void sb_idling_begin_round(struct sb_idling *idling, uint64_t until_ns, bool is_last);

/* The round's next wait outside CUDA that was over by a time, or NULL. */
const struct sb_outside_wait *sb_idling_next_wait(struct sb_idling *idling, uint64_t by_ns);

/* What lay between a driver call and its thread's previous one. */
enum sb_lead_in {
    SB_LEAD_IN_PROGRAM,
    SB_LEAD_IN_RUNTIME, /* both are steps of one runtime call */
    SB_LEAD_IN_STARTUP, /* and that was starting CUDA */
};

/* Charges the idle time up to the call's return. The stretches hold until the next call. */
struct sb_host_time sb_idling_take_call(struct sb_idling *idling, const struct sb_call *call,
                                        enum sb_lead_in lead_in);

void sb_idling_end_round(struct sb_idling *idling);

/* Operations that ended from this time on are still needed. */
uint64_t sb_idling_needs_from_ns(const struct sb_idling *idling);

/* After the last round, and once the process has its covered_ns. Frees `idling`. Returns whether
 * waits outside CUDA could be seen. */
bool sb_idling_end(struct sb_idling *idling, struct sb_idle_lines *lines);
