/* The JSON shape of a stall, and of the values that other parts of a result share with it. */
#include "report/json/shape.h"
#include "result/terms.h"

static bool has_line(const void *owner)
{
    const struct sb_site *site = owner;
    return site->line;
}

static bool has_offset(const void *owner)
{
    const struct sb_site *site = owner;
    return site->module || site->offset;
}

const struct sb_json_field sb_json_site[] = {
    {SB_JSON_FIELD(sb_site, file)},
    {SB_JSON_FIELD(sb_site, line), .is_known = has_line},
    {SB_JSON_FIELD(sb_site, function)},
    {SB_JSON_FIELD(sb_site, module)},
    {SB_JSON_FIELD(sb_site, offset), .is_known = has_offset},
    {SB_JSON_FIELD(sb_site, python)},
    {SB_JSON_FIELD(sb_site, approximate)},
    {0},
};

const struct sb_json_field sb_json_frame[] = {
    {SB_JSON_FIELD(sb_frame, site), .required = true},
    {SB_JSON_FIELD(sb_frame, own)},
    {0},
};

static json_t *referenced_pid(const struct sb_result *result, const void *index)
{
    return sb_json_count(result->processes.items[*(const size_t *)index].pid);
}

static json_t *referenced_host(const struct sb_result *result, const void *index)
{
    return sb_json_text(result->processes.items[*(const size_t *)index].host);
}

static json_t *referenced_rank(const struct sb_result *result, const void *index)
{
    return sb_json_rank(&result->processes.items[*(const size_t *)index]);
}

const struct sb_json_field sb_json_process_reference[] = {
    {.name = "process", .type = SB_JSON_PROCESS, .bytes = sizeof(size_t)},
    {SB_JSON_DERIVE("pid", SB_JSON_COUNT, referenced_pid)},
    {SB_JSON_DERIVE("host", SB_JSON_TEXT, referenced_host)},
    {SB_JSON_DERIVE("rank", SB_JSON_RANK, referenced_rank)},
    {0},
};

static const char *memory_name(unsigned kind)
{
    return sb_memory_kind_name((enum sb_memory_kind)kind);
}

static json_t *direction(const struct sb_result *result, const void *owner)
{
    (void)result;
    const struct sb_copies *copies = owner;
    const char *from = sb_memory_side_name(copies->source);
    const char *to = sb_memory_side_name(copies->destination);
    return from && to ? json_sprintf("%s to %s", from, to) : json_null();
}

static json_t *bytes_per_second(const struct sb_result *result, const void *owner)
{
    (void)result;
    return json_real(sb_bytes_per_second(owner));
}

static bool was_timed(const void *owner)
{
    const struct sb_copies *copies = owner;
    return copies->own_ns;
}

static const struct sb_json_field copies_shape[] = {
    {SB_JSON_DERIVE("direction", SB_JSON_TEXT, direction)},
    {SB_JSON_CHOICE_OF(sb_copies, source, memory_name, SB_MEMORY_KIND_COUNT)},
    {SB_JSON_CHOICE_OF(sb_copies, destination, memory_name, SB_MEMORY_KIND_COUNT)},
    {SB_JSON_FIELD(sb_copies, bytes)},
    {SB_JSON_FIELD(sb_copies, count)},
    {SB_JSON_FIELD(sb_copies, own_ns)},
    {SB_JSON_FIELD(sb_copies, timed_bytes)},
    {SB_JSON_FIELD(sb_copies, file_ns)},
    {SB_JSON_FIELD(sb_copies, estimated)},
    {SB_JSON_DERIVE("bytes_per_second", SB_JSON_REAL, bytes_per_second), .is_known = was_timed},
    {0},
};

static const char *kind_name(unsigned kind)
{
    return sb_cause_kind_name((enum sb_cause_kind)kind);
}

const char *sb_json_origin_kind(unsigned kind)
{
    return sb_origin_kind_name((enum sb_origin_kind)kind);
}

const struct sb_json_field sb_json_cause_key[] = {
    {SB_JSON_CHOICE_OF(sb_cause_key, kind, kind_name, SB_CAUSE_KIND_COUNT), .required = true},
    {SB_JSON_FIELD(sb_cause_key, name)},
    {SB_JSON_FIELD(sb_cause_key, site)},
    {SB_JSON_FIELD(sb_cause_key, origin)},
    {SB_JSON_ORIGIN_KIND(sb_cause_key)},
    {SB_JSON_FIELD(sb_cause_key, library)},
    {SB_JSON_FIELD(sb_cause_key, range)},
    {0},
};

static const struct sb_json_field geometry_shape[] = {
    {SB_JSON_AS(SB_JSON_SIZES, sb_geometry, grid)},
    {SB_JSON_AS(SB_JSON_SIZES, sb_geometry, block)},
    {SB_JSON_FIELD(sb_geometry, shared_bytes)},
    {0},
};

static const struct sb_json_field bystander_shape[] = {
    {SB_JSON_FIELD(sb_bystander, name)},
    {SB_JSON_FIELD(sb_bystander, site)},
    {SB_JSON_FIELD(sb_bystander, ns)},
    {0},
};

static const struct sb_json_field nodes_shape[] = {
    {SB_JSON_FIELD(sb_graph_nodes, name)},  {SB_JSON_FIELD(sb_graph_nodes, origin)},
    {SB_JSON_ORIGIN_KIND(sb_graph_nodes)},  {SB_JSON_FIELD(sb_graph_nodes, origin_operator)},
    {SB_JSON_FIELD(sb_graph_nodes, count)}, {0},
};

static json_t *estimated(const struct sb_result *result, const void *owner)
{
    (void)result;
    const struct sb_cause *cause = owner;
    return json_boolean(sb_is_estimated(cause->estimated_ns, cause->ns));
}

static bool has_copies(const void *owner)
{
    const struct sb_cause *cause = owner;
    return cause->copies.count;
}

static const struct sb_json_field cause_shape[] = {
    {SB_JSON_AS(SB_JSON_FLATTENED, sb_cause, key), .members = sb_json_cause_key},
    {SB_JSON_FIELD(sb_cause, ns), .required = true},
    {SB_JSON_FIELD(sb_cause, count)},
    {SB_JSON_DERIVE("estimated", SB_JSON_FLAG, estimated)},
    {SB_JSON_FIELD(sb_cause, estimated_ns)},
    {SB_JSON_FIELD(sb_cause, queued_ns)},
    {SB_JSON_FIELD(sb_cause, migration_ns)},
    {SB_JSON_FIELD(sb_cause, ambiguous)},
    {SB_JSON_FIELD(sb_cause, communication)},
    {SB_JSON_FIELD(sb_cause, in_graph)},
    {SB_JSON_FIELD(sb_cause, why)},
    {SB_JSON_FIELD(sb_cause, via)},
    {SB_JSON_FIELD(sb_cause, role)},
    {SB_JSON_FIELD(sb_cause, origin_operator)},
    {SB_JSON_AT(sb_cause, nodes), .type = SB_JSON_STACK, .members = nodes_shape,
     .bytes = sizeof(struct sb_graph_nodes),
     .depth_offset = offsetof(struct sb_cause, nodes.count)},
    {SB_JSON_POINTER_TO(sb_cause, geometry, geometry_shape)},
    {SB_JSON_FIELD(sb_cause, geometry_varies)},
    {SB_JSON_AS(SB_JSON_NAMES, sb_cause, kernels)},
    {SB_JSON_AS(SB_JSON_STRUCT, sb_cause, copies), .members = copies_shape, .is_known = has_copies},
    {SB_JSON_LIST_OF(sb_cause, contended_with, bystander_shape)},
    {SB_JSON_LIST_OF(sb_cause, suspects, bystander_shape)},
    {SB_JSON_LIST_OF(sb_cause, inner_lines, sb_json_inner_line)},
    {SB_JSON_STACK_OF(sb_cause)},
    {0},
};

static const struct sb_json_field rollup_shape[] = {
    {SB_JSON_FIELD(sb_rollup, site)},
    {SB_JSON_FIELD(sb_rollup, name)},
    {SB_JSON_FIELD(sb_rollup, range)},
    {SB_JSON_FIELD(sb_rollup, ns)},
    {SB_JSON_FIELD(sb_rollup, cause_count)},
    {SB_JSON_FIELD(sb_rollup, largest_cause)},
    {0},
};

static const struct sb_json_field share_shape[] = {
    {SB_JSON_AS(SB_JSON_FLATTENED, sb_share, key), .members = sb_json_cause_key},
    {SB_JSON_FIELD(sb_share, ns)},
    {0},
};

static const struct sb_json_field placed_shape[] = {
    {SB_JSON_FIELD(sb_placement, device)},
    {SB_JSON_FIELD(sb_placement, stream)},
    {SB_JSON_FIELD(sb_placement, launch_at_ns)},
    {SB_JSON_FIELD(sb_placement, start_at_ns)},
    {SB_JSON_FIELD(sb_placement, end_at_ns), SB_JSON_IF(sb_placement, has_end)},
    {SB_JSON_FIELD(sb_placement, start_seen)},
    {SB_JSON_FIELD(sb_placement, end_seen)},
    {0},
};

static const struct sb_json_field timeline_op_shape[] = {
    {SB_JSON_AS(SB_JSON_FLATTENED, sb_path_item, key), .members = sb_json_cause_key},
    {SB_JSON_AS(SB_JSON_FLATTENED, sb_path_item, placement), .members = placed_shape},
    {SB_JSON_FIELD(sb_path_item, count)},
    {SB_JSON_FIELD(sb_path_item, ns)},
    {SB_JSON_FIELD(sb_path_item, contender)},
    {0},
};

static const struct sb_json_field instance_shape[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_instance)},
    {SB_JSON_FIELD(sb_instance, tid)},
    {SB_JSON_FIELD(sb_instance, at_ns)},
    {SB_JSON_FIELD(sb_instance, ns)},
    {SB_JSON_LIST_OF(sb_instance, causes, share_shape)},
    {SB_JSON_LIST_OF(sb_instance, timeline, timeline_op_shape)},
    {0},
};

static const struct sb_json_field thread_shape[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_stall_thread)},
    {SB_JSON_FIELD(sb_stall_thread, tid)},
    {SB_JSON_FIELD(sb_stall_thread, count)},
    {SB_JSON_FIELD(sb_stall_thread, total_ns)},
    {0},
};

static const struct sb_json_field process_shape[] = {
    {SB_JSON_PROCESS_REFERENCE(sb_stall_thread)},
    {SB_JSON_FIELD(sb_stall_thread, count)},
    {SB_JSON_FIELD(sb_stall_thread, total_ns)},
    {0},
};

/* Threads are in order of process, so each run of them is one process's part. */
static json_t *processes(const struct sb_result *result, const void *owner)
{
    const struct sb_stall *stall = owner;
    json_t *array = json_array();
    for (size_t i = 0; i < stall->threads.count;) {
        struct sb_stall_thread sum = {.process = stall->threads.items[i].process};
        for (; i < stall->threads.count && stall->threads.items[i].process == sum.process; i++) {
            sum.count += stall->threads.items[i].count;
            sum.total_ns += stall->threads.items[i].total_ns;
        }
        json_array_append_new(array, sb_json_object(result, process_shape, &sum));
    }
    return array;
}

static const struct sb_json_field range_shape[] = {
    {SB_JSON_FIELD(sb_stall_range, name), .required = true},
    {SB_JSON_FIELD(sb_stall_range, count)},
    {SB_JSON_FIELD(sb_stall_range, total_ns)},
    {0},
};

static json_t *odd_rank(const struct sb_result *result, const void *owner)
{
    return referenced_rank(result, &((const struct sb_spread *)owner)->odd_process);
}

static const struct sb_json_field spread_shape[] = {
    {SB_JSON_FIELD(sb_spread, min_ns)},
    {SB_JSON_FIELD(sb_spread, median_ns)},
    {SB_JSON_FIELD(sb_spread, max_ns)},
    {SB_JSON_FIELD(sb_spread, has_odd_process)},
    {SB_JSON_AS(SB_JSON_PROCESS, sb_spread, odd_process), SB_JSON_IF(sb_spread, has_odd_process)},
    {SB_JSON_DERIVE("odd_rank", SB_JSON_RANK, odd_rank), SB_JSON_IF(sb_spread, has_odd_process)},
    {SB_JSON_FIELD(sb_spread, odd_ns), SB_JSON_IF(sb_spread, has_odd_process)},
    {0},
};

const struct sb_json_field sb_json_stall[] = {
    {SB_JSON_FIELD(sb_stall, call), .required = true},
    {SB_JSON_FIELD(sb_stall, site)},
    {SB_JSON_FIELD(sb_stall, via)},
    {SB_JSON_FIELD(sb_stall, role)},
    {SB_JSON_FIELD(sb_stall, range)},
    {SB_JSON_FIELD(sb_stall, count)},
    {SB_JSON_FIELD(sb_stall, total_ns), .required = true},
    {SB_JSON_FIELD(sb_stall, steady_ns)},
    {SB_JSON_FIELD(sb_stall, median_ns)},
    {SB_JSON_FIELD(sb_stall, p99_ns)},
    {SB_JSON_FIELD(sb_stall, max_ns)},
    {SB_JSON_FIELD(sb_stall, failed)},
    {SB_JSON_FIELD(sb_stall, polls)},
    {SB_JSON_FIELD(sb_stall, background)},
    {SB_JSON_AS(SB_JSON_BY_KIND, sb_stall, by_kind_ns)},
    {SB_JSON_LIST_OF(sb_stall, causes, cause_shape)},
    {SB_JSON_LIST_OF(sb_stall, inner_lines, sb_json_inner_line)},
    {SB_JSON_LIST_OF(sb_stall, by_line, rollup_shape)},
    {SB_JSON_LIST_OF(sb_stall, by_kernel, rollup_shape)},
    {SB_JSON_LIST_OF(sb_stall, by_range, rollup_shape)},
    {SB_JSON_LIST_OF(sb_stall, copies, copies_shape)},
    {SB_JSON_AS(SB_JSON_STRUCT, sb_stall, first), .members = instance_shape},
    {SB_JSON_FIELD(sb_stall, first_differs)},
    {SB_JSON_FIELD(sb_stall, later_median_ns)},
    {SB_JSON_LIST_OF(sb_stall, worst, instance_shape)},
    {SB_JSON_DERIVE("processes", SB_JSON_LIST, processes), .members = process_shape},
    {SB_JSON_LIST_OF(sb_stall, threads, thread_shape)},
    {SB_JSON_LIST_OF(sb_stall, ranges, range_shape)},
    {SB_JSON_POINTER_TO(sb_stall, spread, spread_shape)},
    {SB_JSON_STACK_OF(sb_stall)},
    {0},
};
