#include "compare/step_changes.h"

#include "support/text.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

/* From one run to the next, the GPU's work repeats its time more closely than the host's does. */
#define GPU_NOISE_PERCENT 3
#define HOST_NOISE_PERCENT 10

#define SAME_LENGTH_WITHIN_ONE_IN 10
#define BATCHED_TIMES 2
#define RATE_LEEWAY 0.03
#define STEPS_OF_LEEWAY 2

bool sb_has_steady_steps(const struct sb_result *result)
{
    return result->steps && result->steps->count > result->steps->warmup_count;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_file(const struct sb_site *a, const struct sb_site *b)
{
    return same_text(a->file ? sb_file_name(a->file) : NULL,
                     b->file ? sb_file_name(b->file) : NULL);
}

static bool same_line(const struct sb_site *a, const struct sb_site *b)
{
    return a && b ? same_file(a, b) && a->line == b->line && same_text(a->function, b->function)
                  : a == b;
}

static double calls_per_step(const struct sb_place *place, const struct sb_steps *steps)
{
    uint64_t count = 0;
    SB_EACH (process, steps->processes)
        count += process->count;
    return (double)place->entry->count / (double)sb_max(count, steps->count);
}

/* The loop's first and last turn may be incomplete, and set-up may use the line too. */
static bool is_about(double rate, double whole, const struct sb_steps *steps)
{
    double leeway = whole * (RATE_LEEWAY + STEPS_OF_LEEWAY / (double)steps->count);
    return rate >= whole - leeway && rate <= whole + leeway;
}

/* Fewer steps that each copy more are the same work in larger batches. */
static bool is_batched(const struct sb_place *few, const struct sb_steps *fewer,
                       const struct sb_place *many, const struct sb_steps *more)
{
    return more->count / BATCHED_TIMES >= fewer->count && many->bytes_per_copy &&
           few->bytes_per_copy / BATCHED_TIMES >= many->bytes_per_copy;
}

/* An edit can turn an inner loop into one call, and leave the outer loop as the step. Steps are of
 * one loop if they begin at one line of a library, or if some line calls CUDA equally often in each
 * step of both runs. */
static bool is_same_loop(const struct sb_diff *diff, const struct sb_steps *before,
                         const struct sb_steps *after)
{
    if ((before->range && same_text(before->range, after->range)) ||
        (before->source == SB_STEPS_BY_LINE && after->source == SB_STEPS_BY_LINE) ||
        (before->inner && same_line(before->inner, after->inner)))
        return true;
    bool has_common_line = false;
    SB_EACH (place, diff->sides.before.places) {
        if (!place->partner)
            continue;
        double was = calls_per_step(place, before), is = calls_per_step(place->partner, after);
        double whole = (double)(uint64_t)((was + is + 1) / 2);
        if (whole < 1 || !is_about(was, whole, before) || !is_about(is, whole, after))
            continue;
        if (is_batched(place, before, place->partner, after) ||
            is_batched(place->partner, after, place, before))
            return false;
        has_common_line = true;
    }
    return has_common_line;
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
    const struct sb_site *a = before->origin ? before->origin : before->site;
    const struct sb_site *b = after->origin ? after->origin : after->site;
    if (!is_same_work(before, after))
        return false;
    if (likeness == SAME_NAME)
        return before->name || (before->on_host && before->activity);
    if (!a || !b || !same_line(before->inner, after->inner))
        return !a && !b;
    if (likeness == PAIRED_SITES)
        return are_partners(&diff->sides.before, a, b) ||
               are_partners(&diff->idle_sides.before, a, b);
    return likeness == SAME_LINE ? same_line(a, b)
                                 : same_file(a, b) && same_text(a->function, b->function);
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

/* How long a part may be that a typical step has, but lists only within the sum of small ones. */
static uint64_t unlisted_ns(const struct sb_steps *steps)
{
    uint64_t least_ns = SB_NEVER, rest_ns = 0;
    SB_EACH (part, steps->typical) {
        if (part->site)
            least_ns = sb_min(least_ns, part->ns);
        else
            rest_ns += part->ns;
    }
    return sb_min(least_ns, rest_ns);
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
    steps->is_within_spread = steps->verdict == SB_CHANGE_SAME &&
                              judge(before->median_ns, after->median_ns, noise) != SB_CHANGE_SAME;
    pair_parts(diff);
    SB_EACH (change, steps->changes) {
        uint64_t before_ns = sb_part_ns(change->before), after_ns = sb_part_ns(change->after);
        change->net_ns = (int64_t)(after_ns - before_ns);
        uint64_t unseen_ns = !change->before  ? unlisted_ns(before)
                             : !change->after ? unlisted_ns(after)
                                              : 0;
        change->kind = judge(before_ns, after_ns, noise + unseen_ns);
    }
    SB_SORT(steps->changes, by_net);
}
