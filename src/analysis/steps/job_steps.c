#include "analysis/steps/job_steps.h"

#include "analysis/steps/series.h"
#include "analysis/steps/slow_steps.h"
#include "analysis/summaries/notes.h"

#include <stdlib.h>

#define POINTS_OF_ALL_PROCESSES 16384
#define LEAST_POINTS 16
#define MAX_GROUPS 32

/* Ranks that are this many steps apart still run one loop. */
#define MOST_STEPS_APART 2

size_t sb_points_for_each(size_t processes)
{
    return sb_clamp(POINTS_OF_ALL_PROCESSES / sb_max(processes, 1), LEAST_POINTS,
                    SB_MAX_STEP_POINTS);
}

static bool are_peers(const struct sb_result *result, const struct sb_steps *a,
                      const struct sb_steps *b)
{
    return result->processes.items[a->process].rank >= 0 &&
           result->processes.items[b->process].rank >= 0 &&
           sb_max(a->count, b->count) - sb_min(a->count, b->count) <= MOST_STEPS_APART;
}

/* The first rank of those whose count most have; or else the process that looped for longest. */
static struct sb_steps *representative(sb_steps_list *job, const struct sb_result *result)
{
    struct sb_steps *longest = job->items;
    const struct sb_steps *voted = longest;
    size_t lead = 0;
    SB_EACH (process, *job) {
        longest = process->steady_ns > longest->steady_ns ? process : longest;
        if (are_peers(result, voted, process))
            lead++;
        else if (lead)
            lead--;
        else
            voted = process;
    }
    SB_EACH (process, *job)
        if (lead && are_peers(result, voted, process))
            return process;
    return longest;
}

static bool awaits_ranks(const sb_step_causes *causes)
{
    return causes->count && causes->items->activity == SB_HOST_ACTIVITY_COMMUNICATION;
}

/* One rank's delay holds the others up in the same step, or in the next. */
static void offer_slow_step(struct sb_steps *steps, struct sb_slow_step *offered)
{
    struct sb_slow_step *same = NULL;
    SB_EACH (step, steps->slow)
        if (step->index == offered->index ||
            (!same && step->index == offered->index + 1 && awaits_ranks(&step->causes)))
            same = step;
    if (same && !awaits_ranks(&same->causes) && same->extra_ns >= offered->extra_ns)
        return;
    if (!same && steps->slow.count == SB_MAX_SLOW_STEPS)
        return;
    same = same ? same : SB_APPEND(steps->slow);
    struct sb_slow_step replaced = *same;
    *same = *offered;
    *offered = replaced;
}

static void offer_slow_group(struct sb_steps *steps, struct sb_slow_group *offered)
{
    struct sb_slow_group *same = NULL;
    SB_EACH (group, steps->slow_groups)
        if (sb_same_main_cause(&group->causes, &offered->causes))
            same = group;
    if (same ? same->extra_ns >= offered->extra_ns : steps->slow_groups.count == MAX_GROUPS)
        return;
    same = same ? same : SB_APPEND(steps->slow_groups);
    struct sb_slow_group replaced = *same;
    *same = *offered;
    *offered = replaced;
}

/* Waiting for other ranks is no explanation where their own slow steps make up most of it. */
static void drop_explained_waits(struct sb_steps *steps)
{
    uint64_t others_ns = 0;
    SB_EACH (group, steps->slow_groups)
        others_ns += group->process == steps->process ? 0 : group->extra_ns;
    size_t kept = 0;
    steps->slow_count = steps->slow_extra_ns = 0;
    SB_EACH (group, steps->slow_groups) {
        if (awaits_ranks(&group->causes) && others_ns >= group->extra_ns / 2) {
            free(group->causes.items);
            continue;
        }
        steps->slow_count += group->count;
        steps->slow_extra_ns += group->extra_ns;
        steps->slow_groups.items[kept++] = *group;
    }
    steps->slow_groups.count = kept;
    steps->slow_count = sb_max(steps->slow_count, steps->slow.count);
}

static void take_slow_steps_of_peers(struct sb_steps *steps, sb_steps_list *job,
                                     const struct sb_result *result)
{
    SB_EACH (peer, *job) {
        if (!peer->count || !are_peers(result, steps, peer))
            continue;
        SB_EACH (step, peer->slow)
            if (!awaits_ranks(&step->causes) && step->index >= steps->warmup_count)
                offer_slow_step(steps, step);
        SB_EACH (group, peer->slow_groups)
            if (!awaits_ranks(&group->causes) && group->last_index >= steps->warmup_count)
                offer_slow_group(steps, group);
    }
    drop_explained_waits(steps);
    SB_SORT(steps->slow, sb_compare_slow_steps);
    SB_SORT(steps->slow_groups, sb_compare_slow_groups);
}

void sb_finish_steps(sb_steps_list *job, const char *wanted, struct sb_result *result)
{
    if (!job->count && wanted)
        sb_add_note(result, SB_LEVEL_WARNING, "step-not-found",
                    "--step '%s' names no NVTX range, and no line that made CUDA calls again and "
                    "again. A line is FILE:LINE, as the report shows it.",
                    wanted);
    if (!job->count)
        return;
    __typeof__(result->steps->processes) all = {0};
    SB_EACH (own, *job) {
        *SB_APPEND(all) = (struct sb_process_steps){
            .process = own->process,
            .count = own->count,
            .warmup_count = own->warmup_count,
            .warmup_ns = own->warmup_ns,
            .steady_ns = own->steady_ns,
            .gpu_idle_ns = own->gpu_idle_ns,
            .median_ns = own->median_ns,
            .p99_ns = own->p99_ns,
            .last_ns = own->last_ns,
            .series = sb_series_reduced(&own->series, sb_points_for_each(job->count)),
        };
    }
    struct sb_steps *chosen = representative(job, result);
    result->steps = *SB_APPEND(result->allocations) = sb_allocate(sizeof *result->steps);
    *result->steps = *chosen;
    *chosen = (struct sb_steps){0};
    result->steps->processes = all;
    take_slow_steps_of_peers(result->steps, job, result);
}
