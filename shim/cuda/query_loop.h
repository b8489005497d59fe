/* Folds a loop on cuStreamQuery or cuEventQuery into a few calls on record. A query takes a
 * fraction of a microsecond, so recording each would bury the recording. A piece of the loop ends
 * whenever the thread may have left it; the next says if it had not. */
#pragma once

#include "core/base.h"
#include "recording/format.h"

#define SB_LOOP_MEMORY 16

struct sb_loop_memory {
    uint32_t items[SB_LOOP_MEMORY];
    unsigned count;
};

struct sb_polling_loop {
    bool is_live;                 /* the next query may still belong to it */
    bool open;                    /* a piece is on record, with no return yet */
    bool follows;                 /* the thread did no work between the last piece and this */
    bool resumes;                 /* and this one repeats a question of an earlier one */
    bool heard_news;              /* the last query found done what had not been */
    uint64_t start_ns;            /* 0 until it hears "not ready" */
    struct sb_return_record last; /* how the piece ends if no further query joins it */
    struct sb_loop_memory not_ready;
    struct sb_loop_memory answered;
    struct sb_loop_memory stacks;
    uint64_t checkpoint_ns;
    uint64_t checkpoint_cpu_ns;
    uint64_t worked_ns;
    uint64_t looking_since_ns;
    uint64_t looked_ns; /* in other calls, since the last query */
};

struct sb_call;
struct sb_thread;

/* Before any call in a live loop: returns true if it joins the thread's open piece. Otherwise that
 * piece is ended. `asked_ns` is from before its stack was read, which is no work of the program's.
 */
bool sb_polling_absorbs(struct sb_call *call, uint64_t asked_ns);

/* After a query, or any call in a live loop: returns true if it leaves a piece open, so that its
 * return is not to be written. */
bool sb_polling_goes_on(struct sb_call *call);

/* Ends the thread's loop, if it has one, at its last query. */
void sb_polling_end(struct sb_thread *thread);
