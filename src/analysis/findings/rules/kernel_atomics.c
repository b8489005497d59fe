/* kernel-atomics: a blamed kernel's threads take turns at global atomics. */
#include "analysis/findings/kernel_code.h"

static void take_kernel_code(const char *rule, struct sb_result *result,
                             const struct sb_kernel_code *code)
{
    const struct sb_instructions *counts = code->instructions;
    /* A block that first combines its threads' values, and then makes one atomic, does it right. */
    bool in_each_thread = counts->atomics && !counts->loops && !counts->combinings;
    if (!code->matters || code->use->blamed_ns < SB_LEAST_KERNEL_BLAME_NS ||
        (!counts->looped_atomics && !in_each_thread))
        return;
    struct sb_finding *finding = sb_add_code_hint(
        rule, result, code,
        counts->looped_atomics ? "makes global atomics in a loop"
                               : "makes a global atomic in each thread",
        "Atomics on one address take turns. If many threads add to one, combine their values in "
        "shared memory, or within the warp, first.");
    sb_add_figure(finding, "atomic_instructions", counts->atomics);
}

const struct sb_rule sb_rule_kernel_atomics = {.take_kernel_code = take_kernel_code};
