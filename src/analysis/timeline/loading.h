/* Lazy loading on the GPU. The call that loads a kernel returns at once, but what is launched from
 * then on, in any stream, starts only once all earlier work in the context has ended. */
#pragma once

#include "analysis/timeline/timeline.h"
#include "support/index.h"

struct sb_suspected_load {
    struct sb_op *op;
    struct sb_op *load;
};

/* All zeros is empty. It holds the operations that it points to. */
struct sb_loading {
    struct sb_index kernels; /* that have been loaded, by context and name */
    size_t kernel_count;
    SB_LIST(struct sb_op *) loads;    /* by context: the join of all work before the latest load */
    SB_LIST(uint64_t) followed_loads; /* by stream: the sequence of the last one suspected there */
    SB_LIST(struct sb_suspected_load) suspected;
};

/* The call is about one kernel, and loads it unless an earlier one did. `earlier` joins the work
 * that was pending in the context, and comes to stand for the load. */
void sb_loading_take_use(struct sb_loading *loading, const struct sb_timeline *timeline,
                         const struct sb_call_record *call, uint32_t context, uint32_t name_string,
                         struct sb_op *earlier);
void sb_loading_take_launch(struct sb_loading *loading, uint32_t context, struct sb_op *op);

/* Not every first use has something to load, so a launch follows a load only once the polls bear
 * that out. The timeline's joins must be settled. With `is_final`, no more polls will come. */
void sb_loading_confirm(struct sb_loading *loading, bool is_final);

void sb_loading_free(struct sb_loading *loading);
