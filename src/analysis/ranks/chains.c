#include "analysis/ranks/chains.h"

#include "analysis/ranks/lateness.h"
#include "analysis/ranks/rounds.h"
#include "support/times.h"

#include <stdlib.h>

#define LEAST_WAIT_NS (50 * SB_US)
#define MAX_CHAIN 64

static void take_round(struct sb_chains *chains, const struct sb_job_ranks *job,
                       const struct sb_rounds *rounds, const uint64_t *cost_ns)
{
    const struct sb_group *group = rounds->group;
    const struct sb_bucket *sums = rounds->sums;
    size_t last = 0;
    for (size_t i = 0; i < group->members.count; i++)
        last = sums[i].ns < sums[last].ns ? i : last;
    struct sb_waited_round round = {
        .group = (uint32_t)(group - job->groups.items),
        .last = group->members.items[last].rank,
        .culprit = SB_NO_RANK,
        .from_at_ns = sb_minus_or_zero(sums[last].end_at_ns, sums[last].period_ns),
        .end_at_ns = sums[last].end_at_ns,
    };
    for (size_t i = 0; i < group->members.count; i++) {
        uint64_t ns = sb_min(sums[i].ns - sums[last].ns, sums[i].exposed_ns);
        round.ns = sb_max(round.ns, ns);
        if (ns >= LEAST_WAIT_NS)
            *SB_APPEND(chains->waits[group->members.items[i].rank]) =
                (struct sb_rank_wait){sb_minus_or_zero(sums[i].end_at_ns, sums[i].period_ns),
                                      sums[i].end_at_ns, ns, (uint32_t)chains->rounds.count};
    }
    if (round.ns < LEAST_WAIT_NS)
        return;
    struct sb_baseline baseline = sb_find_baseline(sums, group->members.count);
    uint64_t most_ns = round.ns / 4;
    for (size_t i = 0; i < group->members.count; i++) {
        uint32_t rank = group->members.items[i].rank;
        /* A pipeline's rounds do not show whose work it was. */
        uint64_t ns = !sb_group_has_peers(group) ? sb_cost_ns(&sums[i], &baseline)
                      : i == last                ? round.ns
                                                 : 0;
        if (!cost_ns[rank] || ns <= most_ns)
            continue;
        most_ns = ns;
        round.culprit = rank;
        round.is_direct = round.is_followed = true;
    }
    *SB_APPEND(chains->rounds) = round;
}

static int by_end(const void *left, const void *right)
{
    const struct sb_rank_wait *a = left;
    const struct sb_rank_wait *b = right;
    return a->end_at_ns != b->end_at_ns ? sb_order(a->end_at_ns, b->end_at_ns)
                                        : sb_order(a->round, b->round);
}

/* The round of the last rank's longest wait on its way to this one, if that explains enough. */
static struct sb_waited_round *round_before(const struct sb_chains *chains,
                                            const struct sb_waited_round *round)
{
    const sb_rank_wait_list *waits = &chains->waits[round->last];
    size_t low = 0;
    for (size_t high = waits->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (waits->items[middle].end_at_ns <= round->from_at_ns)
            low = middle + 1;
        else
            high = middle;
    }
    const struct sb_rank_wait *longest = NULL;
    uint64_t all_ns = 0;
    for (; low < waits->count && waits->items[low].from_at_ns < round->end_at_ns; low++) {
        const struct sb_rank_wait *wait = &waits->items[low];
        if (chains->rounds.items[wait->round].group == round->group)
            continue;
        all_ns += wait->ns;
        longest = !longest || wait->ns > longest->ns ? wait : longest;
    }
    return longest && all_ns >= round->ns / 4 ? &chains->rounds.items[longest->round] : NULL;
}

static void follow(struct sb_chains *chains, struct sb_waited_round *first)
{
    struct sb_waited_round *path[MAX_CHAIN];
    size_t length = 0;
    struct sb_waited_round *round = first;
    for (; round && !round->is_followed && length < MAX_CHAIN;
         round = round_before(chains, round)) {
        round->is_followed = true;
        path[length++] = round;
    }
    uint32_t culprit = round ? round->culprit : SB_NO_RANK;
    for (size_t i = 0; i < length; i++)
        path[i]->culprit = culprit;
}

struct sb_chains sb_follow_chains(const struct sb_job_ranks *job, const uint64_t *cost_ns)
{
    struct sb_chains chains = {job->ranks.count,
                               .waits = sb_allocate(job->ranks.count * sizeof *chains.waits)};
    SB_EACH (group, job->groups)
        for (struct sb_rounds rounds = {.group = group}; sb_next_round(&rounds);)
            take_round(&chains, job, &rounds, cost_ns);
    for (size_t i = 0; i < chains.rank_count; i++)
        SB_SORT(chains.waits[i], by_end);
    SB_EACH (round, chains.rounds)
        follow(&chains, round);
    return chains;
}

void sb_chains_free(struct sb_chains *chains)
{
    for (size_t i = 0; i < chains->rank_count; i++)
        free(chains->waits[i].items);
    free(chains->waits);
    free(chains->rounds.items);
}
