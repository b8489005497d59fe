/* A process's steps. */
#include "analysis/partial/tables.h"
#include "result/steps.h"

static const struct sb_field point[] = {
    {SB_FIELD(sb_step_point, index)},       {SB_FIELD(sb_step_point, count)},
    {SB_FIELD(sb_step_point, at_ns)},       {SB_FIELD(sb_step_point, total_ns)},
    {SB_FIELD(sb_step_point, gpu_idle_ns)}, {SB_FIELD(sb_step_point, min_ns)},
    {SB_FIELD(sb_step_point, max_ns)},      {SB_FIELD(sb_step_point, max_index)},
    {SB_FIELD(sb_step_point, max_at_ns)},   {0},
};

static const struct sb_field slow_step[] = {
    {SB_FIELD_PROCESS(sb_slow_step)},
    {SB_FIELD(sb_slow_step, index)},
    {SB_FIELD(sb_slow_step, at_ns)},
    {SB_FIELD(sb_slow_step, ns)},
    {SB_FIELD(sb_slow_step, extra_ns)},
    {SB_FIELD_LIST(sb_slow_step, causes, sb_extra_cause_fields)},
    {0},
};

static const struct sb_field slow_group[] = {
    {SB_FIELD_PROCESS(sb_slow_group)},
    {SB_FIELD(sb_slow_group, count)},
    {SB_FIELD(sb_slow_group, every)},
    {SB_FIELD(sb_slow_group, first_index)},
    {SB_FIELD(sb_slow_group, last_index)},
    {SB_FIELD(sb_slow_group, max_ns)},
    {SB_FIELD(sb_slow_group, extra_ns)},
    {SB_FIELD_LIST(sb_slow_group, causes, sb_extra_cause_fields)},
    {0},
};

static const struct sb_field drift[] = {
    {SB_FIELD(sb_step_drift, first_ns)},
    {SB_FIELD(sb_step_drift, last_ns)},
    {SB_FIELD_LIST(sb_step_drift, causes, sb_extra_cause_fields)},
    {0},
};

const struct sb_field sb_steps_fields[] = {
    {SB_FIELD_PROCESS(sb_steps)},
    {SB_FIELD_BELOW(sb_steps, source, SB_STEP_SOURCE_COUNT)},
    {SB_FIELD(sb_steps, site)},
    {SB_FIELD(sb_steps, inner)},
    {SB_FIELD(sb_steps, range)},
    {SB_FIELD(sb_steps, count)},
    {SB_FIELD(sb_steps, warmup_count)},
    {SB_FIELD(sb_steps, warmup_ns)},
    {SB_FIELD_LIST(sb_steps, warmup, sb_extra_cause_fields)},
    {SB_FIELD(sb_steps, steady_at_ns)},
    {SB_FIELD(sb_steps, steady_ns)},
    {SB_FIELD(sb_steps, gpu_idle_ns)},
    {SB_FIELD(sb_steps, p25_ns)},
    {SB_FIELD(sb_steps, median_ns)},
    {SB_FIELD(sb_steps, p75_ns)},
    {SB_FIELD(sb_steps, p99_ns)},
    {SB_FIELD(sb_steps, max_ns)},
    {SB_FIELD(sb_steps, last_ns)},
    {SB_FIELD_LIST(sb_steps, typical, sb_extra_cause_fields)},
    {SB_FIELD(sb_steps, slow_count)},
    {SB_FIELD(sb_steps, slow_extra_ns)},
    {SB_FIELD_LIST(sb_steps, slow, slow_step)},
    {SB_FIELD_LIST(sb_steps, slow_groups, slow_group)},
    {SB_FIELD(sb_steps, has_drift)},
    {SB_FIELD_STRUCT(sb_steps, drift, drift)},
    {SB_FIELD_LIST(sb_steps, series, point)},
    {0},
};
