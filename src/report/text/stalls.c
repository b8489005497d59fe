/* Writes the stalls and the idle lines that were chosen, each in full or as one line. */
#include "report/text/ranking.h"
#include "result/cause_rows.h"

#include <stdlib.h>
#include <string.h>

static const char *calls_phrase(struct sb_text *text, const struct sb_entry *entry)
{
    const struct sb_stall *stall = entry->largest;
    const char *count = SB_PHRASE(text, "%s %s%s", sb_number(entry->count).text,
                                  stall->polls ? "polling loop" : "call", sb_plural(entry->count));
    /* Such a total includes start-up, which the largest stall's figures may say nothing of. */
    if (entry->count == 1 || (entry->shown_ns > entry->ns && entry->stalls.count > 1))
        return count;
    /* The longest call would be the one with the start-up that this stall's time leaves out. */
    if (stall->max_ns > entry->shown_ns || stall->by_kind_ns[SB_CAUSE_STARTUP])
        return stall->count > 2
                   ? SB_PHRASE(text, "%s, median %s", count, sb_duration(stall->median_ns).text)
                   : count;
    return SB_PHRASE(text, "%s, longest %s", count, sb_duration(stall->max_ns).text);
}

static void start_heading(struct sb_text *text, const struct sb_entry *entry, enum sb_style style)
{
    sb_start_row(text, SB_STALL_COLUMN, style, entry->shown_ns);
    sb_add_call(text, style, entry->largest);
}

/* Whichever of the function and the offset the heading's place has not already given. */
static const char *context_phrase(struct sb_text *text, const struct sb_site *site)
{
    if (!site->function)
        return "";
    if (site->file && site->line)
        return SB_PHRASE(text, " in %s", sb_function_phrase(&text->phrases, site->function));
    struct sb_site offset = {.module = site->module, .offset = site->offset};
    return site->module ? SB_PHRASE(text, " %s", sb_at(&text->phrases, &offset)) : "";
}

static void write_full(struct sb_text *text, const struct sb_entry *entry)
{
    const struct sb_stall *stall = entry->largest;
    struct sb_page *page = &text->page;
    start_heading(text, entry, SB_STRONG);
    const char *context = context_phrase(text, stall->site);
    const char *calls = calls_phrase(text, entry);
    if (text->options.all ||
        sb_page_column(page) + strlen(context) + strlen(calls) + 2 <= SB_PAGE_COLUMNS)
        sb_page_add(page, SB_PLAIN, "%s", context);
    sb_page_add_right(page, SB_FAINT, calls);
    sb_page_wrap(page, SB_STALL_COLUMN + 2);
    sb_write_source(text, SB_STALL_COLUMN, stall->site);
    sb_write_stack(text, SB_STALL_COLUMN, stall->stack, stall->stack_depth);
    sb_write_causes(text, entry);
    sb_write_remarks(text, entry);
}

static void add_brief_wait(struct sb_text *text, const struct sb_entry *entry,
                           const struct sb_cause_row *row)
{
    struct sb_page *page = &text->page;
    uint64_t negligible_ns = entry->ns / 10;
    if (entry->ns - row->ns > negligible_ns)
        sb_page_add(page, SB_PLAIN, "waited %s for ", sb_duration(row->ns).text);
    else
        sb_page_add(page, SB_PLAIN, "waited for ");
    sb_page_add(page, SB_CULPRIT, "%s", sb_cause_phrase(&text->phrases, &row->key));
    if (entry->awaited_ns - row->ns > negligible_ns)
        sb_page_add(page, SB_PLAIN, ", %s for others",
                    sb_duration(entry->awaited_ns - row->ns).text);
}

static void write_brief(struct sb_text *text, const struct sb_entry *entry)
{
    struct sb_page *page = &text->page;
    struct sb_cause_rows rows = sb_roll_up(entry, SB_GROUP_BY_KERNEL);
    const struct sb_cause_row *awaited = NULL;
    const struct sb_cause_row *own = NULL;
    SB_EACH (row, rows.list) {
        const struct sb_cause_row **first = sb_cause_is_awaited(row->key.kind) ? &awaited : &own;
        if (!*first && row->key.kind != SB_CAUSE_STARTUP)
            *first = row;
    }

    start_heading(text, entry, SB_PLAIN);
    sb_add_main_inner_line(text, sb_entry_inner_lines(entry), entry->ns);
    const char *separator = ": ";
    if (awaited && (awaited->key.kind != SB_CAUSE_COPY || awaited->ns > entry->ns / 4)) {
        sb_page_add(page, SB_PLAIN, "%s", separator);
        add_brief_wait(text, entry, awaited);
        separator = "; ";
    }
    if (own && own->ns > entry->awaited_ns &&
        (!entry->copies.count || own->key.kind >= SB_CAUSE_THREAD)) {
        sb_page_add(page, SB_PLAIN, "%s%s", separator, sb_cause_phrase(&text->phrases, &own->key));
        if (entry->count > 1 && !entry->copies.count)
            sb_page_add(page, SB_PLAIN, ", %s calls", sb_number(entry->count).text);
        separator = "; ";
    }
    if (entry->copies.count)
        sb_page_add(page, SB_PLAIN, "%s%s%s", separator,
                    sb_copies_phrase(&text->phrases, &entry->copies.items[0]),
                    entry->copies.count > 1 ? ", and others" : "");
    if (entry->largest->first_differs && entry->copies.count)
        sb_page_add(page, SB_PLAIN, "; first %s, then %s each",
                    sb_duration(entry->largest->first.ns).text,
                    sb_duration(entry->largest->later_median_ns).text);
    sb_page_wrap(page, SB_STALL_COLUMN + 2);
    free(rows.list.items);
}

static void leave_out(struct sb_left_out *left_out, const struct sb_ranked *item)
{
    if (item->idle) {
        left_out->idle_lines++;
        left_out->idle_ns += item->ns;
    } else if (sb_is_stall(item->stall)) {
        left_out->stalls++;
        left_out->stall_ns += item->ns;
    }
}

static void write_item(struct sb_text *text, const struct sb_ranked *item)
{
    if (item->stall) {
        (item->form == SB_FORM_FULL ? write_full : write_brief)(text, item->stall);
    } else if (item->form == SB_FORM_FULL) {
        sb_write_full_idle(text, item->idle);
    } else {
        sb_add_brief_idle(text, item->idle, SB_PLAIN);
        if (item->is_set_apart)
            sb_page_add(&text->page, SB_FAINT, " (%s in steady steps)",
                        item->steady_ns ? sb_duration(item->steady_ns).text : "none");
        sb_page_wrap(&text->page, SB_STALL_COLUMN + 2);
    }
}

void sb_write_stalls(struct sb_text *text)
{
    sb_ranking ranking = sb_rank_entries(text);
    sb_choose_forms(text, &ranking);
    enum sb_form previous = SB_FORM_LEFT_OUT;
    SB_EACH (item, ranking) {
        if (item->form == SB_FORM_LEFT_OUT) {
            leave_out(&text->left_out, item);
            continue;
        }
        if (previous == SB_FORM_FULL || (previous == SB_FORM_BRIEF && item->form == SB_FORM_FULL))
            sb_page_gap(&text->page);
        write_item(text, item);
        previous = item->form;
    }
    if (previous != SB_FORM_LEFT_OUT)
        sb_page_gap(&text->page);
    free(ranking.items);
}
