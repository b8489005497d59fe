#include "analysis/steps/breakdown.h"

#include <stdlib.h>

/* A cause that is a smaller part of the whole than one in this many for each row is joined. */
#define JOINED_ONE_IN 3

void sb_breakdown_add(struct sb_breakdown *breakdown, uint32_t cause, uint64_t ns)
{
    uint32_t *place = SB_ITEM_AT(breakdown->places, cause);
    if (!*place) {
        *SB_APPEND(breakdown->times) = (struct sb_cause_time){cause, 0};
        *place = (uint32_t)breakdown->times.count;
    }
    breakdown->times.items[*place - 1].ns += ns;
}

void sb_breakdown_add_all(struct sb_breakdown *breakdown, const sb_cause_times *times)
{
    SB_EACH (time, *times)
        sb_breakdown_add(breakdown, time->cause, time->ns);
}

uint64_t sb_breakdown_ns(const struct sb_breakdown *breakdown, uint32_t cause)
{
    uint32_t place = cause < breakdown->places.count ? breakdown->places.items[cause] : 0;
    return place ? breakdown->times.items[place - 1].ns : 0;
}

void sb_breakdown_clear(struct sb_breakdown *breakdown)
{
    SB_EACH (time, breakdown->times)
        breakdown->places.items[time->cause] = 0;
    breakdown->times.count = 0;
}

void sb_breakdown_free(struct sb_breakdown *breakdown)
{
    free(breakdown->times.items);
    free(breakdown->places.items);
}

static int by_time(const void *left, const void *right)
{
    const struct sb_cause_time *a = left, *b = right;
    return a->ns != b->ns ? sb_order(b->ns, a->ns) : sb_order(a->cause, b->cause);
}

void sb_add_excess(const sb_cause_table *causes, const sb_cause_times *times, uint64_t count,
                   const struct sb_mean_step *mean, uint64_t extra_ns, sb_cause_times *extra)
{
    sb_cause_times larger = {0};
    SB_EACH (time, *times) {
        uint64_t mean_ns = sb_breakdown_ns(&mean->sum, time->cause) / sb_max(mean->count, 1);
        if (!causes->items[time->cause].is_stall && time->ns / count > mean_ns)
            *SB_APPEND(larger) = (struct sb_cause_time){time->cause, time->ns / count - mean_ns};
    }
    SB_SORT(larger, by_time);
    SB_EACH (time, larger) {
        time->ns = sb_min(time->ns, extra_ns);
        extra_ns -= time->ns;
        if (time->ns)
            *SB_APPEND(*extra) = *time;
    }
    if (extra_ns)
        *SB_APPEND(*extra) = (struct sb_cause_time){0, extra_ns};
    free(larger.items);
}

static int by_size(const void *left, const void *right)
{
    const struct sb_extra_cause *a = left, *b = right;
    if (a->ns != b->ns)
        return sb_order(b->ns, a->ns);
    return sb_order(a->site ? a->site->line : 0, b->site ? b->site->line : 0);
}

/* Causes that differ only in a library's line are one part, with the line of over half of it. */
struct joined {
    struct sb_extra_cause part;
    uint64_t largest_ns;
    bool has_one_name;
};

static void join(struct joined *joined, const struct sb_extra_cause *cause, uint64_t ns)
{
    bool has_one_name =
        !joined->largest_ns || (joined->has_one_name && joined->part.name == cause->name);
    uint64_t total_ns = joined->part.ns + ns;
    if (ns > joined->largest_ns) {
        joined->part = *cause;
        joined->largest_ns = ns;
    }
    joined->part.ns = total_ns;
    joined->has_one_name = has_one_name;
}

static struct sb_key key_of(const struct sb_extra_cause *cause, bool by_name)
{
    return *SB_KEY(cause->on_host, cause->on_host ? cause->host_kind : cause->kind, cause->activity,
                   SB_WORD(cause->site), by_name ? SB_WORD(cause->name) : 0, by_name);
}

/* Names whose parts come to less than `least_ns` are joined too. */
static sb_step_causes join_all(const sb_step_causes *causes, uint64_t least_ns)
{
    struct sb_index index = {0};
    SB_LIST(struct joined) all = {0};
    SB_EACH (cause, *causes) {
        struct sb_key key = key_of(cause, cause->ns >= least_ns);
        join(SB_ITEM_FOR(&index, &key, all), cause, cause->ns);
    }
    sb_step_causes parts = {0};
    SB_EACH (joined, all) {
        if (!joined->has_one_name)
            joined->part.name = NULL;
        if (joined->largest_ns <= joined->part.ns / 2)
            joined->part.inner = joined->part.origin = NULL;
        *SB_APPEND(parts) = joined->part;
    }
    free(all.items);
    sb_index_clear(&index);
    SB_SORT(parts, by_size);
    return parts;
}

static void cut_to(sb_step_causes *parts, size_t limit)
{
    struct sb_extra_cause rest = {.on_host = true, .host_kind = SB_HOST_UNKNOWN};
    size_t kept = 0;
    SB_EACH (part, *parts) {
        if ((part->site || sb_group_kernels(part->name)) &&
            (kept + 1 < limit || parts->count <= limit))
            parts->items[kept++] = *part;
        else
            rest.ns += part->ns;
    }
    parts->count = kept;
    if (rest.ns)
        *SB_APPEND(*parts) = rest;
}

static void scale_to(sb_step_causes *parts, uint64_t sum_ns, uint64_t total_ns)
{
    size_t kept = 0;
    SB_EACH (part, *parts) {
        uint64_t ns = sb_scale(part->ns, total_ns, sum_ns);
        sum_ns -= part->ns;
        total_ns -= part->ns = ns;
        if (ns)
            parts->items[kept++] = *part;
    }
    parts->count = kept;
}

sb_step_causes sb_parts_of(const sb_cause_table *causes, const sb_cause_times *times,
                           uint64_t total_ns, size_t limit)
{
    sb_step_causes all = {0};
    uint64_t sum_ns = 0;
    SB_EACH (time, *times) {
        if (causes->items[time->cause].is_stall || !time->ns)
            continue;
        *SB_APPEND(all) = causes->items[time->cause].shown;
        sum_ns += all.items[all.count - 1].ns = time->ns;
    }
    if (!sum_ns) {
        *SB_APPEND(all) = causes->items[0].shown;
        sum_ns = all.items[0].ns = 1;
    }
    sb_step_causes named = join_all(&all, 0);
    sb_step_causes parts =
        join_all(&named, named.count > limit ? sum_ns / (limit * JOINED_ONE_IN) : 0);
    free(all.items);
    free(named.items);
    cut_to(&parts, limit);
    scale_to(&parts, sum_ns, total_ns);
    SB_SORT(parts, by_size);
    return parts;
}
