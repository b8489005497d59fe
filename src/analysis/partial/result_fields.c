/* The parts of a result that a pass fills in, apart from its stalls. */
#include "analysis/partial/tables.h"
#include "result/result.h"

static const struct sb_field thread_totals[] = {
    {SB_FIELD(sb_thread_totals, tid)},
    {SB_FIELD(sb_thread_totals, name)},
    {SB_FIELD(sb_thread_totals, main)},
    {SB_FIELD(sb_thread_totals, background)},
    {SB_FIELD(sb_thread_totals, calls)},
    {SB_FIELD(sb_thread_totals, total_ns)},
    {SB_FIELD_ARRAY(sb_thread_totals, by_kind_ns, NULL)},
    {0},
};

static const struct sb_field device[] = {
    {SB_FIELD(sb_device, ordinal)},    {SB_FIELD(sb_device, name)},
    {SB_FIELD(sb_device, uuid)},       {SB_FIELD(sb_device, multiprocessors)},
    {SB_FIELD(sb_device, span_ns)},    {SB_FIELD(sb_device, busy_ns)},
    {SB_FIELD(sb_device, operations)}, {SB_FIELD(sb_device, first_ns)},
    {SB_FIELD(sb_device, last_ns)},    {0},
};

static const struct sb_field account[] = {
    {SB_FIELD(sb_account, before_ns)},   {SB_FIELD(sb_account, startup_ns)},
    {SB_FIELD(sb_account, gpu_busy_ns)}, {SB_FIELD(sb_account, gpu_idle_ns)},
    {SB_FIELD(sb_account, after_ns)},    {0},
};

static const struct sb_field process[] = {
    {SB_FIELD(sb_process, pid)},
    {SB_FIELD(sb_process, host)},
    {SB_FIELD(sb_process, rank)},
    {SB_FIELD(sb_process, command)},
    {SB_FIELD(sb_process, start_ns)},
    {SB_FIELD(sb_process, wall_ns)},
    {SB_FIELD(sb_process, marks)},
    {SB_FIELD(sb_process, overhead_ns)},
    {SB_FIELD(sb_process, covered_ns)},
    {SB_FIELD(sb_process, complete)},
    {SB_FIELD(sb_process, ended)},
    {SB_FIELD(sb_process, last_record_ns)},
    {SB_FIELD(sb_process, dropped_ns)},
    {SB_FIELD(sb_process, reached_max_size)},
    {SB_FIELD(sb_process, waits_outside_cuda)},
    {SB_FIELD(sb_process, cupti)},
    {SB_FIELD(sb_process, migrated_to_gpu_bytes)},
    {SB_FIELD(sb_process, migrated_to_host_bytes)},
    {SB_FIELD_POINTER(sb_process, account, account), .required = true},
    {SB_FIELD_LIST(sb_process, threads, thread_totals)},
    {SB_FIELD_LIST(sb_process, devices, device)},
    {0},
};

static const struct sb_field idle_cause[] = {
    {SB_FIELD_BELOW(sb_idle_cause, kind, SB_HOST_KIND_COUNT), .merge = SB_MERGE_KEY},
    {SB_FIELD_SUM(sb_idle_cause, ns)},
    {SB_FIELD_SUM(sb_idle_cause, steady_ns)},
    {SB_FIELD_KEY(sb_idle_cause, site)},
    {0},
};

const struct sb_field sb_idle_line_fields[] = {
    {SB_FIELD_KEY(sb_idle_line, site), .required = true},
    {SB_FIELD(sb_idle_line, via), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD_BELOW(sb_idle_line, activity, SB_HOST_ACTIVITY_COUNT), .merge = SB_MERGE_KEY},
    {SB_FIELD_KEY(sb_idle_line, outer)},
    {SB_FIELD_KEY(sb_idle_line, after)},
    {SB_FIELD_SUM(sb_idle_line, total_ns)},
    {SB_FIELD_SUM(sb_idle_line, gaps)},
    {SB_FIELD_SUM(sb_idle_line, process_count)},
    {SB_FIELD_LIST(sb_idle_line, causes, idle_cause)},
    {SB_FIELD_LIST(sb_idle_line, inner_lines, sb_inner_line_fields)},
    {SB_FIELD_STACK(sb_idle_line), .merge = SB_MERGE_BY_CODE},
    {0},
};

static const struct sb_field gap_stretch[] = {
    {SB_FIELD(sb_gap_stretch, tid)},
    {SB_FIELD(sb_gap_stretch, at_ns)},
    {SB_FIELD(sb_gap_stretch, ns)},
    {SB_FIELD(sb_gap_stretch, site)},
    {SB_FIELD(sb_gap_stretch, after)},
    {SB_FIELD(sb_gap_stretch, holder)},
    {SB_FIELD_BELOW(sb_gap_stretch, activity, SB_HOST_ACTIVITY_COUNT)},
    {SB_FIELD_BELOW(sb_gap_stretch, kind, SB_HOST_KIND_COUNT)},
    {SB_FIELD(sb_gap_stretch, mixed)},
    {0},
};

static const struct sb_field long_gap[] = {
    {SB_FIELD_PROCESS(sb_long_gap)},
    {SB_FIELD(sb_long_gap, at_ns)},
    {SB_FIELD(sb_long_gap, ns)},
    {SB_FIELD_LIST(sb_long_gap, stretches, gap_stretch)},
    {0},
};

static const struct sb_field waiting[] = {
    {SB_FIELD(sb_waiting, call), .required = true},
    {SB_FIELD(sb_waiting, site), .required = true},
    {SB_FIELD(sb_waiting, via)},
    {SB_FIELD(sb_waiting, inner)},
    {SB_FIELD_PROCESS(sb_waiting)},
    {SB_FIELD(sb_waiting, tid)},
    {SB_FIELD(sb_waiting, for_ns)},
    {SB_FIELD(sb_waiting, since_ns)},
    {SB_FIELD(sb_waiting, polling)},
    {SB_FIELD(sb_waiting, has_on)},
    {SB_FIELD_STRUCT(sb_waiting, on, sb_cause_key_fields)},
    {0},
};

static const struct sb_field away[] = {
    {SB_FIELD_PROCESS(sb_away)},
    {SB_FIELD(sb_away, tid)},
    {SB_FIELD(sb_away, site)},
    {SB_FIELD(sb_away, via)},
    {SB_FIELD(sb_away, inner)},
    {SB_FIELD_BELOW(sb_away, kind, SB_HOST_KIND_COUNT)},
    {SB_FIELD_BELOW(sb_away, activity, SB_HOST_ACTIVITY_COUNT)},
    {SB_FIELD(sb_away, for_ns)},
    {SB_FIELD(sb_away, is_last_call)},
    {0},
};

static const struct sb_field running[] = {
    {SB_FIELD_STRUCT(sb_running, key, sb_cause_key_fields)},
    {SB_FIELD_PROCESS(sb_running)},
    {SB_FIELD(sb_running, device)},
    {SB_FIELD(sb_running, stream)},
    {SB_FIELD(sb_running, for_ns)},
    {SB_FIELD(sb_running, queued)},
    {0},
};

static const struct sb_field in_flight[] = {
    {SB_FIELD_STRUCT(sb_in_flight, key, sb_cause_key_fields)},
    {SB_FIELD(sb_in_flight, count)},
    {SB_FIELD(sb_in_flight, first_in_line)},
    {0},
};

static const struct sb_field fault[] = {
    {SB_FIELD(sb_fault, error), .required = true},
    {SB_FIELD_PROCESS(sb_fault)},
    {SB_FIELD(sb_fault, at_ns)},
    {SB_FIELD(sb_fault, call)},
    {SB_FIELD(sb_fault, site)},
    {SB_FIELD(sb_fault, via)},
    {SB_FIELD(sb_fault, operations)},
    {SB_FIELD_LIST(sb_fault, in_flight, in_flight)},
    {0},
};

static const struct sb_field figure[] = {
    {SB_FIELD(sb_named_figure, name), .required = true},
    {SB_FIELD(sb_named_figure, value)},
    {0},
};

static const struct sb_field finding[] = {
    {SB_FIELD(sb_finding, rule), .required = true},
    {SB_FIELD(sb_finding, site)},
    {SB_FIELD(sb_finding, second_site)},
    {SB_FIELD(sb_finding, call)},
    {SB_FIELD(sb_finding, via)},
    {SB_FIELD(sb_finding, subject)},
    {SB_FIELD(sb_finding, range)},
    {SB_FIELD(sb_finding, evidence), .required = true},
    {SB_FIELD(sb_finding, fix)},
    {SB_FIELD(sb_finding, command)},
    {SB_FIELD_ARRAY(sb_finding, figures, figure)},
    {SB_FIELD_BELOW(sb_finding, figure_count, SB_MAX_FIGURES + 1)},
    {SB_FIELD(sb_finding, stake_ns)},
    {SB_FIELD(sb_finding, has_saving)},
    {SB_FIELD(sb_finding, saving_ns)},
    {SB_FIELD(sb_finding, saving_low_ns)},
    {SB_FIELD(sb_finding, saving_high_ns)},
    {SB_FIELD(sb_finding, hint)},
    {SB_FIELD(sb_finding, innocent)},
    {SB_FIELD(sb_finding, leads)},
    {SB_FIELD_PROCESS(sb_finding)},
    {SB_FIELD(sb_finding, process_count)},
    {0},
};

static const struct sb_field range_totals[] = {
    {SB_FIELD_KEY(sb_range_totals, name), .required = true},
    {SB_FIELD_SUM(sb_range_totals, calls)},
    {SB_FIELD_SUM(sb_range_totals, total_ns)},
    {SB_FIELD_ARRAY(sb_range_totals, by_kind_ns, NULL), .merge = SB_MERGE_SUM},
    {0},
};

static const struct sb_field startup[] = {
    {SB_FIELD_KEY(sb_startup, phase), .required = true},
    {SB_FIELD_KEY(sb_startup, library)},
    {SB_FIELD_SUM(sb_startup, ns)},
    {0},
};

static const struct sb_field idle[] = {
    {SB_FIELD_KEY(sb_idle, after_call)}, {SB_FIELD_KEY(sb_idle, after)},
    {SB_FIELD_KEY(sb_idle, until)},      {SB_FIELD_SUM(sb_idle, count)},
    {SB_FIELD_SUM(sb_idle, ns)},         {0},
};

const struct sb_field sb_note_fields[] = {
    {SB_FIELD_BELOW(sb_note, level, SB_LEVEL_HINT + 1)},
    {SB_FIELD(sb_note, id), .required = true},
    {SB_FIELD(sb_note, text), .required = true},
    {0},
};

const struct sb_field sb_result_fields[] = {
    {SB_FIELD_LIST(sb_result, processes, process)},
    {SB_FIELD_LIST(sb_result, stalls, sb_stall_fields), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD_LIST(sb_result, idle_by_line, sb_idle_line_fields), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD(sb_result, has_idle_by_line)},
    {SB_FIELD_LIST(sb_result, longest_gaps, long_gap), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD_LIST(sb_result, waiting, waiting)},
    {SB_FIELD_LIST(sb_result, away, away)},
    {SB_FIELD_LIST(sb_result, running, running)},
    {SB_FIELD_LIST(sb_result, faults, fault)},
    {SB_FIELD_LIST(sb_result, findings, finding)},
    {SB_FIELD_LIST(sb_result, ranges, range_totals)},
    {SB_FIELD_LIST(sb_result, startup, startup)},
    {SB_FIELD_LIST(sb_result, idle, idle)},
    {SB_FIELD_LIST(sb_result, notes, sb_note_fields), .merge = SB_MERGE_BY_CODE},
    {0},
};
