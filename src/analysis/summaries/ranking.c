#include "analysis/summaries/ranking.h"

#include "analysis/blame/critical_path.h"
#include "support/times.h"

#include <stdlib.h>

#define FIRST_DIFFERS_BY_NS (20 * SB_US)

/* Fewer operations than this are no stream of work that the host could be too slow for. */
#define LEAST_STARVED_OPERATIONS 100

/* Defines a comparison that puts the largest `field` first. */
#define LARGEST_FIRST(name, type, field)                                                           \
    static int name(const void *left, const void *right)                                           \
    {                                                                                              \
        return sb_order(((const struct type *)right)->field, ((const struct type *)left)->field);  \
    }

LARGEST_FIRST(by_stall, sb_stall, total_ns)
LARGEST_FIRST(by_cause, sb_cause, ns)
LARGEST_FIRST(by_bystander, sb_bystander, ns)
LARGEST_FIRST(by_share, sb_share, ns)
LARGEST_FIRST(by_instance, sb_instance, ns)
LARGEST_FIRST(by_rollup, sb_rollup, ns)
LARGEST_FIRST(by_copies, sb_copies, bytes)
LARGEST_FIRST(by_stall_range, sb_stall_range, total_ns)
LARGEST_FIRST(by_range, sb_range_totals, total_ns)
LARGEST_FIRST(by_thread, sb_thread_totals, total_ns)
LARGEST_FIRST(by_waiting, sb_waiting, for_ns)
LARGEST_FIRST(by_running, sb_running, for_ns)
LARGEST_FIRST(by_startup, sb_startup, ns)
LARGEST_FIRST(by_idle, sb_idle, ns)
LARGEST_FIRST(by_collective, sb_collective, mean_ns)

static void scale_to_all_bytes(struct sb_copies *copies)
{
    if (copies->timed_bytes && copies->timed_bytes < copies->bytes) {
        double ns = (double)copies->own_ns * (double)copies->bytes / (double)copies->timed_bytes;
        copies->own_ns = ns < (double)SB_MAX_TIME_NS ? (uint64_t)ns : SB_MAX_TIME_NS;
    }
}

/* The causes are in order, so the first that a roll-up meets is its largest. */
static void roll_up(sb_rollups *rollups, struct sb_index *index, struct sb_rollup common,
                    const struct sb_stall *stall, const struct sb_cause *cause)
{
    struct sb_rollup *rollup = SB_ITEM_FOR(
        index,
        SB_KEY(SB_WORD(rollups), SB_WORD(common.site), SB_WORD(common.name), SB_WORD(common.range)),
        *rollups);
    if (!rollup->cause_count) {
        *rollup = common;
        rollup->largest_cause = (size_t)(cause - stall->causes.items);
    }
    rollup->cause_count++;
    rollup->ns += cause->ns;
}

static void rank_causes(struct sb_stall *stall)
{
    struct sb_index index = {0};
    SB_SORT(stall->causes, by_cause);
    SB_EACH (cause, stall->causes) {
        const struct sb_cause_key *key = &cause->key;
        SB_SORT(cause->contended_with, by_bystander);
        SB_SORT(cause->suspects, by_bystander);
        sb_rank_inner_lines(&cause->inner_lines);
        scale_to_all_bytes(&cause->copies);
        if (!sb_cause_is_awaited(key->kind))
            continue;
        roll_up(&stall->by_line, &index, (struct sb_rollup){.site = key->site}, stall, cause);
        roll_up(&stall->by_kernel, &index, (struct sb_rollup){.name = key->name}, stall, cause);
        roll_up(&stall->by_range, &index, (struct sb_rollup){.range = key->range}, stall, cause);
    }
    sb_index_clear(&index);
    SB_SORT(stall->by_line, by_rollup);
    SB_SORT(stall->by_kernel, by_rollup);
    SB_SORT(stall->by_range, by_rollup);
}

static void rank_stall(struct sb_stall *stall, struct sb_stall_tally *tally)
{
    stall->later_median_ns = sb_quantile(&tally->later, 50);
    uint64_t longer_ns = sb_max(stall->first.ns, stall->later_median_ns);
    uint64_t shorter_ns = sb_min(stall->first.ns, stall->later_median_ns);
    bool later_agree =
        sb_quantile(&tally->later, 90) <= 2 * sb_quantile(&tally->later, 10) + FIRST_DIFFERS_BY_NS;
    /* Rare long calls leave the quantiles alone, but not the mean. */
    uint64_t later_mean_ns = (stall->total_ns - stall->first.ns) / sb_max(stall->count - 1, 1);
    later_agree &= later_mean_ns <= 2 * stall->later_median_ns + FIRST_DIFFERS_BY_NS;
    bool sizes_agree = tally->most_bytes - tally->least_bytes <= tally->most_bytes / 4;
    stall->first_differs = stall->count > 1 && later_agree && sizes_agree &&
                           longer_ns > 2 * shorter_ns &&
                           longer_ns - shorter_ns > FIRST_DIFFERS_BY_NS;
    sb_quantiles_add(&tally->later, stall->first.ns);
    stall->median_ns = sb_quantile(&tally->later, 50);
    stall->p99_ns = sb_quantile(&tally->later, 99);
    stall->background = !tally->has_foreground_thread;

    rank_causes(stall);
    sb_rank_inner_lines(&stall->inner_lines);
    SB_EACH (copies, stall->copies)
        scale_to_all_bytes(copies);
    SB_SORT(stall->copies, by_copies);
    SB_SORT(stall->first.causes, by_share);
    SB_SORT(stall->worst, by_instance);
    SB_EACH (instance, stall->worst)
        SB_SORT(instance->causes, by_share);
    SB_SORT(stall->ranges, by_stall_range);
    stall->range = stall->ranges.count ? stall->ranges.items->name : NULL;
}

static bool is_gpu_starved(const struct sb_result *result)
{
    uint64_t span_ns = 0;
    uint64_t busy_ns = 0;
    uint64_t operations = 0;
    uint64_t waited_ns = 0;
    SB_EACH (process, result->processes) {
        if (process->waits_outside_cuda)
            return false;
        SB_EACH (device, process->devices) {
            span_ns += device->span_ns;
            busy_ns += device->busy_ns;
            operations += device->operations;
        }
    }
    SB_EACH (stall, result->stalls)
        if (!stall->background)
            waited_ns += stall->total_ns - stall->by_kind_ns[SB_CAUSE_STARTUP] -
                         stall->by_kind_ns[SB_CAUSE_DRIVER];
    return operations >= LEAST_STARVED_OPERATIONS && busy_ns < span_ns - span_ns / 3 &&
           waited_ns < span_ns / 10;
}

void sb_rank_result(struct sb_tallies *tallies)
{
    struct sb_result *result = tallies->result;
    for (size_t i = 0; i < result->stalls.count; i++)
        rank_stall(&result->stalls.items[i], &tallies->stalls.items[i]);
    SB_SORT(result->stalls, by_stall);
    sb_trim_critical_paths(result);
    SB_EACH (process, result->processes)
        SB_SORT(process->threads, by_thread);
    SB_SORT(result->waiting, by_waiting);
    SB_SORT(result->running, by_running);
    SB_SORT(result->ranges, by_range);
    SB_SORT(result->startup, by_startup);
    SB_SORT(result->idle, by_idle);
    SB_SORT(result->collectives, by_collective);
    result->gpu_starved = is_gpu_starved(result);
}
