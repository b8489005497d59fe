#include "analysis/findings/rule_call.h"

#include "analysis/input/overhead.h"

uint64_t sb_own_ns(const struct sb_rule_call *call)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < call->part_count; i++)
        if (call->parts[i].key.kind == SB_CAUSE_TRANSFER ||
            call->parts[i].key.kind == SB_CAUSE_DRIVER)
            ns += call->parts[i].ns;
    return sb_minus_or_zero(ns, SB_OVERHEAD_IN_CALL_NS);
}

uint64_t sb_resumed_ns(const struct sb_rule_call *call)
{
    return call->call->exit.return_ns +
           sb_overhead_after_ns(call->call->mark_ns, &call->call->exit);
}

uint64_t sb_gap_ns(uint64_t resumed_ns, const struct sb_rule_call *call)
{
    const struct sb_call_record *entry = &call->call->entry;
    uint64_t overhead_ns =
        sb_overhead_before_ns(call->call->uncached_stack_ns, entry->entry_ns, resumed_ns);
    return sb_minus_or_zero(entry->entry_ns, resumed_ns + overhead_ns);
}

bool sb_call_counts(const struct sb_rule_call *call)
{
    return call->selected && call->call->exit.result == SB_RESULT_SUCCESS &&
           !(call->call->entry.flags & SB_CALL_CAPTURED);
}
