#include "compare/step_changes.h"

#include "support/text.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

/* From one run to the next, the GPU's work repeats its time more closely than the host's does. */
#define GPU_NOISE_PERCENT 3
#define HOST_NOISE_PERCENT 10

#define SAME_LENGTH_WITHIN_ONE_IN 10
#define SAME_RATE_WITHIN 1.5

bool sb_has_steady_steps(const struct sb_result *result)
{
    return result->steps && result->steps->count > result->steps->warmup_count;
}

static double calls_per_step(const struct sb_place *place, const struct sb_steps *steps)
{
    uint64_t count = 0;
    SB_EACH (process, steps->processes)
        count += process->count;
    return (double)place->entry->count / (double)sb_max(count, steps->count);
}

/* An edit can turn an inner loop into one call, and leave the outer loop as the step. Steps of one
 * loop have some line that calls CUDA in each of them, and as often in both runs. */
static bool is_same_loop(const struct sb_diff *diff, const struct sb_steps *before,
                         const struct sb_steps *after)
{
    if (before->range && after->range && strcmp(before->range, after->range) == 0)
        return true;
    SB_EACH (place, diff->sides.before.places) {
        if (!place->partner)
            continue;
        double was = calls_per_step(place, before), is = calls_per_step(place->partner, after);
        if (was * SAME_RATE_WITHIN >= 1 && is * SAME_RATE_WITHIN >= 1 &&
            was < is * SAME_RATE_WITHIN && is < was * SAME_RATE_WITHIN)
            return true;
    }
    return false;
}

static uint64_t noise_ns(const struct sb_steps *steps)
{
    uint64_t host_ns =
        sb_scale(steps->median_ns, sb_min(steps->gpu_idle_ns, steps->steady_ns), steps->steady_ns);
    return sb_scale(host_ns, HOST_NOISE_PERCENT, 100) +
           sb_scale(steps->median_ns - host_ns, GPU_NOISE_PERCENT, 100);
}

static uint64_t spread_ns(const struct sb_steps *steps)
{
    return sb_minus_or_zero(steps->p75_ns, steps->p25_ns);
}

static enum sb_change_kind judge(uint64_t before_ns, uint64_t after_ns, uint64_t noise)
{
    if (sb_minus_or_zero(after_ns, before_ns) > noise)
        return before_ns ? SB_CHANGE_GREW : SB_CHANGE_CAME;
    if (sb_minus_or_zero(before_ns, after_ns) > noise)
        return after_ns ? SB_CHANGE_SHRANK : SB_CHANGE_WENT;
    return SB_CHANGE_SAME;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_same_work(const struct sb_extra_cause *a, const struct sb_extra_cause *b)
{
    return a->on_host == b->on_host && same_text(a->name, b->name) &&
           (a->on_host ? a->host_kind == b->host_kind && a->activity == b->activity
                       : a->kind == b->kind);
}

static bool are_partners(const struct sb_side *before, const struct sb_site *a,
                         const struct sb_site *b)
{
    SB_EACH (place, before->places)
        if (place->site == a && place->partner && place->partner->site == b)
            return true;
    return false;
}

/* Tried in this order. */
enum likeness {
    PAIRED_SITES,
    SAME_LINE,
    SAME_FUNCTION,
    SAME_NAME,
    LIKENESS_COUNT
};

static bool are_alike(const struct sb_diff *diff, const struct sb_extra_cause *before,
                      const struct sb_extra_cause *after, enum likeness likeness)
{
    const struct sb_site *a = before->site, *b = after->site;
    if (!is_same_work(before, after))
        return false;
    if (likeness == SAME_NAME)
        return before->name || (before->on_host && before->activity);
    if (!a || !b)
        return a == b;
    if (likeness == PAIRED_SITES)
        return are_partners(&diff->sides.before, a, b) ||
               are_partners(&diff->idle_sides.before, a, b);
    return same_text(a->file ? sb_file_name(a->file) : NULL,
                     b->file ? sb_file_name(b->file) : NULL) &&
           same_text(a->function, b->function) && (likeness == SAME_FUNCTION || a->line == b->line);
}

static void pair_parts(struct sb_diff *diff)
{
    struct sb_step_diff *steps = &diff->steps;
    SB_EACH (part, steps->before->typical)
        SB_APPEND(steps->changes)->before = part;
    size_t count = steps->after->typical.count;
    bool *is_paired = sb_allocate(count + 1);
    for (enum likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++) {
        SB_EACH (change, steps->changes) {
            for (size_t i = 0; i < count && !change->after; i++) {
                const struct sb_extra_cause *part = &steps->after->typical.items[i];
                if (!is_paired[i] && are_alike(diff, change->before, part, likeness)) {
                    change->after = part;
                    is_paired[i] = true;
                }
            }
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!is_paired[i])
            SB_APPEND(steps->changes)->after = &steps->after->typical.items[i];
    free(is_paired);
}

static int by_net(const void *left, const void *right)
{
    const struct sb_part_change *a = left, *b = right;
    int order = sb_order(sb_magnitude(b->net_ns), sb_magnitude(a->net_ns));
    return order ? order : sb_order(sb_part_ns(b->after), sb_part_ns(a->after));
}

void sb_compare_steps(struct sb_diff *diff)
{
    const struct sb_result *a = diff->sides.before.result, *b = diff->sides.after.result;
    if (!sb_has_steady_steps(a) || !sb_has_steady_steps(b))
        return;
    const struct sb_steps *before = a->steps, *after = b->steps;
    struct sb_step_diff *steps = &diff->steps;
    steps->are_other_loops = !is_same_loop(diff, before, after);
    if (steps->are_other_loops)
        return;
    uint64_t fewer = sb_min(before->count, after->count);
    uint64_t noise = sb_min(noise_ns(before), noise_ns(after));
    *steps = (struct sb_step_diff){
        .before = before,
        .after = after,
        .lengths_differ =
            sb_max(before->count, after->count) - fewer > fewer / SAME_LENGTH_WITHIN_ONE_IN,
        .verdict = judge(before->median_ns, after->median_ns,
                         sb_max(noise, spread_ns(before) / 2 + spread_ns(after) / 2)),
    };
    pair_parts(diff);
    SB_EACH (change, steps->changes) {
        uint64_t before_ns = sb_part_ns(change->before), after_ns = sb_part_ns(change->after);
        change->net_ns = (int64_t)(after_ns - before_ns);
        change->kind = judge(before_ns, after_ns, noise);
    }
    SB_SORT(steps->changes, by_net);
}
