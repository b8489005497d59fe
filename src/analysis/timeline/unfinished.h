/* The operations that have not been seen to end, and which of them hold the others up. */
#pragma once

#include "analysis/timeline/timeline.h"

struct sb_unfinished {
    const struct sb_op *op;
    const struct sb_unfinished
        *blocker;      /* the one that it is queued behind; itself if it can run */
    uint64_t ready_ns; /* when its finished predecessors had all ended */
    uint64_t queued;   /* of a blocker: how much work is behind it */
};

/* Oldest first, joins included. It holds no operation, so it lasts until the timeline changes. */
typedef SB_LIST(struct sb_unfinished) sb_unfinished_list;

/* Only work that `counts` accepts can be a blocker. The caller frees the items. */
sb_unfinished_list sb_find_unfinished(struct sb_timeline *timeline,
                                      bool (*counts)(struct sb_timeline *, const struct sb_op *));
