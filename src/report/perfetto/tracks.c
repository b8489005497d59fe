#include "report/perfetto/tracks.h"

#include "report/perfetto/labels.h"
#include "support/times.h"

#include <inttypes.h>
#include <stdlib.h>

/* An operation of no length gets the shortest slice, and may push the next along by this much. */
#define MEASURED_LEEWAY_NS SB_SHORTEST_SLICE_NS
#define INFERRED_LEEWAY_NS (10 * SB_US)

/* No GPU runs more kernels at once, so only a damaged recording needs more. */
#define MAX_LANES 256

/* A server may have a range open for each request. */
#define MAX_RANGE_LANES 4096

#define FIRST_STREAM_ORDER (1U << 24)

enum key_kind {
    KEY_HOST,
    KEY_PROCESS,
    KEY_CALLS,
    KEY_RANGES,
    KEY_IDLE,
    KEY_STREAM,
    KEY_STARTED_RANGES,
};

static uint64_t *origin_of(struct sb_tracks *tracks, const struct sb_process *process)
{
    size_t known = tracks->origins_ns.count;
    uint64_t *origin_ns =
        SB_ITEM_FOR(&tracks->index, SB_KEY(KEY_HOST, SB_WORD(process->host)), tracks->origins_ns);
    if (tracks->origins_ns.count > known)
        *origin_ns = process->start_ns;
    return origin_ns;
}

void sb_tracks_meet(struct sb_tracks *tracks, const struct sb_process *process)
{
    uint64_t *origin_ns = origin_of(tracks, process);
    *origin_ns = sb_min(*origin_ns, process->start_ns);
}

static char *name_of(const struct sb_process *process)
{
    char rank[32] = "";
    if (process->rank >= 0)
        snprintf(rank, sizeof rank, "rank %" PRId32 ": ", process->rank);
    return sb_quote(sb_format("%s%.80s (pid %" PRIu32 " on %s)", rank,
                              process->command ? process->command : "?", process->pid,
                              process->host ? process->host : "?"));
}

void sb_tracks_turn_to(struct sb_tracks *tracks, const struct sb_process *process)
{
    struct sb_traced_process *traced =
        SB_ITEM_FOR(&tracks->index,
                    SB_KEY(KEY_PROCESS, SB_WORD(process->host), process->pid, process->start_ns),
                    tracks->processes);
    if (!traced->pid) {
        char *name = name_of(process);
        *traced = (struct sb_traced_process){
            .real_pid = process->pid,
            .pid = sb_trace_add_process(tracks->trace, process->pid, name, tracks->processes.count),
            .origin_ns = *origin_of(tracks, process),
        };
        free(name);
    }
    tracks->current = *traced;
}

uint64_t sb_tracks_time(const struct sb_tracks *tracks, uint64_t host_ns)
{
    return sb_minus_or_zero(host_ns, tracks->current.origin_ns);
}

static struct sb_track thread_track(struct sb_tracks *tracks, struct sb_seen_thread thread,
                                    enum key_kind kind, uint32_t domain)
{
    uint32_t pid = tracks->current.pid;
    struct sb_track *track =
        SB_ITEM_FOR(&tracks->index, SB_KEY(kind, pid, thread.tid, domain), tracks->threads);
    if (track->tid)
        return *track;
    const char *what = kind == KEY_RANGES ? "NVTX ranges of "
                       : kind == KEY_IDLE ? "GPU idle, waiting for "
                                          : "";
    bool is_main = thread.tid == tracks->current.real_pid;
    uint32_t wanted_id = kind != KEY_CALLS ? 0 : is_main ? pid : thread.tid == pid ? 0 : thread.tid;
    char *name =
        sb_quote(sb_format("%s%s (tid %" PRIu32 ")%s", what, thread.name ? thread.name : "thread",
                           thread.tid, domain ? ", in a named domain" : ""));
    uint64_t order =
        (is_main ? 0 : 3 * (uint64_t)thread.tid) + (kind != KEY_RANGES) + (kind == KEY_IDLE);
    *track = sb_trace_add_track(tracks->trace, pid, wanted_id, name, order);
    free(name);
    return *track;
}

struct sb_track sb_track_of_calls(struct sb_tracks *tracks, struct sb_seen_thread thread)
{
    return thread_track(tracks, thread, KEY_CALLS, 0);
}

struct sb_track sb_track_of_ranges(struct sb_tracks *tracks, struct sb_seen_thread thread)
{
    return thread_track(tracks, thread, KEY_RANGES, 0);
}

struct sb_track sb_track_of_idle(struct sb_tracks *tracks, struct sb_seen_thread thread)
{
    return thread_track(tracks, thread, KEY_IDLE, 0);
}

static struct sb_lane *add_lane(struct sb_tracks *tracks, struct sb_stream_lanes *stream,
                                const struct sb_seen_operation *operation)
{
    struct sb_lane *lane = SB_APPEND(stream->lanes);
    char number[32] = "";
    if (stream->lanes.count > 1)
        snprintf(number, sizeof number, ", row %zu", stream->lanes.count);
    char *name =
        sb_quote(sb_format("stream %" PRIu64 " (GPU %" PRIu32 "%s%s)", operation->stream,
                           operation->device, operation->in_graph ? ", graph nodes" : "", number));
    lane->track = sb_trace_add_track(tracks->trace, tracks->current.pid, 0, name,
                                     FIRST_STREAM_ORDER + (size_t)(stream - tracks->streams.items));
    free(name);
    return lane;
}

struct sb_placed sb_place_operation(struct sb_tracks *tracks,
                                    const struct sb_seen_operation *operation)
{
    struct sb_stream_lanes *stream =
        SB_ITEM_FOR(&tracks->index,
                    SB_KEY(KEY_STREAM, tracks->current.pid, operation->device, operation->stream,
                           operation->in_graph),
                    tracks->streams);
    uint64_t start_ns = sb_tracks_time(tracks, operation->start_ns);
    uint64_t leeway_ns =
        operation->timing == SB_TIMING_MEASURED ? MEASURED_LEEWAY_NS : INFERRED_LEEWAY_NS;
    size_t row = 0;
    while (row < stream->lanes.count && row + 1 < MAX_LANES &&
           stream->lanes.items[row].free_from_ns > start_ns + leeway_ns)
        row++;
    struct sb_lane *lane =
        row < stream->lanes.count ? &stream->lanes.items[row] : add_lane(tracks, stream, operation);
    start_ns = sb_max(start_ns, lane->free_from_ns);
    lane->free_from_ns =
        sb_max(sb_tracks_time(tracks, operation->end_ns), start_ns + SB_SHORTEST_SLICE_NS);
    return (struct sb_placed){lane->track, start_ns, lane->free_from_ns};
}

struct sb_placed sb_place_range(struct sb_tracks *tracks, const struct sb_seen_range *range)
{
    uint64_t start_ns = sb_tracks_time(tracks, range->begin_ns);
    uint64_t end_ns = sb_tracks_time(tracks, range->end_ns);
    if (!range->is_started)
        return (struct sb_placed){thread_track(tracks, range->thread, KEY_RANGES, range->domain),
                                  start_ns, end_ns};
    uint32_t pid = tracks->current.pid;
    struct sb_stream_lanes *rows =
        SB_ITEM_FOR(&tracks->index, SB_KEY(KEY_STARTED_RANGES, pid), tracks->streams);
    size_t row = 0;
    while (row < rows->lanes.count && row + 1 < MAX_RANGE_LANES &&
           rows->lanes.items[row].free_from_ns > start_ns)
        row++;
    struct sb_lane *lane = SB_ITEM_AT(rows->lanes, row);
    if (!lane->track.tid) {
        char *name = sb_quote(row ? sb_format("NVTX ranges of the process, row %zu", row + 1)
                                  : sb_duplicate("NVTX ranges of the process"));
        lane->track = sb_trace_add_track(tracks->trace, pid, 0, name, 0);
        free(name);
    }
    start_ns = sb_max(start_ns, lane->free_from_ns);
    lane->free_from_ns = sb_max(end_ns, start_ns);
    return (struct sb_placed){lane->track, start_ns, lane->free_from_ns};
}

void sb_tracks_free(struct sb_tracks *tracks)
{
    SB_EACH (stream, tracks->streams)
        free(stream->lanes.items);
    free(tracks->streams.items);
    free(tracks->threads.items);
    free(tracks->processes.items);
    free(tracks->origins_ns.items);
    sb_index_clear(&tracks->index);
}
