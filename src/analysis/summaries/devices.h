/* How busy each device was with one process's work, and which host lines left it idle. */
#pragma once

#include "analysis/operations/operation.h"

struct sb_run {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t enqueued_ns;
    uint64_t startup_before_ns;
    struct sb_host_place host_before;
    uint32_t stack;
    bool selected;
    bool exact;
};

struct sb_device_state {
    struct sb_device totals;
    SB_LIST(struct sb_run) runs; /* operations end in no order, so they wait here to be sorted */
    struct sb_run last;          /* the one that reaches furthest, of those counted */
};

/* All zeros is empty. */
struct sb_devices {
    SB_LIST(struct sb_device_state) all;
};

/* Takes a resolved operation, which ran in that context. */
void sb_devices_add(struct sb_devices *devices, struct sb_input *input, uint32_t context,
                    const struct sb_op *op);

/* Counts the runs that began before a time before which no more will be added. */
void sb_devices_count(struct sb_devices *devices, struct sb_input *input,
                      struct sb_index *idle_index, uint64_t before_ns);

/* Moves the totals into the process, and frees the rest. */
void sb_devices_finish(struct sb_devices *devices, struct sb_process *process);
