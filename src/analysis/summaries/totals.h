/* Adds up blamed calls, into the result's stalls. */
#pragma once

#include "analysis/blame/blamed.h"
#include "analysis/summaries/quantiles.h"

#define SB_WORST_COUNT 5

struct sb_cause_tally {
    uint64_t largest_share_ns;
    uint64_t geometry_lead_ns;
};

/* What a stall needs while it is being added up, beside what the result keeps. */
struct sb_stall_tally {
    struct sb_quantiles later; /* all calls but the first */
    uint64_t first_entry_ns;
    uint64_t least_bytes; /* of one call */
    uint64_t most_bytes;
    SB_LIST(struct sb_cause_tally) causes;
    bool has_foreground_thread;
};

struct sb_thread_stall {
    uint32_t thread;
    size_t stall;
};

/* What all processes add to. All zeros but the result is empty. */
struct sb_tallies {
    struct sb_result *result;
    SB_LIST(struct sb_stall_tally) stalls;
    struct sb_index index;
    struct sb_range_paths range_paths;
};

/* One process's way into them. */
struct sb_totals {
    struct sb_result *result;
    struct sb_tallies *tallies;
    size_t process;
    struct sb_index thread_index;
    SB_LIST(struct sb_thread_totals) threads; /* by thread id */
    SB_LIST(struct sb_thread_stall) thread_stalls;
};

void sb_totals_add(struct sb_totals *totals, struct sb_input *input,
                   const struct sb_blamed *blamed);

/* Adds another cause of the same stall to one, and frees its lists. */
void sb_merge_cause(struct sb_cause *cause, struct sb_cause_tally *tally, struct sb_cause other,
                    struct sb_cause_tally other_tally);

/* The totals of one of the current process's threads. */
struct sb_thread_totals *sb_totals_thread(struct sb_totals *totals, uint32_t thread);

/* Moves the threads' totals into the process, once each one's `background` is set, and frees what
 * `totals` holds. */
void sb_totals_end_process(struct sb_totals *totals, struct sb_input *input);

void sb_tallies_free(struct sb_tallies *tallies);
