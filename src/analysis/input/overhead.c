#include "analysis/input/overhead.h"

#include "support/times.h"

#define STACK_NS 330
#define STACK_FRAME_NS 5
#define PYTHON_STACK_NS 950 /* the interpreter leaves little of ours in the processor's caches */
#define BACKWARD_NS 3000    /* with the stack that was taken for its node in the forward pass */
/* Between calls that follow each other closely, nothing drives ours out of the caches. */
#define CACHED_STACK_NS 80
#define GAP_NS_PER_ADDED_NS 5
#define CUPTI_OPERATION_NS 3000

/* A mark is a call of the driver's, and takes a steady part of what a launch takes. */
#define MARKS_IN_LAUNCH 10
/* The figures for stacks suit hosts whose median launch takes up to this long. */
#define QUICK_LAUNCH_NS (5 * SB_US)
#define LEAST_MEDIAN_NS (4 * SB_US)
#define MOST_MEDIAN_NS (10 * SB_US)
#define MEDIAN_STEP_NS 25
/* A longer launch has waited for something, which says nothing of the host. */
#define LONGEST_PLAIN_LAUNCH_NS (20 * SB_US)

static uint64_t median_launch_ns(const struct sb_input *input)
{
    return input->median_launch_ns ? input->median_launch_ns : QUICK_LAUNCH_NS;
}

/* A step towards each value follows the median, and no outlier moves it far. */
void sb_learn_host_speed(struct sb_input *input, uint64_t launch_ns)
{
    if (launch_ns > LONGEST_PLAIN_LAUNCH_NS)
        return;
    uint64_t median_ns = median_launch_ns(input);
    median_ns = sb_clamp(launch_ns, median_ns - MEDIAN_STEP_NS, median_ns + MEDIAN_STEP_NS);
    input->median_launch_ns = sb_clamp(median_ns, LEAST_MEDIAN_NS, MOST_MEDIAN_NS);
}

uint32_t sb_mark_ns(const struct sb_input *input)
{
    return (uint32_t)(median_launch_ns(input) / MARKS_IN_LAUNCH);
}

uint32_t sb_uncached_stack_ns(const struct sb_input *input, const struct sb_call_record *call)
{
    const struct sb_stack *stack = &input->definitions->stacks.items[call->stack];
    uint64_t ns = STACK_NS +
                  (uint64_t)STACK_FRAME_NS * (stack->native_count + stack->python_count) +
                  (stack->python_count ? PYTHON_STACK_NS : 0) +
                  (call->flags & SB_CALL_BACKWARD ? BACKWARD_NS : 0);
    return (uint32_t)(ns * sb_max(median_launch_ns(input), QUICK_LAUNCH_NS) / QUICK_LAUNCH_NS);
}

uint64_t sb_overhead_before_ns(uint32_t uncached_stack_ns, uint64_t entry_ns, uint64_t returned_ns)
{
    uint64_t gap_ns = sb_minus_or_zero(entry_ns, returned_ns);
    return sb_min(uncached_stack_ns, CACHED_STACK_NS + gap_ns / GAP_NS_PER_ADDED_NS);
}

uint64_t sb_overhead_after_ns(uint32_t mark_ns, const struct sb_return_record *returned)
{
    return returned->flags & SB_RETURN_MARKED ? mark_ns : 0;
}

bool sb_record_has_mark(const union sb_record *record)
{
    return record->header.type == SB_RECORD_LATE_MARK ||
           (record->header.type == SB_RECORD_RETURN && record->returned.flags & SB_RETURN_MARKED);
}

uint64_t sb_record_overhead_ns(const struct sb_input *input, const union sb_record *record,
                               uint64_t returned_ns, bool cupti)
{
    if (sb_record_has_mark(record))
        return sb_mark_ns(input);
    if (record->header.type != SB_RECORD_CALL)
        return 0;
    bool is_traced = cupti && !(record->call.flags & SB_CALL_CAPTURED) &&
                     sb_action_enqueues(input->definitions->apis.items[record->call.api].action);
    return sb_overhead_before_ns(sb_uncached_stack_ns(input, &record->call), record->call.entry_ns,
                                 returned_ns) +
           SB_OVERHEAD_IN_CALL_NS + (is_traced ? CUPTI_OPERATION_NS : 0);
}
