/* Ranks that wait in MPI or gloo. Samples show that they did, but not for whom, so the totals of
 * all the job's ranks are compared: a late one has more own time, and waits less by as much. */
#include "analysis/ranks/lateness.h"
#include "support/times.h"

#include <stdlib.h>

#define LEAST_NS (50 * SB_MS)
#define LEAST_ONE_IN 10

typedef SB_LIST(uint32_t) rank_list;

/* Empty if two processes claim one rank, as they do when several jobs are added up. */
static rank_list working_ranks(const struct sb_job_ranks *job)
{
    rank_list ranks = {0};
    struct sb_index seen = {0};
    for (uint32_t i = 0; i < job->ranks.count; i++) {
        const struct sb_job_rank *rank = &job->ranks.items[i];
        if (rank->process->rank < 0 || !rank->account->own_ns)
            continue;
        if (sb_index_of(&seen, SB_KEY((uint64_t)rank->process->rank), i) != i) {
            ranks.count = 0;
            break;
        }
        *SB_APPEND(ranks) = i;
    }
    sb_index_clear(&seen);
    return ranks;
}

void sb_find_late_on_host(const struct sb_job_ranks *job, sb_late_list *found)
{
    rank_list ranks = working_ranks(job);
    struct sb_bucket *totals = sb_allocate((ranks.count + 1) * sizeof *totals);
    for (size_t i = 0; i < ranks.count; i++) {
        const struct sb_rank_account *account = job->ranks.items[ranks.items[i]].account;
        totals[i].own_ns = account->own_ns;
        totals[i].ns = totals[i].exposed_ns = account->host_wait_ns;
    }
    struct sb_baseline baseline =
        ranks.count ? sb_find_baseline(totals, ranks.count) : (struct sb_baseline){0};
    uint64_t steps = job->result->steps ? job->result->steps->count : 1;
    struct sb_late common = {.is_steady = true};
    for (size_t i = 0; i < ranks.count; i++) {
        if (totals[i].ns < baseline.ns / 2)
            continue;
        common.held_up_count++;
        common.span_ns = sb_max(common.span_ns, totals[i].own_ns + totals[i].ns);
        if (totals[i].own_ns <= baseline.own_ns && common.peer_count < SB_MAX_PEERS) {
            common.peers[common.peer_count++] = ranks.items[i];
            common.site = job->ranks.items[ranks.items[i]].account->host_wait_site;
        }
    }
    for (size_t i = 0; i < ranks.count; i++) {
        struct sb_late late = common;
        late.rank = ranks.items[i];
        late.extra_ns = sb_extra_ns(&totals[i], &baseline);
        late.cost_ns = sb_cost_ns(&totals[i], &baseline);
        late.held_up_count -= totals[i].ns >= baseline.ns / 2;
        if (late.cost_ns >= sb_max(LEAST_NS, baseline.own_ns / LEAST_ONE_IN) &&
            sb_is_late_in_all(late.cost_ns, baseline.own_ns, steps,
                              job->ranks.items[late.rank].shares_gpu))
            *SB_APPEND(*found) = late;
    }
    free(totals);
    free(ranks.items);
}
