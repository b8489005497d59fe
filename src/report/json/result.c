/* The JSON shape of a result, but for its stalls. */
#include "report/json/shape.h"

static const struct sb_json_field thread_shape[] = {
    {SB_JSON_FIELD(sb_thread_totals, tid)},
    {SB_JSON_FIELD(sb_thread_totals, name)},
    {SB_JSON_FIELD(sb_thread_totals, main)},
    {SB_JSON_FIELD(sb_thread_totals, background)},
    {SB_JSON_FIELD(sb_thread_totals, calls)},
    {SB_JSON_FIELD(sb_thread_totals, total_ns)},
    {SB_JSON_AS(SB_JSON_BY_KIND, sb_thread_totals, by_kind_ns)},
    {0},
};

static const struct sb_json_field device_shape[] = {
    {SB_JSON_FIELD(sb_device, ordinal)},    {SB_JSON_FIELD(sb_device, name)},
    {SB_JSON_FIELD(sb_device, uuid)},       {SB_JSON_FIELD(sb_device, multiprocessors)},
    {SB_JSON_FIELD(sb_device, span_ns)},    {SB_JSON_FIELD(sb_device, busy_ns)},
    {SB_JSON_FIELD(sb_device, operations)}, {0},
};

static const char *source_name(unsigned cupti)
{
    return cupti ? "cupti" : "marks";
}

const struct sb_json_field sb_json_account[] = {
    {SB_JSON_FIELD(sb_account, before_ns)},   {SB_JSON_FIELD(sb_account, startup_ns)},
    {SB_JSON_FIELD(sb_account, gpu_busy_ns)}, {SB_JSON_FIELD(sb_account, gpu_idle_ns)},
    {SB_JSON_FIELD(sb_account, after_ns)},    {0},
};

static const struct sb_json_field process_shape[] = {
    {SB_JSON_FIELD(sb_process, pid)},
    {SB_JSON_FIELD(sb_process, host)},
    {SB_JSON_AS(SB_JSON_RANK, sb_process, rank)},
    {SB_JSON_FIELD(sb_process, command)},
    {SB_JSON_FIELD(sb_process, wall_ns)},
    {SB_JSON_FIELD(sb_process, covered_ns)},
    {SB_JSON_POINTER_TO(sb_process, account, sb_json_account)},
    {SB_JSON_FIELD(sb_process, marks)},
    {SB_JSON_FIELD(sb_process, overhead_ns)},
    {SB_JSON_FIELD(sb_process, complete)},
    {SB_JSON_FIELD(sb_process, ended)},
    {.name = "source",
     .type = SB_JSON_CHOICE,
     .offset = offsetof(struct sb_process, cupti),
     .bytes = sizeof(bool),
     .choice_name = source_name,
     .choice_count = 2},
    {SB_JSON_FIELD(sb_process, migrated_to_gpu_bytes)},
    {SB_JSON_FIELD(sb_process, migrated_to_host_bytes)},
    {SB_JSON_LIST_OF(sb_process, threads, thread_shape)},
    {SB_JSON_LIST_OF(sb_process, devices, device_shape)},
    {0},
};

static const struct sb_json_field waiting_shape[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_waiting)},
    {SB_JSON_FIELD(sb_waiting, tid)},
    {SB_JSON_FIELD(sb_waiting, call), .required = true},
    {SB_JSON_FIELD(sb_waiting, site)},
    {SB_JSON_FIELD(sb_waiting, via)},
    {SB_JSON_FIELD(sb_waiting, inner)},
    {SB_JSON_FIELD(sb_waiting, for_ns)},
    {SB_JSON_FIELD(sb_waiting, polling)},
    {SB_JSON_AS(SB_JSON_STRUCT, sb_waiting, on), .members = sb_json_cause_key,
     SB_JSON_IF(sb_waiting, has_on)},
    {0},
};

static const char *host_kind_name(unsigned kind)
{
    return sb_host_kind_name(kind);
}

static const char *activity_name(unsigned activity)
{
    return sb_host_activity_name(activity);
}

static const struct sb_json_field idle_cause_shape[] = {
    {SB_JSON_CHOICE_OF(sb_idle_cause, kind, host_kind_name, SB_HOST_KIND_COUNT), .required = true},
    {SB_JSON_FIELD(sb_idle_cause, ns)},
    {SB_JSON_FIELD(sb_idle_cause, steady_ns)},
    {SB_JSON_FIELD(sb_idle_cause, site)},
    {0},
};

static const struct sb_json_field idle_line_shape[] = {
    {SB_JSON_FIELD(sb_idle_line, site), .required = true},
    {SB_JSON_FIELD(sb_idle_line, via)},
    {SB_JSON_CHOICE_OF(sb_idle_line, activity, activity_name, SB_HOST_ACTIVITY_COUNT)},
    {SB_JSON_FIELD(sb_idle_line, outer)},
    {SB_JSON_FIELD(sb_idle_line, after)},
    {SB_JSON_FIELD(sb_idle_line, total_ns)},
    {SB_JSON_FIELD(sb_idle_line, gaps)},
    {SB_JSON_FIELD(sb_idle_line, process_count)},
    {SB_JSON_LIST_OF(sb_idle_line, causes, idle_cause_shape)},
    {SB_JSON_LIST_OF(sb_idle_line, inner_lines, sb_json_inner_line)},
    {SB_JSON_STACK_OF(sb_idle_line)},
    {0},
};

static const struct sb_json_field gap_stretch_shape[] = {
    {SB_JSON_FIELD(sb_gap_stretch, tid)},
    {SB_JSON_FIELD(sb_gap_stretch, at_ns)},
    {SB_JSON_FIELD(sb_gap_stretch, ns)},
    {SB_JSON_FIELD(sb_gap_stretch, site), .required = true},
    {SB_JSON_FIELD(sb_gap_stretch, after)},
    {SB_JSON_FIELD(sb_gap_stretch, holder)},
    {SB_JSON_CHOICE_OF(sb_gap_stretch, activity, activity_name, SB_HOST_ACTIVITY_COUNT)},
    {SB_JSON_CHOICE_OF(sb_gap_stretch, kind, host_kind_name, SB_HOST_KIND_COUNT), .required = true},
    {SB_JSON_FIELD(sb_gap_stretch, mixed)},
    {0},
};

static const struct sb_json_field gap_shape[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_long_gap)},
    {SB_JSON_FIELD(sb_long_gap, at_ns)},
    {SB_JSON_FIELD(sb_long_gap, ns)},
    {SB_JSON_LIST_OF(sb_long_gap, stretches, gap_stretch_shape)},
    {0},
};

static const struct sb_json_field away_shape[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_away)},
    {SB_JSON_FIELD(sb_away, tid)},
    {SB_JSON_FIELD(sb_away, site), .required = true},
    {SB_JSON_FIELD(sb_away, is_last_call)},
    {SB_JSON_FIELD(sb_away, via)},
    {SB_JSON_FIELD(sb_away, inner)},
    {SB_JSON_CHOICE_OF(sb_away, kind, host_kind_name, SB_HOST_KIND_COUNT), .required = true},
    {SB_JSON_CHOICE_OF(sb_away, activity, activity_name, SB_HOST_ACTIVITY_COUNT)},
    {SB_JSON_FIELD(sb_away, for_ns)},
    {0},
};

static bool saves_in_each_step(const void *finding)
{
    return ((const struct sb_finding *)finding)->saving_per_step_ns;
}

static const struct sb_json_field finding_shape[] = {
    {SB_JSON_FIELD(sb_finding, rule), .required = true},
    {SB_JSON_FIELD(sb_finding, site)},
    {SB_JSON_FIELD(sb_finding, call)},
    {SB_JSON_FIELD(sb_finding, via)},
    {SB_JSON_FIELD(sb_finding, subject)},
    {SB_JSON_FIELD(sb_finding, range)},
    {SB_JSON_FIELD(sb_finding, evidence)},
    {SB_JSON_FIELD(sb_finding, fix)},
    {SB_JSON_FIELD(sb_finding, command)},
    {.name = "figures", .type = SB_JSON_FIGURES},
    {SB_JSON_FIELD(sb_finding, stake_ns)},
    {SB_JSON_FIELD(sb_finding, saving_ns), SB_JSON_IF(sb_finding, has_saving)},
    {SB_JSON_FIELD(sb_finding, saving_low_ns), SB_JSON_IF(sb_finding, has_saving)},
    {SB_JSON_FIELD(sb_finding, saving_high_ns), SB_JSON_IF(sb_finding, has_saving)},
    {SB_JSON_FIELD(sb_finding, saving_per_step_ns), .is_known = saves_in_each_step},
    {SB_JSON_FIELD(sb_finding, hint)},
    {SB_JSON_FIELD(sb_finding, innocent)},
    {SB_JSON_FIELD(sb_finding, leads)},
    {SB_JSON_PROCESS_REFERENCE(sb_finding)},
    {SB_JSON_FIELD(sb_finding, process_count)},
    {0},
};

static const struct sb_json_field running_shape[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_running)},
    {SB_JSON_AS(SB_JSON_FLATTENED, sb_running, key), .members = sb_json_cause_key},
    {SB_JSON_FIELD(sb_running, device)},
    {SB_JSON_FIELD(sb_running, stream)},
    {SB_JSON_FIELD(sb_running, for_ns)},
    {SB_JSON_FIELD(sb_running, queued)},
    {0},
};

static const struct sb_json_field in_flight_shape[] = {
    {SB_JSON_AS(SB_JSON_FLATTENED, sb_in_flight, key), .members = sb_json_cause_key},
    {SB_JSON_FIELD(sb_in_flight, count)},
    {SB_JSON_FIELD(sb_in_flight, first_in_line)},
    {0},
};

static const struct sb_json_field fault_shape[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_fault)},
    {SB_JSON_FIELD(sb_fault, error), .required = true},
    {SB_JSON_FIELD(sb_fault, at_ns)},
    {SB_JSON_FIELD(sb_fault, call)},
    {SB_JSON_FIELD(sb_fault, site)},
    {SB_JSON_FIELD(sb_fault, via)},
    {SB_JSON_FIELD(sb_fault, operations)},
    {SB_JSON_LIST_OF(sb_fault, in_flight, in_flight_shape)},
    {0},
};

static const struct sb_json_field range_shape[] = {
    {SB_JSON_FIELD(sb_range_totals, name), .required = true},
    {SB_JSON_FIELD(sb_range_totals, calls)},
    {SB_JSON_FIELD(sb_range_totals, total_ns)},
    {SB_JSON_AS(SB_JSON_BY_KIND, sb_range_totals, by_kind_ns)},
    {0},
};

static const struct sb_json_field startup_shape[] = {
    {SB_JSON_FIELD(sb_startup, phase)},
    {SB_JSON_FIELD(sb_startup, library)},
    {SB_JSON_FIELD(sb_startup, ns)},
    {0},
};

static const struct sb_json_field idle_shape[] = {
    {SB_JSON_FIELD(sb_idle, after_call)}, {SB_JSON_FIELD(sb_idle, after)},
    {SB_JSON_FIELD(sb_idle, until)},      {SB_JSON_FIELD(sb_idle, count)},
    {SB_JSON_FIELD(sb_idle, ns)},         {0},
};

static const struct sb_json_field process_index[] = {
    {.name = "", .type = SB_JSON_PROCESS, .bytes = sizeof(size_t)},
    {0},
};

static const struct sb_json_field shared_gpu_shape[] = {
    {SB_JSON_FIELD(sb_shared_gpu, uuid)},
    {SB_JSON_FIELD(sb_shared_gpu, host)},
    {SB_JSON_LIST_OF(sb_shared_gpu, processes, process_index), .required = true},
    {0},
};

static const struct sb_json_field source_shape[] = {
    {SB_JSON_FIELD(sb_source_digest, file), .required = true},
    {SB_JSON_FIELD(sb_source_digest, md5), .required = true},
    {0},
};

static const char *level_name(unsigned level)
{
    return level == SB_LEVEL_WARNING ? "warning" : "hint";
}

static const struct sb_json_field note_shape[] = {
    {SB_JSON_CHOICE_OF(sb_note, level, level_name, SB_LEVEL_HINT + 1)},
    {SB_JSON_FIELD(sb_note, id), .required = true},
    {SB_JSON_FIELD(sb_note, text), .required = true},
    {0},
};

/* Processes come first, since the loader checks references to them as it goes. */
static const char *verdict_kind_name(unsigned kind)
{
    static const char *const names[SB_VERDICT_KIND_COUNT] = {
        [SB_VERDICT_NONE] = "none", [SB_VERDICT_GPU] = "gpu",         [SB_VERDICT_CALLS] = "calls",
        [SB_VERDICT_HOST] = "host", [SB_VERDICT_STARTUP] = "startup", [SB_VERDICT_RANK] = "rank",
        [SB_VERDICT_HANG] = "hang", [SB_VERDICT_FAULT] = "fault",
    };
    return names[kind];
}

static const struct sb_json_field verdict_shape[] = {
    {SB_JSON_CHOICE_OF(sb_verdict, kind, verdict_kind_name, SB_VERDICT_KIND_COUNT),
     .required = true},
    {SB_JSON_FIELD(sb_verdict, text), .required = true},
    {SB_JSON_FIELD(sb_verdict, site)},
    {SB_JSON_FIELD(sb_verdict, inner)},
    {0},
};

const struct sb_json_field sb_json_result[] = {
    {SB_JSON_AS(SB_JSON_STRUCT, sb_result, verdict), .members = verdict_shape},
    {SB_JSON_LIST_OF(sb_result, processes, process_shape)},
    {SB_JSON_POINTER_TO(sb_result, steps, sb_json_steps)},
    {SB_JSON_LIST_OF(sb_result, stalls, sb_json_stall), .required = true},
    {SB_JSON_LIST_OF(sb_result, idle_by_line, idle_line_shape),
     SB_JSON_IF(sb_result, has_idle_by_line)},
    {SB_JSON_LIST_OF(sb_result, longest_gaps, gap_shape)},
    {SB_JSON_LIST_OF(sb_result, kernels, sb_json_kernel)},
    {SB_JSON_POINTER_TO(sb_result, kernel_summary, sb_json_kernel_summary)},
    {SB_JSON_LIST_OF(sb_result, waiting, waiting_shape)},
    {SB_JSON_LIST_OF(sb_result, away, away_shape)},
    {SB_JSON_LIST_OF(sb_result, running, running_shape)},
    {SB_JSON_LIST_OF(sb_result, faults, fault_shape)},
    {SB_JSON_LIST_OF(sb_result, findings, finding_shape)},
    {SB_JSON_LIST_OF(sb_result, ranges, range_shape)},
    {SB_JSON_LIST_OF(sb_result, startup, startup_shape)},
    {SB_JSON_LIST_OF(sb_result, idle, idle_shape)},
    {SB_JSON_LIST_OF(sb_result, shared_gpus, shared_gpu_shape)},
    {SB_JSON_LIST_OF(sb_result, collectives, sb_json_collective)},
    {SB_JSON_LIST_OF(sb_result, stragglers, sb_json_straggler)},
    {SB_JSON_LIST_OF(sb_result, missing, sb_json_missing)},
    {SB_JSON_POINTER_TO(sb_result, rank_waits, sb_json_rank_waits)},
    {SB_JSON_LIST_OF(sb_result, sources, source_shape)},
    {SB_JSON_LIST_OF(sb_result, notes, note_shape)},
    {SB_JSON_FIELD(sb_result, gpu_starved)},
    {0},
};
