#include "analysis/ranks/rounds.h"

#include "analysis/ranks/buckets.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BUCKETS_IN_ROUND 16
#define SAME_PERIOD_NS (500 * SB_US)
#define SAME_PERIOD_ONE_IN 10

/* A slow rank is still starting up for a few operations after the others. */
#define ROUNDS_AFTER_STARTUP 3

uint64_t sb_common_buckets(const struct sb_group *group, bool uses_recent, uint64_t *first)
{
    uint64_t end = SB_NEVER;
    *first = 0;
    SB_EACH (member, group->members) {
        const struct sb_buckets *buckets = sb_buckets_of(member, uses_recent);
        *first = sb_max(*first, buckets->first);
        end = sb_min(end, buckets->first + buckets->list.count);
    }
    return group->members.count > 1 ? end : 0;
}

static bool is_usable(struct sb_rounds *rounds, uint64_t index)
{
    const struct sb_group *group = rounds->group;
    size_t starting = 0;
    uint32_t count =
        sb_bucket_at(sb_buckets_of(group->members.items, rounds->uses_recent), index)->count;
    SB_EACH (member, group->members) {
        const struct sb_bucket *bucket =
            sb_bucket_at(sb_buckets_of(member, rounds->uses_recent), index);
        starting += bucket->startup != SB_NOVELTY_NONE;
        count = bucket->count == count ? count : 0;
    }
    if (starting > group->members.count / 2 || (starting && rounds->doubtful)) {
        rounds->doubtful = ROUNDS_AFTER_STARTUP;
        return false;
    }
    rounds->doubtful -= (unsigned)sb_min(rounds->doubtful, count);
    return count;
}

/* A broadcast's root and a small send need not wait for the others. A rank that was late for one is
 * then still behind at its end, and the others wait at a later operation. */
static bool ended_together(const struct sb_rounds *rounds)
{
    const struct sb_bucket *sums = rounds->sums;
    struct sb_bucket least = *sums;
    struct sb_bucket most = *sums;
    for (size_t i = 1; i < rounds->group->members.count; i++) {
        least.period_ns = sb_min(least.period_ns, sums[i].period_ns);
        most.period_ns = sb_max(most.period_ns, sums[i].period_ns);
        least.own_ns = sb_min(least.own_ns, sums[i].own_ns);
        most.own_ns = sb_max(most.own_ns, sums[i].own_ns);
        least.ns = sb_min(least.ns, sums[i].ns);
        most.ns = sb_max(most.ns, sums[i].ns);
    }
    uint64_t noise_ns = sb_max(SAME_PERIOD_NS, least.period_ns / SAME_PERIOD_ONE_IN);
    uint64_t difference_ns = sb_max(most.own_ns - least.own_ns, most.ns - least.ns);
    return most.period_ns - least.period_ns <= sb_max(noise_ns, difference_ns / 2);
}

bool sb_next_round(struct sb_rounds *rounds)
{
    const struct sb_group *group = rounds->group;
    size_t bytes = group->members.count * sizeof *rounds->sums;
    if (!rounds->sums) {
        rounds->sums = sb_allocate(bytes);
        rounds->end = sb_common_buckets(group, rounds->uses_recent, &rounds->next);
        rounds->doubtful = ROUNDS_AFTER_STARTUP;
    }
    memset(rounds->sums, 0, bytes);
    size_t taken = 0;
    while (rounds->next < rounds->end) {
        uint64_t index = rounds->next++;
        if (!is_usable(rounds, index)) {
            if (taken)
                return true;
            continue;
        }
        for (size_t i = 0; i < group->members.count; i++)
            sb_bucket_add(
                &rounds->sums[i],
                sb_bucket_at(sb_buckets_of(&group->members.items[i], rounds->uses_recent), index));
        if (++taken == MAX_BUCKETS_IN_ROUND || ended_together(rounds))
            return true;
    }
    if (!taken) {
        free(rounds->sums);
        rounds->sums = NULL;
    }
    return taken;
}
