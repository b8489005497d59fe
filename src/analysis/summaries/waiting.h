/* What was unfinished when a process's recording ended: its threads' calls and the GPU's work. */
#pragma once

#include "analysis/summaries/faults.h"
#include "analysis/summaries/totals.h"
#include "recording/reader/reader.h"

/* How a process's recording ended. All zeros but the pointers is one that has seen nothing. */
struct sb_exit_watch {
    struct sb_tracker *tracker;
    struct sb_totals *totals;
    struct sb_fault_watch faults;
    struct sb_end_record end; /* all zeros if there was none */
    bool exited;
    bool is_unwatched; /* it had no watcher, so no work was seen to end */
};

/* Sees each record before any other stage does. */
void sb_watch_for_exit(struct sb_exit_watch *watch, const union sb_record *record);

/* Call once, after the last call has been blamed and before the open ones are released. */
void sb_list_unfinished(struct sb_exit_watch *watch);

/* For a caller who knows that a process lived until alive_ns, on its host's clock. Its recording
 * has no heartbeat before its first GPU work, or while it is stopped. */
void sb_extend_waits(struct sb_result *result, size_t process, uint64_t alive_ns);
