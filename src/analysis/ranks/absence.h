/* Says where a rank was that had not joined an operation. */
#pragma once

#include "analysis/ranks/groups.h"

/* The member that has waited longest in a group's earliest unfinished operation. */
struct sb_waiter {
    const struct sb_group_member *member;
    const struct sb_series_entry *entry;
};

/* Both return NULL if the series keeps no such entry. */
const struct sb_series_entry *sb_entry_at(const struct sb_series *series, uint64_t sequence);
const struct sb_series_entry *sb_first_unfinished(const struct sb_series *series);

bool sb_has_died(const struct sb_job_rank *rank, const struct sb_series *series,
                 const struct sb_waiter *waiter);

/* `series` is the rank's part in the waiter's operation, or NULL if it has none. */
struct sb_absent_rank sb_place_absent(const struct sb_job_rank *rank,
                                      const struct sb_series *series,
                                      const struct sb_waiter *waiter);
