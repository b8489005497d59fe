#include "compare/idle_changes.h"

#include "compare/match.h"
#include "compare/noise.h"

#include <stdlib.h>

/* Of the time in which the GPU was in use. Samples and marks tell no smaller part reliably. */
#define LEAST_IDLE_CHANGE_ONE_IN 50

static uint64_t in_use_ns(const struct sb_account *account)
{
    return account->gpu_busy_ns + account->gpu_idle_ns;
}

static enum sb_change_kind judge(const struct sb_diff *diff, uint64_t before_ns, uint64_t after_ns)
{
    uint64_t least_ns = sb_min(in_use_ns(&diff->before.account), in_use_ns(&diff->after.account)) /
                        LEAST_IDLE_CHANGE_ONE_IN;
    uint64_t noise_ns =
        sb_max(sb_max(least_ns, SB_HICCUP_NS), sb_noise_ns(sb_min(before_ns, after_ns), 0));
    if (sb_minus_or_zero(after_ns, before_ns) >= noise_ns)
        return before_ns ? SB_CHANGE_GREW : SB_CHANGE_CAME;
    if (sb_minus_or_zero(before_ns, after_ns) >= noise_ns)
        return after_ns ? SB_CHANGE_SHRANK : SB_CHANGE_WENT;
    return SB_CHANGE_SAME;
}

static void add_change(struct sb_diff *diff, const struct sb_idle_entry *before,
                       const struct sb_idle_entry *after)
{
    uint64_t before_ns = sb_idle_entry_ns(before), after_ns = sb_idle_entry_ns(after);
    *SB_APPEND(diff->idle_changes) = (struct sb_idle_change){
        .before = before,
        .after = after,
        .kind = judge(diff, before_ns, after_ns),
        .net_ns = (int64_t)(after_ns - before_ns),
    };
}

static int by_net(const void *left, const void *right)
{
    const struct sb_idle_change *a = left, *b = right;
    int order = sb_order(sb_magnitude(b->net_ns), sb_magnitude(a->net_ns));
    return order ? order : sb_order(sb_idle_entry_ns(b->after), sb_idle_entry_ns(a->after));
}

/* How much longer the site waited in the run with less idle time, apart from what moved. */
static uint64_t longer_wait_ns(const struct sb_change *change, bool idle_shrank)
{
    uint64_t before_ns =
        sb_minus_or_zero(change->before ? change->before->awaited_ns : 0, change->moved_out_ns);
    uint64_t after_ns =
        sb_minus_or_zero(change->after ? change->after->awaited_ns : 0, change->moved_in_ns);
    return idle_shrank ? sb_minus_or_zero(after_ns, before_ns)
                       : sb_minus_or_zero(before_ns, after_ns);
}

/* A host that gets ahead of the GPU waits for work that used to run behind its back. That is no
 * loss, and it may be more than the idle time that went. Only more work on the GPU is one. */
static void move_waits(struct sb_diff *diff)
{
    bool idle_shrank = diff->idle_verdict == SB_CHANGE_SHRANK;
    const struct sb_run_totals *fed = idle_shrank ? &diff->after : &diff->before;
    const struct sb_run_totals *starved = idle_shrank ? &diff->before : &diff->after;
    uint64_t work_ns = starved->account.gpu_busy_ns;
    uint64_t more_work_ns = sb_minus_or_zero(fed->account.gpu_busy_ns, work_ns);
    if (more_work_ns < sb_noise_ns(work_ns, work_ns))
        more_work_ns = 0;
    uint64_t moved_ns = sb_minus_or_zero(fed->awaited_ns, starved->awaited_ns + more_work_ns);
    uint64_t longer_ns = 0;
    SB_EACH (change, diff->changes)
        longer_ns += longer_wait_ns(change, idle_shrank);
    if (!longer_ns || moved_ns < sb_noise_ns(starved->awaited_ns, starved->awaited_ns))
        return;
    double part = moved_ns < longer_ns ? (double)moved_ns / (double)longer_ns : 1;
    struct sb_idle_move *move = &diff->idle_move;
    uint64_t most_ns = 0;
    SB_EACH (change, diff->changes) {
        uint64_t ns = longer_wait_ns(change, idle_shrank);
        ns = sb_min(ns, (uint64_t)((double)ns * part));
        *(idle_shrank ? &change->moved_in_ns : &change->moved_out_ns) += ns;
        *(idle_shrank ? &move->from_idle_ns : &move->to_idle_ns) += ns;
        if (ns > most_ns) {
            move->largest = idle_shrank ? change->after : change->before;
            most_ns = ns;
        }
    }
}

void sb_compare_idle(struct sb_diff *diff)
{
    diff->compares_idle = diff->before.has_account && diff->after.has_account &&
                          diff->sides.before.result->has_idle_by_line &&
                          diff->sides.after.result->has_idle_by_line;
    if (!diff->compares_idle)
        return;
    diff->idle_sides = sb_match_idle_places(&diff->sides);
    SB_EACH (place, diff->idle_sides.before.places)
        add_change(diff, place->idle, place->partner ? place->partner->idle : NULL);
    SB_EACH (place, diff->idle_sides.after.places)
        if (!place->partner)
            add_change(diff, NULL, place->idle);
    SB_SORT(diff->idle_changes, by_net);

    uint64_t before_ns = diff->before.account.gpu_idle_ns;
    uint64_t after_ns = diff->after.account.gpu_idle_ns;
    if (judge(diff, before_ns, after_ns) == SB_CHANGE_SAME)
        return;
    diff->idle_verdict = after_ns > before_ns ? SB_CHANGE_GREW : SB_CHANGE_SHRANK;
    move_waits(diff);
}
