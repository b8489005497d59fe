/* The JSON shape of what a job's ranks waited for. */
#include "report/json/shape.h"

static const struct sb_json_field bare_rank[] = {
    {.name = "", .type = SB_JSON_COUNT, .bytes = sizeof(int32_t)},
    {0},
};

static json_t *last_rank(const struct sb_result *result, const void *owner)
{
    const struct sb_collective *collective = owner;
    return sb_json_rank(&result->processes.items[collective->last_process]);
}

#define IF_MATCHED SB_JSON_IF(sb_collective, is_matched)

const struct sb_json_field sb_json_collective[] = {
    {SB_JSON_FIELD(sb_collective, name)},
    {SB_JSON_FIELD(sb_collective, site)},
    {SB_JSON_FIELD(sb_collective, count)},
    {SB_JSON_FIELD(sb_collective, mean_ns)},
    {SB_JSON_FIELD(sb_collective, has_last_process)},
    {SB_JSON_AS(SB_JSON_PROCESS, sb_collective, last_process),
     SB_JSON_IF(sb_collective, has_last_process)},
    {SB_JSON_DERIVE("last_rank", SB_JSON_RANK, last_rank),
     SB_JSON_IF(sb_collective, has_last_process)},
    {SB_JSON_FIELD(sb_collective, late_ns), SB_JSON_IF(sb_collective, has_last_process)},
    {SB_JSON_FIELD(sb_collective, operation)},
    {SB_JSON_LIST_OF(sb_collective, ranks, bare_rank), IF_MATCHED},
    {SB_JSON_FIELD(sb_collective, bytes), IF_MATCHED},
    {SB_JSON_FIELD(sb_collective, wait_ns), IF_MATCHED},
    {SB_JSON_FIELD(sb_collective, transfer_ns), IF_MATCHED},
    {SB_JSON_FIELD(sb_collective, exposed_ns), IF_MATCHED},
    {SB_JSON_FIELD(sb_collective, bus_bytes_per_second), SB_JSON_IF(sb_collective, has_bandwidth)},
    {0},
};

static const char *lateness_name(unsigned lateness)
{
    static const char *const names[SB_LATENESS_COUNT] = {[SB_LATE_ALWAYS] = "always",
                                                         [SB_LATE_SOMETIMES] = "sometimes",
                                                         [SB_LATE_IN_TURN] = "in turn"};
    return names[lateness];
}

static const char *reason_name(unsigned reason)
{
    static const char *const names[SB_LATE_REASON_COUNT] = {
        [SB_REASON_UNKNOWN] = "unknown",     [SB_REASON_HOST] = "host",
        [SB_REASON_MORE_WORK] = "more work", [SB_REASON_SLOW_KERNEL] = "slow kernel",
        [SB_REASON_SLOW_GPU] = "slow gpu",
    };
    return names[reason];
}

const struct sb_json_field sb_json_straggler[] = {
    {SB_JSON_AS(SB_JSON_RANK, sb_straggler, rank)},
    {SB_JSON_AS(SB_JSON_PROCESS, sb_straggler, process), .required = true},
    {SB_JSON_FIELD(sb_straggler, cost_ns)},
    {SB_JSON_FIELD(sb_straggler, all_cost_ns)},
    {SB_JSON_FIELD(sb_straggler, span_ns)},
    {SB_JSON_CHOICE_OF(sb_straggler, lateness, lateness_name, SB_LATENESS_COUNT)},
    {SB_JSON_CHOICE_OF(sb_straggler, reason, reason_name, SB_LATE_REASON_COUNT)},
    {SB_JSON_FIELD(sb_straggler, operation)},
    {SB_JSON_FIELD(sb_straggler, site)},
    {SB_JSON_FIELD(sb_straggler, late_count)},
    {SB_JSON_FIELD(sb_straggler, count)},
    {SB_JSON_FIELD(sb_straggler, held_up_count)},
    {SB_JSON_FIELD(sb_straggler, indirect_count)},
    {SB_JSON_LIST_OF(sb_straggler, causes, sb_json_extra_cause)},
    {0},
};

static const char *absence_name(unsigned state)
{
    static const char *const names[SB_ABSENCE_COUNT] = {
        [SB_ABSENT_ON_HOST] = "host",
        [SB_ABSENT_ON_GPU] = "gpu",
        [SB_ABSENT_IN_COLLECTIVE] = "collective",
        [SB_ABSENT_EXITED] = "exited",
        [SB_ABSENT_DIED] = "died",
        [SB_ABSENT_UNRECORDED] = "unrecorded",
    };
    return names[state];
}

static const struct sb_json_field absent_shape[] = {
    {SB_JSON_AS(SB_JSON_RANK, sb_absent_rank, rank)},
    {SB_JSON_CHOICE_OF(sb_absent_rank, state, absence_name, SB_ABSENCE_COUNT)},
    {SB_JSON_AS(SB_JSON_FLATTENED, sb_absent_rank, where), .members = sb_json_extra_cause},
    {0},
};

static const struct sb_json_field variant_shape[] = {
    {SB_JSON_FIELD(sb_call_variant, name), .required = true},
    {SB_JSON_FIELD(sb_call_variant, site)},
    {SB_JSON_FIELD(sb_call_variant, bytes)},
    {SB_JSON_AS(SB_JSON_RANK, sb_call_variant, root)},
    {SB_JSON_LIST_OF(sb_call_variant, ranks, bare_rank)},
    {0},
};

const struct sb_json_field sb_json_missing[] = {
    {SB_JSON_FIELD(sb_missing, name), .required = true},
    {SB_JSON_FIELD(sb_missing, site)},
    {SB_JSON_FIELD(sb_missing, sequence)},
    {SB_JSON_FIELD(sb_missing, size)},
    {SB_JSON_FIELD(sb_missing, for_ns)},
    {SB_JSON_FIELD(sb_missing, aborted)},
    {SB_JSON_FIELD(sb_missing, finished)},
    {SB_JSON_LIST_OF(sb_missing, arrived, bare_rank)},
    {SB_JSON_LIST_OF(sb_missing, absent, absent_shape)},
    {SB_JSON_LIST_OF(sb_missing, mismatch, variant_shape)},
    {0},
};

static const struct sb_json_field row_shape[] = {
    {SB_JSON_AS(SB_JSON_RANK, sb_wait_row, first_rank)},
    {SB_JSON_AS(SB_JSON_RANK, sb_wait_row, last_rank)},
    {0},
};

static const struct sb_json_field column_shape[] = {
    {SB_JSON_FIELD(sb_wait_column, first)},
    {SB_JSON_FIELD(sb_wait_column, count)},
    {SB_JSON_FIELD(sb_wait_column, ns)},
    {0},
};

static const struct sb_json_field cell_shape[] = {
    {SB_JSON_FIELD(sb_wait_cell, wait_ns)},
    {SB_JSON_AS(SB_JSON_RANK, sb_wait_cell, waited_for)},
    {0},
};

const struct sb_json_field sb_json_rank_waits[] = {
    {SB_JSON_FIELD(sb_rank_waits, by_steps)},
    {SB_JSON_LIST_OF(sb_rank_waits, rows, row_shape)},
    {SB_JSON_LIST_OF(sb_rank_waits, columns, column_shape)},
    {SB_JSON_LIST_OF(sb_rank_waits, cells, cell_shape)},
    {0},
};
