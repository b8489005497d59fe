/* How far two runs of one program differ by chance. */
#pragma once

#include "compare/change.h"
#include "support/times.h"

#define SB_LEAST_CHANGE_NS SB_MS

/* Page faults or a descheduled thread can double a short time. */
#define SB_HICCUP_NS (5 * SB_MS)

/* Kernels repeat their times closely. A call's own time depends on the host's load. */
static inline uint64_t sb_noise_ns(uint64_t ns, uint64_t awaited_ns)
{
    uint64_t own_ns = sb_minus_or_zero(ns, awaited_ns);
    return sb_max(sb_clamp(own_ns, SB_LEAST_CHANGE_NS, SB_HICCUP_NS), awaited_ns / 20 + own_ns / 5);
}

/* Of the smaller of its two times, counting what moved as if it had stayed. */
static inline uint64_t sb_change_noise_ns(const struct sb_change *change)
{
    const struct sb_entry *before = change->before, *after = change->after;
    return sb_min(sb_noise_ns(sb_entry_ns(before) + change->moved_in_ns,
                              (before ? before->awaited_ns : 0) + change->moved_in_ns),
                  sb_noise_ns(sb_entry_ns(after) + change->moved_out_ns,
                              (after ? after->awaited_ns : 0) + change->moved_out_ns));
}
