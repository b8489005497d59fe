#include "analysis/input/overhead.h"

#include "support/times.h"

#define MARK_NS 400
#define STACK_NS 330
#define STACK_FRAME_NS 5
#define PYTHON_STACK_NS 950 /* the interpreter leaves little of ours in the processor's caches */
#define BACKWARD_NS 3000    /* with the stack that was taken for its node in the forward pass */
/* Between calls that follow each other closely, nothing drives ours out of the caches. */
#define CACHED_STACK_NS 80
#define GAP_NS_PER_ADDED_NS 5
#define CUPTI_OPERATION_NS 3000

uint64_t sb_overhead_before_ns(const struct sb_definitions *definitions,
                               const struct sb_call_record *call, uint64_t returned_ns)
{
    const struct sb_stack *stack = &definitions->stacks.items[call->stack];
    uint64_t uncached_ns = STACK_NS +
                           (uint64_t)STACK_FRAME_NS * (stack->native_count + stack->python_count) +
                           (stack->python_count ? PYTHON_STACK_NS : 0) +
                           (call->flags & SB_CALL_BACKWARD ? BACKWARD_NS : 0);
    uint64_t gap_ns = sb_minus_or_zero(call->entry_ns, returned_ns);
    return sb_min(uncached_ns, CACHED_STACK_NS + gap_ns / GAP_NS_PER_ADDED_NS);
}

uint64_t sb_overhead_after_ns(const struct sb_return_record *returned)
{
    return returned->flags & SB_RETURN_MARKED ? MARK_NS : 0;
}

bool sb_record_has_mark(const union sb_record *record)
{
    return record->header.type == SB_RECORD_LATE_MARK ||
           (record->header.type == SB_RECORD_RETURN && record->returned.flags & SB_RETURN_MARKED);
}

uint64_t sb_record_overhead_ns(const struct sb_definitions *definitions,
                               const union sb_record *record, uint64_t returned_ns, bool cupti)
{
    if (sb_record_has_mark(record))
        return MARK_NS;
    if (record->header.type != SB_RECORD_CALL)
        return 0;
    bool is_traced = cupti && !(record->call.flags & SB_CALL_CAPTURED) &&
                     sb_action_enqueues(definitions->apis.items[record->call.api].action);
    return sb_overhead_before_ns(definitions, &record->call, returned_ns) + SB_OVERHEAD_IN_CALL_NS +
           (is_traced ? CUPTI_OPERATION_NS : 0);
}
