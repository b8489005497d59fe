/* The JSON shape of the GPU's time by kernel, and of the lines inside a library. */
#include "report/json/shape.h"

const struct sb_json_field sb_json_inner_line[] = {
    {SB_JSON_FIELD(sb_inner_line, site), .required = true},
    {SB_JSON_FIELD(sb_inner_line, via)},
    {SB_JSON_FIELD(sb_inner_line, ns)},
    {0},
};

static const char *kind_name(unsigned kind)
{
    return sb_cause_kind_name((enum sb_cause_kind)kind);
}

const struct sb_json_field sb_json_kernel[] = {
    {SB_JSON_CHOICE_OF(sb_kernel_total, kind, kind_name, SB_CAUSE_GRAPH + 1)},
    {SB_JSON_FIELD(sb_kernel_total, name)},
    {SB_JSON_FIELD(sb_kernel_total, site)},
    {SB_JSON_FIELD(sb_kernel_total, origin)},
    {SB_JSON_ORIGIN_KIND(sb_kernel_total)},
    {SB_JSON_FIELD(sb_kernel_total, origin_operator)},
    {SB_JSON_FIELD(sb_kernel_total, count)},
    {SB_JSON_FIELD(sb_kernel_total, total_ns)},
    {SB_JSON_FIELD(sb_kernel_total, estimated)},
    {SB_JSON_FIELD(sb_kernel_total, in_graph)},
    {SB_JSON_FIELD(sb_kernel_total, communication)},
    {SB_JSON_FIELD(sb_kernel_total, module)},
    {.name = "operator",
     .type = SB_JSON_TEXT,
     .offset = offsetof(struct sb_kernel_total, operator_name),
     .bytes = sizeof(const char *)},
    {SB_JSON_LIST_OF(sb_kernel_total, inner_lines, sb_json_inner_line)},
    {0},
};

static const struct sb_json_field group_shape[] = {
    {SB_JSON_FIELD(sb_kernel_group, name)},      {SB_JSON_FIELD(sb_kernel_group, site)},
    {SB_JSON_FIELD(sb_kernel_group, inner)},     {SB_JSON_FIELD(sb_kernel_group, count)},
    {SB_JSON_FIELD(sb_kernel_group, total_ns)},  {SB_JSON_FIELD(sb_kernel_group, self_ns)},
    {SB_JSON_FIELD(sb_kernel_group, estimated)}, {0},
};

const struct sb_json_field sb_json_kernel_summary[] = {
    {SB_JSON_FIELD(sb_kernel_summary, count)},
    {SB_JSON_FIELD(sb_kernel_summary, total_ns)},
    {SB_JSON_FIELD(sb_kernel_summary, estimated)},
    {SB_JSON_FIELD(sb_kernel_summary, copies_ns)},
    {SB_JSON_FIELD(sb_kernel_summary, unlisted_ns)},
    {SB_JSON_LIST_OF(sb_kernel_summary, by_kernel, group_shape)},
    {SB_JSON_LIST_OF(sb_kernel_summary, by_line, group_shape)},
    {SB_JSON_LIST_OF(sb_kernel_summary, by_module, group_shape)},
    {SB_JSON_LIST_OF(sb_kernel_summary, by_operator, group_shape)},
    {0},
};
