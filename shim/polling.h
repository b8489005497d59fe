/* Folds a loop on cuStreamQuery or cuEventQuery into one call on record. A query takes a fraction
 * of a microsecond, so recording each would bury the recording. */
#pragma once

#include "base.h"
#include "recording/format.h"

#define SB_LOOP_MEMORY 16

struct sb_loop_memory {
    uint64_t items[SB_LOOP_MEMORY];
    unsigned count; /* above SB_LOOP_MEMORY once some were forgotten */
};

struct sb_polling_loop {
    bool open;
    uint64_t start_ns;
    struct sb_return_record last; /* how the loop ends if no further query joins it */
    struct sb_loop_memory not_ready;
    struct sb_loop_memory stacks;
    uint64_t checkpoint_ns;
    uint64_t checkpoint_cpu_ns;
    uint64_t worked_ns;
};

struct sb_call;
struct sb_thread;

/* Before any call: returns true if it joins the thread's open loop. Otherwise that loop is ended.
 * `asked_ns` is from before its stack was read, which is no work of the program's. */
bool sb_polling_absorbs(struct sb_call *call, uint64_t asked_ns);

/* After any call: returns true if it leaves a loop open, so that its return is not to
 * be written. */
bool sb_polling_goes_on(struct sb_call *call);

/* Ends the thread's open loop, if it has one, at its last query. */
void sb_polling_end(struct sb_thread *thread);
