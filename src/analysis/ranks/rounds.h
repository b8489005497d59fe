/* Goes through a group's buckets in rounds: stretches that all members began and ended together. */
#pragma once

#include "analysis/ranks/groups.h"

/* Zeros but the first two to begin with. */
struct sb_rounds {
    const struct sb_group *group;
    bool uses_recent;
    struct sb_bucket *sums; /* the round, for each member */
    uint64_t next;
    uint64_t end;
    unsigned doubtful; /* how many more rounds may belong to a start-up */
};

/* Moves on to the next round after start-up. At the end it returns false, and frees `sums`. */
bool sb_next_round(struct sb_rounds *rounds);

/* The buckets that all members have, from *first up to the number that is returned. */
uint64_t sb_common_buckets(const struct sb_group *group, bool uses_recent, uint64_t *first);

static inline const struct sb_buckets *sb_buckets_of(const struct sb_group_member *member,
                                                     bool uses_recent)
{
    return uses_recent ? &member->series->recent : &member->series->buckets;
}
