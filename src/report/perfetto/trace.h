/* Writes Chrome's JSON trace format: processes, their tracks, and slices and arrows on those. */
#pragma once

#include "support/index.h"
#include "support/memory.h"

#include <stdio.h>

/* A viewer ties an arrow's end to the slice that began last before it. Arrows lie this far inside
 * their slices, so that there is no tie even if it rounds a time down by a nanosecond. */
#define SB_ARROW_INSET_NS UINT64_C(2)
#define SB_SHORTEST_SLICE_NS (2 * SB_ARROW_INSET_NS)

struct sb_track {
    uint32_t pid;
    uint32_t tid;
};

/* All zeros but `out` is an empty trace, of which nothing has been written. */
struct sb_trace {
    FILE *out;
    uint64_t event_count;
    uint64_t arrow_count;
    uint64_t first_ns;
    uint64_t last_ns; /* 0 until something has a time */
    struct sb_index taken_ids;
    uint32_t next_spare_id;
};

/* Ids must be unique across hosts, so one that is taken, or 0, is replaced by a spare one. Both
 * sorts are listed by `order`. Names are JSON strings, with their quotes. */
uint32_t sb_trace_add_process(struct sb_trace *trace, uint32_t wanted_id, const char *name,
                              uint64_t order);
struct sb_track sb_trace_add_track(struct sb_trace *trace, uint32_t pid, uint32_t wanted_id,
                                   const char *name, uint64_t order);

/* The caller writes the members of its arguments to `out`, and then closes the slice. */
void sb_trace_open_slice(struct sb_trace *trace, struct sb_track track, const char *category,
                         const char *name, uint64_t start_ns, uint64_t end_ns);
void sb_trace_close_slice(struct sb_trace *trace);

/* For slices whose end is not yet known. */
void sb_trace_push(struct sb_trace *trace, struct sb_track track, const char *category,
                   const char *name, uint64_t at_ns);
void sb_trace_pop(struct sb_trace *trace, struct sb_track track, uint64_t at_ns);

void sb_trace_arrow(struct sb_trace *trace, const char *name, struct sb_track from,
                    uint64_t from_ns, struct sb_track to, uint64_t to_ns);

/* Needs an event to have been written. */
void sb_trace_end(struct sb_trace *trace);
void sb_trace_free(struct sb_trace *trace);
