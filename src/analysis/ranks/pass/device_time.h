/* Divides one GPU's time into exposed communication, waits on the host, and own time by its cause.
 * Stretches of activity come in any order, and are gone through in order of time. */
#pragma once

#include "analysis/ranks/account.h"
#include "analysis/timeline/carried.h"

/* Where several overlap, the first in this order has the time. */
enum sb_busy_kind {
    SB_BUSY_HOST_WAIT, /* the GPU is idle, and the host is in MPI, gloo or NCCL */
    SB_BUSY_HOST_IDLE, /* the GPU is idle */
    SB_BUSY_COMPUTE,
    SB_BUSY_COMMUNICATION,
    SB_BUSY_IN_NCCL, /* the host is, whatever the GPU does */
    SB_BUSY_OTHER,   /* hides no communication */
};

struct sb_busy {
    uint64_t from_ns;
    uint64_t to_ns;
    enum sb_busy_kind kind;
    bool is_on_host; /* so it belongs to every device */
    bool is_counted; /* as a launch */
    bool is_selected;
    bool is_shared; /* it has other work besides communication */
    uint32_t device;
    uint32_t cause;
    uint64_t threads;
    /* Of communication. */
    uint64_t exposed_ns;
    struct sb_carried *carried; /* its own copy; NULL if the communicator is not known */
};

/* The causes that a process has had, which its devices number alike. All zeros is empty. */
struct sb_cause_table {
    struct sb_index index;
    SB_LIST(struct sb_extra_cause) list;
};

uint32_t sb_cause_number(struct sb_cause_table *table, struct sb_extra_cause cause);

struct sb_cause_tally {
    uint64_t ns, count, threads;
    /* Since the last communication. It counts only if that turns out not to be start-up. */
    uint64_t pending_ns, pending_count, pending_threads;
    bool is_pending;
    bool was_launched;
};

/* All zeros but the first two is empty. */
struct sb_device_time {
    uint32_t device;
    const struct sb_cause_table *table;
    uint64_t reached_ns;
    /* These only grow. */
    uint64_t own_ns;
    uint64_t kernels; /* different ones */
    uint64_t launches_of_new_work;

    SB_LIST(struct sb_cause_tally) causes;
    SB_LIST(uint32_t) pending;
    uint64_t pending_wait_ns;
    uint64_t settled_launches;
    bool has_settled;
    bool uses_nccl;

    /* After start-up. */
    uint64_t steady_own_ns;
    uint64_t host_wait_ns;
    uint64_t longest_wait_ns;
    const struct sb_site *host_wait_site;
};

typedef SB_LIST(struct sb_busy) sb_busy_list;

/* `own` has the largest causes of the own time since the last call. `ended` is NULL if no operation
 * of NCCL's has ended. */
typedef void sb_communication_hook(void *data, struct sb_device_time *time,
                                   const struct sb_bucket *own, const struct sb_busy *ended);

/* Goes on to a time, through a list that is sorted by from_ns. */
void sb_device_time_advance(struct sb_device_time *time, sb_busy_list *list, uint64_t until_ns,
                            sb_communication_hook *hook, void *data);
void sb_device_time_free(struct sb_device_time *time);
