/* How a job's ranks waited for each other. */
#pragma once

#include "result/causes.h"
#include "support/memory.h"

/* A collective lasts until the last rank joins, so the rank that spends least in it came last. */
struct sb_collective {
    const char *name;
    const struct sb_site *site;
    uint64_t count;   /* on each rank */
    uint64_t mean_ns; /* of the ranks' totals */
    bool has_last_process;
    size_t last_process;
    uint64_t late_ns; /* how much longer the median rank spent in it than that one */
};

/* A rank at which a chain of blame ends, and what it did that the others did not. */
struct sb_straggler {
    int32_t rank;
    uint64_t cost_ns; /* to the job */
    SB_LIST(struct sb_extra_cause) causes;
};

struct sb_absent_rank {
    int32_t rank;
    struct sb_extra_cause where;
};

/* A collective that some members had entered and others had not when the recording ended. */
struct sb_missing {
    const char *name;
    const struct sb_site *site;
    uint64_t sequence;
    SB_LIST(int32_t) arrived;
    SB_LIST(struct sb_absent_rank) absent;
};
