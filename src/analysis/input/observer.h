/* Tells of each call and operation as the analysis settles it, for formats that need more than the
 * result's totals. Only what the filters let through is told, and the operations that it waited
 * for. Times are on the host's clock. Sites, frames and names last as long as the result. */
#pragma once

#include "analysis/input/host_stretch.h"

struct sb_seen_thread {
    uint32_t tid;
    const char *name;
};

/* Innermost first; empty unless stacks were asked for. */
struct sb_seen_stack {
    const struct sb_frame *frames;
    size_t depth;
    const char *runtime_call; /* the frame at which it enters the CUDA runtime, if it does */
};

struct sb_seen_part {
    struct sb_cause_key key;
    uint64_t ns;
    bool has_launch; /* false for the call's own time */
    struct sb_seen_stack launch;
};

/* A call as the user wrote it, with parts that add up to it. */
struct sb_seen_call {
    struct sb_seen_thread thread;
    const char *name;
    const struct sb_site *site;
    const char *via;
    struct sb_seen_stack stack;
    uint64_t entry_ns;
    uint64_t ns;
    bool failed;
    const struct sb_seen_part *parts;
    size_t part_count;
};

/* The stretch of a call that is blamed on one operation. */
struct sb_seen_wait {
    struct sb_seen_thread thread;
    uint64_t call_entry_ns;
    uint64_t from_ns;
    uint64_t to_ns;
    bool estimated;
    const char *why;
};

enum sb_timing {
    SB_TIMING_MEASURED,  /* by CUPTI */
    SB_TIMING_INFERRED,  /* from when it could first run to when it was seen to end */
    SB_TIMING_ESTIMATED, /* inferred as above, and polls did not tell its end apart */
};

/* An NCCL operation. All that take part in it, and no others, have the same first four fields. */
struct sb_seen_collective {
    uint64_t communicator;
    uint64_t sequence;
    uint32_t sender; /* with the next, places in the communicator; both are 0 for a collective */
    uint32_t receiver;
    uint32_t members; /* how many take part */
};

/* With CUPTI, each node of a graph is told of after the graph. */
struct sb_seen_operation {
    struct sb_cause_key key;
    uint32_t device;
    uint64_t stream; /* the driver's id */
    uint64_t start_ns;
    uint64_t end_ns;
    enum sb_timing timing;
    bool in_graph;
    const struct sb_geometry *geometry; /* NULL unless it is a kernel */
    uint64_t bytes;
    bool has_launch; /* the call that enqueued it is told of too */
    struct sb_seen_thread launch_thread;
    uint64_t launch_entry_ns;
    const struct sb_seen_wait *waits; /* on it; each is told of only here */
    size_t wait_count;
    const struct sb_seen_collective *collectives; /* that it carries, in known communicators */
    size_t collective_count;
};

/* One time that an NVTX range was open, cut to the times that were chosen. */
struct sb_seen_range {
    bool is_started;              /* it encloses every thread, and need not nest */
    struct sb_seen_thread thread; /* of a pushed one */
    uint32_t domain;  /* a thread's ranges nest within each domain; 0 is the default one */
    const char *name; /* not rolled up, and lasts only for the hook */
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t whole_ns;
    bool has_ended;
};

/* A stretch in which no device had work, and what the thread to blame was doing. They do not
 * overlap within a process, and add up to its gpu_idle_ns. */
struct sb_seen_idle {
    struct sb_seen_thread thread;
    const struct sb_host_stretch *stretch; /* all of it is idle; SB_HOST_DRIVER is inside a call */
    struct sb_seen_stack stack;
};

/* Any hook may be NULL. All processes are met before the first is begun. Within a process the order
 * is not that of time, except among one thread's calls and ranges. */
struct sb_observer {
    void *data;
    void (*meet_process)(void *data, const struct sb_process *identity);
    void (*begin_process)(void *data, const struct sb_process *identity);
    void (*take_call)(void *data, const struct sb_seen_call *call);
    void (*take_operation)(void *data, const struct sb_seen_operation *operation);
    void (*take_idle)(void *data, const struct sb_seen_idle *idle);
    /* In format 1 only calls show a range, so it lasts from the first to the last of a run. */
    void (*enter_range)(void *data, struct sb_seen_thread thread, const char *name, uint64_t at_ns);
    void (*leave_range)(void *data, struct sb_seen_thread thread, uint64_t at_ns);
    /* Later formats have its true times. Ranges come in the order of their ends. */
    void (*take_range)(void *data, const struct sb_seen_range *range);
};
