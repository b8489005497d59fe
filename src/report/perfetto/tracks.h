/* Which track of the trace shows each process, thread and stream, and from what time it counts. */
#pragma once

#include "analysis/input/observer.h"
#include "report/perfetto/trace.h"

struct sb_traced_process {
    uint32_t real_pid;
    uint32_t pid;
    uint64_t origin_ns; /* when the first process on its host started */
};

struct sb_lane {
    struct sb_track track;
    uint64_t free_from_ns;
};

struct sb_stream_lanes {
    SB_LIST(struct sb_lane) lanes;
};

/* All zeros but `trace` is an empty set. */
struct sb_tracks {
    struct sb_trace *trace;
    struct sb_index index;
    SB_LIST(uint64_t) origins_ns; /* by host */
    SB_LIST(struct sb_traced_process) processes;
    SB_LIST(struct sb_track) threads;
    SB_LIST(struct sb_stream_lanes) streams;
    struct sb_traced_process current; /* the process that the functions below are about */
};

void sb_tracks_meet(struct sb_tracks *tracks, const struct sb_process *process);
void sb_tracks_turn_to(struct sb_tracks *tracks, const struct sb_process *process);

/* From the host's clock to the trace's. */
uint64_t sb_tracks_time(const struct sb_tracks *tracks, uint64_t host_ns);

struct sb_track sb_track_of_calls(struct sb_tracks *tracks, struct sb_seen_thread thread);
struct sb_track sb_track_of_ranges(struct sb_tracks *tracks, struct sb_seen_thread thread);
struct sb_track sb_track_of_idle(struct sb_tracks *tracks, struct sb_seen_thread thread);

struct sb_placed {
    struct sb_track track;
    uint64_t start_ns; /* on the trace's clock */
    uint64_t end_ns;
};

/* Slices of one track must not overlap, so a stream gets as many as it needs. */
struct sb_placed sb_place_operation(struct sb_tracks *tracks,
                                    const struct sb_seen_operation *operation);

/* The track for a range that need not nest. */
struct sb_placed sb_place_range(struct sb_tracks *tracks, const struct sb_seen_range *range);

void sb_tracks_free(struct sb_tracks *tracks);
