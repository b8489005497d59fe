/* Follows which calls of one process are open, and when it last used the GPU, at the cost of a
 * glance at each new record. It only tells when to look closely, so it passes over whatever it
 * cannot read. */
#pragma once

#include "recording/folder.h"
#include "recording/reader/segment.h"
#include "support/index.h"

struct sb_open_call {
    uint32_t thread;
    uint64_t entry_ns;
    bool is_told; /* the caller's */
};

/* Starts as zeros. */
struct sb_open_calls {
    uint32_t sequence;
    size_t offset;
    uint64_t latest_ns; /* on its host's clock */
    /* When work last ended, or a thread that has given the GPU work last left a call; else 0. */
    uint64_t active_ns;
    struct sb_index feeding_threads;
    bool has_ended;
    bool stopped_early; /* the process ran on, unrecorded */
    SB_LIST(struct sb_open_call) list;
};

/* `buffer` may be shared among processes. */
void sb_open_calls_update(struct sb_open_calls *calls, const struct sb_process_files *files,
                          struct sb_segment *buffer);
