/* A diff as JSON. docs/reference/diff-and-check.md describes every field. */
#include "compare/diff.h"
#include "report/json/shape.h"

#include <stdlib.h>

static const struct sb_json_field totals_shape[] = {
    {SB_JSON_FIELD(sb_run_totals, stalled_ns)},
    {SB_JSON_FIELD(sb_run_totals, startup_ns)},
    {SB_JSON_FIELD(sb_run_totals, run_ns)},
    {0},
};

static const struct sb_json_field cause_shape[] = {
    {SB_JSON_AS(SB_JSON_FLATTENED, sb_cause_change, key), .members = sb_json_cause_key},
    {SB_JSON_FIELD(sb_cause_change, before_ns)},
    {SB_JSON_FIELD(sb_cause_change, after_ns)},
    {0},
};

static const struct sb_json_field finding_shape[] = {
    {SB_JSON_FIELD(sb_finding, rule)},
    {SB_JSON_FIELD(sb_finding, site)},
    {SB_JSON_FIELD(sb_finding, evidence)},
    {0},
};

static const struct sb_json_field unreturned_shape[] = {
    {SB_JSON_FIELD(sb_waiting, call)},
    {SB_JSON_FIELD(sb_waiting, via)},
    {SB_JSON_FIELD(sb_waiting, site)},
    {SB_JSON_FIELD(sb_waiting, for_ns)},
    {0},
};

static const struct sb_json_field away_shape[] = {
    {SB_JSON_FIELD(sb_away, via)},
    {SB_JSON_FIELD(sb_away, site)},
    {SB_JSON_FIELD(sb_away, for_ns)},
    {0},
};

static const struct sb_json_field steps_shape[] = {
    {SB_JSON_FIELD(sb_steps, site)},
    {SB_JSON_FIELD(sb_steps, count)},
    {SB_JSON_FIELD(sb_steps, warmup_count)},
    {SB_JSON_FIELD(sb_steps, slow_count)},
    {SB_JSON_FIELD(sb_steps, median_ns)},
    {SB_JSON_FIELD(sb_steps, p99_ns)},
    {0},
};

static json_t *totals_json(const struct sb_run_totals *totals)
{
    json_t *object = sb_json_object(NULL, totals_shape, totals);
    json_object_set_new(object, "unreturned",
                        sb_json_object(NULL, unreturned_shape, totals->unreturned));
    json_object_set_new(object, "away", sb_json_object(NULL, away_shape, totals->away));
    json_object_set_new(
        object, "account",
        sb_json_object(NULL, sb_json_account, totals->has_account ? &totals->account : NULL));
    return object;
}

static json_t *entry_json(const struct sb_entry *entry)
{
    if (!entry)
        return json_null();
    const struct sb_stall *stall = entry->largest;
    return json_pack("{so so so so so}", "call", sb_json_text(stall->call), "via",
                     sb_json_text(stall->via), "site",
                     sb_json_object(NULL, sb_json_site, stall->site), "count",
                     sb_json_count(entry->count), "ns", sb_json_count(entry->ns));
}

static json_t *change_json(const struct sb_change *change)
{
    const struct sb_cause_change *cause =
        sb_is_gain_or_loss(change->kind) ? &change->main_cause : NULL;
    return json_pack("{ss so so sI so so so}", "change", sb_change_name(change->kind), "before",
                     entry_json(change->before), "after", entry_json(change->after), "net_ns",
                     (json_int_t)change->net_ns, "moved_in_ns", sb_json_count(change->moved_in_ns),
                     "moved_out_ns", sb_json_count(change->moved_out_ns), "cause",
                     sb_json_object(NULL, cause_shape, cause));
}

static json_t *move_json(const struct sb_move *move)
{
    return json_pack("{so so so so}", "from", entry_json(move->from), "to", entry_json(move->to),
                     "ns", sb_json_count(move->ns), "cause",
                     sb_json_object(NULL, sb_json_cause_key, &move->largest_cause));
}

static json_t *idle_entry_json(const struct sb_idle_entry *entry)
{
    if (!entry)
        return json_null();
    return json_pack("{so so so ss so}", "site", sb_json_object(NULL, sb_json_site, entry->site),
                     "after", sb_json_object(NULL, sb_json_site, entry->largest->after), "activity",
                     sb_json_text(sb_host_activity_name(entry->largest->activity)), "kind",
                     sb_host_kind_name(sb_main_host_kind(entry)), "ns", sb_json_count(entry->ns));
}

static json_t *idle_json(const struct sb_diff *diff)
{
    if (!diff->compares_idle)
        return json_null();
    json_t *changes = json_array();
    SB_EACH (change, diff->idle_changes)
        json_array_append_new(changes,
                              json_pack("{ss so so sI}", "change", sb_change_name(change->kind),
                                        "before", idle_entry_json(change->before), "after",
                                        idle_entry_json(change->after), "net_ns",
                                        (json_int_t)change->net_ns));
    return json_pack("{ss so so so}", "verdict", sb_change_name(diff->idle_verdict),
                     "moved_to_stalls_ns", sb_json_count(diff->idle_move.from_idle_ns),
                     "moved_from_stalls_ns", sb_json_count(diff->idle_move.to_idle_ns), "changes",
                     changes);
}

static json_t *steps_json(const struct sb_step_diff *steps)
{
    if (!steps->before)
        return json_null();
    json_t *changes = json_array();
    SB_EACH (change, steps->changes)
        json_array_append_new(
            changes, json_pack("{ss so so sI}", "change", sb_change_name(change->kind), "before",
                               sb_json_object(NULL, sb_json_extra_cause, change->before), "after",
                               sb_json_object(NULL, sb_json_extra_cause, change->after), "net_ns",
                               (json_int_t)change->net_ns));
    return json_pack("{ss so so sI sb sb so}", "verdict", sb_change_name(steps->verdict), "before",
                     sb_json_object(NULL, steps_shape, steps->before), "after",
                     sb_json_object(NULL, steps_shape, steps->after), "net_ns",
                     (json_int_t)(steps->after->median_ns - steps->before->median_ns),
                     "within_spread", steps->is_within_spread, "lengths_differ",
                     steps->lengths_differ, "changes", changes);
}

#define SET_LIST(object, diff, field, item, value)                                                 \
    do {                                                                                           \
        json_t *array = json_array();                                                              \
        SB_EACH (item, (diff)->field)                                                              \
            json_array_append_new(array, value);                                                   \
        json_object_set_new(object, #field, array);                                                \
    } while (0)

void sb_diff_json(const struct sb_diff *diff, const struct sb_report_options *options, FILE *out)
{
    (void)options;
    json_set_alloc_funcs(sb_allocate, free);
    json_t *root = json_pack("{si ss so so}", "schema", SB_JSON_SCHEMA, "verdict",
                             sb_change_name(diff->verdict), "before", totals_json(&diff->before),
                             "after", totals_json(&diff->after));
    SET_LIST(root, diff, changes, change, change_json(change));
    SET_LIST(root, diff, moves, move, move_json(move));
    json_object_set_new(root, "idle", idle_json(diff));
    json_object_set_new(root, "steps", steps_json(&diff->steps));
    SET_LIST(root, diff, findings_came, finding, sb_json_object(NULL, finding_shape, *finding));
    SET_LIST(root, diff, findings_went, finding, sb_json_object(NULL, finding_shape, *finding));
    SET_LIST(root, diff, warnings, warning, sb_json_text(*warning));
    json_dumpf(root, out, JSON_INDENT(1));
    fputc('\n', out);
    json_decref(root);
}
