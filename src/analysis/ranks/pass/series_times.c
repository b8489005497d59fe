#include "analysis/ranks/pass/series_times.h"

#include "analysis/ranks/buckets.h"

#define MAX_SERIES_WITH_CAUSES 32
#define MAX_CALLS 256

/* The job's step holds all ranks' buckets at once, so each gets fewer in a larger job. */
#define JOB_BUCKETS (1U << 21)
#define MOST_BUCKETS 1024
#define FEWEST_BUCKETS 8
#define TYPICAL_SERIES_COUNT 4

/* This many first launches, if they are also a tenth of the rank's kernels, are a phase's start. */
#define MANY_NEW_KERNELS 3
#define MANY_NEW_ONE_IN 10

uint64_t sb_job_size(const struct sb_series_set *set)
{
    int32_t world_size = set->input->definitions->process.world_size;
    return sb_max(sb_max(set->largest_size, world_size > 0 ? (uint64_t)world_size : 0), 1);
}

static uint16_t add_to_call(struct sb_series_set *set, struct sb_growing_series *growing,
                            const struct sb_nccl_operation_record *operation,
                            const struct sb_busy *ended, const struct sb_bucket *one)
{
    const struct sb_extra_cause *launch = &set->table->list.items[ended->cause];
    const struct sb_site *site =
        operation->stack ? sb_name_origin(set->input, operation->stack).site : launch->site;
    const char *kernel = growing->communicator ? NULL : launch->name;
    const struct sb_key *key = SB_KEY(operation->kind, SB_WORD(site), SB_WORD(kernel));
    size_t number = growing->series.calls.count;
    if (!sb_index_find(&growing->call_index, key, &number) && number >= MAX_CALLS)
        return SB_MIXED_CALLS;
    struct sb_series_call *call = SB_ITEM_FOR(&growing->call_index, key, growing->series.calls);
    if (!call->kernel)
        *call = (struct sb_series_call){launch->name, site, operation->kind, .count = 0};
    call->is_shared |= ended->is_shared;
    call->count += one->count;
    call->ns += one->ns;
    call->exposed_ns += one->exposed_ns;
    call->bytes += one->bytes;
    return (uint16_t)number;
}

static enum sb_novelty novelty_of(struct sb_series_set *set,
                                  const struct sb_growing_series *growing,
                                  const struct sb_device_time *time)
{
    uint64_t kernels = time->kernels - growing->kernels;
    if (!growing->end_ns ||
        (kernels >= MANY_NEW_KERNELS && kernels >= time->kernels / MANY_NEW_ONE_IN))
        return SB_NOVELTY_MUCH;
    set->has_repeated |= time->launches_of_new_work == growing->launches_of_new_work;
    return set->has_repeated ? SB_NOVELTY_NONE : SB_NOVELTY_SOME;
}

/* The first operation of a series in a launch gets all of the launch's time. */
static struct sb_bucket take_times(struct sb_series_set *set, struct sb_growing_series *growing,
                                   const struct sb_device_time *time, const struct sb_busy *ended)
{
    uint64_t host_ns = ended->carried ? ended->carried->host_ns : 0;
    struct sb_bucket one = growing->causes;
    one.end_at_ns = sb_minus_or_zero(time->reached_ns, set->input->process->start_ns);
    if (growing->end_ns == time->reached_ns && growing->communicator)
        return one;
    one.startup = novelty_of(set, growing, time);
    one.ns = ended->to_ns - ended->from_ns;
    one.exposed_ns = ended->exposed_ns;
    one.period_ns = growing->end_ns ? time->reached_ns - growing->end_ns : one.ns;
    one.own_ns = growing->end_ns ? sb_minus_or_zero(time->own_ns, growing->own_ns) : 0;
    one.host_ns = growing->end_ns ? sb_minus_or_zero(host_ns, growing->host_ns) : 0;
    growing->end_ns = time->reached_ns;
    growing->own_ns = time->own_ns;
    growing->host_ns = host_ns;
    growing->kernels = time->kernels;
    growing->launches_of_new_work = time->launches_of_new_work;
    growing->causes = (struct sb_bucket){0};
    return one;
}

static void add_to_buckets(struct sb_series_set *set, struct sb_growing_series *growing,
                           uint64_t sequence, const struct sb_bucket *one)
{
    struct sb_series *series = &growing->series;
    bool has_peer = sb_nccl_has_peer(series->kind);
    if (!series->buckets.list.count) {
        set->count_with_buckets++;
        if (!has_peer && set->with_causes.count < MAX_SERIES_WITH_CAUSES)
            *SB_APPEND(set->with_causes) = (uint32_t)(growing - set->list.items);
    }
    size_t limit = sb_clamp(JOB_BUCKETS / sb_job_size(set) /
                                sb_max(set->count_with_buckets, TYPICAL_SERIES_COUNT),
                            FEWEST_BUCKETS, MOST_BUCKETS);
    sb_buckets_add(&series->buckets, sequence, one, limit);
    if (!has_peer)
        sb_buckets_add_recent(&series->recent, sequence, one, limit);
}

void sb_series_add_times(struct sb_series_set *set, struct sb_growing_series *growing,
                         const struct sb_nccl_operation_record *operation,
                         const struct sb_device_time *time, const struct sb_busy *ended)
{
    struct sb_bucket one = take_times(set, growing, time, ended);
    if (!ended->is_selected)
        return;
    if (!(operation->flags & SB_NCCL_CONTINUED)) {
        one.count = 1;
        one.bytes = operation->bytes;
        one.kinds = sb_nccl_is_collective(operation->kind) ? 1U << operation->kind : 0;
    }
    one.call = add_to_call(set, growing, operation, ended, &one);
    if (growing->series.communicator)
        add_to_buckets(set, growing, operation->sequence, &one);
}
