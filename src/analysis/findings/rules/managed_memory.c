/* managed-memory: a blamed kernel has to fault its managed memory in, page by page. */
#include "analysis/findings/kernel_use.h"
#include "analysis/input/copy_speeds.h"

static const char *const fixes[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "cudaMemPrefetchAsync",
    [SB_DIALECT_DRIVER] = "cuMemPrefetchAsync",
    [SB_DIALECT_CUPY] = "cupy.cuda.runtime.memPrefetchAsync",
};

static void take_kernel_use(struct sb_rule_env *env, const struct sb_kernel_use *use)
{
    uint64_t stake_ns = sb_pointing_stake_ns(env, use, &use->managed);
    /* Such a device moves all managed memory at each launch, and refuses a prefetch. */
    if (!stake_ns || env->input->definitions->process.flags & SB_PROCESS_WSL ||
        env->input->definitions->contexts.items[use->context].flags &
            SB_CONTEXT_NO_CONCURRENT_MANAGED)
        return;
    struct sb_result *result = env->input->result;
    struct sb_finding *finding = sb_add_kernel_finding(env, use, stake_ns);
    finding->evidence = SB_SAY(result, "%s is given %s of managed memory that was not prefetched.",
                               sb_say_launch(result, use->name, use->line.site),
                               sb_size((double)use->managed.bytes).text);
    finding->fix = SB_SAY(result,
                          "After the host has touched it, prefetch it to the GPU with %s, or each "
                          "page faults.",
                          sb_in_dialect(env, &use->line, fixes));
    sb_add_figure(finding, "managed_bytes", use->managed.bytes);
    if (!use->migration_ns)
        return;
    uint64_t prefetch_ns = env->input->process->migrated_to_gpu_bytes / SB_PREFETCH_BYTES_PER_NS;
    sb_set_saving(finding, sb_minus_or_zero(use->migration_ns, prefetch_ns), 0, stake_ns);
    sb_add_figure(finding, "migration_ns", use->migration_ns);
}

const struct sb_rule sb_rule_managed_memory = {.take_kernel_use = take_kernel_use};
