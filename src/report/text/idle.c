/* One entry of the GPU's idle time, in full or as one line. */
#include "report/text/text.h"

#define WORTH_A_ROW_ONE_IN 50
#define NEGLIGIBLE_ONE_IN 10

static void start_heading(struct sb_text *text, const struct sb_idle_entry *entry,
                          enum sb_style style)
{
    const char *subject = sb_idle_subject(entry);
    sb_start_row(text, SB_STALL_COLUMN, style, entry->ns);
    sb_page_add(&text->page, style, "GPU idle%s ", subject ? ":" : "");
    if (subject)
        sb_page_add(&text->page, SB_CULPRIT, "%s ", subject);
    sb_page_add(&text->page, SB_PLACE, "%s",
                sb_idle_place(&text->phrases, entry->site, entry->largest->after));
}

static bool is_nearly_all(const struct sb_idle_entry *entry, const struct sb_idle_row *row)
{
    return row->cause->ns >= entry->ns - entry->ns / NEGLIGIBLE_ONE_IN;
}

static bool heading_has_kind(const struct sb_idle_entry *entry, const struct sb_idle_row *row)
{
    return is_nearly_all(entry, row) && sb_idle_subject(entry) && !entry->largest->activity;
}

void sb_add_idle_row(struct sb_text *text, const struct sb_idle_row *row)
{
    sb_page_add(&text->page, SB_PLAIN, "%s%s", sb_host_kind_words(row->cause->kind),
                sb_idle_row_detail(&text->phrases, row));
}

/* The line that a row names, if that is not its entry's. */
static const struct sb_site *site_of(const struct sb_idle_row *row)
{
    return row->cause->site ? row->cause->site : row->line->outer ? row->line->site : NULL;
}

static bool is_first_of_its_line(const struct sb_idle_entry *entry, const struct sb_idle_row *row)
{
    const struct sb_idle_row *first = entry->rows.items;
    while (first->line != row->line)
        first++;
    return first == row;
}

static bool is_worth_a_row(const struct sb_text *text, const struct sb_idle_entry *entry,
                           const struct sb_idle_row *row)
{
    return text->options.all || row->cause->ns >= entry->ns / WORTH_A_ROW_ONE_IN;
}

void sb_write_idle_rows(struct sb_text *text, const struct sb_idle_entry *entry)
{
    size_t shown = 0;
    size_t hidden = 0;
    uint64_t hidden_ns = 0;
    const struct sb_site *quoted = NULL;
    SB_EACH (row, entry->rows) {
        if (shown == text->layout.causes || (shown && !is_worth_a_row(text, entry, row))) {
            hidden++;
            hidden_ns += row->cause->ns;
            continue;
        }
        sb_start_row(text, SB_CAUSE_COLUMN, SB_PLAIN, row->cause->ns);
        sb_add_idle_row(text, row);
        sb_page_wrap(&text->page, SB_CAUSE_COLUMN + 2);
        if (shown++ < text->layout.detailed_causes && site_of(row) && site_of(row) != quoted)
            sb_write_source(text, SB_CAUSE_COLUMN, quoted = site_of(row));
        if (row->line != entry->largest && is_first_of_its_line(entry, row))
            sb_write_stack(text, SB_CAUSE_COLUMN, row->line->stack, row->line->stack_depth);
    }
    text->left_out.causes += hidden;
    if (hidden && hidden_ns >= entry->ns / WORTH_A_ROW_ONE_IN) {
        sb_start_row(text, SB_CAUSE_COLUMN, SB_FAINT, hidden_ns);
        sb_page_add(&text->page, SB_FAINT, "%s more cause%s", sb_number(hidden).text,
                    sb_plural(hidden));
        sb_page_clip(&text->page);
    }
    sb_write_inner_lines(text, SB_STALL_COLUMN, sb_idle_inner_lines(entry), entry->ns);
}

void sb_write_idle_sources(struct sb_text *text, const struct sb_idle_entry *entry)
{
    const struct sb_site *after = entry->largest->after;
    if (after && after != entry->site)
        sb_write_source(text, SB_STALL_COLUMN, after);
    sb_write_source(text, SB_STALL_COLUMN, entry->site);
}

void sb_write_full_idle(struct sb_text *text, const struct sb_idle_entry *entry)
{
    start_heading(text, entry, SB_STRONG);
    if (entry->gaps)
        sb_page_add_right(
            &text->page, SB_FAINT,
            SB_PHRASE(text, "%s gap%s", sb_number(entry->gaps).text, sb_plural(entry->gaps)));
    sb_page_wrap(&text->page, SB_STALL_COLUMN + 2);
    sb_write_idle_sources(text, entry);
    sb_write_stack(text, SB_STALL_COLUMN, entry->largest->stack, entry->largest->stack_depth);
    const struct sb_idle_row *row = entry->rows.items;
    size_t count = entry->rows.count;
    if (count && !entry->largest->inner_lines.count && heading_has_kind(entry, row) &&
        !*sb_idle_row_detail(&text->phrases, row) &&
        (count == 1 || !is_worth_a_row(text, entry, row + 1)))
        text->left_out.causes += count - 1;
    else
        sb_write_idle_rows(text, entry);
}

void sb_add_brief_idle(struct sb_text *text, const struct sb_idle_entry *entry, enum sb_style style)
{
    start_heading(text, entry, style);
    sb_add_main_inner_line(text, sb_idle_inner_lines(entry), entry->ns);
    if (!entry->rows.count)
        return;
    const struct sb_idle_row *row = entry->rows.items;
    if (heading_has_kind(entry, row)) {
        const char *detail = sb_idle_row_detail(&text->phrases, row);
        sb_page_add(&text->page, SB_PLAIN, "%s%s", *detail == ' ' ? "," : "", detail);
        return;
    }
    sb_page_add(&text->page, SB_PLAIN, "; ");
    if (!is_nearly_all(entry, row))
        sb_page_add(&text->page, SB_PLAIN, "%s ", sb_duration(row->cause->ns).text);
    sb_add_idle_row(text, row);
}
