/* The types of a diff. Every time here leaves out start-up, but for startup_ns. */
#pragma once

#include "compare/places.h"

enum sb_change_kind {
    SB_CHANGE_SAME, /* within the noise */
    SB_CHANGE_GREW,
    SB_CHANGE_SHRANK,
    SB_CHANGE_CAME,
    SB_CHANGE_WENT,
    SB_CHANGE_MOVED, /* it differs only by waits that moved to or from other calls, or idle time */
};

struct sb_cause_change {
    struct sb_cause_key key;
    uint64_t before_ns;
    uint64_t after_ns;
};

/* One call site, in either run or both. */
struct sb_change {
    const struct sb_entry *before; /* NULL where it made no call */
    const struct sb_entry *after;
    enum sb_change_kind kind;
    uint64_t moved_in_ns;
    uint64_t moved_out_ns;
    int64_t net_ns;                    /* after less before, without what moved */
    struct sb_cause_change main_cause; /* changed most in the direction of net_ns */
};

/* Time spent on the same work in both runs, but in another call. */
struct sb_move {
    const struct sb_entry *from; /* of the earlier run */
    const struct sb_entry *to;   /* of the later one */
    uint64_t ns;
    struct sb_cause_key largest_cause;
    uint64_t largest_ns;
};

/* One entry of the GPU's idle time, in either run or both. */
struct sb_idle_change {
    const struct sb_idle_entry *before; /* NULL where it had none */
    const struct sb_idle_entry *after;
    enum sb_change_kind kind;
    int64_t net_ns;
};

/* Waits for the same GPU work that only the run with less idle time has. One of the two is 0. */
struct sb_idle_move {
    uint64_t from_idle_ns;
    uint64_t to_idle_ns;
    const struct sb_entry *largest; /* of that run; NULL if nothing moved */
};

/* One part of the typical step, in either run or both. */
struct sb_part_change {
    const struct sb_extra_cause *before; /* NULL where the step had none worth listing */
    const struct sb_extra_cause *after;
    enum sb_change_kind kind;
    int64_t net_ns;
};

struct sb_step_diff {
    const struct sb_steps *before; /* NULL unless both runs have steady steps of one loop */
    const struct sb_steps *after;
    bool are_other_loops;
    bool is_within_spread;       /* only the steps' own spread makes the change count as noise */
    bool lengths_differ;         /* so the runs' totals are not of the same work */
    enum sb_change_kind verdict; /* of the median: grew, shrank or same */
    SB_LIST(struct sb_part_change) changes; /* by the size of net_ns */
};

struct sb_run_totals {
    uint64_t stalled_ns; /* this and the next two are sums over threads and processes */
    uint64_t awaited_ns;
    uint64_t startup_ns;
    uint64_t run_ns; /* of the longest process */
    bool has_account;
    struct sb_account account; /* summed over processes */
    /* The longest call that had not returned, which the times leave out; or NULL. A run that hung
     * has fewer stalls on record, and must not pass for the better one. */
    const struct sb_waiting *unreturned;
    const struct sb_away *away; /* likewise for a thread that stayed outside CUDA */
};

typedef SB_LIST(const struct sb_finding *) sb_finding_list;

struct sb_diff {
    struct sb_sides sides;
    struct sb_run_totals before;
    struct sb_run_totals after;
    enum sb_change_kind verdict;       /* of the totals: grew, shrank, moved or same */
    SB_LIST(struct sb_change) changes; /* by the size of net_ns */
    SB_LIST(struct sb_move) moves;     /* largest first */
    sb_finding_list findings_came;     /* the largest of each rule that only one run breaks */
    sb_finding_list findings_went;
    SB_LIST(const char *) warnings;
    bool compares_idle; /* both runs have idle time by line; otherwise the rest is zeros */
    struct sb_sides idle_sides;
    enum sb_change_kind idle_verdict;            /* grew, shrank or same */
    SB_LIST(struct sb_idle_change) idle_changes; /* by the size of net_ns */
    struct sb_idle_move idle_move;
    struct sb_step_diff steps;
};

static inline uint64_t sb_entry_ns(const struct sb_entry *entry)
{
    return entry ? entry->ns : 0;
}

static inline uint64_t sb_idle_entry_ns(const struct sb_idle_entry *entry)
{
    return entry ? entry->ns : 0;
}

static inline uint64_t sb_part_ns(const struct sb_extra_cause *part)
{
    return part ? part->ns : 0;
}

static inline uint64_t sb_magnitude(int64_t ns)
{
    return ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
}

static inline bool sb_is_gain_or_loss(enum sb_change_kind kind)
{
    return kind != SB_CHANGE_SAME && kind != SB_CHANGE_MOVED;
}
