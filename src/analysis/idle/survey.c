#include "analysis/idle/survey.h"

#include "analysis/blame/own_time.h"

#include <stdlib.h>
#include <string.h>

/* Work that was enqueued this long before the GPU ran dry was not late: that gap is the GPU's. */
#define LAUNCH_LATENCY_NS (20 * SB_US)

/* The first stretch of the time between the two that the filters let through; empty if none. */
static struct sb_interval first_chosen(struct sb_survey *survey, uint64_t from_ns, uint64_t to_ns)
{
    const struct sb_input *input = survey->tracker->input;
    from_ns = sb_max(from_ns, input->from_ns);
    to_ns = sb_min(to_ns, input->to_ns);
    if (!input->options->range || from_ns >= to_ns)
        return (struct sb_interval){from_ns, to_ns};
    struct sb_interval inside = sb_ranges_next_inside(survey->ranges, from_ns);
    return (struct sb_interval){sb_max(from_ns, inside.start_ns), sb_min(to_ns, inside.end_ns)};
}

/* Moves on to a time. What lies before it goes into a part of the account, or else into a gap. */
static void reach(struct sb_survey *survey, uint64_t to_ns, uint64_t *part_ns, uint32_t owner,
                  const struct sb_gap *gap)
{
    for (struct sb_interval chosen;
         chosen = first_chosen(survey, survey->reached_ns, to_ns), chosen.start_ns < chosen.end_ns;
         survey->reached_ns = chosen.end_ns) {
        if (part_ns) {
            *part_ns += chosen.end_ns - chosen.start_ns;
            continue;
        }
        struct sb_surveyed_thread *thread = sb_surveyed_thread(survey, owner);
        struct sb_gap *piece = SB_APPEND(thread->gaps);
        *piece = *gap;
        piece->from_ns = chosen.start_ns;
        piece->to_ns = chosen.end_ns;
    }
    survey->reached_ns = sb_max(survey->reached_ns, to_ns);
}

/* As reach, for time in which no device had work. */
static void reach_idly(struct sb_survey *survey, uint64_t to_ns, uint64_t *part_ns, uint32_t owner,
                       const struct sb_gap *gap)
{
    for (; survey->next_startup < survey->startups.count; survey->next_startup++) {
        struct sb_interval call = survey->startups.items[survey->next_startup];
        reach(survey, sb_min(call.start_ns, to_ns), part_ns, owner, gap);
        reach(survey, sb_min(call.end_ns, to_ns), &survey->account.startup_ns, 0, NULL);
        if (call.end_ns > to_ns)
            break;
    }
    reach(survey, to_ns, part_ns, owner, gap);
}

static int by_start(const void *left, const void *right)
{
    return sb_order(((const struct sb_interval *)left)->start_ns,
                    ((const struct sb_interval *)right)->start_ns);
}

static void list_startups(struct sb_survey *survey, uint64_t until_ns)
{
    struct sb_tracker *tracker = survey->tracker;
    survey->startups.count = survey->next_startup = 0;
    SB_EACH (call, tracker->window)
        if (call->entry.entry_ns < until_ns &&
            sb_own_cause(tracker, call, sb_call_ns(call)).kind == SB_CAUSE_STARTUP)
            *SB_APPEND(survey->startups) =
                (struct sb_interval){call->entry.entry_ns, call->exit.return_ns};
    SB_EACH (thread, tracker->threads)
        if (thread->is_open && sb_call_is_startup(&thread->open))
            *SB_APPEND(survey->startups) =
                (struct sb_interval){thread->open.entry.entry_ns, SB_NEVER};
    SB_SORT(survey->startups, by_start);
}

static uint32_t main_thread_or(const struct sb_definitions *definitions, uint32_t other)
{
    for (uint32_t id = 1; id < definitions->threads.count; id++)
        if (definitions->threads.items[id].tid == definitions->process.pid)
            return id;
    return other;
}

/* The thread that is to blame if this call comes late. */
static uint32_t owner_of(struct sb_survey *survey, uint32_t thread, uint32_t stack)
{
    struct sb_input *input = survey->tracker->input;
    if (!sb_name_origin(input, stack).role)
        survey->feeder = thread;
    else if (!survey->feeder)
        survey->feeder = main_thread_or(input->definitions, thread);
    sb_surveyed_thread(survey, thread)->served = survey->feeder == thread ? 0 : survey->feeder;
    sb_surveyed_thread(survey, survey->feeder)->feeds = true;
    return survey->feeder;
}

static void reach_work(struct sb_survey *survey, const struct sb_work_run *run, uint64_t until_ns)
{
    uint32_t owner = owner_of(survey, run->thread, run->stack);
    if (run->enqueued_ns < sb_minus_or_zero(survey->busy_until_ns, LAUNCH_LATENCY_NS))
        survey->busy_until_ns = sb_max(survey->busy_until_ns, run->start_ns);
    reach(survey, sb_min(survey->busy_until_ns, until_ns), &survey->account.gpu_busy_ns, 0, NULL);
    struct sb_gap gap = {.number = survey->gap_count + 1,
                         .enqueued_ns = run->enqueued_ns,
                         .thread = run->thread,
                         .stack = run->stack};
    reach_idly(survey, sb_min(run->start_ns, until_ns), NULL, owner, &gap);
}

static void take_runs(struct sb_survey *survey, uint64_t until_ns)
{
    __typeof__(survey->runs.found) *found = &survey->runs.found;
    size_t taken = 0;
    for (; taken < found->count && found->items[taken].start_ns <= until_ns; taken++) {
        const struct sb_work_run *run = &found->items[taken];
        reach_work(survey, run, until_ns);
        survey->gap_count++;
        survey->busy_until_ns = sb_max(survey->busy_until_ns, run->end_ns);
    }
    found->count -= taken;
    if (taken)
        memmove(found->items, found->items + taken, found->count * sizeof *found->items);
    reach(survey, sb_min(survey->busy_until_ns, until_ns), &survey->account.gpu_busy_ns, 0, NULL);
}

/* With no work in sight, more is taken to come from the thread that gave the last. */
static void look_ahead(struct sb_survey *survey, uint64_t until_ns)
{
    const struct sb_op *op = sb_next_work(&survey->runs, survey->tracker);
    struct sb_work_run next = {.start_ns = until_ns, .enqueued_ns = SB_NEVER};
    if (survey->runs.found.count) {
        next = survey->runs.found.items[0];
    } else if (op) {
        next.thread = op->thread;
        next.stack = op->place.stack;
    } else {
        next.thread = survey->feeder ? survey->feeder
                                     : main_thread_or(survey->tracker->input->definitions, 1);
    }
    reach_work(survey, &next, until_ns);
}

void sb_survey_until(struct sb_survey *survey, uint64_t until_ns, bool is_last)
{
    survey->reached_ns = sb_max(survey->reached_ns, survey->tracker->input->process->start_ns);
    reach(survey, survey->first_call_ns ? sb_min(survey->first_call_ns, until_ns) : until_ns,
          &survey->account.before_ns, 0, NULL);
    list_startups(survey, until_ns);
    sb_find_work_runs(&survey->runs, survey->tracker, until_ns);
    take_runs(survey, until_ns);
    if (is_last)
        reach_idly(survey, until_ns, &survey->account.after_ns, 0, NULL);
    else
        look_ahead(survey, until_ns);
}

void sb_survey_free(struct sb_survey *survey)
{
    SB_EACH (thread, survey->threads)
        free(thread->gaps.items);
    free(survey->threads.items);
    free(survey->startups.items);
    sb_work_runs_free(&survey->runs);
}
