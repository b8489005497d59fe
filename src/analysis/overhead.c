#include "analysis/overhead.h"

/* Time added to the calling thread. docs/long-jobs.md quotes these. */
#define CALL_NS 200
#define MARK_NS 900
#define STACK_FRAME_NS 10
#define PYTHON_STACK_NS 2000 /* the interpreter leaves little of ours in the processor's caches */
#define CUPTI_OPERATION_NS 3000

uint64_t sb_record_overhead_ns(const struct sb_definitions *definitions,
                               const union sb_record *record, bool cupti)
{
    if (record->header.type == SB_RECORD_RETURN)
        return record->returned.flags & SB_RETURN_MARKED ? MARK_NS : 0;
    if (record->header.type != SB_RECORD_CALL)
        return 0;
    const struct sb_stack *stack = &definitions->stacks.items[record->call.stack];
    bool is_traced = cupti && !(record->call.flags & SB_CALL_CAPTURED) &&
                     sb_action_enqueues(definitions->apis.items[record->call.api].action);
    return CALL_NS + (uint64_t)STACK_FRAME_NS * (stack->native_count + stack->python_count) +
           (stack->python_count ? PYTHON_STACK_NS : 0) + (is_traced ? CUPTI_OPERATION_NS : 0);
}
