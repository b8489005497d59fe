/* A node in the graph of what waits for what on the GPU. */
#pragma once

#include "analysis/input/names.h"
#include "support/times.h"

/* Why one operation comes after another. */
enum sb_link {
    SB_LINK_PLAIN,
    SB_LINK_EVENT,
    SB_LINK_LEGACY,
    SB_LINK_LOAD, /* to a join with the place of the loading call, and the kernel's name_string */
};

struct sb_edge {
    struct sb_op *op;
    enum sb_link link;
};

struct sb_activity {
    uint64_t start_ns;
    uint64_t end_ns;
    const struct sb_op_descriptor *descriptor;
    struct sb_geometry geometry;
    uint16_t node; /* as in its record */
};

/* A wait may return this much later than usual. One late return must not lengthen every run of its
 * kind. */
#define SB_WAIT_JITTER_NS (30 * SB_US)

/* An operation's own time on the GPU, as marks suggest it. */
struct sb_own_time {
    uint64_t start_ns;
    uint64_t ns;
    uint64_t doubt_ns;     /* by how much it may be off, the same way in many runs */
    uint64_t variance_us2; /* of its error beyond that, which averages out over runs */
    uint32_t place;        /* in the batch that is being fitted, plus one; otherwise 0 */
    bool has_begun;        /* false too where CUPTI timed it */
};

/* A place where the host was. */
struct sb_host_place {
    uint32_t stack;
    uint16_t api;
};

/* Work that a call enqueued; or, with no descriptor, a join, which takes no time and ends with the
 * last of its predecessors: an event's record, a stream's wait for one, or all that a call awaits.
 */
struct sb_op {
    uint32_t references;
    uint32_t stream; /* 0 for a join that belongs to no stream */
    uint64_t call_number;
    uint64_t sequence; /* the order of creation, in which predecessors come first */
    const struct sb_op_descriptor *descriptor;
    enum sb_action action;
    struct sb_host_place place;
    union sb_call_detail detail;

    struct sb_edge first_edge; /* most have but one */
    SB_LIST(struct sb_edge) more_edges;
    SB_LIST(struct sb_activity) activities;
    struct sb_carried *carried; /* NULL unless NCCL launched it */

    /* What was seen. */
    uint64_t entered_ns;
    uint64_t returned_ns;  /* 0 while its call is open */
    uint64_t from_ns;      /* when it could first have run, predecessors aside */
    uint64_t earliest_ns;  /* its end lies from here */
    uint64_t latest_ns;    /* to here, which is SB_NEVER while it is not known to have ended */
    uint64_t late_mark_ns; /* when its mark was recorded, if that was not at its return */
    bool unmarked;         /* it shares the mark of a later launch */
    bool finished_in_call;
    bool brief;         /* it has no mark, being tiny */
    bool assumed_brief; /* and later work came before any wait, so it is taken to end at once */
    bool ambiguous;
    bool given_up;
    bool has_unpaired_nodes; /* activities that have yet to get their origins */
    /* How many streams had work at its launch, if they outnumbered the hardware queues while the
     * GPU had room for all their kernels; otherwise 0. */
    uint32_t sharing_streams;
    /* Of a join that stands for a load: the earlier work that was last to end. */
    const struct sb_op_descriptor *last_work;

    /* What a wait for it suggests: its return, less the call's baseline cost. */
    uint64_t suggested_ns;
    bool suggests_end; /* the call outlasted that cost, for this; otherwise it only caps the end */
    bool suggests_weakly; /* by no more than a call's cost can vary */
    /* The part of that cost which a synchronize pays first, while the work still runs. */
    uint32_t early_cost_ns;
    uint64_t forecast_ns; /* its end as awaited_ends.c guessed it, or 0 */

    /* What end_times.c settles on. */
    bool planned;
    bool resolved;
    bool estimated;
    uint64_t planned_ns; /* how long it ran; SB_NEVER for a group's last, which ends at end_ns */
    uint64_t start_ns;
    uint64_t end_ns;

    /* For the process's account, which has a closer estimate of short work's end. */
    uint32_t thread;
    uint64_t worked_until_ns;
    struct sb_own_time own;

    /* For the device's totals. */
    bool selected;
    struct sb_host_place host_before;
    uint64_t startup_before_ns;
};

static inline size_t sb_op_edge_count(const struct sb_op *op)
{
    return op->first_edge.op ? 1 + op->more_edges.count : 0;
}

static inline struct sb_edge sb_op_edge(const struct sb_op *op, size_t index)
{
    return index ? op->more_edges.items[index - 1] : op->first_edge;
}

static inline bool sb_op_is_bounded(const struct sb_op *op)
{
    return op->latest_ns != SB_NEVER;
}

/* A mark that may cover another thread's work being pending does not show that this was. */
static inline uint64_t sb_op_seen_pending_ns(const struct sb_op *op)
{
    return op->ambiguous ? 0 : op->earliest_ns;
}

/* Both accept NULL. */
struct sb_op *sb_op_hold(struct sb_op *op);
void sb_op_release(struct sb_op *op);

/* Does nothing for a NULL predecessor. */
void sb_op_follow(struct sb_op *op, struct sb_op *predecessor, enum sb_link link);
void sb_op_drop_edges(struct sb_op *op);

/* Notes that all that `op` waits for had ended by `latest_ns`, as far as it had surely been
 * enqueued when op's call began. */
void sb_op_bound_predecessors(struct sb_op *op, uint64_t latest_ns);

/* The range in which the last of its predecessors ended. One that was given up on leaves
 * `latest_ns` open, but is not `pending`. */
struct sb_ready {
    uint64_t earliest_ns;
    uint64_t latest_ns;
    bool pending;
};

struct sb_ready sb_op_ready(const struct sb_op *op);
