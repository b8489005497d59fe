/* A time split by cause, and the few parts in which a result shows it. */
#pragma once

#include "analysis/steps/time_log.h"
#include "result/steps.h"

struct sb_cause_time {
    uint32_t cause;
    uint64_t ns;
};

typedef SB_LIST(struct sb_cause_time) sb_cause_times;

/* All zeros is empty. Clearing it costs only as much as it holds. */
struct sb_breakdown {
    sb_cause_times times;
    SB_LIST(uint32_t) places; /* by cause: its place in `times`, plus one */
};

void sb_breakdown_add(struct sb_breakdown *breakdown, uint32_t cause, uint64_t ns);
void sb_breakdown_add_all(struct sb_breakdown *breakdown, const sb_cause_times *times);
uint64_t sb_breakdown_ns(const struct sb_breakdown *breakdown, uint32_t cause);
void sb_breakdown_clear(struct sb_breakdown *breakdown);
void sb_breakdown_free(struct sb_breakdown *breakdown);

/* The mean of `count` steps. */
struct sb_mean_step {
    struct sb_breakdown sum;
    uint64_t count;
};

/* Adds to `extra` the causes by which `count` steps, with these times in all, each exceed the mean
 * one. They add up to `extra_ns`: the largest count in full, since the small ones are noise that
 * other causes make up for. */
void sb_add_excess(const sb_cause_table *causes, const sb_cause_times *times, uint64_t count,
                   const struct sb_mean_step *mean, uint64_t extra_ns, sb_cause_times *extra);

/* At most `limit` parts, largest first, scaled to add up to `total_ns`. Small causes are joined by
 * their line, and the smallest in a part with no line. The caller frees the list. */
sb_step_causes sb_parts_of(const sb_cause_table *causes, const sb_cause_times *times,
                           uint64_t total_ns, size_t limit);
