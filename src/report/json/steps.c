/* The JSON shape of the steps, and of the causes that they share with ranks. */
#include "report/json/shape.h"

/* The choices are a stall's kinds, and then an idle line's without the one that both have. */
#define EXTRA_KIND_COUNT (SB_CAUSE_KIND_COUNT + SB_HOST_KIND_COUNT - 1)

static enum sb_host_kind host_kind_of(unsigned choice)
{
    unsigned kind = choice - SB_CAUSE_KIND_COUNT;
    return kind + (kind >= SB_HOST_DRIVER);
}

static const char *extra_kind_name(unsigned choice)
{
    return choice < SB_CAUSE_KIND_COUNT ? sb_cause_kind_name(choice)
                                        : sb_host_kind_name(host_kind_of(choice));
}

static unsigned get_extra_kind(const void *owner)
{
    const struct sb_extra_cause *cause = owner;
    if (!cause->on_host)
        return cause->kind;
    if (cause->host_kind == SB_HOST_DRIVER)
        return SB_CAUSE_DRIVER;
    return SB_CAUSE_KIND_COUNT + cause->host_kind - (cause->host_kind > SB_HOST_DRIVER);
}

static void set_extra_kind(void *owner, unsigned choice)
{
    struct sb_extra_cause *cause = owner;
    if (choice >= SB_CAUSE_KIND_COUNT) {
        cause->on_host = true;
        cause->host_kind = host_kind_of(choice);
    } else if (choice == SB_CAUSE_DRIVER && cause->on_host) {
        cause->host_kind = SB_HOST_DRIVER;
    } else {
        cause->on_host = false;
        cause->kind = choice;
    }
}

static const char *activity_name(unsigned activity)
{
    return sb_host_activity_name(activity);
}

const struct sb_json_field sb_json_extra_cause[] = {
    {SB_JSON_FIELD(sb_extra_cause, on_host)},
    {.name = "kind",
     .type = SB_JSON_CHOICE,
     .required = true,
     .choice_name = extra_kind_name,
     .choice_count = EXTRA_KIND_COUNT,
     .get_choice = get_extra_kind,
     .set_choice = set_extra_kind},
    {SB_JSON_CHOICE_OF(sb_extra_cause, activity, activity_name, SB_HOST_ACTIVITY_COUNT)},
    {SB_JSON_FIELD(sb_extra_cause, name)},
    {SB_JSON_FIELD(sb_extra_cause, site)},
    {SB_JSON_FIELD(sb_extra_cause, after)},
    {SB_JSON_FIELD(sb_extra_cause, inner)},
    {SB_JSON_FIELD(sb_extra_cause, origin)},
    {SB_JSON_FIELD(sb_extra_cause, ns)},
    {0},
};

static const struct sb_json_field point_shape[] = {
    {SB_JSON_FIELD(sb_step_point, index)},       {SB_JSON_FIELD(sb_step_point, count)},
    {SB_JSON_FIELD(sb_step_point, at_ns)},       {SB_JSON_FIELD(sb_step_point, total_ns)},
    {SB_JSON_FIELD(sb_step_point, gpu_idle_ns)}, {SB_JSON_FIELD(sb_step_point, min_ns)},
    {SB_JSON_FIELD(sb_step_point, max_ns)},      {SB_JSON_FIELD(sb_step_point, max_index)},
    {SB_JSON_FIELD(sb_step_point, max_at_ns)},   {0},
};

static const struct sb_json_field slow_step_shape[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_slow_step)},
    {SB_JSON_FIELD(sb_slow_step, index)},
    {SB_JSON_FIELD(sb_slow_step, at_ns)},
    {SB_JSON_FIELD(sb_slow_step, ns)},
    {SB_JSON_FIELD(sb_slow_step, extra_ns)},
    {SB_JSON_LIST_OF(sb_slow_step, causes, sb_json_extra_cause)},
    {0},
};

static bool is_regular(const void *group)
{
    return ((const struct sb_slow_group *)group)->every;
}

static const struct sb_json_field slow_group_shape[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_slow_group)},
    {SB_JSON_FIELD(sb_slow_group, count)},
    {SB_JSON_FIELD(sb_slow_group, every), .is_known = is_regular},
    {SB_JSON_FIELD(sb_slow_group, first_index)},
    {SB_JSON_FIELD(sb_slow_group, last_index)},
    {SB_JSON_FIELD(sb_slow_group, max_ns)},
    {SB_JSON_FIELD(sb_slow_group, extra_ns)},
    {SB_JSON_LIST_OF(sb_slow_group, causes, sb_json_extra_cause)},
    {0},
};

static const struct sb_json_field drift_shape[] = {
    {SB_JSON_FIELD(sb_step_drift, first_ns)},
    {SB_JSON_FIELD(sb_step_drift, last_ns)},
    {SB_JSON_LIST_OF(sb_step_drift, causes, sb_json_extra_cause)},
    {0},
};

static const struct sb_json_field process_steps_shape[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_process_steps)},
    {SB_JSON_FIELD(sb_process_steps, count)},
    {SB_JSON_FIELD(sb_process_steps, warmup_count)},
    {SB_JSON_FIELD(sb_process_steps, warmup_ns)},
    {SB_JSON_FIELD(sb_process_steps, steady_ns)},
    {SB_JSON_FIELD(sb_process_steps, gpu_idle_ns)},
    {SB_JSON_FIELD(sb_process_steps, median_ns)},
    {SB_JSON_FIELD(sb_process_steps, p99_ns)},
    {SB_JSON_FIELD(sb_process_steps, last_ns)},
    {SB_JSON_LIST_OF(sb_process_steps, series, point_shape)},
    {0},
};

static const char *source_name(unsigned source)
{
    static const char *const names[SB_STEP_SOURCE_COUNT] = {
        [SB_STEPS_BY_CALLS] = "calls", [SB_STEPS_BY_RANGE] = "range", [SB_STEPS_BY_LINE] = "line"};
    return names[source];
}

const struct sb_json_field sb_json_steps[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_steps)},
    {SB_JSON_CHOICE_OF(sb_steps, source, source_name, SB_STEP_SOURCE_COUNT)},
    {SB_JSON_FIELD(sb_steps, site)},
    {SB_JSON_FIELD(sb_steps, inner)},
    {SB_JSON_FIELD(sb_steps, range)},
    {SB_JSON_FIELD(sb_steps, count)},
    {SB_JSON_FIELD(sb_steps, warmup_count)},
    {SB_JSON_FIELD(sb_steps, warmup_ns)},
    {SB_JSON_LIST_OF(sb_steps, warmup, sb_json_extra_cause)},
    {SB_JSON_FIELD(sb_steps, steady_at_ns)},
    {SB_JSON_FIELD(sb_steps, steady_ns)},
    {SB_JSON_FIELD(sb_steps, gpu_idle_ns)},
    {SB_JSON_FIELD(sb_steps, p25_ns)},
    {SB_JSON_FIELD(sb_steps, median_ns)},
    {SB_JSON_FIELD(sb_steps, p75_ns)},
    {SB_JSON_FIELD(sb_steps, p99_ns)},
    {SB_JSON_FIELD(sb_steps, max_ns)},
    {SB_JSON_FIELD(sb_steps, last_ns)},
    {SB_JSON_LIST_OF(sb_steps, typical, sb_json_extra_cause)},
    {SB_JSON_FIELD(sb_steps, slow_count)},
    {SB_JSON_FIELD(sb_steps, slow_extra_ns)},
    {SB_JSON_LIST_OF(sb_steps, slow, slow_step_shape)},
    {SB_JSON_LIST_OF(sb_steps, slow_groups, slow_group_shape)},
    {SB_JSON_AS(SB_JSON_STRUCT, sb_steps, drift), .members = drift_shape,
     SB_JSON_IF(sb_steps, has_drift)},
    {SB_JSON_LIST_OF(sb_steps, series, point_shape)},
    {SB_JSON_LIST_OF(sb_steps, processes, process_steps_shape)},
    {0},
};
