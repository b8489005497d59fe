/* A diff as text: the verdict, the totals, then as many of the largest changes as fit a screen. */
#include "compare/diff.h"
#include "compare/step_text.h"
#include "report/text/text.h"
#include "support/times.h"

#include <inttypes.h>
#include <stdlib.h>

#define SCREEN_LINES 24
#define MOST_ROWS 8
#define MOST_STEP_ROWS 4
#define MOST_WARNINGS 3
#define PARAGRAPH_LINES 2
#define DETAIL_COLUMN 19

static const char *call_at(struct sb_text *text, const struct sb_entry *entry)
{
    const struct sb_stall *stall = entry->largest;
    return SB_PHRASE(text, "%s %s", sb_call_phrase(stall->call, stall->via),
                     sb_at(&text->phrases, stall->site));
}

static const char *from_to(struct sb_text *text, uint64_t before_ns, uint64_t after_ns)
{
    return SB_PHRASE(text, "from %s to %s", before_ns ? sb_duration(before_ns).text : "0",
                     after_ns ? sb_duration(after_ns).text : "0");
}

static const char *moved_phrase(struct sb_text *text, const struct sb_move *move)
{
    const char *what = move->largest_cause.kind == SB_CAUSE_TRANSFER
                           ? "a transfer"
                           : sb_cause_phrase(&text->phrases, &move->largest_cause);
    return SB_PHRASE(text, "waiting for %s%s", what,
                     move->largest_ns < move->ns - move->ns / 10 ? " and other work" : "");
}

/* The largest that goes the way of the verdict. */
static const struct sb_change *main_change(const struct sb_diff *diff)
{
    SB_EACH (change, diff->changes)
        if (sb_is_gain_or_loss(change->kind) &&
            (!sb_is_gain_or_loss(diff->verdict) ||
             (change->net_ns > 0) == (diff->verdict == SB_CHANGE_GREW)))
            return change;
    return NULL;
}

static const char *change_clause(struct sb_text *text, const struct sb_change *change,
                                 uint64_t all_changed_ns)
{
    const char *call = call_at(text, change->after ? change->after : change->before);
    uint64_t ns = sb_magnitude(change->net_ns);
    /* A call that took over another's wait, or handed it on, did not change the work's length. */
    const struct sb_cause_key *cause = &change->main_cause.key;
    bool came = change->kind == SB_CHANGE_CAME;
    bool moved =
        came ? change->moved_in_ns : change->kind == SB_CHANGE_WENT && change->moved_out_ns;
    /* A wait that spreads over a great many calls is not all seen to move. */
    if (moved && ns - ns / 10 > all_changed_ns)
        return SB_PHRASE(text, "%s is %s, but part of its wait only moved", call,
                         came ? "new" : "gone");
    /* One of many causes must not be given the change of them all. */
    if (moved && sb_max(change->main_cause.before_ns, change->main_cause.after_ns) < ns - ns / 10)
        return SB_PHRASE(text, "%s is %s, which %s %s beyond the waits that only moved", call,
                         came ? "new" : "gone", came ? "adds" : "saves", sb_duration(ns).text);
    if (moved && sb_cause_is_awaited(cause->kind))
        return SB_PHRASE(text, "the wait for %s %s by %s, and moved %s %s",
                         sb_cause_phrase(&text->phrases, cause), came ? "grew" : "shrank",
                         sb_duration(ns).text, came ? "to" : "from", call);
    if (came)
        return SB_PHRASE(text, "%s is new and adds %s", call, sb_duration(ns).text);
    if (change->kind == SB_CHANGE_WENT)
        return SB_PHRASE(text, "%s is gone, which saves %s", call, sb_duration(ns).text);
    return SB_PHRASE(text, "%s %s by %s", call, sb_change_name(change->kind), sb_duration(ns).text);
}

static void add_unfinished(struct sb_text *text, const char *label,
                           const struct sb_run_totals *totals)
{
    const struct sb_waiting *longest = totals->unreturned;
    if (longest)
        sb_page_add(&text->page, SB_WARNING,
                    " But %s was still in %s %s after %s, which is not counted.", label,
                    sb_call_phrase(longest->call, longest->via),
                    sb_at(&text->phrases, longest->site), sb_duration(longest->for_ns).text);
    else if (totals->away)
        sb_page_add(&text->page, SB_WARNING,
                    " But %s was still outside CUDA %s%s after %s, which is not counted.", label,
                    totals->away->is_last_call ? "since its call " : "",
                    sb_at(&text->phrases, totals->away->site),
                    sb_duration(totals->away->for_ns).text);
}

static const char *idle_at(struct sb_text *text, const struct sb_idle_change *change)
{
    const struct sb_idle_entry *entry = change->after ? change->after : change->before;
    return SB_PHRASE(text, "%s%s", sb_idle_subject(entry) ? "" : "the time ",
                     sb_idle_entry_phrase(&text->phrases, entry));
}

static void add_idle_sentence(struct sb_text *text, const struct sb_diff *diff)
{
    sb_page_add(&text->page, SB_STRONG, "The GPU's idle time %s %s",
                sb_change_name(diff->idle_verdict),
                from_to(text, diff->before.account.gpu_idle_ns, diff->after.account.gpu_idle_ns));
    SB_EACH (change, diff->idle_changes) {
        if (!sb_is_gain_or_loss(change->kind) ||
            (change->net_ns > 0) != (diff->idle_verdict == SB_CHANGE_GREW))
            continue;
        const char *how = change->kind == SB_CHANGE_CAME ? "is new and adds"
                          : change->kind == SB_CHANGE_WENT
                              ? "is gone, which saves"
                              : SB_PHRASE(text, "%s by", sb_change_name(change->kind));
        sb_page_add(&text->page, SB_STRONG, ": %s %s %s.", idle_at(text, change), how,
                    sb_duration(sb_magnitude(change->net_ns)).text);
        return;
    }
    sb_page_add(&text->page, SB_STRONG, ", in many small steps.");
}

static void add_stall_sentence(struct sb_text *text, const struct sb_diff *diff)
{
    uint64_t before_ns = diff->before.stalled_ns, after_ns = diff->after.stalled_ns;
    const struct sb_change *change = main_change(diff);
    const struct sb_move *move = diff->moves.count ? diff->moves.items : NULL;
    struct sb_page *page = &text->page;
    bool differs = sb_is_gain_or_loss(diff->verdict);
    if (!differs && diff->idle_move.largest) {
        sb_page_add(page, SB_STRONG, "Stalled time went %s only because the host now %s the GPU.",
                    from_to(text, before_ns, after_ns),
                    diff->idle_move.from_idle_ns ? "gets ahead of" : "falls behind");
        return;
    }
    if (differs)
        sb_page_add(page, SB_STRONG, "Stalled time %s %s", sb_change_name(diff->verdict),
                    from_to(text, before_ns, after_ns));
    else
        sb_page_add(page, SB_STRONG, "Stalled time is about the same, %s and then %s",
                    sb_duration(before_ns).text, sb_duration(after_ns).text);
    if (move && (!change || move->ns > sb_magnitude(change->net_ns)))
        sb_page_add(page, SB_STRONG, "%s %s of %s only moved to %s", differs ? ", but" : ":",
                    sb_duration(move->ns).text, moved_phrase(text, move), call_at(text, move->to));
    else if (change)
        sb_page_add(
            page, SB_STRONG, "%s %s", differs ? ":" : ", but",
            change_clause(text, change,
                          differs ? sb_magnitude((int64_t)(after_ns - before_ns)) : UINT64_MAX));
    else
        sb_page_add(page, SB_STRONG,
                    differs ? ", in many small steps" : ": no call changed notably");
    sb_page_add(page, SB_STRONG, ".");
}

static bool idle_leads(const struct sb_diff *diff)
{
    const struct sb_run_totals *before = &diff->before, *after = &diff->after;
    uint64_t idle_ns = after->account.gpu_idle_ns - before->account.gpu_idle_ns;
    uint64_t stalled_ns = after->stalled_ns + diff->idle_move.to_idle_ns - before->stalled_ns -
                          diff->idle_move.from_idle_ns;
    return !sb_is_gain_or_loss(diff->verdict) ||
           sb_magnitude((int64_t)idle_ns) > sb_magnitude((int64_t)stalled_ns);
}

static void end_headline(struct sb_text *text, const struct sb_diff *diff)
{
    add_unfinished(text, "A", &diff->before);
    add_unfinished(text, "B", &diff->after);
    sb_page_end_headline(&text->page);
}

static void write_verdict(struct sb_text *text, const struct sb_diff *diff)
{
    struct sb_page *page = &text->page;
    bool has_idle = sb_is_gain_or_loss(diff->idle_verdict);
    bool is_first = has_idle && idle_leads(diff);
    (is_first ? add_idle_sentence : add_stall_sentence)(text, diff);
    if (diff->steps.lengths_differ)
        sb_page_wrap(page, 0);
    else
        end_headline(text, diff);
    if (has_idle) {
        (is_first ? add_stall_sentence : add_idle_sentence)(text, diff);
        sb_page_end_headline(page);
    }
    sb_page_gap(page);
}

static void write_account(struct sb_text *text, const char *label, const struct sb_account *account)
{
    sb_page_add(&text->page, SB_PLAIN, "%s: %s.", label,
                sb_account_phrase(&text->phrases, account, text->options.all));
    sb_page_wrap(&text->page, 2);
}

static void write_totals(struct sb_text *text, const struct sb_diff *diff)
{
    const struct sb_run_totals *before = &diff->before, *after = &diff->after;
    const char *sentences = "";
    if (before->run_ns && after->run_ns)
        sentences =
            SB_PHRASE(text, " The run went %s.", from_to(text, before->run_ns, after->run_ns));
    if (before->startup_ns || after->startup_ns)
        sentences = SB_PHRASE(text, "%s Start-up, which is left out, went %s.", sentences,
                              from_to(text, before->startup_ns, after->startup_ns));
    if (diff->sides.after.result->processes.count > 1)
        sentences = SB_PHRASE(text, "%s The other times are sums over all processes.", sentences);
    if (*sentences) {
        sb_page_add(&text->page, SB_PLAIN, "%s", sentences + 1);
        sb_page_wrap(&text->page, 0);
    }
    if (before->has_account && after->has_account) {
        write_account(text, "A", &before->account);
        write_account(text, "B", &after->account);
    }
    sb_page_gap(&text->page);
}

static void start_row(struct sb_text *text, enum sb_change_kind kind, const char *sign, uint64_t ns)
{
    bool worse = kind == SB_CHANGE_GREW || kind == SB_CHANGE_CAME;
    sb_page_add(&text->page, worse ? SB_CULPRIT : SB_STRONG, "  %-6s %8s  ", sb_change_name(kind),
                SB_PHRASE(text, "%s%s", sign, sb_duration(ns).text));
}

static void write_move(struct sb_text *text, const struct sb_move *move)
{
    start_row(text, SB_CHANGE_MOVED, "", move->ns);
    sb_page_add(&text->page, SB_PLACE, "from %s to %s", call_at(text, move->from),
                call_at(text, move->to));
    sb_page_wrap(&text->page, DETAIL_COLUMN);
    sb_write_remark(text, DETAIL_COLUMN,
                    SB_PHRASE(text, "%s: neither a gain nor a loss", moved_phrase(text, move)));
}

static const char *calls_phrase(struct sb_text *text, const struct sb_change *change)
{
    const struct sb_entry *before = change->before, *after = change->after;
    uint64_t count = after ? after->count : before->count;
    if (before && after && before->count != count)
        return SB_PHRASE(text, "%s call%s, then %s", sb_number(before->count).text,
                         sb_plural(before->count), sb_number(count).text);
    return SB_PHRASE(text, "%s call%s", sb_number(count).text, sb_plural(count));
}

static void write_change(struct sb_text *text, const struct sb_change *change)
{
    const struct sb_entry *before = change->before, *after = change->after;
    struct sb_page *page = &text->page;
    start_row(text, change->kind, change->net_ns < 0 ? "-" : "+", sb_magnitude(change->net_ns));
    sb_page_add(page, SB_PLACE, "%s", call_at(text, after ? after : before));
    if (before && after && before->largest->site->line &&
        before->largest->site->line != after->largest->site->line)
        sb_page_add(page, SB_FAINT, " (was line %" PRIu32 ")", before->largest->site->line);
    sb_page_add(page, SB_PLAIN, ", %s, %s", from_to(text, sb_entry_ns(before), sb_entry_ns(after)),
                calls_phrase(text, change));
    sb_page_wrap(page, DETAIL_COLUMN);
    if (!sb_is_gain_or_loss(change->kind))
        return;
    const struct sb_cause_change *cause = &change->main_cause;
    uint64_t moved_ns = change->moved_in_ns + change->moved_out_ns;
    sb_write_remark(
        text, DETAIL_COLUMN,
        SB_PHRASE(text, "%s: %s%s", sb_cause_phrase(&text->phrases, &cause->key),
                  from_to(text, cause->before_ns, cause->after_ns),
                  moved_ns ? SB_PHRASE(text, "; %s only moved", sb_duration(moved_ns).text) : ""));
}

static void write_idle_change(struct sb_text *text, const struct sb_idle_change *change)
{
    const struct sb_idle_entry *before = change->before, *after = change->after;
    const struct sb_idle_entry *entry = after ? after : before;
    struct sb_page *page = &text->page;
    start_row(text, change->kind, change->net_ns < 0 ? "-" : "+", sb_magnitude(change->net_ns));
    sb_page_add(page, SB_PLACE, "GPU idle%s %s", sb_idle_subject(entry) ? ":" : "",
                sb_idle_entry_phrase(&text->phrases, entry));
    if (before && after && before->site && after->site && before->site->line &&
        before->site->line != after->site->line)
        sb_page_add(page, SB_FAINT, " (was line %" PRIu32 ")", before->site->line);
    sb_page_add(page, SB_PLAIN, ", %s",
                from_to(text, sb_idle_entry_ns(before), sb_idle_entry_ns(after)));
    sb_page_wrap(page, DETAIL_COLUMN);
}

static void write_idle_move(struct sb_text *text, const struct sb_idle_move *move)
{
    start_row(text, SB_CHANGE_MOVED, "", move->from_idle_ns + move->to_idle_ns);
    sb_page_add(&text->page, SB_PLACE,
                move->from_idle_ns ? "from the host's own work to %s"
                                   : "from %s to the host's own work",
                call_at(text, move->largest));
    sb_page_wrap(&text->page, DETAIL_COLUMN);
    sb_write_remark(text, DETAIL_COLUMN,
                    "the GPU does the same work meanwhile: neither a gain nor a loss");
}

/* One of the pointers is set. */
struct row {
    uint64_t ns;
    size_t number;
    const struct sb_move *move;
    const struct sb_change *change;
    const struct sb_idle_change *idle_change;
    const struct sb_idle_move *idle_move;
};

static int by_size(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->ns != b->ns ? sb_order(b->ns, a->ns) : sb_order(a->number, b->number);
}

/* Moves and changes in one order of size. Returns how many were left out. */
static size_t write_rows(struct sb_text *text, const struct sb_diff *diff, size_t limit)
{
    SB_LIST(struct row) rows = {0};
    SB_EACH (move, diff->moves)
        *SB_APPEND(rows) = (struct row){move->ns, .move = move};
    SB_EACH (change, diff->changes)
        if (sb_is_gain_or_loss(change->kind) || text->options.all)
            *SB_APPEND(rows) = (struct row){sb_magnitude(change->net_ns), .change = change};
    SB_EACH (change, diff->idle_changes)
        if (sb_is_gain_or_loss(change->kind) || text->options.all)
            *SB_APPEND(rows) = (struct row){sb_magnitude(change->net_ns), .idle_change = change};
    const struct sb_idle_move *move = &diff->idle_move;
    if (move->largest)
        *SB_APPEND(rows) = (struct row){move->from_idle_ns + move->to_idle_ns, .idle_move = move};
    SB_EACH (row, rows)
        row->number = (size_t)(row - rows.items);
    SB_SORT(rows, by_size);
    for (size_t i = 0; i < rows.count && i < limit; i++) {
        const struct row *row = &rows.items[i];
        if (row->move)
            write_move(text, row->move);
        else if (row->change)
            write_change(text, row->change);
        else if (row->idle_change)
            write_idle_change(text, row->idle_change);
        else
            write_idle_move(text, row->idle_move);
    }
    free(rows.items);
    return sb_minus_or_zero(rows.count, limit);
}

static void write_findings(struct sb_text *text, const char *heading, const sb_finding_list *list)
{
    if (!list->count)
        return;
    sb_page_add(&text->page, SB_PLAIN, "%s: ", heading);
    for (size_t i = 0; i < list->count; i++) {
        const struct sb_finding *finding = list->items[i];
        sb_page_add(&text->page, SB_PLAIN, "%s%s%s%s", sb_list_separator(i, list->count),
                    finding->rule, finding->site ? " " : "",
                    finding->site ? sb_at(&text->phrases, finding->site) : "");
    }
    sb_page_add(&text->page, SB_PLAIN, ".");
    sb_page_wrap(&text->page, 2);
}

/* Returns the number of lines. With no stream it only counts them. */
static size_t write_diff(struct sb_text *text, const struct sb_diff *diff, size_t rows, FILE *out)
{
    struct sb_page *page = &text->page;
    page->out = out;
    page->line_count = 0;
    page->gap_is_due = false;
    size_t step_rows = text->options.all ? SIZE_MAX : MOST_STEP_ROWS;
    size_t left_out = 0;
    if (diff->steps.lengths_differ) {
        sb_add_step_verdict(text, &diff->steps, SB_STRONG);
        end_headline(text, diff);
        left_out += sb_write_step_changes(text, &diff->steps, step_rows);
        sb_page_add(page, SB_PLAIN, "The rest compares whole runs, whose lengths differ.");
        sb_page_wrap(page, 0);
    }
    write_verdict(text, diff);
    if (!diff->steps.lengths_differ)
        left_out += sb_write_step_changes(text, &diff->steps, step_rows);
    write_totals(text, diff);
    left_out += write_rows(text, diff, rows);
    sb_page_gap(page);
    write_findings(text, "New findings", &diff->findings_came);
    write_findings(text, "Findings gone", &diff->findings_went);
    size_t warnings = sb_min(diff->warnings.count, text->options.all ? SIZE_MAX : MOST_WARNINGS);
    for (size_t i = 0; i < warnings; i++) {
        sb_page_add(page, SB_WARNING, "warning: ");
        sb_page_add(page, SB_PLAIN, "%s", diff->warnings.items[i]);
        sb_page_wrap(page, 2);
    }
    left_out += diff->warnings.count - warnings;
    if (left_out) {
        sb_page_add(page, SB_FAINT, "%s more not shown; --all shows everything.",
                    sb_number(left_out).text);
        sb_page_wrap(page, 0);
    }
    return page->line_count;
}

void sb_diff_text(const struct sb_diff *diff, const struct sb_report_options *options, FILE *out)
{
    struct sb_text text = {
        .result = diff->sides.after.result,
        .options = *options,
        .page = {.colour = options->colour,
                 .line_limit = SIZE_MAX,
                 .paragraph_limit = options->all ? SIZE_MAX : PARAGRAPH_LINES},
    };
    size_t rows = options->all ? SIZE_MAX : MOST_ROWS;
    while (!options->all && rows > 1 && write_diff(&text, diff, rows, NULL) > SCREEN_LINES)
        rows--;
    write_diff(&text, diff, rows, out);
    sb_text_free(&text);
}
