#include "analysis/partial/stalls.h"

#include "analysis/partial/tables.h"
#include "support/times.h"

#include <string.h>

struct tallied {
    struct sb_stall *stall;
    struct sb_stall_tally *tally;
};

/* The vote on a cause's geometry writes to it, and one that was loaded is shared. */
static void merge_cause(struct sb_result *result, struct sb_cause *sum,
                        struct sb_cause_tally *sum_tally, struct sb_cause cause,
                        struct sb_cause_tally tally)
{
    struct sb_geometry *own = (struct sb_geometry *)sum->geometry;
    struct sb_geometry copy = cause.geometry ? *cause.geometry : (struct sb_geometry){0};
    cause.geometry = cause.geometry ? &copy : NULL;
    if (sum->count) {
        sb_merge_cause(sum, sum_tally, cause, tally);
    } else {
        *sum = cause;
        *sum_tally = tally;
    }
    if (sum->geometry != &copy)
        return;
    if (!own)
        own = *SB_APPEND(result->allocations) = sb_allocate(sizeof *own);
    *own = copy;
    sum->geometry = own;
}

static void merge_causes(struct sb_merge_owner owner, struct sb_result *result, struct tallied into,
                         struct tallied from)
{
    for (size_t i = 0; i < from.stall->causes.count; i++) {
        const struct sb_cause *cause = &from.stall->causes.items[i];
        struct sb_merge_owner inner = owner;
        size_t number = sb_merge_find(&inner, sb_cause_fields, cause, into.stall->causes.count);
        merge_cause(result, SB_ITEM_AT(into.stall->causes, number),
                    SB_ITEM_AT(into.tally->causes, number), *cause,
                    *SB_ITEM_AT(from.tally->causes, i));
    }
    from.stall->causes.count = 0;
}

static void swap(struct sb_instance *one, struct sb_instance *other)
{
    struct sb_instance kept = *one;
    *one = *other;
    *other = kept;
}

static void merge_worst(struct sb_stall *into, struct sb_stall *from)
{
    SB_EACH (instance, from->worst) {
        struct sb_instance *least = NULL;
        SB_EACH (known, into->worst)
            if (!least || known->ns < least->ns)
                least = known;
        if (into->worst.count < SB_WORST_COUNT)
            swap(SB_APPEND(into->worst), instance);
        else if (least && instance->ns > least->ns)
            swap(least, instance);
    }
}

static void merge_stall(struct sb_merge_owner owner, struct sb_result *result, struct tallied into,
                        struct tallied from)
{
    struct sb_stall *stall = into.stall;
    if (stall->count) {
        sb_quantiles_add(&into.tally->later, from.stall->first.ns);
        into.tally->least_bytes = sb_min(into.tally->least_bytes, from.tally->least_bytes);
    } else {
        swap(&stall->first, &from.stall->first);
        into.tally->least_bytes = from.tally->least_bytes;
    }
    sb_quantiles_merge(&into.tally->later, &from.tally->later);
    if (!stall->count || from.stall->max_ns > stall->max_ns) {
        stall->role = from.stall->role;
        stall->stack = from.stall->stack;
        stall->stack_depth = from.stall->stack_depth;
    }
    merge_worst(stall, from.stall);
    merge_causes(owner, result, into, from);
    sb_merge_fields(owner, sb_stall_fields, stall, from.stall);
    sb_merge_fields(owner, sb_stall_tally_fields, into.tally, from.tally);
}

void sb_merge_stalls(struct sb_merge_index *index, struct sb_tallies *into, struct sb_tallies *from)
{
    struct sb_result *result = into->result;
    for (size_t i = 0; i < from->result->stalls.count; i++) {
        struct tallied other = {&from->result->stalls.items[i], SB_ITEM_AT(from->stalls, i)};
        struct sb_merge_owner owner = {index, NULL};
        size_t number = sb_merge_find(&owner, sb_stall_fields, other.stall, result->stalls.count);
        struct tallied sum = {SB_ITEM_AT(result->stalls, number), SB_ITEM_AT(into->stalls, number)};
        merge_stall(owner, result, sum, other);
    }
}
