#include "report/json_stall.h"

#include "report/json_values.h"
#include "report/terms.h"

static json_t *dimensions_json(const uint32_t sizes[3])
{
    return json_pack("[III]", (json_int_t)sizes[0], (json_int_t)sizes[1], (json_int_t)sizes[2]);
}

static json_t *geometry_json(const struct sb_geometry *geometry)
{
    if (!geometry)
        return json_null();
    json_t *object = json_object();
    json_object_set_new(object, "grid", dimensions_json(geometry->grid));
    json_object_set_new(object, "block", dimensions_json(geometry->block));
    SB_JSON_COUNT(object, geometry, shared_bytes);
    return object;
}

static json_t *kernels_json(const char *const *kernels)
{
    if (!kernels)
        return json_null();
    json_t *array = json_array();
    for (; *kernels; kernels++)
        json_array_append_new(array, sb_json_text(*kernels));
    return array;
}

static json_t *bystander_json(const struct sb_bystander *bystander)
{
    json_t *object = json_object();
    SB_JSON_TEXT(object, bystander, name);
    SB_JSON_SITE(object, bystander, site);
    SB_JSON_COUNT(object, bystander, ns);
    return object;
}

static json_t *cause_json(const struct sb_cause *cause)
{
    json_t *object = sb_json_cause_key(&cause->key);
    SB_JSON_COUNT(object, cause, ns);
    SB_JSON_COUNT(object, cause, count);
    json_object_set_new(object, "estimated",
                        json_boolean(sb_is_estimated(cause->estimated_ns, cause->ns)));
    SB_JSON_COUNT(object, cause, estimated_ns);
    SB_JSON_COUNT(object, cause, queued_ns);
    SB_JSON_COUNT(object, cause, migration_ns);
    SB_JSON_FLAG(object, cause, ambiguous);
    SB_JSON_FLAG(object, cause, communication);
    SB_JSON_FLAG(object, cause, in_graph);
    SB_JSON_TEXT(object, cause, why);
    SB_JSON_TEXT(object, cause, via);
    SB_JSON_TEXT(object, cause, role);
    json_object_set_new(object, "geometry", geometry_json(cause->geometry));
    SB_JSON_FLAG(object, cause, geometry_varies);
    json_object_set_new(object, "kernels", kernels_json(cause->kernels));
    json_object_set_new(object, "copies",
                        cause->copies.count ? sb_json_copies(&cause->copies) : json_null());
    SB_JSON_LIST(object, cause, contended_with, other, bystander_json(other));
    SB_JSON_LIST(object, cause, suspects, other, bystander_json(other));
    json_object_set_new(object, "stack", sb_json_stack(cause->stack, cause->stack_depth));
    return object;
}

static json_t *rollup_json(const struct sb_rollup *rollup)
{
    json_t *object = json_object();
    SB_JSON_SITE(object, rollup, site);
    SB_JSON_TEXT(object, rollup, name);
    SB_JSON_TEXT(object, rollup, range);
    SB_JSON_COUNT(object, rollup, ns);
    SB_JSON_COUNT(object, rollup, cause_count);
    SB_JSON_COUNT(object, rollup, largest_cause);
    return object;
}

static json_t *share_json(const struct sb_share *share)
{
    json_t *object = sb_json_cause_key(&share->key);
    SB_JSON_COUNT(object, share, ns);
    return object;
}

static json_t *instance_json(const struct sb_result *result, const struct sb_instance *instance)
{
    json_t *object = sb_json_process_reference(result, instance->process);
    SB_JSON_COUNT(object, instance, tid);
    SB_JSON_COUNT(object, instance, at_ns);
    SB_JSON_COUNT(object, instance, ns);
    SB_JSON_LIST(object, instance, causes, share, share_json(share));
    return object;
}

static json_t *thread_json(const struct sb_result *result, const struct sb_stall_thread *thread)
{
    json_t *object = sb_json_process_reference(result, thread->process);
    SB_JSON_COUNT(object, thread, tid);
    SB_JSON_COUNT(object, thread, count);
    SB_JSON_COUNT(object, thread, total_ns);
    return object;
}

/* Threads are in order of process, so each run of them is one process's part. */
static json_t *processes_json(const struct sb_result *result, const struct sb_stall *stall)
{
    json_t *array = json_array();
    for (size_t i = 0; i < stall->threads.count;) {
        struct sb_stall_thread sum = {.process = stall->threads.items[i].process};
        for (; i < stall->threads.count && stall->threads.items[i].process == sum.process; i++) {
            sum.count += stall->threads.items[i].count;
            sum.total_ns += stall->threads.items[i].total_ns;
        }
        json_t *object = sb_json_process_reference(result, sum.process);
        SB_JSON_COUNT(object, &sum, count);
        SB_JSON_COUNT(object, &sum, total_ns);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *range_json(const struct sb_stall_range *range)
{
    json_t *object = json_object();
    SB_JSON_TEXT(object, range, name);
    SB_JSON_COUNT(object, range, count);
    SB_JSON_COUNT(object, range, total_ns);
    return object;
}

static json_t *spread_json(const struct sb_result *result, const struct sb_spread *spread)
{
    if (!spread)
        return json_null();
    json_t *object = json_object();
    SB_JSON_COUNT(object, spread, min_ns);
    SB_JSON_COUNT(object, spread, median_ns);
    SB_JSON_COUNT(object, spread, max_ns);
    SB_JSON_FLAG(object, spread, has_odd_process);
    bool odd = spread->has_odd_process;
    json_object_set_new(object, "odd_process",
                        odd ? sb_json_count(spread->odd_process) : json_null());
    json_object_set_new(object, "odd_rank",
                        odd ? sb_json_rank(&result->processes.items[spread->odd_process])
                            : json_null());
    json_object_set_new(object, "odd_ns", odd ? sb_json_count(spread->odd_ns) : json_null());
    return object;
}

json_t *sb_json_stall(const struct sb_result *result, const struct sb_stall *stall)
{
    json_t *object = json_object();
    SB_JSON_TEXT(object, stall, call);
    SB_JSON_SITE(object, stall, site);
    SB_JSON_TEXT(object, stall, via);
    SB_JSON_TEXT(object, stall, role);
    SB_JSON_TEXT(object, stall, range);
    SB_JSON_COUNT(object, stall, count);
    SB_JSON_COUNT(object, stall, total_ns);
    SB_JSON_COUNT(object, stall, median_ns);
    SB_JSON_COUNT(object, stall, p99_ns);
    SB_JSON_COUNT(object, stall, max_ns);
    SB_JSON_COUNT(object, stall, failed);
    SB_JSON_COUNT(object, stall, polls);
    SB_JSON_FLAG(object, stall, background);
    json_object_set_new(object, "by_kind_ns", sb_json_by_kind(stall->by_kind_ns));
    SB_JSON_LIST(object, stall, causes, cause, cause_json(cause));
    SB_JSON_LIST(object, stall, by_line, rollup, rollup_json(rollup));
    SB_JSON_LIST(object, stall, by_kernel, rollup, rollup_json(rollup));
    SB_JSON_LIST(object, stall, by_range, rollup, rollup_json(rollup));
    SB_JSON_LIST(object, stall, copies, copies, sb_json_copies(copies));
    json_object_set_new(object, "first", instance_json(result, &stall->first));
    SB_JSON_FLAG(object, stall, first_differs);
    SB_JSON_COUNT(object, stall, later_median_ns);
    SB_JSON_LIST(object, stall, worst, instance, instance_json(result, instance));
    json_object_set_new(object, "processes", processes_json(result, stall));
    SB_JSON_LIST(object, stall, threads, thread, thread_json(result, thread));
    SB_JSON_LIST(object, stall, ranges, range, range_json(range));
    json_object_set_new(object, "spread", spread_json(result, stall->spread));
    json_object_set_new(object, "stack", sb_json_stack(stall->stack, stall->stack_depth));
    return object;
}
