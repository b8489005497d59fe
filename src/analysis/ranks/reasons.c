#include "analysis/ranks/reasons.h"

#include "support/times.h"

#include <stdlib.h>

#define MAX_CAUSES 8
#define LEAST_CAUSE_ONE_IN 50
#define CLEARLY_MORE_ONE_IN 20

/* A GPU is slow if this many kernels, with this part of its work, all take longer. */
#define SLOW_GPU_KERNELS 3
#define SLOW_GPU_PERCENT 80

/* One of the rank's causes, beside the median of its peers. */
struct difference {
    const struct sb_own_cause *own;
    uint64_t peers_ns[SB_MAX_PEERS];
    uint64_t peers_count[SB_MAX_PEERS];
    uint64_t peers_threads[SB_MAX_PEERS];
    uint64_t extra_ns;
    bool is_more_work;
};

typedef SB_LIST(struct difference) differences;

static bool is_clearly_more(uint64_t own, uint64_t others)
{
    return own > others + others / CLEARLY_MORE_ONE_IN;
}

static differences compare_totals(const struct sb_job_ranks *job, const struct sb_late *late)
{
    differences all = {0};
    struct sb_index index = {0};
    SB_EACH (own, job->ranks.items[late->rank].account->causes) {
        struct sb_key key = sb_extra_cause_key(&own->cause);
        sb_index_of(&index, &key, all.count);
        SB_APPEND(all)->own = own;
    }
    for (size_t i = 0; all.count && i < late->peer_count; i++) {
        SB_EACH (other, job->ranks.items[late->peers[i]].account->causes) {
            struct sb_key key = sb_extra_cause_key(&other->cause);
            size_t number = 0;
            if (!sb_index_find(&index, &key, &number))
                continue;
            all.items[number].peers_ns[i] += other->cause.ns;
            all.items[number].peers_count[i] += other->count;
            all.items[number].peers_threads[i] += other->threads;
        }
    }
    sb_index_clear(&index);
    SB_EACH (each, all) {
        uint64_t ns = sb_lower_median(each->peers_ns, late->peer_count);
        each->extra_ns = is_clearly_more(each->own->cause.ns, ns) ? each->own->cause.ns - ns : 0;
        uint64_t count = sb_lower_median(each->peers_count, late->peer_count);
        uint64_t threads = sb_lower_median(each->peers_threads, late->peer_count);
        /* Ranks' start-ups may differ by a step, so the work must be about as much more. */
        uint64_t needed_ns = each->own->cause.ns - each->extra_ns / 3;
        each->is_more_work = sb_scale(each->own->cause.ns, count, each->own->count) < needed_ns ||
                             (each->own->threads && sb_scale(each->own->cause.ns, threads,
                                                             each->own->threads) < needed_ns);
    }
    return all;
}

/* Ranks that take turns have the same totals, and a rare pause is lost in them. */
static bool use_rounds_instead(differences *all, const struct sb_late *late)
{
    uint64_t in_totals_ns = 0;
    for (size_t i = 0; i < SB_BUCKET_CAUSES; i++)
        if (late->rounds.cause_ns[i] > 0 && late->rounds.causes[i] < all->count)
            in_totals_ns += all->items[late->rounds.causes[i]].extra_ns;
    uint64_t all_ns = 0;
    SB_EACH (each, *all) {
        all_ns += each->extra_ns;
        in_totals_ns = sb_max(in_totals_ns, each->extra_ns);
    }
    if (late->is_steady || !late->late_count || in_totals_ns >= late->cost_ns / 2 ||
        (all_ns >= late->cost_ns / 2 && late->late_count >= late->count / 2))
        return false;
    SB_EACH (each, *all)
        each->extra_ns = 0;
    for (size_t i = 0; i < SB_BUCKET_CAUSES; i++)
        if (late->rounds.causes[i] < all->count)
            all->items[late->rounds.causes[i]].extra_ns += (uint64_t)late->rounds.cause_ns[i];
    return true;
}

static enum sb_late_reason reason_for(const differences *all, bool is_from_rounds)
{
    uint64_t host_ns = 0, more_work_ns = 0, slower_ns = 0;
    uint64_t kernels_ns = 0, slower_kernels_ns = 0, slower_kernels = 0;
    SB_EACH (each, *all) {
        const struct sb_extra_cause *cause = &each->own->cause;
        if (cause->on_host)
            host_ns += each->extra_ns;
        else if (each->is_more_work)
            more_work_ns += each->extra_ns;
        else
            slower_ns += each->extra_ns;
        if (cause->on_host || cause->kind > SB_CAUSE_GRAPH)
            continue;
        kernels_ns += cause->ns;
        slower_kernels += each->extra_ns && !each->is_more_work;
        slower_kernels_ns += each->extra_ns && !each->is_more_work ? cause->ns : 0;
    }
    if (!(host_ns + more_work_ns + slower_ns))
        return SB_REASON_UNKNOWN;
    if (host_ns >= more_work_ns + slower_ns)
        return SB_REASON_HOST;
    if (more_work_ns >= slower_ns)
        return SB_REASON_MORE_WORK;
    /* Totals cannot tell whether the launches of single rounds were larger. */
    if (is_from_rounds)
        return SB_REASON_UNKNOWN;
    uint64_t largest_ns = 0;
    SB_EACH (each, *all)
        largest_ns = sb_max(largest_ns, each->own->cause.on_host ? 0 : each->extra_ns);
    bool is_general = slower_kernels >= SLOW_GPU_KERNELS &&
                      slower_kernels_ns >= sb_scale(kernels_ns, SLOW_GPU_PERCENT, 100) &&
                      largest_ns < sb_scale(slower_ns, SLOW_GPU_PERCENT, 100);
    return is_general ? SB_REASON_SLOW_GPU : SB_REASON_SLOW_KERNEL;
}

static int largest_first(const void *left, const void *right)
{
    const struct difference *a = left;
    const struct difference *b = right;
    return a->extra_ns != b->extra_ns ? sb_order(b->extra_ns, a->extra_ns)
                                      : sb_order(SB_WORD(a->own), SB_WORD(b->own));
}

static int by_time(const void *left, const void *right)
{
    return sb_order(((const struct sb_extra_cause *)right)->ns,
                    ((const struct sb_extra_cause *)left)->ns);
}

void sb_explain_straggler(const struct sb_job_ranks *job, const struct sb_late *late,
                          struct sb_straggler *straggler)
{
    differences all = compare_totals(job, late);
    bool is_from_rounds = use_rounds_instead(&all, late);
    straggler->reason = reason_for(&all, is_from_rounds);
    SB_SORT(all, largest_first);
    uint64_t all_ns = 0;
    SB_EACH (each, all)
        all_ns += each->extra_ns;
    uint64_t rest_ns = straggler->cost_ns;
    SB_EACH (each, all) {
        struct sb_extra_cause cause = each->own->cause;
        cause.ns = sb_scale(each->extra_ns, straggler->cost_ns, all_ns);
        bool is_too_small =
            straggler->causes.count && cause.ns < straggler->cost_ns / LEAST_CAUSE_ONE_IN;
        if (!cause.ns || is_too_small || straggler->causes.count == MAX_CAUSES)
            break;
        if (!cause.site && !cause.name)
            continue;
        *SB_APPEND(straggler->causes) = cause;
        rest_ns -= cause.ns;
    }
    if (rest_ns > straggler->cost_ns / LEAST_CAUSE_ONE_IN || !straggler->causes.count)
        *SB_APPEND(straggler->causes) =
            (struct sb_extra_cause){.on_host = straggler->reason == SB_REASON_HOST,
                                    .kind = SB_CAUSE_UNEXPLAINED,
                                    .host_kind = SB_HOST_UNKNOWN,
                                    .ns = rest_ns};
    else
        straggler->causes.items->ns += rest_ns;
    SB_SORT(straggler->causes, by_time);
    free(all.items);
}
