#include "analysis/input/overhead.h"

#define MARK_NS 900
#define STACK_FRAME_NS 10
#define PYTHON_STACK_NS 2000 /* the interpreter leaves little of ours in the processor's caches */
#define CUPTI_OPERATION_NS 3000

uint64_t sb_overhead_before_ns(const struct sb_definitions *definitions,
                               const struct sb_call_record *call)
{
    const struct sb_stack *stack = &definitions->stacks.items[call->stack];
    return (uint64_t)STACK_FRAME_NS * (stack->native_count + stack->python_count) +
           (stack->python_count ? PYTHON_STACK_NS : 0);
}

uint64_t sb_overhead_after_ns(const struct sb_return_record *returned)
{
    return returned->flags & SB_RETURN_MARKED ? MARK_NS : 0;
}

uint64_t sb_record_overhead_ns(const struct sb_definitions *definitions,
                               const union sb_record *record, bool cupti)
{
    if (record->header.type == SB_RECORD_RETURN)
        return sb_overhead_after_ns(&record->returned);
    if (record->header.type != SB_RECORD_CALL)
        return 0;
    bool is_traced = cupti && !(record->call.flags & SB_CALL_CAPTURED) &&
                     sb_action_enqueues(definitions->apis.items[record->call.api].action);
    return sb_overhead_before_ns(definitions, &record->call) + SB_OVERHEAD_IN_CALL_NS +
           (is_traced ? CUPTI_OPERATION_NS : 0);
}
