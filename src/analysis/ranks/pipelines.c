/* Ranks that are linked by sends. Each waits for its neighbours while the pipeline fills and
 * drains, and that is nobody's fault. So only their own times for the same sends are compared, in
 * total. */
#include "analysis/ranks/buckets.h"
#include "analysis/ranks/lateness.h"
#include "analysis/ranks/rounds.h"
#include "support/times.h"

#include <stdlib.h>

/* A schedule may have one stage do this many sends' worth of work before its neighbour does. */
#define SENDS_OUT_OF_STEP 2
#define LEAST_ONE_IN 10

struct link {
    uint32_t ranks[2];
    struct sb_bucket totals[2];
    const struct sb_group *group;
};

struct stage {
    SB_LIST(size_t) links;
    bool is_placed;
    double own_share; /* of the time, less that of the pipeline's first stage */
    uint64_t exposed_ns;
    const struct link *longest;
};

struct pipelines {
    const struct sb_job_ranks *job;
    SB_LIST(struct link) links;
    struct stage *stages;
    SB_LIST(uint32_t) members; /* of the one at hand */
};

static int most_sends_first(const void *left, const void *right)
{
    const struct link *a = left;
    const struct link *b = right;
    return a->totals->count != b->totals->count ? sb_order(b->totals->count, a->totals->count)
                                                : sb_order(SB_WORD(a->group), SB_WORD(b->group));
}

static void find_links(struct pipelines *all)
{
    SB_EACH (group, all->job->groups) {
        if (!sb_group_has_peers(group) || group->members.count != 2)
            continue;
        struct link link = {{group->members.items[0].rank, group->members.items[1].rank},
                            .group = group};
        for (struct sb_rounds rounds = {.group = group}; sb_next_round(&rounds);)
            for (size_t end = 0; end < 2; end++)
                sb_bucket_add(&link.totals[end], &rounds.sums[end]);
        if (link.totals->count > SENDS_OUT_OF_STEP && link.totals->period_ns)
            *SB_APPEND(all->links) = link;
    }
    SB_SORT(all->links, most_sends_first);
    for (size_t i = 0; i < all->links.count; i++) {
        for (size_t end = 0; end < 2; end++) {
            struct stage *stage = &all->stages[all->links.items[i].ranks[end]];
            *SB_APPEND(stage->links) = i;
            stage->exposed_ns += all->links.items[i].totals[end].exposed_ns;
            stage->longest = stage->longest ? stage->longest : &all->links.items[i];
        }
    }
}

static uint64_t span_of(const struct link *link)
{
    return sb_max(link->totals[0].period_ns, link->totals[1].period_ns);
}

/* A rank whose host works on while its GPU waits would not have been ready any sooner. */
static double busy_ns(const struct sb_bucket *total)
{
    return (double)sb_max(total->own_ns, sb_min(total->host_ns, total->period_ns));
}

static void gather(struct pipelines *all, uint32_t first)
{
    all->members.count = 0;
    *SB_APPEND(all->members) = first;
    all->stages[first].is_placed = true;
    for (size_t i = 0; i < all->members.count; i++) {
        const struct stage *stage = &all->stages[all->members.items[i]];
        SB_EACH (number, stage->links) {
            const struct link *link = &all->links.items[*number];
            size_t far = link->ranks[0] == all->members.items[i];
            struct stage *other = &all->stages[link->ranks[far]];
            if (other->is_placed)
                continue;
            other->is_placed = true;
            other->own_share =
                stage->own_share + (busy_ns(&link->totals[far]) - busy_ns(&link->totals[!far])) /
                                       (double)span_of(link);
            *SB_APPEND(all->members) = link->ranks[far];
        }
    }
}

static int by_share(const void *left, const void *right, void *stages)
{
    double a = ((const struct stage *)stages)[*(const uint32_t *)left].own_share;
    double b = ((const struct stage *)stages)[*(const uint32_t *)right].own_share;
    return a != b ? (a > b) - (a < b) : sb_compare_ranks(left, right);
}

/* The neighbour's call that waited longest for this stage. */
static void name_operation(const struct pipelines *all, struct sb_late *late)
{
    uint64_t longest_ns = 0;
    SB_EACH (number, all->stages[late->rank].links) {
        const struct link *link = &all->links.items[*number];
        SB_EACH (call, link->group->members.items[link->ranks[0] == late->rank].series->calls) {
            if (call->exposed_ns < longest_ns)
                continue;
            longest_ns = call->exposed_ns;
            late->operation = sb_operation_name(call->kind);
            late->site = call->site;
        }
    }
}

static void judge(struct pipelines *all, sb_late_list *found)
{
    uint32_t *members = all->members.items;
    qsort_r(members, all->members.count, sizeof *members, by_share, all->stages);
    size_t median = (all->members.count - 1) / 2;
    uint64_t exposed_ns = 0;
    for (size_t i = 0; i <= median; i++)
        exposed_ns = sb_max(exposed_ns, all->stages[members[i]].exposed_ns);
    for (size_t i = median + 1; i < all->members.count; i++) {
        const struct stage *stage = &all->stages[members[i]];
        const struct sb_bucket *total =
            &stage->longest->totals[stage->longest->ranks[1] == members[i]];
        struct sb_late late = {
            .rank = members[i], .span_ns = span_of(stage->longest), .is_steady = true};
        double share = stage->own_share - all->stages[members[median]].own_share;
        late.extra_ns = (uint64_t)((share < 1 ? share : 1) * (double)late.span_ns);
        late.cost_ns = sb_min(late.extra_ns, exposed_ns);
        uint64_t others_ns = sb_minus_or_zero((uint64_t)busy_ns(total), late.extra_ns);
        if (late.cost_ns < others_ns / LEAST_ONE_IN ||
            late.cost_ns < others_ns / total->count * SENDS_OUT_OF_STEP ||
            !sb_is_late_in_all(late.cost_ns, others_ns, total->count,
                               all->job->ranks.items[members[i]].shares_gpu))
            continue;
        for (; late.peer_count < SB_MAX_PEERS && late.peer_count <= median; late.peer_count++)
            late.peers[late.peer_count] = members[median - late.peer_count];
        name_operation(all, &late);
        *SB_APPEND(*found) = late;
    }
}

void sb_find_late_stages(const struct sb_job_ranks *job, sb_late_list *found)
{
    struct pipelines all = {job, .stages = sb_allocate(job->ranks.count * sizeof *all.stages)};
    find_links(&all);
    for (uint32_t rank = 0; rank < job->ranks.count; rank++) {
        if (all.stages[rank].is_placed || !all.stages[rank].links.count)
            continue;
        gather(&all, rank);
        judge(&all, found);
    }
    for (size_t i = 0; i < job->ranks.count; i++)
        free(all.stages[i].links.items);
    free(all.stages);
    free(all.links.items);
    free(all.members.items);
}
