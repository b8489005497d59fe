/* How a job's ranks waited for each other. A rank of -1 is null in JSON. */
#pragma once

#include "result/causes.h"
#include "support/memory.h"

typedef SB_LIST(int32_t) sb_ranks; /* in order */

/* The operations of one kind, from one line, in one communicator. Times are the mean of the ranks'
 * totals. */
struct sb_collective {
    const char *name; /* of the kernel */
    const struct sb_site *site;
    uint64_t count; /* on each rank */
    uint64_t mean_ns;
    bool has_last_process;
    size_t last_process;
    uint64_t late_ns; /* how much longer the median rank spent in it than that one */
    /* Without a known communicator, it stands for all with its name and line, and the rest is null.
     */
    bool is_matched;
    const char *operation; /* "AllReduce" */
    sb_ranks ranks;
    uint64_t bytes;   /* as the calls give them, summed on one rank */
    uint64_t wait_ns; /* for the last rank; with transfer_ns, this adds up to mean_ns */
    uint64_t transfer_ns;
    uint64_t exposed_ns; /* the part of mean_ns that no other work hid */
    bool has_bandwidth;
    uint64_t bus_bytes_per_second;
};

enum sb_lateness {
    SB_LATE_ALWAYS,
    SB_LATE_SOMETIMES,
    SB_LATE_IN_TURN, /* other ranks are late at other times, for the same reason */
    SB_LATENESS_COUNT
};

enum sb_late_reason {
    SB_REASON_UNKNOWN,
    SB_REASON_HOST,        /* its GPU waited for its host */
    SB_REASON_MORE_WORK,   /* more launches, or larger ones */
    SB_REASON_SLOW_KERNEL, /* the same launches, of which some take longer */
    SB_REASON_SLOW_GPU,    /* the same launches, which all take longer */
    SB_LATE_REASON_COUNT
};

/* A rank at which a chain of blame ends, and what it did that the others did not. */
struct sb_straggler {
    size_t process;
    int32_t rank;         /* the process's, or else its place in its largest communicator */
    uint64_t cost_ns;     /* to the job. The costs of ranks that are late together overlap. */
    uint64_t all_cost_ns; /* of all the ranks that were late where it was, counting overlap once */
    uint64_t span_ns;     /* the time after start-up, of which those are parts */
    enum sb_lateness lateness;
    enum sb_late_reason reason;
    const char *operation;      /* in which most of the waiting was; NULL if that was on the host */
    const struct sb_site *site; /* of that */
    uint64_t late_count;        /* of the operations of that communicator */
    uint64_t count;
    uint64_t held_up_count;                /* ranks that waited for it */
    uint64_t indirect_count;               /* those of them that did so only through other ranks */
    SB_LIST(struct sb_extra_cause) causes; /* these add up to cost_ns */
};

enum sb_absence {
    SB_ABSENT_ON_HOST,
    SB_ABSENT_ON_GPU,        /* waiting for work of its own */
    SB_ABSENT_IN_COLLECTIVE, /* another one */
    SB_ABSENT_EXITED,
    SB_ABSENT_DIED, /* its recording breaks off well before the others' */
    SB_ABSENT_UNRECORDED,
    SB_ABSENCE_COUNT
};

struct sb_absent_rank {
    int32_t rank; /* -1 if it left no files, and its place in the communicator does not tell */
    enum sb_absence state;
    struct sb_extra_cause where; /* with no site if that is not known */
};

/* One of the ways in which the members made a call that they should all make alike. */
struct sb_call_variant {
    const char *name;
    const struct sb_site *site;
    uint64_t bytes;
    int32_t root;
    sb_ranks ranks;
};

/* A collective that some members had entered and others had not when the recording ended, or that
 * they entered in ways that do not match. */
struct sb_missing {
    const char *name;
    const struct sb_site *site;
    uint64_t sequence; /* from 1; 0 for the creation of a communicator */
    uint64_t size;     /* of the communicator */
    uint64_t for_ns;   /* the longest that a member waited in it */
    bool aborted;
    bool finished; /* only for a mismatch, which need not hang */
    sb_ranks arrived;
    SB_LIST(struct sb_absent_rank) absent;
    SB_LIST(struct sb_call_variant) mismatch; /* the most common first; empty if all agree */
};

struct sb_wait_row {
    int32_t first_rank;
    int32_t last_rank;
};

struct sb_wait_column {
    uint64_t first; /* step, or operation of the largest communicator, from 0 */
    uint64_t count;
    uint64_t ns;
};

struct sb_wait_cell {
    uint64_t wait_ns;   /* exposed; the mean of the row's ranks */
    int32_t waited_for; /* the straggler at which most of the blame ends */
};

/* Who waited for whom, over time. */
struct sb_rank_waits {
    bool by_steps;
    SB_LIST(struct sb_wait_row) rows;       /* at most 64, by rank */
    SB_LIST(struct sb_wait_column) columns; /* at most 128, in order of time */
    SB_LIST(struct sb_wait_cell) cells;     /* row by row */
};

void sb_missing_free(struct sb_missing *missing);
void sb_rank_waits_clear(struct sb_rank_waits *waits);
