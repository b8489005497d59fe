/* kernel-no-stores: a kernel seems fast because the compiler removed its work. */
#include "analysis/findings/kernel_code.h"
#include "support/text.h"

/* A kernel that took longer than this did something. */
#define LONGEST_EMPTY_KERNEL_NS (200 * SB_US)

static void take_kernel_code(const char *rule, struct sb_result *result,
                             const struct sb_kernel_code *code)
{
    const struct sb_instructions *counts = code->instructions;
    const struct sb_kernel_use *use = code->use;
    /* One without parameters is meant to be empty, and one that loops or reads a clock, to wait. */
    if (!counts->effects && !counts->loops && counts->has_parameters &&
        !sb_ends_with(use->name, "()") && use->blamed_ns < use->launches * LONGEST_EMPTY_KERNEL_NS)
        sb_add_code_hint(
            rule, result, code, "stores nothing",
            "The compiler may have removed its work, so its time is not that of the work. "
            "Store the result to measure it.");
}

const struct sb_rule sb_rule_kernel_no_stores = {.take_kernel_code = take_kernel_code};
