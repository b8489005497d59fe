/* A batch of operations as a chain to be fitted: what each started after, and where it can have
 * ended. */
#pragma once

#include "analysis/kernels/lengths.h"
#include "analysis/operations/operation.h"

/* A mark is seen done about this long after the end that its launch's return would suggest. */
#define SB_SEEN_DONE_LATER_NS (4 * SB_US)

/* That is taken off only for work that is over this soon after its launch, where it matters. */
#define SB_SOON_NS (200 * SB_US)

struct sb_timed_op {
    struct sb_op *op;
    uint64_t known_end_ns; /* 0 unless CUPTI or its call tells it, or it has not ended */
};

/* A kind's mean is learnt first from all runs of one name, line and size. Then the runs are told
 * apart by their stack and by what ran before them, since one grid may serve many inputs. */
enum sb_kind_level {
    SB_BROAD_KIND,
    SB_NARROW_KIND,
    SB_KIND_LEVELS
};

struct sb_work {
    struct sb_op *op;
    const struct sb_work *before; /* the predecessor in the batch that is taken to end last */
    bool has_rival;               /* another may have ended later */
    bool is_linked;               /* false if its end is settled without a fit */
    bool is_estimated;            /* it is linked, and no join */
    uint64_t launch_ns;           /* with the ends of its predecessors that are settled */
    uint64_t low_ns;              /* its end lies from here to high_ns */
    uint64_t high_ns;
    bool ends_a_wait; /* so it ended at high_ns, or a little sooner */
    size_t kinds[SB_KIND_LEVELS];
};

/* Its three arrays run side by side. */
struct sb_batch {
    struct sb_work *works;
    struct sb_chain_link *links;
    struct sb_length **lengths;
    size_t count;
    uint64_t origin_ns; /* of the links' times */
};

/* Also sets worked_until_ns in the operations that are not linked. */
struct sb_batch sb_link_batch(const struct sb_timed_op *ops, size_t count);
void sb_batch_free(struct sb_batch *batch);

/* Its low_ns, raised by what a wait's return shows beyond doubt. */
uint64_t sb_sure_low_ns(const struct sb_work *work);

/* When it was handed to the GPU, and when the last of its predecessors ended by worked_until_ns. */
uint64_t sb_handed_over_ns(const struct sb_op *op);
uint64_t sb_ready_to_work_ns(const struct sb_op *op);

static inline uint64_t sb_first_start_ns(const struct sb_work *work)
{
    return sb_max(work->launch_ns, work->before ? work->before->low_ns : 0);
}

static inline uint64_t sb_last_start_ns(const struct sb_work *work)
{
    return sb_max(work->launch_ns, work->before ? work->before->high_ns : 0);
}
