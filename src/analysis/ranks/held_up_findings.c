/* A fix on a rank that waits for a straggler gains nothing, as the rank would only wait longer. */
#include "analysis/ranks/ranks.h"
#include "support/text.h"

#include <stdlib.h>

/* These are about the machine or about start-up, which no straggler hides. */
#define UNAFFECTED_RULES "shared-gpu slow-setup"

void sb_drop_held_up_findings(struct sb_result *result)
{
    if (!result->stragglers.count)
        return;
    bool *is_late = sb_allocate(result->processes.count);
    SB_EACH (straggler, result->stragglers)
        is_late[straggler->process] = true;
    /* Ranks that take turns wait too, and a sync's saving counts on that wait's going on. */
    bool take_turns = result->stragglers.items->lateness == SB_LATE_IN_TURN;
    uint64_t slack_ns = result->stragglers.items->cost_ns;
    size_t kept = 0;
    SB_EACH (finding, result->findings) {
        /* What goes beyond the slack helps once every rank has the fix. */
        uint64_t ns = finding->has_saving ? finding->saving_ns : finding->stake_ns;
        bool is_void = take_turns && sb_is_one_of(finding->rule, "avoidable-sync");
        if ((is_late[finding->process] && !is_void) || ns / 2 > slack_ns ||
            sb_is_one_of(finding->rule, UNAFFECTED_RULES))
            result->findings.items[kept++] = *finding;
    }
    result->findings.count = kept;
    free(is_late);
}
