/* Finds the ranks whose own time kept others waiting. */
#pragma once

#include "analysis/ranks/groups.h"

#define SB_MAX_PEERS 9

/* What one group, one pipeline or the waits on the host show of one rank. */
struct sb_late {
    uint32_t rank;
    uint64_t cost_ns;     /* the part of extra_ns for which others waited here */
    uint64_t extra_ns;    /* its own time beyond the others' */
    uint64_t all_cost_ns; /* of the latest rank in each round */
    uint64_t span_ns;     /* the time in which that was */
    bool is_steady;       /* the totals show it, and no single round need */
    uint64_t late_count;
    uint64_t count;
    uint64_t held_up_count; /* directly; 0 if that was not counted */
    const char *operation;
    const struct sb_site *site;
    struct sb_bucket rounds; /* has the causes of its late rounds, less the others' */
    /* Some ranks that were not late, to compare it with. */
    uint32_t peers[SB_MAX_PEERS];
    size_t peer_count;
};

typedef SB_LIST(struct sb_late) sb_late_list;

void sb_find_late_members(const struct sb_job_ranks *job, const struct sb_group *group,
                          sb_late_list *found);
void sb_find_late_stages(const struct sb_job_ranks *job, sb_late_list *found);
void sb_find_late_on_host(const struct sb_job_ranks *job, sb_late_list *found);

/* Whether so much more own time than the others' is more than noise, in one round. */
bool sb_is_late_once(uint64_t extra_ns, uint64_t others_ns, bool shares_gpu);

/* The same for the totals of `count` rounds. */
bool sb_is_late_in_all(uint64_t extra_ns, uint64_t others_ns, uint64_t count, bool shares_gpu);

/* How the members of a round stand to each other. */
struct sb_baseline {
    uint64_t own_ns;  /* see sb_lower_third */
    uint64_t host_ns; /* likewise */
    /* The most among those that were not above that. */
    uint64_t ns;
    uint64_t exposed_ns;
    size_t member; /* one that has own_ns */
};

struct sb_baseline sb_find_baseline(const struct sb_bucket *sums, size_t count);

/* How far a member was behind the baseline, and for how much of that others waited in the group. */
uint64_t sb_extra_ns(const struct sb_bucket *sum, const struct sb_baseline *baseline);
uint64_t sb_cost_ns(const struct sb_bucket *sum, const struct sb_baseline *baseline);
