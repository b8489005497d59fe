/* What was in flight when a device faulted. */
#pragma once

#include "analysis/timeline/tracker.h"
#include "recording/reader/reader.h"

/* All zeros but the tracker is one that has seen nothing. */
struct sb_fault_watch {
    struct sb_tracker *tracker;
    struct sb_fault fault; /* its error is NULL if there was none */
    bool has_listed_fault;
    uint32_t faulted_device;
    uint64_t ops_before_fault; /* the sequence of the last one */
};

/* Must see each record before the timeline does, which forgets the work that a fault ends. */
void sb_watch_for_fault(struct sb_fault_watch *watch, const union sb_record *record);

/* Call after the last record. */
void sb_finish_fault(struct sb_fault_watch *watch);

/* Whether the operation died in the fault, if there was one. */
bool sb_was_lost_in_fault(const struct sb_fault_watch *watch, const struct sb_op *op);
