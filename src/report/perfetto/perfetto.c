/* The timeline, for the Perfetto UI. docs/reference/formats.md describes what it shows. */
#include "report/export.h"
#include "report/perfetto/collective_arrows.h"
#include "report/perfetto/labels.h"
#include "report/perfetto/step_track.h"
#include "report/perfetto/tracks.h"
#include "support/times.h"

#include <inttypes.h>
#include <stdlib.h>

struct perfetto {
    struct sb_trace trace;
    struct sb_tracks tracks;
    struct sb_labels labels;
    sb_member_slices collective_slices;
    bool has_inferred_times;
    bool has_inferred_ranges;
};

static const char *const timing_names[] = {
    [SB_TIMING_MEASURED] = "measured",
    [SB_TIMING_INFERRED] = "inferred",
    [SB_TIMING_ESTIMATED] = "estimated",
};

static const char *const timing_suffixes[] = {
    [SB_TIMING_MEASURED] = "",
    [SB_TIMING_INFERRED] = " (inferred)",
    [SB_TIMING_ESTIMATED] = " (estimated)",
};

static void meet_process(void *data, const struct sb_process *identity)
{
    sb_tracks_meet(&((struct perfetto *)data)->tracks, identity);
}

static void begin_process(void *data, const struct sb_process *identity)
{
    sb_tracks_turn_to(&((struct perfetto *)data)->tracks, identity);
}

static void add_text(struct perfetto *perfetto, const char *member, const char *text)
{
    if (text)
        fprintf(perfetto->trace.out, ",\"%s\":%s", member, sb_label_text(&perfetto->labels, text));
}

static void add_site(struct perfetto *perfetto, const char *member, const struct sb_site *site)
{
    if (site)
        fprintf(perfetto->trace.out, ",\"%s\":%s", member, sb_label_site(&perfetto->labels, site));
}

static void add_origin(struct perfetto *perfetto, const struct sb_cause_key *key)
{
    add_site(perfetto, "origin", key->origin);
    add_text(perfetto, "origin_kind", sb_origin_kind_name(key->origin_kind));
}

static void open_call(struct perfetto *perfetto, const struct sb_seen_call *call)
{
    struct sb_track track = sb_track_of_calls(&perfetto->tracks, call->thread);
    uint64_t entry_ns = sb_tracks_time(&perfetto->tracks, call->entry_ns);
    sb_trace_open_slice(&perfetto->trace, track, "call",
                        sb_label_text(&perfetto->labels, call->name ? call->name : "call"),
                        entry_ns, entry_ns + call->ns);
    fprintf(perfetto->trace.out, "\"site\":%s", sb_label_site(&perfetto->labels, call->site));
    add_text(perfetto, "via", call->via);
}

static void take_call(void *data, const struct sb_seen_call *call)
{
    struct perfetto *perfetto = data;
    uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT] = {0};
    for (size_t i = 0; i < call->part_count; i++)
        by_kind_ns[call->parts[i].key.kind] += call->parts[i].ns;
    open_call(perfetto, call);
    for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++)
        if (by_kind_ns[kind])
            fprintf(perfetto->trace.out, ",\"%s_ns\":%" PRIu64, sb_cause_kind_name(kind),
                    by_kind_ns[kind]);
    if (call->failed)
        fputs(",\"failed\":true", perfetto->trace.out);
    sb_trace_close_slice(&perfetto->trace);
}

static void open_operation(struct perfetto *perfetto, const struct sb_seen_operation *operation,
                           struct sb_placed placed, const char *suffix)
{
    const struct sb_cause_key *key = &operation->key;
    FILE *out = perfetto->trace.out;
    sb_trace_open_slice(&perfetto->trace, placed.track, sb_cause_kind_name(key->kind),
                        sb_label_operation(&perfetto->labels, "", key, suffix), placed.start_ns,
                        placed.end_ns);
    fprintf(out, "\"timing\":\"%s\",\"site\":%s", timing_names[operation->timing],
            sb_label_site(&perfetto->labels, key->site));
    add_origin(perfetto, key);
    add_text(perfetto, "name", key->name);
    add_text(perfetto, "range", key->range);
    if (operation->geometry) {
        const uint32_t *grid = operation->geometry->grid;
        const uint32_t *block = operation->geometry->block;
        fprintf(out, ",\"grid\":\"%ux%ux%u\",\"block\":\"%ux%ux%u\"", grid[0], grid[1], grid[2],
                block[0], block[1], block[2]);
    }
    if (operation->bytes)
        fprintf(out, ",\"bytes\":%" PRIu64, operation->bytes);
    if (operation->collective_count)
        fprintf(out, ",\"communicator\":\"%016" PRIx64 "\",\"sequence\":%" PRIu64,
                operation->collectives->communicator, operation->collectives->sequence);
    perfetto->has_inferred_times |= operation->timing != SB_TIMING_MEASURED;
}

static bool draw_stretch(struct perfetto *perfetto, const struct sb_seen_operation *operation,
                         const struct sb_seen_wait *wait, struct sb_placed stretch, bool is_queued)
{
    if (stretch.end_ns < stretch.start_ns + SB_SHORTEST_SLICE_NS)
        return false;
    enum sb_timing timing = wait->estimated                           ? SB_TIMING_ESTIMATED
                            : operation->timing == SB_TIMING_MEASURED ? SB_TIMING_MEASURED
                                                                      : SB_TIMING_INFERRED;
    sb_trace_open_slice(&perfetto->trace, stretch.track, "wait",
                        sb_label_operation(&perfetto->labels, "wait for ", &operation->key,
                                           is_queued ? " to start" : timing_suffixes[timing]),
                        stretch.start_ns, stretch.end_ns);
    fprintf(perfetto->trace.out, "\"timing\":\"%s\",\"launch_site\":%s", timing_names[timing],
            sb_label_site(&perfetto->labels, operation->key.site));
    add_origin(perfetto, &operation->key);
    add_text(perfetto, "why", wait->why);
    sb_trace_close_slice(&perfetto->trace);
    return true;
}

/* Perfetto turns an arrow round if its target began before its source, so the time before the
 * operation started is a slice of its own. Both lie after the start of the call's own arrow. */
static void draw_wait(struct perfetto *perfetto, const struct sb_seen_operation *operation,
                      struct sb_placed placed, const struct sb_seen_wait *wait)
{
    struct sb_tracks *tracks = &perfetto->tracks;
    struct sb_track track = sb_track_of_calls(tracks, wait->thread);
    uint64_t from_ns =
        sb_tracks_time(tracks, sb_max(wait->from_ns, wait->call_entry_ns + 2 * SB_ARROW_INSET_NS));
    uint64_t to_ns = sb_tracks_time(tracks, wait->to_ns);
    uint64_t started_ns = sb_clamp(placed.start_ns, from_ns, to_ns);
    draw_stretch(perfetto, operation, wait, (struct sb_placed){track, from_ns, started_ns}, true);
    if (draw_stretch(perfetto, operation, wait, (struct sb_placed){track, started_ns, to_ns},
                     false))
        sb_trace_arrow(&perfetto->trace, "wait", placed.track, placed.start_ns + SB_ARROW_INSET_NS,
                       track, to_ns - 1);
}

static void take_operation(void *data, const struct sb_seen_operation *operation)
{
    struct perfetto *perfetto = data;
    struct sb_placed placed = sb_place_operation(&perfetto->tracks, operation);
    open_operation(perfetto, operation, placed, timing_suffixes[operation->timing]);
    sb_trace_close_slice(&perfetto->trace);

    uint64_t launch_ns =
        sb_tracks_time(&perfetto->tracks, operation->launch_entry_ns) + SB_ARROW_INSET_NS;
    uint64_t arrival_ns = sb_max(placed.start_ns, launch_ns) + SB_ARROW_INSET_NS;
    if (operation->has_launch && arrival_ns < placed.end_ns &&
        placed.start_ns + SB_ARROW_INSET_NS >= launch_ns)
        sb_trace_arrow(&perfetto->trace, "launch",
                       sb_track_of_calls(&perfetto->tracks, operation->launch_thread), launch_ns,
                       placed.track, arrival_ns);
    for (size_t i = 0; i < operation->wait_count; i++)
        draw_wait(perfetto, operation, placed, &operation->waits[i]);
    for (size_t i = 0; i < operation->collective_count; i++)
        *SB_APPEND(perfetto->collective_slices) =
            (struct sb_member_slice){operation->collectives[i], placed};
}

static void open_idle(struct perfetto *perfetto, struct sb_seen_thread thread,
                      const struct sb_host_stretch *stretch)
{
    struct sb_track track = sb_track_of_idle(&perfetto->tracks, thread);
    sb_trace_open_slice(&perfetto->trace, track, "idle",
                        sb_label_stretch(&perfetto->labels, stretch),
                        sb_tracks_time(&perfetto->tracks, stretch->from_ns),
                        sb_tracks_time(&perfetto->tracks, stretch->to_ns));
    fprintf(perfetto->trace.out, "\"kind\":\"%s\"", sb_host_kind_name(stretch->kind));
    add_site(perfetto, "site", stretch->site);
    add_site(perfetto, "outer", stretch->outer);
    add_site(perfetto, "after", stretch->after);
    add_site(perfetto, "holder", stretch->holder);
    add_text(perfetto, "via", stretch->via);
    add_text(perfetto, "activity", sb_host_activity_name(stretch->activity));
    if (stretch->is_inferred)
        fputs(",\"inferred\":true", perfetto->trace.out);
}

static void take_idle(void *data, const struct sb_seen_idle *idle)
{
    struct perfetto *perfetto = data;
    open_idle(perfetto, idle->thread, idle->stretch);
    sb_trace_close_slice(&perfetto->trace);
}

static void enter_range(void *data, struct sb_seen_thread thread, const char *name, uint64_t at_ns)
{
    struct perfetto *perfetto = data;
    perfetto->has_inferred_ranges = true;
    sb_trace_push(&perfetto->trace, sb_track_of_ranges(&perfetto->tracks, thread), "range",
                  sb_label_text(&perfetto->labels, name ? name : "range"),
                  sb_tracks_time(&perfetto->tracks, at_ns));
}

static void leave_range(void *data, struct sb_seen_thread thread, uint64_t at_ns)
{
    struct perfetto *perfetto = data;
    sb_trace_pop(&perfetto->trace, sb_track_of_ranges(&perfetto->tracks, thread),
                 sb_tracks_time(&perfetto->tracks, at_ns));
}

static void close_unfinished(struct perfetto *perfetto)
{
    fputs(",\"unfinished\":true", perfetto->trace.out);
    sb_trace_close_slice(&perfetto->trace);
}

static void take_range(void *data, const struct sb_seen_range *range)
{
    struct perfetto *perfetto = data;
    struct sb_placed placed = sb_place_range(&perfetto->tracks, range);
    char *name = sb_quote(sb_duplicate(range->name));
    sb_trace_open_slice(&perfetto->trace, placed.track, "range", name, placed.start_ns,
                        placed.end_ns);
    free(name);
    fprintf(perfetto->trace.out, "\"whole_ns\":%" PRIu64, range->whole_ns);
    if (range->has_ended)
        sb_trace_close_slice(&perfetto->trace);
    else
        close_unfinished(perfetto);
}

/* What the recording ended in is drawn up to its last record. */
static void draw_unfinished(struct perfetto *perfetto, const struct sb_result *result)
{
    SB_EACH (running, result->running) {
        const struct sb_process *process = &result->processes.items[running->process];
        struct sb_seen_operation operation = {
            .key = running->key,
            .device = running->device,
            .stream = running->stream,
            .start_ns = sb_minus_or_zero(process->last_record_ns, running->for_ns),
            .end_ns = process->last_record_ns,
            .timing = SB_TIMING_INFERRED,
        };
        sb_tracks_turn_to(&perfetto->tracks, process);
        open_operation(perfetto, &operation, sb_place_operation(&perfetto->tracks, &operation),
                       " (unfinished)");
        close_unfinished(perfetto);
    }
    SB_EACH (waiting, result->waiting) {
        const struct sb_process *process = &result->processes.items[waiting->process];
        struct sb_seen_call call = {
            .thread = {.tid = waiting->tid},
            .name = waiting->call,
            .site = waiting->site,
            .via = waiting->via,
            .entry_ns = sb_minus_or_zero(process->last_record_ns, waiting->for_ns),
            .ns = waiting->for_ns,
        };
        sb_tracks_turn_to(&perfetto->tracks, process);
        open_call(perfetto, &call);
        add_text(perfetto, "on", waiting->on.name);
        close_unfinished(perfetto);
    }
    SB_EACH (away, result->away) {
        const struct sb_process *process = &result->processes.items[away->process];
        struct sb_host_stretch stretch = {
            .from_ns = sb_minus_or_zero(process->last_record_ns, away->for_ns),
            .to_ns = process->last_record_ns,
            .site = away->site,
            .via = away->via,
            .activity = away->activity,
            .kind = away->kind,
        };
        /* It reaches back to the thread's last call, which may lie before the GPU's last work. */
        if (process->account)
            stretch.from_ns = sb_max(stretch.from_ns,
                                     sb_minus_or_zero(stretch.to_ns, process->account->after_ns));
        sb_tracks_turn_to(&perfetto->tracks, process);
        open_idle(perfetto, (struct sb_seen_thread){.tid = away->tid}, &stretch);
        close_unfinished(perfetto);
    }
}

/* A slice as long as the trace is the one place where a viewer shows a sentence unasked. */
static void draw_note(struct perfetto *perfetto, uint32_t pid, const char *id, const char *text)
{
    struct sb_trace *trace = &perfetto->trace;
    struct sb_track track =
        sb_trace_add_track(trace, pid, 0, sb_label_text(&perfetto->labels, id), trace->event_count);
    sb_trace_open_slice(trace, track, "note", sb_label_text(&perfetto->labels, text),
                        trace->first_ns, trace->last_ns);
    sb_trace_close_slice(trace);
}

static void draw_notes(struct perfetto *perfetto, const struct sb_result *result)
{
    uint32_t pid = sb_trace_add_process(&perfetto->trace, 0, "\"Notes on this trace\"", 0);
    draw_note(perfetto, pid, "clock",
              perfetto->tracks.origins_ns.count > 1
                  ? "Each host keeps its own clock, which counts from the start of its first "
                    "process. Do not compare times across hosts."
                  : "Time counts from the start of the first process, on its host's clock.");
    if (perfetto->has_inferred_times)
        draw_note(perfetto, pid, "timing",
                  "An inferred operation is drawn from when it could first run to when it was seen "
                  "to end. The end of an estimated one was not seen closely. Record with --cupti "
                  "to measure both.");
    if (perfetto->has_inferred_ranges)
        draw_note(perfetto, pid, "ranges",
                  "NVTX ranges are inferred: each runs from its first CUDA call to its last, and "
                  "repeats with no other call between them are one.");
    SB_EACH (note, result->notes)
        if (note->level == SB_LEVEL_WARNING)
            draw_note(perfetto, pid, note->id, note->text);
}

static void finish(void *data, const struct sb_result *result)
{
    struct perfetto *perfetto = data;
    if (result) {
        draw_unfinished(perfetto, result);
        sb_draw_steps(&perfetto->tracks, result);
        sb_draw_collective_arrows(&perfetto->trace, &perfetto->collective_slices);
        draw_notes(perfetto, result);
        sb_trace_end(&perfetto->trace);
    }
    free(perfetto->collective_slices.items);
    sb_labels_free(&perfetto->labels);
    sb_tracks_free(&perfetto->tracks);
    sb_trace_free(&perfetto->trace);
    free(perfetto);
}

struct sb_export sb_export_perfetto(const struct sb_report_options *options, FILE *out)
{
    (void)options;
    struct perfetto *perfetto = sb_allocate(sizeof *perfetto);
    perfetto->trace.out = out;
    perfetto->tracks.trace = &perfetto->trace;
    return (struct sb_export){
        .observer = {.data = perfetto,
                     .meet_process = meet_process,
                     .begin_process = begin_process,
                     .take_call = take_call,
                     .take_operation = take_operation,
                     .take_idle = take_idle,
                     .enter_range = enter_range,
                     .leave_range = leave_range,
                     .take_range = take_range},
        .finish = finish,
    };
}
