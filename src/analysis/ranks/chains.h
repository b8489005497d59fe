/* Follows each wait from the rank that came last to the straggler behind it. */
#pragma once

#include "analysis/ranks/groups.h"

/* One rank's exposed wait in one round, on its own clock. */
struct sb_rank_wait {
    uint64_t from_at_ns;
    uint64_t end_at_ns;
    uint64_t ns;
    uint32_t round;
};

/* A round in which some members waited. */
struct sb_waited_round {
    uint32_t group;
    uint32_t last;    /* the rank that came last */
    uint32_t culprit; /* where the blame ends, or SB_NO_RANK */
    bool is_direct;   /* that is a member */
    bool is_followed;
    uint64_t from_at_ns; /* on the last rank's clock */
    uint64_t end_at_ns;
    uint64_t ns; /* the longest wait */
};

typedef SB_LIST(struct sb_rank_wait) sb_rank_wait_list;

struct sb_chains {
    size_t rank_count;
    sb_rank_wait_list *waits; /* for each rank, by their ends */
    SB_LIST(struct sb_waited_round) rounds;
};

/* `cost_ns` has each rank's, which is 0 unless it is a straggler. */
struct sb_chains sb_follow_chains(const struct sb_job_ranks *job, const uint64_t *cost_ns);
void sb_chains_free(struct sb_chains *chains);
