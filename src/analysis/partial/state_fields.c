/* What a pass leaves outside the result, for the steps that compare processes. */
#include "analysis/partial/job_state.h"
#include "analysis/partial/tables.h"

static const struct sb_field line[] = {
    {SB_FIELD(sb_line, site)},
    {SB_FIELD(sb_line, call)},
    {SB_FIELD(sb_line, via)},
    {SB_FIELD(sb_line, range)},
    {0},
};

static const struct sb_field kernel_use[] = {
    {SB_FIELD_STRUCT(sb_kernel_use, line, line)}, {SB_FIELD(sb_kernel_use, name), .required = true},
    {SB_FIELD(sb_kernel_use, debug_code)},        {SB_FIELD(sb_kernel_use, launches)},
    {SB_FIELD(sb_kernel_use, blamed_ns)},         {0},
};

static const struct sb_field module[] = {
    {SB_FIELD_BELOW(sb_module_record, build_id_bytes, SB_MAX_BUILD_ID_BYTES + 1)},
    {SB_FIELD_ARRAY(sb_module_record, build_id, NULL)},
    {0},
};

static const struct sb_field binary[] = {
    {SB_FIELD(sb_binary, path), .required = true},
    {SB_FIELD_STRUCT(sb_binary, module, module)},
    {0},
};

static const struct sb_field nominee[] = {
    {SB_FIELD_STRUCT(sb_nominee, use, kernel_use)},
    {SB_FIELD_PROCESS(sb_nominee)},
    {SB_FIELD(sb_nominee, mangled), .required = true},
    {SB_FIELD(sb_nominee, compute_capability)},
    {SB_FIELD_ARRAY(sb_nominee, binaries, binary)},
    {SB_FIELD_BELOW(sb_nominee, binary_count, SB_MODULES_SEARCHED + 1)},
    {0},
};

static const struct sb_field kernel_tally[] = {
    {SB_FIELD_BELOW(sb_kernel_tally, kind, SB_CAUSE_COPY + 1), .merge = SB_MERGE_KEY},
    {SB_FIELD_KEY(sb_kernel_tally, name)},
    {SB_FIELD_KEY(sb_kernel_tally, site)},
    {SB_FIELD_KEY(sb_kernel_tally, origin)},
    {SB_FIELD_KEY(sb_kernel_tally, inner)},
    {SB_FIELD(sb_kernel_tally, inner_via)},
    {SB_FIELD_KEY(sb_kernel_tally, modules)},
    {SB_FIELD_KEY(sb_kernel_tally, operator_name)},
    {SB_FIELD_KEY(sb_kernel_tally, origin_operator)},
    {SB_FIELD_BELOW(sb_kernel_tally, origin_kind, SB_ORIGIN_KIND_COUNT), .merge = SB_MERGE_KEY},
    {SB_FIELD_KEY(sb_kernel_tally, in_graph)},
    {SB_FIELD(sb_kernel_tally, communication)},
    {SB_FIELD(sb_kernel_tally, by_marks)},
    {SB_FIELD_SUM(sb_kernel_tally, time.count)},
    {SB_FIELD_SUM(sb_kernel_tally, time.ns)},
    {SB_FIELD_SUM(sb_kernel_tally, time.doubt_ns)},
    {SB_FIELD_SUM(sb_kernel_tally, time.variance_us2)},
    {0},
};

const struct sb_field sb_job_state_fields[] = {
    {SB_FIELD_LIST(sb_job_state, tallies.stalls, sb_stall_tally_fields), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD_LIST(sb_job_state, job.idle_lines.typical_ns, NULL), .merge = SB_MERGE_BY_CODE},
    {SB_FIELD_LIST(sb_job_state, job.accounts, sb_rank_account_fields)},
    {SB_FIELD_LIST(sb_job_state, job.kernels.all, kernel_tally)},
    {SB_FIELD_LIST(sb_job_state, job.steps, sb_steps_fields)},
    {SB_FIELD_LIST(sb_job_state, nominees.list, nominee)},
    {0},
};
