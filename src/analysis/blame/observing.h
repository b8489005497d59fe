/* Serves the observer in the analysis's options. */
#pragma once

#include "analysis/blame/blamed.h"
#include "analysis/timeline/tracker.h"

void sb_observe_meeting(const struct sb_analysis_options *options,
                        const struct sb_process *identity);

struct sb_observing;

/* Returns NULL if there is no observer, which all the others accept. */
struct sb_observing *sb_observe_begin(struct sb_tracker *tracker);

/* `call` is a step of `blamed`. */
void sb_observe_launch(struct sb_observing *observing, const struct sb_call *call,
                       const struct sb_blamed *blamed);

/* The last part of `blamed` began at from_ns and is a wait for `op`, or for its node `activity`. */
void sb_observe_share(struct sb_observing *observing, const struct sb_call *call,
                      const struct sb_blamed *blamed, const struct sb_op *op,
                      const struct sb_activity *activity, uint64_t from_ns);

void sb_observe_call(struct sb_observing *observing, const struct sb_blamed *blamed, uint32_t range,
                     uint32_t defined_range);
void sb_observe_idle(struct sb_observing *observing, const struct sb_host_stretch *stretch);
void sb_observe_retirement(struct sb_observing *observing, struct sb_op *op);
void sb_observe_end(struct sb_observing *observing);
