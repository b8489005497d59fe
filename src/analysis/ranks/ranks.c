#include "analysis/ranks/ranks.h"

#include "analysis/ranks/reasons.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

/* All stragglers together must cost this much, and each this part of the costliest. */
#define LEAST_COST_NS (50 * SB_MS)
#define LEAST_COST_ONE_IN 30
#define SHARED_LEAST_COST_NS (100 * SB_MS)
#define SHARED_LEAST_COST_ONE_IN 10
#define SURELY_COSTLY_NS (10 * SB_SECOND)
#define LEAST_OF_COSTLIEST_ONE_IN 8

#define ALWAYS_PERCENT 75

struct suspect {
    const struct sb_late *costliest;
    uint64_t cost_ns;
    uint64_t extra_ns;
    uint64_t held_up_count;
    uint64_t direct_count;
};

/* One delay shows in every group of its rank, so the groups' costs add up only to its extra time.
 */
static struct suspect *add_up(const struct sb_job_ranks *job, const sb_late_list *found)
{
    struct suspect *suspects = sb_allocate(job->ranks.count * sizeof *suspects);
    SB_EACH (late, *found) {
        struct suspect *suspect = &suspects[late->rank];
        suspect->cost_ns += late->cost_ns;
        suspect->extra_ns = sb_max(suspect->extra_ns, late->extra_ns);
        if (!suspect->costliest || late->cost_ns > suspect->costliest->cost_ns)
            suspect->costliest = late;
    }
    for (size_t i = 0; i < job->ranks.count; i++) {
        suspects[i].cost_ns = sb_min(suspects[i].cost_ns, suspects[i].extra_ns);
        suspects[i].held_up_count =
            suspects[i].costliest ? suspects[i].costliest->held_up_count : 0;
    }
    return suspects;
}

/* Each rank's cost, or 0 if it is too small to name. */
static uint64_t *costs_that_matter(const struct sb_job_ranks *job, const struct suspect *suspects)
{
    uint64_t *cost_ns = sb_allocate(job->ranks.count * sizeof *cost_ns);
    size_t costliest = 0;
    for (size_t i = 0; i < job->ranks.count; i++)
        costliest = suspects[i].cost_ns > suspects[costliest].cost_ns ? i : costliest;
    if (!suspects[costliest].cost_ns)
        return cost_ns;
    uint64_t all_ns = 0;
    for (size_t i = 0; i < job->ranks.count; i++)
        if (suspects[i].cost_ns > suspects[costliest].cost_ns / LEAST_OF_COSTLIEST_ONE_IN)
            all_ns += cost_ns[i] = suspects[i].cost_ns;
    uint64_t span_ns = suspects[costliest].costliest->span_ns;
    uint64_t least_ns = job->ranks.items[costliest].shares_gpu
                            ? sb_max(span_ns / SHARED_LEAST_COST_ONE_IN, SHARED_LEAST_COST_NS)
                            : sb_max(span_ns / LEAST_COST_ONE_IN, LEAST_COST_NS);
    if (all_ns < sb_min(least_ns, SURELY_COSTLY_NS))
        memset(cost_ns, 0, job->ranks.count * sizeof *cost_ns);
    return cost_ns;
}

struct debt {
    uint64_t ns;
    uint64_t direct_ns;
};

/* A rank counts as held up by a straggler if it waited for a fair part of that one's cost. */
static void count_held_up(const struct sb_chains *chains, struct suspect *suspects)
{
    struct debt *debts = sb_allocate(chains->rank_count * sizeof *debts);
    uint64_t *counts = sb_allocate(chains->rank_count * sizeof *counts);
    for (uint32_t rank = 0; rank < chains->rank_count; rank++) {
        SB_EACH (wait, chains->waits[rank]) {
            const struct sb_waited_round *round = &chains->rounds.items[wait->round];
            if (round->culprit == SB_NO_RANK || round->culprit == rank)
                continue;
            debts[round->culprit].ns += wait->ns;
            debts[round->culprit].direct_ns += round->is_direct ? wait->ns : 0;
        }
        SB_EACH (wait, chains->waits[rank]) {
            uint32_t culprit = chains->rounds.items[wait->round].culprit;
            if (culprit == SB_NO_RANK)
                continue;
            struct debt debt = debts[culprit];
            debts[culprit] = (struct debt){0};
            if (!debt.ns || debt.ns < suspects[culprit].cost_ns / LEAST_OF_COSTLIEST_ONE_IN)
                continue;
            counts[culprit]++;
            suspects[culprit].direct_count += debt.direct_ns > debt.ns / LEAST_OF_COSTLIEST_ONE_IN;
        }
    }
    for (size_t i = 0; i < chains->rank_count; i++) {
        if (suspects[i].held_up_count >= counts[i])
            suspects[i].direct_count = suspects[i].held_up_count;
        suspects[i].held_up_count = sb_max(suspects[i].held_up_count, counts[i]);
    }
    free(debts);
    free(counts);
}

static bool is_always_late(const struct sb_result *result, const struct sb_late *late)
{
    uint64_t chances = late->count;
    if (result->steps && result->steps->count > result->steps->warmup_count)
        chances = sb_min(chances, result->steps->count - result->steps->warmup_count);
    return late->is_steady ||
           (late->late_count > 1 && late->late_count >= sb_scale(chances, ALWAYS_PERCENT, 100));
}

static void find_turns(struct sb_result *result)
{
    struct sb_index first_with_cause = {0};
    for (size_t i = 0; i < result->stragglers.count; i++) {
        struct sb_straggler *straggler = &result->stragglers.items[i];
        if (straggler->lateness == SB_LATE_ALWAYS)
            continue;
        /* A collection begins at whatever line allocates. */
        struct sb_extra_cause cause = *straggler->causes.items;
        if (cause.on_host && cause.host_kind == SB_HOST_GC)
            cause = (struct sb_extra_cause){.on_host = true, .host_kind = SB_HOST_GC};
        struct sb_key key = sb_extra_cause_key(&cause);
        size_t first = sb_index_of(&first_with_cause, &key, i);
        if (first != i)
            straggler->lateness = result->stragglers.items[first].lateness = SB_LATE_IN_TURN;
    }
    sb_index_clear(&first_with_cause);
}

static int costliest_first(const void *left, const void *right)
{
    const struct sb_straggler *a = left;
    const struct sb_straggler *b = right;
    return a->cost_ns != b->cost_ns ? sb_order(b->cost_ns, a->cost_ns)
                                    : sb_order((uint32_t)a->rank, (uint32_t)b->rank);
}

static void list_stragglers(const struct sb_job_ranks *job, const struct suspect *suspects,
                            const uint64_t *cost_ns)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (!cost_ns[i])
            continue;
        const struct sb_late *late = suspects[i].costliest;
        struct sb_straggler *straggler = SB_APPEND(job->result->stragglers);
        *straggler = (struct sb_straggler){
            .process = job->ranks.items[i].account->process,
            .rank = job->ranks.items[i].rank,
            .cost_ns = cost_ns[i],
            .all_cost_ns = sb_max(sb_min(late->all_cost_ns, late->span_ns), cost_ns[i]),
            .span_ns = sb_max(late->span_ns, cost_ns[i]),
            .lateness = is_always_late(job->result, late) ? SB_LATE_ALWAYS : SB_LATE_SOMETIMES,
            .operation = late->operation,
            .site = late->site,
            .late_count = late->is_steady ? 0 : late->late_count,
            .count = late->is_steady ? 0 : late->count,
            .held_up_count = suspects[i].held_up_count,
            .indirect_count = suspects[i].held_up_count - suspects[i].direct_count,
        };
        sb_explain_straggler(job, late, straggler);
    }
    find_turns(job->result);
    SB_SORT(job->result->stragglers, costliest_first);
}

void sb_judge_ranks(sb_rank_accounts *accounts, struct sb_result *result)
{
    if (!accounts->count)
        return;
    struct sb_job_ranks job = sb_match_ranks(accounts, result);
    sb_late_list found = {0};
    SB_EACH (group, job.groups)
        if (!sb_group_has_peers(group) && group->members.count > 1)
            sb_find_late_members(&job, group, &found);
    sb_find_late_stages(&job, &found);
    sb_find_late_on_host(&job, &found);
    struct suspect *suspects = add_up(&job, &found);
    uint64_t *cost_ns = costs_that_matter(&job, suspects);
    struct sb_chains chains = sb_follow_chains(&job, cost_ns);
    count_held_up(&chains, suspects);

    list_stragglers(&job, suspects, cost_ns);
    sb_list_collectives(&job, &chains);
    sb_list_missing(&job);
    sb_drop_held_up_findings(result);
    sb_tabulate_waits(&job, &chains);

    sb_chains_free(&chains);
    free(cost_ns);
    free(suspects);
    free(found.items);
    sb_job_ranks_free(&job);
}
