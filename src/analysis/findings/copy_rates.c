#include "analysis/findings/copy_rates.h"

#include "analysis/input/copy_speeds.h"

void sb_copy_rates_learn(struct sb_copy_rates *rates, const struct sb_op *op)
{
    const struct sb_copy_detail *copy = &op->detail.copy;
    if (!op->descriptor || op->action != SB_ACTION_COPY || copy->bytes < SB_LARGE_COPY_BYTES)
        return;
    /* The start of one that queued behind other work is an estimate, and may be late. */
    bool began_at_once = sb_op_ready(op).latest_ns <= op->entered_ns;
    uint64_t ns = op->finished_in_call && began_at_once ? op->returned_ns - op->entered_ns
                  : op->activities.count                ? sb_seen_duration(op)
                                                        : 0;
    double rate = ns ? (double)copy->bytes / (double)ns : 0;
    double *best = &rates->best_bytes_per_ns[copy->source_kind][copy->destination_kind];
    if (rate > *best && rate < SB_FASTEST_BUS_BYTES_PER_NS)
        *best = rate;
}

/* A link is about as fast one way as the other. */
static double seen_rate(const struct sb_copy_rates *rates, enum sb_memory_kind source,
                        enum sb_memory_kind destination)
{
    double rate = rates->best_bytes_per_ns[source][destination];
    return rate > 0 ? rate : rates->best_bytes_per_ns[destination][source];
}

bool sb_copy_rate_was_seen(const struct sb_copy_rates *rates, enum sb_memory_kind source,
                           enum sb_memory_kind destination)
{
    return seen_rate(rates, source, destination) > 0;
}

/* What the PCIe generation that came with the GPU's carries in practice. */
static double link_rate(const struct sb_rule_env *env)
{
    const struct sb_definitions *all = env->input->definitions;
    uint32_t capability = all->contexts.items[all->contexts.count - 1].compute_capability;
    return !capability || capability >= 90 ? SB_PCIE_5_BYTES_PER_NS
           : capability >= 80              ? SB_PCIE_4_BYTES_PER_NS
                                           : SB_PCIE_3_BYTES_PER_NS;
}

uint64_t sb_transfer_ns(const struct sb_copy_rates *rates, const struct sb_rule_env *env,
                        enum sb_memory_kind source, enum sb_memory_kind destination, uint64_t bytes)
{
    double rate = seen_rate(rates, source, destination);
    if (rate <= 0)
        rate = source == SB_MEMORY_PAGEABLE || destination == SB_MEMORY_PAGEABLE
                   ? SB_PAGEABLE_BYTES_PER_NS
               : source == SB_MEMORY_DEVICE && destination == SB_MEMORY_DEVICE
                   ? SB_WITHIN_GPU_BYTES_PER_NS
                   : link_rate(env);
    double ns = (double)bytes / rate;
    return ns < (double)SB_MAX_TIME_NS ? (uint64_t)ns : SB_MAX_TIME_NS;
}

const char *sb_say_direction(enum sb_memory_kind source, enum sb_memory_kind destination)
{
    if (sb_is_host_memory(source) == sb_is_host_memory(destination))
        return sb_is_host_memory(source) ? "within the host" : "within the GPU";
    return sb_is_host_memory(source) ? "to the GPU" : "from the GPU";
}
