#include "report/perfetto/step_track.h"

#include "report/perfetto/labels.h"
#include "result/extra_phrases.h"
#include "support/times.h"

#include <inttypes.h>
#include <stdlib.h>

struct step_track {
    struct sb_trace *trace;
    struct sb_track track;
    uint64_t start_ns; /* of the process, on the trace's clock */
    uint64_t warmup_count;
    size_t process;
    const struct sb_steps *steps;
};

static const struct sb_slow_step *find_slow(const struct step_track *track, uint64_t index)
{
    SB_EACH (slow, track->steps->slow)
        if (slow->process == track->process && slow->index == index)
            return slow;
    return NULL;
}

static void write_causes(FILE *out, const struct sb_slow_step *slow)
{
    struct sb_string_pool pool = {0};
    fprintf(out, ",\"extra_ns\":%" PRIu64 ",\"causes\":[", slow->extra_ns);
    SB_EACH (cause, slow->causes) {
        char *phrase = sb_quote(sb_duplicate(sb_extra_cause_phrase(&pool, cause)));
        fprintf(out, "%s{\"what\":%s,\"ns\":%" PRIu64 "}", cause == slow->causes.items ? "" : ",",
                phrase, cause->ns);
        free(phrase);
    }
    fputc(']', out);
    sb_string_pool_clear(&pool);
}

static void draw_step(const struct step_track *track, uint64_t index, uint64_t from_ns,
                      uint64_t to_ns)
{
    const struct sb_slow_step *slow = find_slow(track, index);
    char *name = sb_format("\"step %" PRIu64 "%s\"", index,
                           slow                          ? " (slow)"
                           : index < track->warmup_count ? " (warm-up)"
                                                         : "");
    sb_trace_open_slice(track->trace, track->track, "step", name, track->start_ns + from_ns,
                        track->start_ns + to_ns);
    free(name);
    fprintf(track->trace->out, "\"index\":%" PRIu64, index);
    if (slow)
        write_causes(track->trace->out, slow);
    sb_trace_close_slice(track->trace);
}

/* Several steps in a row, with those among them whose own times are known. */
static void draw_several(const struct step_track *track, const struct sb_step_point *point,
                         uint64_t to_ns)
{
    char *name = sb_format("\"steps %" PRIu64 " to %" PRIu64 "\"", point->index,
                           point->index + point->count - 1);
    sb_trace_open_slice(track->trace, track->track, "step", name, track->start_ns + point->at_ns,
                        track->start_ns + to_ns);
    free(name);
    fprintf(track->trace->out, "\"count\":%" PRIu64 ",\"mean_ns\":%" PRIu64, point->count,
            point->total_ns / point->count);
    sb_trace_close_slice(track->trace);
    draw_step(track, point->max_index, point->max_at_ns,
              sb_min(point->max_at_ns + point->max_ns, to_ns));
    SB_EACH (slow, track->steps->slow)
        if (slow->process == track->process && slow->index - point->index < point->count &&
            slow->index != point->max_index)
            draw_step(track, slow->index, slow->at_ns, sb_min(slow->at_ns + slow->ns, to_ns));
}

static void draw_series(struct sb_tracks *tracks, const struct sb_process *process,
                        struct step_track track, const sb_step_series *series)
{
    if (!series->count)
        return;
    sb_tracks_turn_to(tracks, process);
    track.trace = tracks->trace;
    track.track = sb_trace_add_track(tracks->trace, tracks->current.pid, 0, "\"Steps\"", 0);
    track.start_ns = sb_tracks_time(tracks, process->start_ns);
    SB_EACH (point, *series) {
        uint64_t to_ns = sb_max(point->at_ns + point->total_ns, point->max_at_ns + point->max_ns);
        if (point + 1 < series->items + series->count)
            to_ns = sb_min(to_ns, point[1].at_ns);
        if (point->count > 1)
            draw_several(&track, point, to_ns);
        else
            draw_step(&track, point->index, point->at_ns, to_ns);
    }
}

void sb_draw_steps(struct sb_tracks *tracks, const struct sb_result *result)
{
    const struct sb_steps *steps = result->steps;
    if (!steps)
        return;
    draw_series(tracks, &result->processes.items[steps->process],
                (struct step_track){
                    .warmup_count = steps->warmup_count, .process = steps->process, .steps = steps},
                &steps->series);
    SB_EACH (other, steps->processes)
        if (other->process != steps->process)
            draw_series(tracks, &result->processes.items[other->process],
                        (struct step_track){.warmup_count = other->warmup_count,
                                            .process = other->process,
                                            .steps = steps},
                        &other->series);
}
