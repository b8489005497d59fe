/* small-launch: a blamed kernel leaves most lanes, or most multiprocessors, idle. */
#include "analysis/findings/kernel_use.h"

#include <inttypes.h>

#define LEAST_BLAME_ONE_IN 4
#define GOOD_BLOCK_THREADS 128
#define GOOD_BLOCKS_PER_MULTIPROCESSOR 4

static const char *fix(struct sb_result *result, const struct sb_kernel_use *use,
                       uint64_t multiprocessors, bool few_blocks)
{
    if (!few_blocks)
        return SB_SAY(
            result, "If its work can be split further, rewrite it for %d or more threads a block.",
            GOOD_BLOCK_THREADS);
    uint64_t threads = sb_max(sb_dimensions_product(use->small_geometry.block), GOOD_BLOCK_THREADS);
    return SB_SAY(result, "If its work can be split, rewrite it for at least %" PRIu64 " blocks%s.",
                  multiprocessors,
                  use->line.via
                      ? ""
                      : SB_SAY(result, ", such as <<<%" PRIu64 ", %" PRIu64 ">>>",
                               multiprocessors * GOOD_BLOCKS_PER_MULTIPROCESSOR, threads));
}

static void take_kernel_use(struct sb_rule_env *env, const struct sb_kernel_use *use)
{
    /* A library chooses its kernels' geometry itself. */
    if (!use->line.is_direct)
        return;
    /* A brief kernel that now and then seems long was queued behind another process's. */
    if (use->small_ns < SB_LEAST_KERNEL_BLAME_NS || !use->long_small_shares ||
        use->long_small_shares * 2 < use->small_launches)
        return;
    /* Work of ragged sizes has some small launches whatever is done about it. */
    if (use->small_ns < use->blamed_ns / LEAST_BLAME_ONE_IN)
        return;
    struct sb_result *result = env->input->result;
    const struct sb_context_record *context =
        &env->input->definitions->contexts.items[use->context];
    const struct sb_geometry *geometry = &use->small_geometry;
    bool few_lanes = sb_has_few_lanes(geometry);
    bool few_blocks = sb_has_few_blocks(context, geometry);
    const char *lanes = SB_SAY(result, "%" PRIu64 " of the %d lanes in each warp",
                               sb_dimensions_product(geometry->block), SB_WARP_LANES);
    const char *blocks = SB_SAY(result, "%" PRIu64 " of the GPU's %" PRIu32 " multiprocessors",
                                sb_dimensions_product(geometry->grid), context->multiprocessors);

    struct sb_finding *finding = sb_add_kernel_finding(env, use, use->small_ns);
    finding->evidence = SB_SAY(
        result, "%s uses %s%s%s.", sb_say_launch(result, use->name, use->line.site),
        few_lanes ? lanes : "", few_lanes && few_blocks ? " and " : "", few_blocks ? blocks : "");
    finding->fix = fix(result, use, context->multiprocessors, few_blocks);
    sb_add_figure(finding, "blocks", sb_dimensions_product(geometry->grid));
    sb_add_figure(finding, "threads_per_block", sb_dimensions_product(geometry->block));
    sb_add_figure(finding, "multiprocessors", context->multiprocessors);
}

const struct sb_rule sb_rule_small_launch = {.take_kernel_use = take_kernel_use};
