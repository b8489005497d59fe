/* A stall as a pass leaves it. What ranking works out later has no row. */
#include "analysis/partial/tables.h"
#include "analysis/summaries/totals.h"

const struct sb_field sb_cause_key_fields[] = {
    {SB_FIELD(sb_cause_key, name)},
    {SB_FIELD(sb_cause_key, site)},
    {SB_FIELD(sb_cause_key, origin)},
    {SB_FIELD(sb_cause_key, library)},
    {SB_FIELD(sb_cause_key, range)},
    {SB_FIELD_BELOW(sb_cause_key, kind, SB_CAUSE_KIND_COUNT)},
    {SB_FIELD_BELOW(sb_cause_key, origin_kind, SB_ORIGIN_KIND_COUNT)},
    {0},
};

const struct sb_field sb_extra_cause_fields[] = {
    {SB_FIELD(sb_extra_cause, on_host)},
    {SB_FIELD_BELOW(sb_extra_cause, kind, SB_CAUSE_KIND_COUNT)},
    {SB_FIELD_BELOW(sb_extra_cause, host_kind, SB_HOST_KIND_COUNT)},
    {SB_FIELD_BELOW(sb_extra_cause, activity, SB_HOST_ACTIVITY_COUNT)},
    {SB_FIELD(sb_extra_cause, name)},
    {SB_FIELD(sb_extra_cause, site)},
    {SB_FIELD(sb_extra_cause, after)},
    {SB_FIELD(sb_extra_cause, inner)},
    {SB_FIELD(sb_extra_cause, origin)},
    {SB_FIELD(sb_extra_cause, ns)},
    {0},
};

const struct sb_field sb_geometry_fields[] = {
    {SB_FIELD_ARRAY(sb_geometry, grid, NULL)},
    {SB_FIELD_ARRAY(sb_geometry, block, NULL)},
    {SB_FIELD(sb_geometry, shared_bytes)},
    {0},
};

static const struct sb_field copies[] = {
    {SB_FIELD_BELOW(sb_copies, source, SB_MEMORY_KIND_COUNT), .merge = SB_MERGE_KEY},
    {SB_FIELD_BELOW(sb_copies, destination, SB_MEMORY_KIND_COUNT), .merge = SB_MERGE_KEY},
    {SB_FIELD_SUM(sb_copies, count)},
    {SB_FIELD_SUM(sb_copies, bytes)},
    {SB_FIELD_SUM(sb_copies, own_ns)},
    {SB_FIELD_SUM(sb_copies, timed_bytes)},
    {SB_FIELD_SUM(sb_copies, file_ns)},
    {SB_FIELD(sb_copies, estimated)},
    {0},
};

static const struct sb_field bystander[] = {
    {SB_FIELD(sb_bystander, name)},
    {SB_FIELD(sb_bystander, site)},
    {SB_FIELD(sb_bystander, ns)},
    {0},
};

static const struct sb_field graph_nodes[] = {
    {SB_FIELD(sb_graph_nodes, name)},
    {SB_FIELD(sb_graph_nodes, origin)},
    {SB_FIELD_BELOW(sb_graph_nodes, origin_kind, SB_ORIGIN_KIND_COUNT)},
    {SB_FIELD(sb_graph_nodes, origin_operator)},
    {SB_FIELD(sb_graph_nodes, count)},
    {0},
};

const struct sb_field sb_inner_line_fields[] = {
    {SB_FIELD_KEY(sb_inner_line, site), .required = true},
    {SB_FIELD(sb_inner_line, via)},
    {SB_FIELD_SUM(sb_inner_line, ns)},
    {0},
};

/* sb_merge_cause adds these up. */
const struct sb_field sb_cause_fields[] = {
    {SB_FIELD_STRUCT(sb_cause, key, sb_cause_key_fields), .merge = SB_MERGE_KEY},
    {SB_FIELD(sb_cause, ns)},
    {SB_FIELD(sb_cause, count)},
    {SB_FIELD(sb_cause, estimated_ns)},
    {SB_FIELD(sb_cause, queued_ns)},
    {SB_FIELD(sb_cause, migration_ns)},
    {SB_FIELD(sb_cause, ambiguous)},
    {SB_FIELD(sb_cause, communication)},
    {SB_FIELD(sb_cause, in_graph)},
    {SB_FIELD(sb_cause, why)},
    {SB_FIELD(sb_cause, via)},
    {SB_FIELD(sb_cause, role)},
    {SB_FIELD(sb_cause, origin_operator)},
    {SB_FIELD_AS(SB_FIELD_TYPE_STACK, sb_cause, nodes.items), .members = graph_nodes,
     .item_bytes = sizeof(struct sb_graph_nodes),
     .depth_offset = offsetof(struct sb_cause, nodes.count)},
    {SB_FIELD_POINTER(sb_cause, geometry, sb_geometry_fields)},
    {SB_FIELD(sb_cause, geometry_varies)},
    {SB_FIELD_NAMES(sb_cause, kernels)},
    {SB_FIELD_STRUCT(sb_cause, copies, copies)},
    {SB_FIELD_LIST(sb_cause, inner_lines, sb_inner_line_fields)},
    {SB_FIELD_STACK(sb_cause)},
    {SB_FIELD_LIST(sb_cause, contended_with, bystander)},
    {SB_FIELD_LIST(sb_cause, suspects, bystander)},
    {0},
};

static const struct sb_field share[] = {
    {SB_FIELD_STRUCT(sb_share, key, sb_cause_key_fields)},
    {SB_FIELD(sb_share, ns)},
    {0},
};

static const struct sb_field placement[] = {
    {SB_FIELD(sb_placement, device)},
    {SB_FIELD(sb_placement, stream)},
    {SB_FIELD(sb_placement, launch_at_ns)},
    {SB_FIELD(sb_placement, start_at_ns)},
    {SB_FIELD(sb_placement, end_at_ns)},
    {SB_FIELD(sb_placement, has_end)},
    {SB_FIELD(sb_placement, start_seen)},
    {SB_FIELD(sb_placement, end_seen)},
    {0},
};

static const struct sb_field path_item[] = {
    {SB_FIELD_STRUCT(sb_path_item, key, sb_cause_key_fields)},
    {SB_FIELD_STRUCT(sb_path_item, placement, placement)},
    {SB_FIELD(sb_path_item, count)},
    {SB_FIELD(sb_path_item, ns)},
    {SB_FIELD(sb_path_item, contender)},
    {0},
};

static const struct sb_field instance[] = {
    {SB_FIELD_PROCESS(sb_instance)},
    {SB_FIELD(sb_instance, tid)},
    {SB_FIELD(sb_instance, at_ns)},
    {SB_FIELD(sb_instance, ns)},
    {SB_FIELD_LIST(sb_instance, causes, share)},
    {SB_FIELD_LIST(sb_instance, timeline, path_item)},
    {0},
};

static const struct sb_field stall_thread[] = {
    {SB_FIELD_PROCESS(sb_stall_thread)},
    {SB_FIELD(sb_stall_thread, tid)},
    {SB_FIELD(sb_stall_thread, count)},
    {SB_FIELD(sb_stall_thread, total_ns)},
    {0},
};

static const struct sb_field stall_range[] = {
    {SB_FIELD_KEY(sb_stall_range, name), .required = true},
    {SB_FIELD_SUM(sb_stall_range, count)},
    {SB_FIELD_SUM(sb_stall_range, total_ns)},
    {0},
};

const struct sb_field sb_stall_fields[] = {
    {SB_FIELD_KEY(sb_stall, call), .required = true},
    {SB_FIELD_KEY(sb_stall, site), .required = true},
    {SB_FIELD_KEY(sb_stall, via)},
    {SB_FIELD(sb_stall, role), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD_SUM(sb_stall, count)},
    {SB_FIELD_SUM(sb_stall, total_ns)},
    {SB_FIELD_SUM(sb_stall, steady_ns)},
    {SB_FIELD_MAX(sb_stall, max_ns)},
    {SB_FIELD_SUM(sb_stall, failed)},
    {SB_FIELD_SUM(sb_stall, polls)},
    {SB_FIELD_ARRAY(sb_stall, by_kind_ns, NULL), .merge = SB_MERGE_SUM},
    {SB_FIELD_LIST(sb_stall, causes, sb_cause_fields), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD_LIST(sb_stall, copies, copies)},
    {SB_FIELD_STRUCT(sb_stall, first, instance), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD_LIST(sb_stall, worst, instance), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD_LIST(sb_stall, threads, stall_thread)},
    {SB_FIELD_LIST(sb_stall, ranges, stall_range)},
    {SB_FIELD_LIST(sb_stall, inner_lines, sb_inner_line_fields)},
    {SB_FIELD_STACK(sb_stall), .merge = SB_MERGE_BY_CODE},
    {0},
};

const struct sb_field sb_quantiles_fields[] = {
    {SB_FIELD_LIST(sb_quantiles, exact, NULL)},
    {SB_FIELD_LIST(sb_quantiles, buckets, NULL)},
    {SB_FIELD(sb_quantiles, count)},
    {SB_FIELD(sb_quantiles, min_ns)},
    {SB_FIELD(sb_quantiles, max_ns)},
    {0},
};

static const struct sb_field cause_tally[] = {
    {SB_FIELD(sb_cause_tally, largest_share_ns)},
    {SB_FIELD(sb_cause_tally, geometry_lead_ns)},
    {0},
};

const struct sb_field sb_stall_tally_fields[] = {
    {SB_FIELD_STRUCT(sb_stall_tally, later, sb_quantiles_fields), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD(sb_stall_tally, least_bytes), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD_MAX(sb_stall_tally, most_bytes)},
    {SB_FIELD_LIST(sb_stall_tally, causes, cause_tally), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD(sb_stall_tally, has_foreground_thread)},
    {0},
};
