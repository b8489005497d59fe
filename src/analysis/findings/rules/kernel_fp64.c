/* kernel-fp64: a blamed kernel computes in double precision, perhaps by accident. */
#include "analysis/findings/kernel_code.h"

static void take_kernel_code(const char *rule, struct sb_result *result,
                             const struct sb_kernel_code *code)
{
    const struct sb_instructions *counts = code->instructions;
    /* The slow paths of sinf and its kind hold a few double instructions too. */
    if (!code->matters || !counts->fp64 || counts->fp64 * 4 < counts->fp32)
        return;
    struct sb_finding *finding = sb_add_code_hint(
        rule, result, code, "computes in double precision (FP64)",
        "Depending on the GPU, that is 2 to 64 times slower. If float is enough, use it, and write "
        "constants as 0.5f.");
    sb_add_figure(finding, "fp64_instructions", counts->fp64);
}

const struct sb_rule sb_rule_kernel_fp64 = {.take_kernel_code = take_kernel_code};
