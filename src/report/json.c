/* The JSON report. docs/json.md describes every field. */
#include "report/json_stall.h"
#include "report/json_values.h"
#include "report/report.h"

#include <stdlib.h>

#define SCHEMA 1

static json_t *thread_json(const struct sb_thread_totals *thread)
{
    json_t *object = json_object();
    SB_JSON_COUNT(object, thread, tid);
    SB_JSON_TEXT(object, thread, name);
    SB_JSON_FLAG(object, thread, main);
    SB_JSON_FLAG(object, thread, background);
    SB_JSON_COUNT(object, thread, calls);
    SB_JSON_COUNT(object, thread, total_ns);
    json_object_set_new(object, "by_kind_ns", sb_json_by_kind(thread->by_kind_ns));
    return object;
}

static json_t *device_json(const struct sb_device *device)
{
    json_t *object = json_object();
    SB_JSON_COUNT(object, device, ordinal);
    SB_JSON_TEXT(object, device, name);
    SB_JSON_TEXT(object, device, uuid);
    SB_JSON_COUNT(object, device, multiprocessors);
    SB_JSON_COUNT(object, device, span_ns);
    SB_JSON_COUNT(object, device, busy_ns);
    SB_JSON_COUNT(object, device, operations);
    return object;
}

static json_t *process_json(const struct sb_process *process)
{
    json_t *object = json_object();
    SB_JSON_COUNT(object, process, pid);
    SB_JSON_TEXT(object, process, host);
    json_object_set_new(object, "rank", sb_json_rank(process));
    SB_JSON_TEXT(object, process, command);
    SB_JSON_COUNT(object, process, wall_ns);
    SB_JSON_COUNT(object, process, covered_ns);
    SB_JSON_FLAG(object, process, complete);
    json_object_set_new(object, "source", json_string(process->cupti ? "cupti" : "marks"));
    SB_JSON_COUNT(object, process, migrated_to_gpu_bytes);
    SB_JSON_COUNT(object, process, migrated_to_host_bytes);
    SB_JSON_LIST(object, process, threads, thread, thread_json(thread));
    SB_JSON_LIST(object, process, devices, device, device_json(device));
    return object;
}

static json_t *waiting_json(const struct sb_result *result, const struct sb_waiting *waiting)
{
    json_t *object = sb_json_process_reference(result, waiting->process);
    SB_JSON_COUNT(object, waiting, tid);
    SB_JSON_TEXT(object, waiting, call);
    SB_JSON_SITE(object, waiting, site);
    SB_JSON_TEXT(object, waiting, via);
    SB_JSON_COUNT(object, waiting, for_ns);
    json_object_set_new(object, "on",
                        waiting->has_on ? sb_json_cause_key(&waiting->on) : json_null());
    return object;
}

static json_t *saving_json(const struct sb_finding *finding, uint64_t ns)
{
    return finding->has_saving ? sb_json_count(ns) : json_null();
}

static json_t *finding_json(const struct sb_result *result, const struct sb_finding *finding)
{
    json_t *object = json_object();
    SB_JSON_TEXT(object, finding, rule);
    SB_JSON_SITE(object, finding, site);
    SB_JSON_TEXT(object, finding, call);
    SB_JSON_TEXT(object, finding, subject);
    SB_JSON_TEXT(object, finding, range);
    SB_JSON_TEXT(object, finding, evidence);
    SB_JSON_TEXT(object, finding, fix);
    json_t *figures = json_object();
    for (size_t i = 0; i < finding->figure_count; i++)
        json_object_set_new(figures, finding->figures[i].name,
                            sb_json_count(finding->figures[i].value));
    json_object_set_new(object, "figures", figures);
    SB_JSON_COUNT(object, finding, stake_ns);
    json_object_set_new(object, "saving_ns", saving_json(finding, finding->saving_ns));
    json_object_set_new(object, "saving_low_ns", saving_json(finding, finding->saving_low_ns));
    json_object_set_new(object, "saving_high_ns", saving_json(finding, finding->saving_high_ns));
    SB_JSON_FLAG(object, finding, hint);
    SB_JSON_FLAG(object, finding, innocent);
    json_object_update_new(object, sb_json_process_reference(result, finding->process));
    SB_JSON_COUNT(object, finding, process_count);
    return object;
}

static json_t *range_json(const struct sb_range_totals *range)
{
    json_t *object = json_object();
    SB_JSON_TEXT(object, range, name);
    SB_JSON_COUNT(object, range, calls);
    SB_JSON_COUNT(object, range, total_ns);
    json_object_set_new(object, "by_kind_ns", sb_json_by_kind(range->by_kind_ns));
    return object;
}

static json_t *startup_json(const struct sb_startup *startup)
{
    json_t *object = json_object();
    SB_JSON_TEXT(object, startup, phase);
    SB_JSON_TEXT(object, startup, library);
    SB_JSON_COUNT(object, startup, ns);
    return object;
}

static json_t *idle_json(const struct sb_idle *idle)
{
    json_t *object = json_object();
    SB_JSON_TEXT(object, idle, after_call);
    SB_JSON_SITE(object, idle, after);
    SB_JSON_SITE(object, idle, until);
    SB_JSON_COUNT(object, idle, count);
    SB_JSON_COUNT(object, idle, ns);
    return object;
}

static json_t *shared_gpu_json(const struct sb_shared_gpu *gpu)
{
    json_t *object = json_object();
    SB_JSON_TEXT(object, gpu, uuid);
    SB_JSON_TEXT(object, gpu, host);
    SB_JSON_LIST(object, gpu, processes, process, sb_json_count(*process));
    return object;
}

static json_t *collective_json(const struct sb_result *result,
                               const struct sb_collective *collective)
{
    json_t *object = json_object();
    SB_JSON_TEXT(object, collective, name);
    SB_JSON_SITE(object, collective, site);
    SB_JSON_COUNT(object, collective, count);
    SB_JSON_COUNT(object, collective, mean_ns);
    SB_JSON_FLAG(object, collective, has_last_process);
    bool known = collective->has_last_process;
    json_object_set_new(object, "last_process",
                        known ? sb_json_count(collective->last_process) : json_null());
    json_object_set_new(object, "last_rank",
                        known ? sb_json_rank(&result->processes.items[collective->last_process])
                              : json_null());
    json_object_set_new(object, "late_ns",
                        known ? sb_json_count(collective->late_ns) : json_null());
    return object;
}

static json_t *note_json(const struct sb_note *note)
{
    json_t *object = json_object();
    json_object_set_new(object, "level",
                        json_string(note->level == SB_LEVEL_WARNING ? "warning" : "hint"));
    SB_JSON_TEXT(object, note, id);
    SB_JSON_TEXT(object, note, text);
    return object;
}

static void write_item(FILE *out, bool first, json_t *item)
{
    fputs(first ? "\n  " : ",\n  ", out);
    json_dumpf(item, out, JSON_REAL_PRECISION(9));
    json_decref(item);
}

/* One item at a time, so that memory holds one stall's tree rather than the whole report's. */
#define WRITE_LIST(out, result, field, item, value)                                                \
    do {                                                                                           \
        fputs(",\n \"" #field "\": [", out);                                                       \
        SB_EACH (item, (result)->field)                                                            \
            write_item(out, item == (result)->field.items, value);                                 \
        fputc(']', out);                                                                           \
    } while (0)

void sb_report_json(const struct sb_result *result, const struct sb_report_options *options,
                    FILE *out)
{
    (void)options;
    /* Jansson then never fails for want of memory, which would drop members silently. */
    json_set_alloc_funcs(sb_allocate, free);
    fprintf(out, "{\"schema\": %d", SCHEMA);
    WRITE_LIST(out, result, processes, process, process_json(process));
    WRITE_LIST(out, result, stalls, stall, sb_json_stall(result, stall));
    WRITE_LIST(out, result, waiting, waiting, waiting_json(result, waiting));
    WRITE_LIST(out, result, findings, finding, finding_json(result, finding));
    WRITE_LIST(out, result, ranges, range, range_json(range));
    WRITE_LIST(out, result, startup, startup, startup_json(startup));
    WRITE_LIST(out, result, idle, idle, idle_json(idle));
    WRITE_LIST(out, result, shared_gpus, gpu, shared_gpu_json(gpu));
    WRITE_LIST(out, result, collectives, collective, collective_json(result, collective));
    WRITE_LIST(out, result, notes, note, note_json(note));
    fprintf(out, ",\n \"gpu_starved\": %s}\n", result->gpu_starved ? "true" : "false");
}
