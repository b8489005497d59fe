/* A rank's account of its collectives. */
#include "analysis/partial/tables.h"
#include "analysis/ranks/account.h"
#include "recording/format.h"

static const struct sb_field bucket[] = {
    {SB_FIELD(sb_bucket, end_at_ns)},
    {SB_FIELD(sb_bucket, period_ns)},
    {SB_FIELD(sb_bucket, own_ns)},
    {SB_FIELD(sb_bucket, host_ns)},
    {SB_FIELD(sb_bucket, ns)},
    {SB_FIELD(sb_bucket, exposed_ns)},
    {SB_FIELD(sb_bucket, bytes)},
    {SB_FIELD(sb_bucket, count)},
    {SB_FIELD(sb_bucket, call)},
    {SB_FIELD(sb_bucket, kinds)},
    {SB_FIELD(sb_bucket, startup)},
    {SB_FIELD_ARRAY(sb_bucket, cause_ns, NULL)},
    {SB_FIELD_ARRAY(sb_bucket, causes, NULL)},
    {0},
};

static const struct sb_field buckets[] = {
    {SB_FIELD_BELOW(sb_buckets, shift, 64)},
    {SB_FIELD(sb_buckets, first)},
    {SB_FIELD_LIST(sb_buckets, list, bucket)},
    {0},
};

static const struct sb_field series_call[] = {
    {SB_FIELD(sb_series_call, kernel)},
    {SB_FIELD(sb_series_call, site)},
    {SB_FIELD_BELOW(sb_series_call, kind, SB_NCCL_KIND_COUNT)},
    {SB_FIELD(sb_series_call, is_shared)},
    {SB_FIELD(sb_series_call, count)},
    {SB_FIELD(sb_series_call, ns)},
    {SB_FIELD(sb_series_call, exposed_ns)},
    {SB_FIELD(sb_series_call, bytes)},
    {0},
};

static const struct sb_field series_entry[] = {
    {SB_FIELD(sb_series_entry, sequence)},
    {SB_FIELD(sb_series_entry, bytes)},
    {SB_FIELD(sb_series_entry, site)},
    {SB_FIELD_BELOW(sb_series_entry, kind, SB_NCCL_KIND_COUNT)},
    {SB_FIELD(sb_series_entry, root)},
    {SB_FIELD_BELOW(sb_series_entry, state, SB_ENTRY_QUEUED + 1)},
    {SB_FIELD(sb_series_entry, was_aborted)},
    {SB_FIELD(sb_series_entry, after_ns)},
    {SB_FIELD(sb_series_entry, ns)},
    {SB_FIELD_STRUCT(sb_series_entry, before, sb_extra_cause_fields)},
    {0},
};

static const struct sb_field series[] = {
    {SB_FIELD(sb_series, communicator)},
    {SB_FIELD(sb_series, size)},
    {SB_FIELD(sb_series, member)},
    {SB_FIELD_BELOW(sb_series, kind, SB_NCCL_KIND_COUNT)},
    {SB_FIELD(sb_series, peer)},
    {SB_FIELD(sb_series, entered)},
    {SB_FIELD(sb_series, since_ns)},
    {SB_FIELD_STRUCT(sb_series, buckets, buckets)},
    {SB_FIELD_STRUCT(sb_series, recent, buckets)},
    {SB_FIELD_LIST(sb_series, calls, series_call)},
    {SB_FIELD_LIST(sb_series, entries, series_entry)},
    {0},
};

static const struct sb_field own_cause[] = {
    {SB_FIELD_STRUCT(sb_own_cause, cause, sb_extra_cause_fields)},
    {SB_FIELD(sb_own_cause, count)},
    {SB_FIELD(sb_own_cause, threads)},
    {0},
};

const struct sb_field sb_rank_account_fields[] = {
    {SB_FIELD_PROCESS(sb_rank_account)},
    {SB_FIELD(sb_rank_account, device)},
    {SB_FIELD(sb_rank_account, is_sampled)},
    {SB_FIELD(sb_rank_account, own_ns)},
    {SB_FIELD(sb_rank_account, host_wait_ns)},
    {SB_FIELD(sb_rank_account, host_wait_site)},
    {SB_FIELD_LIST(sb_rank_account, causes, own_cause)},
    {SB_FIELD_LIST(sb_rank_account, series, series)},
    {SB_FIELD_STRUCT(sb_rank_account, where, sb_extra_cause_fields)},
    {SB_FIELD_STRUCT(sb_rank_account, running, sb_extra_cause_fields)},
    {SB_FIELD_STRUCT(sb_rank_account, longest_stay, sb_extra_cause_fields)},
    {0},
};
