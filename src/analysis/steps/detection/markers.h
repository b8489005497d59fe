/* Everything whose recurrence could mark a process's steps, with how it has recurred so far. */
#pragma once

#include "analysis/operations/call.h"
#include "analysis/steps/detection/call_path.h"
#include "analysis/steps/detection/gap_histogram.h"
#include "recording/reader/record.h"

#define SB_NO_MARKER UINT32_MAX
#define SB_MARKER_TIMES 64

enum sb_marker_kind {
    SB_MARKER_CALL, /* one call path, with one kernel's name */
    /* One such call right after another. A step that is only inner loops has no call of its own,
     * but goes from one loop to the next only once. */
    SB_MARKER_TRANSITION,
    SB_MARKER_RANGE, /* the NVTX ranges whose names differ only in their counters */
    SB_MARKER_KIND_COUNT
};

/* Counts of the process's calls that enqueue or wait. */
struct sb_call_counts {
    uint64_t calls;
    uint64_t launches;
    uint64_t filtered_out; /* these are not in the other two */
};

struct sb_marker {
    enum sb_marker_kind kind;
    uint32_t traits;
    uint32_t stack;    /* of the call; for a range, of the first call in it */
    uint32_t target;   /* of a transition: the second call's marker */
    const char *range; /* interned */

    uint64_t count;
    struct sb_call_counts first; /* before its first occurrence, */
    struct sb_call_counts last;  /* and before its last */
    uint64_t last_ns;
    uint64_t ended_ns;   /* the latest return of the call, or end of the range */
    uint64_t last_gap;   /* in calls */
    uint64_t looping_ns; /* from each occurrence to the next, without pauses for other calls */
    uint64_t longest_interval_ns; /* of those */
    struct {
        uint64_t calls;
        uint64_t from_ns;
        uint64_t to_ns;
    } pause;                       /* the first gap that is about as long as the longest */
    uint64_t calls_inside;         /* of a range */
    SB_LIST(uint64_t) first_ns;    /* up to SB_MARKER_TIMES */
    struct sb_gap_histogram *gaps; /* NULL until it has recurred */

    uint32_t last_transition; /* from it, which saves looking that up in a loop */
};

/* One moment at which a marker occurred, or a call's and the transition's to it. */
struct sb_occurrence {
    uint32_t marker;
    uint32_t transition;
    uint64_t at_ns;
};

/* All zeros but the input is empty. */
struct sb_markers {
    struct sb_input *input;
    SB_LIST(struct sb_marker) all;
    struct sb_call_counts counts;
    struct sb_index index;
    size_t kind_counts[SB_MARKER_KIND_COUNT];
    SB_LIST(struct sb_call_path) paths; /* by stack */
    SB_LIST(struct sb_marked_thread) threads;
    uint32_t range_without_stack; /* its number plus one */
};

/* These two give SB_NO_MARKER for what cannot mark a step. */
struct sb_occurrence sb_markers_take_call(struct sb_markers *markers, const struct sb_call *call);
struct sb_occurrence sb_markers_begin_range(struct sb_markers *markers,
                                            const struct sb_range_begin *begin);

void sb_markers_take_return(struct sb_markers *markers, const struct sb_return_record *returned);
void sb_markers_end_range(struct sb_markers *markers, const struct sb_range_end_record *end);
void sb_markers_free(struct sb_markers *markers);

static inline uint64_t sb_marker_span_calls(const struct sb_marker *marker)
{
    return marker->last.calls - marker->first.calls;
}

/* The mean number of calls from one occurrence to the next. It must have recurred. */
static inline double sb_marker_mean_gap(const struct sb_marker *marker)
{
    return (double)sb_marker_span_calls(marker) / (double)(marker->count - 1);
}
