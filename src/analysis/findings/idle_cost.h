/* One habit of the host's that keeps the GPU waiting, and what a run without it would save. */
#pragma once

#include "analysis/findings/host_gain.h"
#include "analysis/findings/line.h"

/* All zeros is one that has not been seen yet. */
struct sb_idle_cost {
    struct sb_line line; /* where most of it passed, by a running majority vote */
    uint64_t line_lead_ns;
    struct sb_host_gain gain; /* the time that the fix takes off the thread */
    uint64_t gain_idle_ns;    /* the part of that in which the GPU was idle */
    uint64_t idle_ns;
    uint64_t turns;    /* times that it came up, with launches between them */
    uint64_t launches; /* the process's count, at its latest turn */
    uint64_t from_ns;
    uint64_t to_ns;
};

/* Whether a stretch would be the first of a turn. */
bool sb_begins_turn(const struct sb_rule_env *env, const struct sb_idle_cost *cost);

/* Counts a stretch, at the line that the fix is for. */
void sb_idle_cost_see(struct sb_rule_env *env, struct sb_idle_cost *cost,
                      const struct sb_rule_call *call, const struct sb_host_stretch *stretch,
                      const struct sb_site *site);

/* With the fix, the thread would not spend that stretch. */
void sb_idle_cost_spare(struct sb_rule_env *env, struct sb_idle_cost *cost,
                        const struct sb_rule_call *call, const struct sb_host_stretch *stretch);

/* The line at which the stretch's activity began. */
static inline const struct sb_site *sb_activity_site(const struct sb_host_stretch *stretch)
{
    return stretch->outer ? stretch->outer : stretch->site;
}

/* The rest are for the end of a process. */
struct sb_saving sb_idle_cost_saving(struct sb_rule_env *env, const struct sb_idle_cost *cost);

/* Adds a finding with that saving. Returns NULL instead if the saving is too small to act on, or is
 * under `least_percent` of the time in which the habit recurred. */
struct sb_finding *sb_add_idle_finding(struct sb_rule_env *env, const struct sb_idle_cost *cost,
                                       struct sb_saving saving, unsigned least_percent);
