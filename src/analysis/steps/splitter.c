#include "analysis/steps/splitter.h"

#include <stdlib.h>

/* A shorter delay at the top of the loop stays with the step before. */
#define LEAST_MOVED_NS (5 * SB_MS)
#define LEAST_MOVED_ONE_IN 4

/* How far the splitter has got in a log. */
struct reading {
    struct sb_splitter *splitter;
    const struct sb_time_log *log;
    uint32_t opener_stack; /* 0 for a range */
    size_t next_slice;
    size_t next_stall;
    sb_time_slices open_stalls;
    uint64_t reached_ns;
};

static bool has(const struct sb_occurrence *occurrence, uint32_t marker)
{
    return occurrence->marker == marker || occurrence->transition == marker;
}

static uint64_t since_start(const struct sb_time_log *log, uint64_t at_ns)
{
    return sb_minus_or_zero(at_ns, log->input->process->start_ns);
}

/* An earlier log may have been read before this marker was known to count steps. */
static void add_earlier_steps(struct sb_splitter *splitter, const struct sb_marker *counter,
                              const struct sb_time_log *log)
{
    uint64_t earlier = counter->count;
    uint64_t next_ns = counter->last_ns;
    for (size_t i = log->occurrences.count; i--;) {
        if (has(&log->occurrences.items[i], splitter->choice.counter)) {
            earlier--;
            next_ns = log->occurrences.items[i].at_ns;
        }
    }
    const uint64_t *times_ns = counter->first_ns.items;
    uint64_t timed = sb_min(earlier, counter->first_ns.count - 1);
    for (size_t i = 0; i < timed; i++)
        sb_step_totals_add(&splitter->totals, since_start(log, times_ns[i]),
                           splitter->last_ns = times_ns[i + 1] - times_ns[i], NULL);
    if (earlier > timed)
        sb_step_totals_skip(&splitter->totals, since_start(log, times_ns[timed]),
                            sb_minus_or_zero(next_ns, times_ns[timed]), earlier - timed);
}

struct sb_splitter *sb_splitter_begin(const struct sb_step_choice *choice,
                                      const struct sb_markers *markers,
                                      const struct sb_time_log *log)
{
    struct sb_splitter *splitter = sb_allocate(sizeof *splitter);
    splitter->choice = *choice;
    splitter->totals.causes = &log->causes;
    add_earlier_steps(splitter, &markers->all.items[choice->counter], log);
    return splitter;
}

/* A stall is logged when it ends, so the first reading of a log may get one that began earlier. */
static void add_stalls(struct reading *reading, uint64_t to_ns, struct sb_breakdown *breakdown)
{
    const sb_time_slices *stalls = &reading->log->stalls;
    for (;
         reading->next_stall < stalls->count && stalls->items[reading->next_stall].from_ns < to_ns;
         reading->next_stall++)
        *SB_APPEND(reading->open_stalls) = stalls->items[reading->next_stall];
    size_t kept = 0;
    SB_EACH (stall, reading->open_stalls) {
        if (breakdown)
            sb_breakdown_add(breakdown, stall->cause,
                             sb_overlap(stall->from_ns, stall->to_ns, reading->reached_ns, to_ns));
        if (stall->to_ns > to_ns)
            reading->open_stalls.items[kept++] = *stall;
    }
    reading->open_stalls.count = kept;
}

/* Gives the time up to `to_ns` to a breakdown, or to none. */
static void advance(struct reading *reading, uint64_t to_ns, struct sb_breakdown *breakdown)
{
    const sb_time_slices *slices = &reading->log->slices;
    to_ns = sb_clamp(to_ns, reading->reached_ns, reading->log->until_ns);
    uint64_t from_ns = sb_max(reading->reached_ns, reading->splitter->began_ns);
    for (; reading->next_slice < slices->count; reading->next_slice++) {
        const struct sb_time_slice *slice = &slices->items[reading->next_slice];
        uint64_t ns = sb_overlap(slice->from_ns, slice->to_ns, from_ns, to_ns);
        if (breakdown && ns)
            sb_breakdown_add(breakdown, slice->cause, ns);
        if (slice->to_ns > to_ns)
            break;
    }
    add_stalls(reading, to_ns, breakdown);
    reading->reached_ns = to_ns;
}

static bool is_at_top_of_loop(const struct reading *reading, const struct sb_step_cause *cause)
{
    return cause->shown.activity == SB_HOST_ACTIVITY_DATA_LOADING ||
           (!cause->shown.after &&
            sb_stack_comes_first(reading->log->input, cause->stack, reading->opener_stack));
}

/* The idle time just before a step's first call that was spent above that call in the loop. */
static uint64_t top_of_loop_ns(const struct reading *reading, uint64_t at_ns)
{
    const struct sb_time_log *log = reading->log;
    size_t end = reading->next_slice;
    while (end < log->slices.count && log->slices.items[end].from_ns < at_ns)
        end++;
    size_t first = end;
    while (first > reading->next_slice &&
           log->causes.items[log->slices.items[first - 1].cause].shown.on_host)
        first--;
    if (first == end || log->slices.items[first].from_ns + LEAST_MOVED_NS > at_ns)
        return 0;
    uint64_t ns = 0;
    uint32_t judged = 0;
    bool is_at_top = false;
    for (const struct sb_time_slice *slice = &log->slices.items[first]; first < end;
         first++, slice++) {
        if (slice->cause != judged)
            is_at_top = is_at_top_of_loop(reading, &log->causes.items[judged = slice->cause]);
        ns += is_at_top ? sb_min(slice->to_ns, at_ns) - slice->from_ns : 0;
    }
    return ns;
}

/* A late batch delays the first call of its step, and belongs to that step. */
static uint64_t true_start_ns(struct reading *reading, uint64_t at_ns)
{
    struct sb_splitter *splitter = reading->splitter;
    if (!splitter->is_open || !reading->opener_stack)
        return at_ns;
    uint64_t *earlier_ns = splitter->top_of_loop_ns;
    uint64_t ns = top_of_loop_ns(reading, at_ns);
    uint64_t late_ns = sb_minus_or_zero(ns, sb_max(earlier_ns[0], earlier_ns[1]));
    earlier_ns[1] = earlier_ns[0];
    earlier_ns[0] = ns;
    uint64_t step_ns = at_ns - splitter->began_ns;
    bool is_late = splitter->last_ns && late_ns < step_ns &&
                   late_ns >= sb_max(LEAST_MOVED_NS, (step_ns - late_ns) / LEAST_MOVED_ONE_IN);
    return is_late ? at_ns - late_ns : at_ns;
}

static void end_step(struct sb_splitter *splitter, const struct sb_time_log *log, uint64_t end_ns)
{
    uint64_t ns = end_ns - splitter->began_ns;
    uint64_t known_ns = 0;
    SB_EACH (time, splitter->open.times)
        known_ns += log->causes.items[time->cause].is_stall ? 0 : time->ns;
    if (ns > known_ns)
        sb_breakdown_add(&splitter->open, 0, ns - known_ns);
    sb_step_totals_add(&splitter->totals, since_start(log, splitter->began_ns), ns,
                       &splitter->open.times);
    sb_breakdown_clear(&splitter->open);
}

static void resume_step(struct sb_splitter *splitter)
{
    sb_breakdown_add_all(&splitter->open, &splitter->after_work.times);
    sb_breakdown_clear(&splitter->after_work);
}

static void begin_step(struct reading *reading, uint64_t at_ns)
{
    struct sb_splitter *splitter = reading->splitter;
    at_ns = true_start_ns(reading, sb_max(at_ns, splitter->began_ns));
    advance(reading, at_ns, splitter->is_open ? &splitter->open : NULL);
    if (splitter->is_open) {
        resume_step(splitter);
        end_step(splitter, reading->log, at_ns);
        splitter->last_ns = at_ns - splitter->began_ns;
    }
    splitter->is_open = true;
    splitter->is_counted = false;
    splitter->began_ns = at_ns;
}

static void note_end_of_work(struct sb_splitter *splitter, const struct sb_markers *markers,
                             const struct sb_time_log *log)
{
    const struct sb_marker *closer = sb_closing_marker(markers, &splitter->choice);
    uint64_t host_ns = sb_max(closer->ended_ns, closer->last_ns + 1);
    /* Only the log that has that call can tell when the GPU got there. */
    if (host_ns <= splitter->worked_until_ns && closer->count == splitter->closer_count)
        return;
    resume_step(splitter);
    splitter->closer_count = host_ns <= log->until_ns ? closer->count : 0;
    splitter->worked_until_ns = sb_time_log_reached_ns(log, host_ns);
}

void sb_splitter_read(struct sb_splitter *splitter, const struct sb_markers *markers,
                      const struct sb_time_log *log)
{
    const struct sb_step_choice *choice = &splitter->choice;
    struct reading reading = {.splitter = splitter, .log = log};
    if (choice->source != SB_STEPS_BY_RANGE)
        reading.opener_stack = choice->stack;
    for (size_t i = 0; i < log->due; i++) {
        const struct sb_occurrence *occurrence = &log->occurrences.items[i];
        bool counts = has(occurrence, choice->counter);
        if ((counts || has(occurrence, choice->opener)) &&
            (!splitter->is_open || splitter->is_counted))
            begin_step(&reading, occurrence->at_ns);
        splitter->is_counted |= counts;
    }
    if (splitter->is_open) {
        note_end_of_work(splitter, markers, log);
        advance(&reading, splitter->worked_until_ns, &splitter->open);
        advance(&reading, log->until_ns, &splitter->after_work);
    }
    free(reading.open_stalls.items);
}

void sb_splitter_end_last_step(struct sb_splitter *splitter, const struct sb_time_log *log)
{
    if (splitter->is_open && splitter->is_counted)
        end_step(splitter, log, sb_max(splitter->worked_until_ns, splitter->began_ns));
    splitter->is_open = false;
}

void sb_splitter_free(struct sb_splitter *splitter)
{
    sb_step_totals_free(&splitter->totals);
    sb_breakdown_free(&splitter->open);
    sb_breakdown_free(&splitter->after_work);
    free(splitter);
}
