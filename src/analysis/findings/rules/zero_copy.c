/* zero-copy: a blamed kernel works on mapped host memory, across the bus. */
#include "analysis/findings/kernel_use.h"
#include "analysis/input/copy_speeds.h"

/* A kernel that takes longer than a plain copy of its memory would is not gaining by the mapping
 * alone, though its arithmetic may be why. */
#define COPY_CALL_NS (20 * SB_US)

static void take_kernel_use(struct sb_rule_env *env, const struct sb_kernel_use *use)
{
    uint64_t stake_ns = sb_pointing_stake_ns(env, use, &use->mapped);
    if (!stake_ns)
        return;
    struct sb_result *result = env->input->result;
    uint64_t each_ns = use->blamed_ns / use->launches;
    uint64_t copy_ns = COPY_CALL_NS + use->mapped.bytes / SB_PAGEABLE_BYTES_PER_NS;
    struct sb_finding *finding = sb_add_kernel_finding(env, use, stake_ns);
    finding->evidence =
        SB_SAY(result, "%s is given %s of mapped host memory, and was awaited %s a launch.",
               sb_say_launch(result, use->name, use->line.site),
               sb_size((double)use->mapped.bytes).text, sb_duration(each_ns).text);
    finding->fix = sb_intern(
        &result->strings,
        each_ns <= copy_ns
            ? "That is no more than a copy would take. Mapping pays while each byte is touched "
              "once, or the host uses it while the kernel runs."
            : "Every access crosses the bus. Unless each byte is touched only once, or the host "
              "uses it while the kernel runs, work in device memory: copy it there before, and "
              "back after.");
    sb_add_figure(finding, "mapped_bytes", use->mapped.bytes);
    sb_add_figure(finding, "launch_ns", each_ns);
    sb_add_figure(finding, "copy_ns", copy_ns);
}

const struct sb_rule sb_rule_zero_copy = {.take_kernel_use = take_kernel_use};
