#include "analysis/steps/stepping.h"

#include "analysis/steps/job_steps.h"
#include "analysis/steps/series.h"
#include "analysis/steps/splitter.h"
#include "analysis/steps/steady_times.h"
#include "analysis/steps/step_times.h"

#include <stdlib.h>

/* The log is read once it has this many entries. The more it has, the longer a step can be and
 * still be explained from the first. */
#define LOG_ENTRIES 98304

/* Splitters are begun for this many of the weightiest phases, and for the latest. */
#define PHASES_FOLLOWED 2
#define MAX_SPLITTERS 6

/* Warm-up is kept from the rules if it takes this much longer than as many steady steps. */
#define MISLEADING_WARMUP_NS (50 * SB_MS)
/* It is looked for in so many rounds after the loop's first step. */
#define WARMUP_ROUNDS 12

/* A loop whose turns are shorter is a row of calls, and no loop of steps. */
#define SHORTEST_STEP_NS (20 * SB_US)

/* Other ranks keep less than the first, which speaks for the job. */
#define MOST_SLOW_STEPS_OF_OTHER_RANKS 8

struct sb_stepping {
    struct sb_tracker *tracker;
    struct sb_markers markers;
    struct sb_time_log log;
    SB_LIST(struct sb_splitter *) splitters;
    struct sb_interval warmup;
    unsigned warmup_rounds;
};

struct sb_stepping *sb_stepping_begin(struct sb_tracker *tracker)
{
    struct sb_stepping *stepping = sb_allocate(sizeof *stepping);
    stepping->tracker = tracker;
    stepping->markers.input = tracker->input;
    sb_time_log_begin(&stepping->log, tracker->input);
    return stepping;
}

void sb_stepping_take_record(struct sb_stepping *stepping, const union sb_record *record)
{
    struct sb_markers *markers = &stepping->markers;
    struct sb_occurrence seen = {.marker = SB_NO_MARKER};
    if (record->header.type == SB_RECORD_CALL)
        seen = sb_markers_take_call(markers,
                                    &stepping->tracker->threads.items[record->call.thread].open);
    else if (record->header.type == SB_RECORD_RETURN)
        sb_markers_take_return(markers, &record->returned);
    else if (record->header.type == SB_RECORD_RANGE_BEGIN)
        seen = sb_markers_begin_range(markers, &record->range_begin);
    else if (record->header.type == SB_RECORD_RANGE_END)
        sb_markers_end_range(markers, &record->range_end);
    /* Only calls bring a round about, so ranges without any must not pile up. */
    bool has_room =
        record->header.type == SB_RECORD_CALL || stepping->log.occurrences.count < 4 * LOG_ENTRIES;
    if (seen.marker != SB_NO_MARKER && has_room)
        *SB_APPEND(stepping->log.occurrences) = seen;
}

void sb_stepping_take_call(struct sb_stepping *stepping, const struct sb_call *call,
                           const struct sb_blamed *blamed, const struct sb_cause_key *own)
{
    sb_time_log_take_call(&stepping->log, call, blamed, own);
}

void sb_stepping_take_stall(struct sb_stepping *stepping, const struct sb_blamed *blamed)
{
    sb_time_log_take_stall(&stepping->log, blamed);
}

void sb_stepping_take_idle(void *data, const struct sb_host_stretch *stretch)
{
    sb_time_log_take_idle(&((struct sb_stepping *)data)->log, stretch);
}

/* By the host's times alone, since the rules need it before anything has been blamed. */
static struct sb_interval misleading_warmup(const struct sb_markers *markers,
                                            const struct sb_step_choice *choice)
{
    const struct sb_marker *counter = &markers->all.items[choice->counter];
    uint64_t from_ns = markers->all.items[choice->opener].first_ns.items[0];
    uint64_t times_ns[SB_MARKER_TIMES];
    size_t count = counter->first_ns.count;
    for (size_t i = 0; i < count; i++)
        times_ns[i] = sb_minus_or_zero(counter->first_ns.items[i],
                                       i ? counter->first_ns.items[i - 1] : from_ns);
    size_t warmup = sb_count_warmup(times_ns, count);
    if (!warmup || warmup == count)
        return (struct sb_interval){0};
    uint64_t to_ns = counter->first_ns.items[warmup - 1];
    uint64_t mean_ns = (counter->first_ns.items[count - 1] - to_ns) / (count - warmup);
    bool misleads = to_ns >= from_ns + warmup * mean_ns + MISLEADING_WARMUP_NS;
    return misleads ? (struct sb_interval){from_ns, to_ns} : (struct sb_interval){0};
}

void sb_stepping_begin_round(struct sb_stepping *stepping, bool is_last)
{
    const struct sb_input *input = stepping->tracker->input;
    if (stepping->warmup_rounds++ >= WARMUP_ROUNDS)
        return;
    sb_step_choices choices = sb_choose_steps(&stepping->markers);
    stepping->warmup = (struct sb_interval){0};
    if (choices.count)
        stepping->warmup = misleading_warmup(&stepping->markers, choices.items);
    free(choices.items);
    uint64_t run_ns =
        sb_overlap(input->process->start_ns, input->now_ns, input->from_ns, input->to_ns);
    if (is_last && stepping->warmup.end_ns - stepping->warmup.start_ns > run_ns / 2)
        stepping->warmup = (struct sb_interval){0};
}

bool sb_stepping_is_warmup(const struct sb_stepping *stepping, uint64_t at_ns)
{
    return at_ns >= stepping->warmup.start_ns && at_ns < stepping->warmup.end_ns;
}

static void drop_lightest_splitter(struct sb_stepping *stepping)
{
    struct sb_splitter **lightest = stepping->splitters.items;
    SB_EACH (splitter, stepping->splitters)
        if ((*splitter)->choice.weight < (*lightest)->choice.weight)
            lightest = splitter;
    sb_splitter_free(*lightest);
    *lightest = stepping->splitters.items[--stepping->splitters.count];
}

static struct sb_splitter *splitter_for(struct sb_stepping *stepping,
                                        const struct sb_step_choice *choice)
{
    const struct sb_marker *all = stepping->markers.all.items;
    const struct sb_marker *counter = &all[choice->counter];
    SB_EACH (each, stepping->splitters) {
        struct sb_step_choice *held = &(*each)->choice;
        if (held->source != choice->source ||
            (held->source == SB_STEPS_BY_RANGE
                 ? held->counter != choice->counter
                 : !sb_markers_recur_together(&all[held->counter], counter)))
            continue;
        /* A call may leave the loop, as when a library turns to a kernel for longer inputs. */
        if (all[held->counter].count + 1 < counter->count)
            *held = *choice;
        held->weight = choice->weight;
        return *each;
    }
    if (stepping->splitters.count == MAX_SPLITTERS)
        drop_lightest_splitter(stepping);
    return *SB_APPEND(stepping->splitters) =
               sb_splitter_begin(choice, &stepping->markers, &stepping->log);
}

/* Returns the splitter for the weightiest choice, or NULL. */
static struct sb_splitter *follow_choices(struct sb_stepping *stepping, bool is_last)
{
    SB_EACH (splitter, stepping->splitters)
        (*splitter)->choice.weight = 0;
    sb_step_choices choices = sb_choose_steps(&stepping->markers);
    const struct sb_marker *all = stepping->markers.all.items;
    const struct sb_step_choice *latest = NULL;
    struct sb_splitter *best = NULL;
    for (size_t i = 0; i < (is_last ? sb_min(choices.count, 1) : choices.count); i++) {
        const struct sb_step_choice *choice = &choices.items[i];
        struct sb_splitter *splitter = i < PHASES_FOLLOWED ? splitter_for(stepping, choice) : NULL;
        best = best ? best : splitter;
        if (!latest || all[choice->counter].last_ns > all[latest->counter].last_ns)
            latest = choice;
    }
    if (latest)
        splitter_for(stepping, latest);
    free(choices.items);
    return best;
}

/* The work of calls that the filters leave out is logged too. It is cleared away early, so that a
 * part that they choose later has the whole log to itself. */
static bool is_due(const struct sb_time_log *log)
{
    size_t slices = sb_max(log->idle.count + log->stalls.count, log->work.count);
    return log->occurrences.count ? sb_max(log->occurrences.count, slices / 2) >= LOG_ENTRIES
                                  : slices >= LOG_ENTRIES / 8;
}

void sb_stepping_end_round(struct sb_stepping *stepping, uint64_t until_ns)
{
    struct sb_time_log *log = &stepping->log;
    if (!is_due(log))
        return;
    sb_time_log_settle(log, until_ns);
    size_t followed = stepping->splitters.count;
    follow_choices(stepping, false);
    if (stepping->splitters.count > followed && followed)
        stepping->warmup_rounds = 0;
    SB_EACH (splitter, stepping->splitters)
        sb_splitter_read(*splitter, &stepping->markers, log);
    sb_time_log_forget(log);
}

/* --range may choose only a part of each step, or of the time between them. */
static bool is_worth_telling(const struct sb_marker *opener, const struct sb_steps *steps)
{
    if (opener->last.filtered_out - opener->first.filtered_out > sb_marker_span_calls(opener) / 20)
        return false;
    return steps->count &&
           (steps->source != SB_STEPS_BY_CALLS || steps->p75_ns >= SHORTEST_STEP_NS);
}

static void report(struct sb_stepping *stepping, struct sb_splitter *splitter, sb_steps_list *job)
{
    struct sb_input *input = stepping->tracker->input;
    const struct sb_marker *opener = &stepping->markers.all.items[splitter->choice.opener];
    /* A process that still runs may be in the middle of a step. */
    if (input->process->ended || opener->ended_ns + 2 * splitter->last_ns < input->now_ns ||
        (opener->kind == SB_MARKER_RANGE && opener->ended_ns >= opener->last_ns))
        sb_splitter_end_last_step(splitter, &stepping->log);

    bool speaks_for_job = input->process->rank <= 0;
    struct sb_steps *steps = SB_APPEND(*job);
    sb_step_totals_end(&splitter->totals, input->process_index,
                       speaks_for_job ? SB_MAX_SLOW_STEPS : MOST_SLOW_STEPS_OF_OTHER_RANKS, steps);
    struct sb_origin origin = sb_name_origin(input, splitter->choice.stack);
    steps->source = splitter->choice.source;
    steps->site = splitter->choice.stack ? origin.site : NULL;
    steps->inner = origin.inner;
    steps->range = opener->range;
    steps->last_ns = splitter->last_ns ? splitter->last_ns : steps->median_ns;
    if (!is_worth_telling(opener, steps)) {
        sb_steps_clear(steps);
        job->count--;
        return;
    }
    if (!speaks_for_job) {
        sb_step_series whole = steps->series;
        steps->series =
            sb_series_reduced(&whole, sb_points_for_each(input->definitions->process.world_size));
        free(whole.items);
    }
    sb_give_steady_times(&stepping->log.causes, &splitter->totals.steady, input->result);
}

void sb_stepping_end(struct sb_stepping *stepping, sb_steps_list *job)
{
    sb_time_log_settle(&stepping->log, SB_NEVER);
    struct sb_splitter *best = follow_choices(stepping, true);
    if (best) {
        sb_splitter_read(best, &stepping->markers, &stepping->log);
        report(stepping, best, job);
    }
    SB_EACH (splitter, stepping->splitters)
        sb_splitter_free(*splitter);
    free((void *)stepping->splitters.items);
    sb_time_log_free(&stepping->log);
    sb_markers_free(&stepping->markers);
    free(stepping);
}
