#include "compare/diff.h"

#include "analysis/verdict/unfinished_sentences.h"
#include "compare/idle_changes.h"
#include "compare/match.h"
#include "compare/moves.h"
#include "compare/noise.h"
#include "compare/step_changes.h"
#include "support/index.h"

#include <stdlib.h>
#include <string.h>

#define WARN(diff, ...)                                                                            \
    (*SB_APPEND((diff)->warnings) = sb_intern_format(&(diff)->sides.strings, __VA_ARGS__))

const char *sb_change_name(enum sb_change_kind kind)
{
    static const char *const names[] = {
        [SB_CHANGE_SAME] = "same", [SB_CHANGE_GREW] = "grew", [SB_CHANGE_SHRANK] = "shrank",
        [SB_CHANGE_CAME] = "came", [SB_CHANGE_WENT] = "went", [SB_CHANGE_MOVED] = "moved",
    };
    return names[kind];
}

static const struct sb_waiting *longest_unreturned(const struct sb_result *result)
{
    const struct sb_waiting *longest = NULL;
    SB_EACH (waiting, result->waiting)
        if (!waiting->polling && waiting->for_ns >= (longest ? longest->for_ns : SB_MS))
            longest = waiting;
    return longest;
}

static struct sb_run_totals totals_of(const struct sb_side *side)
{
    struct sb_run_totals totals = {0};
    SB_EACH (place, side->places) {
        totals.stalled_ns += place->entry->ns;
        totals.awaited_ns += place->entry->awaited_ns;
        totals.startup_ns += place->entry->by_kind_ns[SB_CAUSE_STARTUP];
    }
    SB_EACH (process, side->result->processes)
        totals.run_ns = sb_max(totals.run_ns, sb_run_ns(process));
    totals.has_account = sb_sum_accounts(side->result, &totals.account);
    SB_EACH (away, side->result->away)
        if (!totals.away && sb_is_stuck(side->result, away))
            totals.away = away;
    totals.unreturned = longest_unreturned(side->result);
    return totals;
}

static struct sb_cause_change find_main_cause(struct sb_diff *diff, const struct sb_change *change)
{
    SB_LIST(struct sb_cause_change) causes = {0};
    struct sb_index index = {0};
    const struct sb_entry *both[] = {change->before, change->after};
    for (size_t side = 0; side < SB_LENGTH(both); side++) {
        for (size_t i = 0; both[side] && i < both[side]->stalls.count; i++) {
            SB_EACH (cause, both[side]->stalls.items[i]->causes) {
                struct sb_cause_key key = sb_key_in_entry(both[side], cause);
                const char *name = sb_intern(&diff->sides.strings, key.name);
                struct sb_cause_change *sum =
                    SB_ITEM_FOR(&index, SB_KEY(key.kind, SB_WORD(name)), causes);
                uint64_t *ns = side ? &sum->after_ns : &sum->before_ns;
                if (!*ns)
                    sum->key = key;
                *ns += cause->ns;
            }
        }
    }
    struct sb_cause_change main_cause = {.key.kind = SB_CAUSE_UNEXPLAINED};
    uint64_t most_ns = 0;
    SB_EACH (cause, causes) {
        uint64_t ns = change->net_ns > 0 ? sb_minus_or_zero(cause->after_ns, cause->before_ns)
                                         : sb_minus_or_zero(cause->before_ns, cause->after_ns);
        if (cause->key.kind != SB_CAUSE_STARTUP && ns > most_ns) {
            main_cause = *cause;
            most_ns = ns;
        }
    }
    sb_index_clear(&index);
    free(causes.items);
    return main_cause;
}

static void judge(struct sb_diff *diff, struct sb_change *change)
{
    change->net_ns = (int64_t)(sb_entry_ns(change->after) - change->moved_in_ns) -
                     (int64_t)(sb_entry_ns(change->before) - change->moved_out_ns);
    if (sb_magnitude(change->net_ns) < sb_change_noise_ns(change)) {
        change->kind =
            change->moved_in_ns || change->moved_out_ns ? SB_CHANGE_MOVED : SB_CHANGE_SAME;
        return;
    }
    if (change->net_ns > 0)
        change->kind = change->before ? SB_CHANGE_GREW : SB_CHANGE_CAME;
    else
        change->kind = change->after ? SB_CHANGE_SHRANK : SB_CHANGE_WENT;
    change->main_cause = find_main_cause(diff, change);
}

static int by_net(const void *left, const void *right)
{
    const struct sb_change *a = left, *b = right;
    int order = sb_order(sb_magnitude(b->net_ns), sb_magnitude(a->net_ns));
    return order ? order : sb_order(sb_entry_ns(b->after), sb_entry_ns(a->after));
}

static enum sb_change_kind verdict_of(const struct sb_diff *diff)
{
    const struct sb_run_totals *before = &diff->before, *after = &diff->after;
    const struct sb_idle_move *move = &diff->idle_move;
    uint64_t before_ns = before->stalled_ns + move->from_idle_ns;
    uint64_t after_ns = after->stalled_ns + move->to_idle_ns;
    uint64_t noise_ns = sb_min(sb_noise_ns(before_ns, before->awaited_ns + move->from_idle_ns),
                               sb_noise_ns(after_ns, after->awaited_ns + move->to_idle_ns));
    if (sb_minus_or_zero(after_ns, before_ns) >= noise_ns)
        return SB_CHANGE_GREW;
    if (sb_minus_or_zero(before_ns, after_ns) >= noise_ns)
        return SB_CHANGE_SHRANK;
    return diff->moves.count || move->largest ? SB_CHANGE_MOVED : SB_CHANGE_SAME;
}

static void add_lone_findings(struct sb_diff *diff, const struct sb_result *result,
                              const struct sb_result *other, sb_finding_list *lone)
{
    struct sb_index rules = {0};
    struct sb_string_pool *strings = &diff->sides.strings;
    SB_EACH (finding, other->findings)
        if (!finding->innocent)
            sb_index_of(&rules, SB_KEY(SB_WORD(sb_intern(strings, finding->rule))), SIZE_MAX);
    SB_EACH (finding, result->findings) {
        if (finding->innocent || sb_max(finding->stake_ns, finding->saving_ns) < SB_LEAST_CHANGE_NS)
            continue;
        const char *rule = sb_intern(strings, finding->rule);
        if (sb_index_of(&rules, SB_KEY(SB_WORD(rule)), lone->count) == lone->count)
            *SB_APPEND(*lone) = finding;
    }
    sb_index_clear(&rules);
}

static void warn_of_run(struct sb_diff *diff, const char *label, const struct sb_result *result)
{
    bool complete = true;
    SB_EACH (process, result->processes)
        complete &= process->complete;
    if (!complete)
        WARN(diff, "%s is incomplete, so it may cover less of the program's work.", label);
    SB_EACH (note, result->notes)
        if (note->level == SB_LEVEL_WARNING && strcmp(note->id, "incomplete") != 0)
            WARN(diff, "%s: %s", label, note->text);
}

static const char *device_name(const struct sb_result *result)
{
    SB_EACH (process, result->processes)
        if (process->devices.count)
            return process->devices.items->name;
    return NULL;
}

static void warn(struct sb_diff *diff, const struct sb_result *a, const struct sb_result *b)
{
    if (a->processes.count != b->processes.count)
        WARN(diff, "The number of processes went from %zu to %zu, and times are sums over them.",
             a->processes.count, b->processes.count);
    const char *a_device = device_name(a), *b_device = device_name(b);
    if (a_device && b_device && strcmp(a_device, b_device) != 0)
        WARN(diff, "A ran on %s, and B on %s.", a_device, b_device);
    if (a->processes.count && b->processes.count &&
        a->processes.items->cupti != b->processes.items->cupti)
        WARN(diff, "Only one run was timed by CUPTI, which adds to the cost of each call.");
    if (a->has_idle_by_line != b->has_idle_by_line)
        WARN(diff, "Only %s has the GPU's idle time by line, so that is not compared.",
             a->has_idle_by_line ? "A" : "B");
    if (diff->steps.are_other_loops)
        WARN(diff, "The steps of A and B seem to hold different work, so they are not compared; "
                   "--step can name a loop.");
    warn_of_run(diff, "A", a);
    warn_of_run(diff, "B", b);
}

struct sb_diff sb_compare(const struct sb_result *before, const struct sb_result *after)
{
    struct sb_diff diff = {.sides = sb_match_places(before, after)};
    diff.before = totals_of(&diff.sides.before);
    diff.after = totals_of(&diff.sides.after);
    SB_EACH (place, diff.sides.before.places)
        *SB_APPEND(diff.changes) = (struct sb_change){
            .before = place->entry, .after = place->partner ? place->partner->entry : NULL};
    SB_EACH (place, diff.sides.after.places)
        if (!place->partner)
            SB_APPEND(diff.changes)->after = place->entry;
    sb_find_moves(&diff);
    sb_compare_idle(&diff);
    sb_compare_steps(&diff);
    SB_EACH (change, diff.changes)
        judge(&diff, change);
    SB_SORT(diff.changes, by_net);
    diff.verdict = verdict_of(&diff);
    add_lone_findings(&diff, after, before, &diff.findings_came);
    add_lone_findings(&diff, before, after, &diff.findings_went);
    warn(&diff, before, after);
    return diff;
}

void sb_diff_free(struct sb_diff *diff)
{
    free(diff->changes.items);
    free(diff->moves.items);
    free(diff->idle_changes.items);
    free(diff->steps.changes.items);
    sb_sides_free(&diff->idle_sides);
    free(diff->findings_came.items);
    free(diff->findings_went.items);
    free(diff->warnings.items);
    sb_sides_free(&diff->sides);
}
