#include "analysis/summaries/range_totals.h"

#include "support/times.h"

#include <stdlib.h>

/* Beyond these, a stall's smallest causes are not told apart by their ranges. */
#define MAX_CAUSES_BY_RANGE 8192

static void settle(const struct sb_tallies *tallies, const char **range)
{
    *range = sb_range_path_settled(&tallies->range_paths, *range);
}

static size_t number_of(struct sb_index *index, const struct sb_cause_key *key, size_t next)
{
    return sb_index_of(index, SB_KEY(SB_CAUSE_KEY_WORDS(key)), next);
}

static void merge_causes(struct sb_stall *stall, struct sb_stall_tally *tally)
{
    struct sb_cause *causes = stall->causes.items;
    struct sb_cause_tally *tallies = tally->causes.items;
    struct sb_index index = {0};
    size_t kept = 0;
    for (size_t i = 0; i < stall->causes.count; i++) {
        size_t number = number_of(&index, &causes[i].key, kept);
        if (number < kept) {
            sb_merge_cause(&causes[number], &tallies[number], causes[i], tallies[i]);
        } else {
            causes[kept] = causes[i];
            tallies[kept++] = tallies[i];
        }
    }
    stall->causes.count = tally->causes.count = kept;
    sb_index_clear(&index);
}

static void drop_ranges_of_smallest(struct sb_stall *stall)
{
    SB_LIST(uint64_t) sizes_ns = {0};
    SB_EACH (cause, stall->causes)
        *SB_APPEND(sizes_ns) = cause->ns;
    SB_SORT(sizes_ns, sb_compare_ns);
    SB_EACH (cause, stall->causes)
        if (cause->ns <= sizes_ns.items[sizes_ns.count - 1 - MAX_CAUSES_BY_RANGE])
            cause->key.range = NULL;
    free(sizes_ns.items);
}

static void settle_instance(const struct sb_tallies *tallies, struct sb_instance *instance)
{
    struct sb_index index = {0};
    size_t kept = 0;
    SB_EACH (share, instance->causes) {
        settle(tallies, &share->key.range);
        size_t number = number_of(&index, &share->key, kept);
        if (number < kept)
            instance->causes.items[number].ns += share->ns;
        else
            instance->causes.items[kept++] = *share;
    }
    instance->causes.count = kept;
    sb_index_clear(&index);
    SB_EACH (item, instance->timeline)
        settle(tallies, &item->key.range);
}

static void settle_stall_ranges(const struct sb_tallies *tallies, struct sb_stall *stall)
{
    __typeof__(stall->ranges) merged = {0};
    struct sb_index index = {0};
    SB_EACH (range, stall->ranges) {
        settle(tallies, &range->name);
        struct sb_stall_range *sum = SB_ITEM_FOR(&index, SB_KEY(SB_WORD(range->name)), merged);
        *sum = (struct sb_stall_range){range->name, sum->count + range->count,
                                       sum->total_ns + range->total_ns};
    }
    sb_index_clear(&index);
    free(stall->ranges.items);
    stall->ranges = merged;
}

static void settle_stall(const struct sb_tallies *tallies, struct sb_stall *stall,
                         struct sb_stall_tally *tally)
{
    SB_EACH (cause, stall->causes)
        settle(tallies, &cause->key.range);
    merge_causes(stall, tally);
    if (stall->causes.count > MAX_CAUSES_BY_RANGE) {
        drop_ranges_of_smallest(stall);
        merge_causes(stall, tally);
    }
    settle_instance(tallies, &stall->first);
    SB_EACH (instance, stall->worst)
        settle_instance(tallies, instance);
    settle_stall_ranges(tallies, stall);
}

static void settle_range_totals(const struct sb_tallies *tallies, struct sb_result *result)
{
    __typeof__(result->ranges) merged = {0};
    struct sb_index index = {0};
    SB_EACH (range, result->ranges) {
        settle(tallies, &range->name);
        struct sb_range_totals *sum = SB_ITEM_FOR(&index, SB_KEY(SB_WORD(range->name)), merged);
        sum->name = range->name;
        sum->calls += range->calls;
        sum->total_ns += range->total_ns;
        for (size_t kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++)
            sum->by_kind_ns[kind] += range->by_kind_ns[kind];
    }
    sb_index_clear(&index);
    free(result->ranges.items);
    result->ranges = merged;
}

void sb_settle_ranges(struct sb_tallies *tallies, const char *wanted)
{
    struct sb_result *result = tallies->result;
    if (!tallies->range_paths.all.count)
        return;
    sb_range_paths_settle(&tallies->range_paths, wanted, &result->strings);
    for (size_t i = 0; i < result->stalls.count; i++)
        settle_stall(tallies, &result->stalls.items[i], &tallies->stalls.items[i]);
    settle_range_totals(tallies, result);
    SB_EACH (waiting, result->waiting)
        settle(tallies, &waiting->on.range);
    SB_EACH (running, result->running)
        settle(tallies, &running->key.range);
    SB_EACH (fault, result->faults)
        SB_EACH (in_flight, fault->in_flight)
            settle(tallies, &in_flight->key.range);
}

void sb_settle_finding_ranges(struct sb_tallies *tallies)
{
    SB_EACH (finding, tallies->result->findings)
        settle(tallies, &finding->range);
}
