#include "analysis/timeline/carried.h"

#include <stdlib.h>

void sb_take_nccl_launch(struct sb_tracker *tracker, const struct sb_nccl_operation_record *record)
{
    struct sb_thread_state *thread = SB_ITEM_AT(tracker->threads, record->thread);
    struct sb_op *op = thread->is_open ? thread->open.op : NULL;
    if (!op || !op->descriptor)
        return;
    size_t count = op->carried ? op->carried->count : 0;
    /* It doubles whenever it is full, which is at each power of two. */
    if (!(count & (count - 1)))
        op->carried = sb_allocated(
            realloc(op->carried, sizeof *op->carried + sb_max(2 * count, 1) * sizeof *record));
    op->carried->host_ns = 0;
    op->carried->operations[count] = *record;
    op->carried->count = count + 1;
}
