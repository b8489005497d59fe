/* Chooses the stalls to show, and writes each in full or as one line. */
#include "report/text/text.h"
#include "result/cause_rows.h"

#include <stdlib.h>
#include <string.h>

/* Fractions of the main stall's time. */
#define MAJOR_STALL 0.25
#define MINOR_STALL 0.05
#define NOTICEABLE_STALL 0.01

#define TINY_COPIES_SHOWN 2

/* So many stalls about as large as the main one are shown, however short the layout. */
#define PEERS_SHOWN 4
#define PEER_STALL 0.8

enum form {
    LEFT_OUT,
    BRIEF,
    FULL
};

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

static bool reaches(const struct sb_entry *entry, double fraction,
                    const struct sb_entry *main_entry)
{
    return (double)entry->ns >= fraction * (double)main_entry->ns;
}

/* One line says all there is about the driver's own work. */
static bool is_worth_full_form(const struct sb_entry *entry, const struct sb_entry *main_entry)
{
    uint64_t held_ns = entry->by_kind_ns[SB_CAUSE_THREAD] + entry->by_kind_ns[SB_CAUSE_UNEXPLAINED];
    bool has_culprit = entry->awaited_ns || held_ns > entry->ns / 2;
    return entry == main_entry || (has_culprit && reaches(entry, MINOR_STALL, main_entry)) ||
           (entry->copies.count && reaches(entry, MAJOR_STALL, main_entry));
}

static bool is_stall(const struct sb_entry *entry)
{
    return entry->ns && !entry->largest->background;
}

/* The stalls that are shown are always the largest, so this is where the list is cut: after the
 * last that the reader came for. Those are copies and waits, and a few of the allocations and
 * launches that happen to be longer. */
static size_t count_shown(const struct sb_text *text, const struct sb_entry *main_entry)
{
    const struct sb_layout *layout = &text->layout;
    size_t room = layout->full_stalls + layout->brief_stalls;
    size_t rank = 0;
    size_t shown = 0;
    size_t plain = 0;
    size_t tiny = 0;
    SB_EACH (entry, text->entries.list) {
        if (!is_stall(entry))
            continue;
        bool is_peer = ++rank <= PEERS_SHOWN && reaches(entry, PEER_STALL, main_entry);
        if (rank > room && !is_peer)
            break;
        bool telling = entry->copies.count || entry->awaited_ns;
        bool is_wanted = false;
        if (is_peer || is_worth_full_form(entry, main_entry))
            is_wanted = true;
        else if (reaches(entry, NOTICEABLE_STALL, main_entry))
            is_wanted = telling || plain++ < layout->brief_stalls / 2;
        else /* Beside a long wait, only a copy or two, to show what a copy really costs. */
            is_wanted = main_entry->awaited_ns > main_entry->ns / 2
                            ? entry->copies.count && tiny++ < TINY_COPIES_SHOWN
                            : telling;
        shown = is_wanted ? rank : shown;
    }
    return shown;
}

static void choose_forms(const struct sb_text *text, enum form *forms)
{
    const struct sb_entry *main_entry = sb_main_entry(&text->entries);
    size_t left = main_entry ? count_shown(text, main_entry) : 0;
    size_t full = 0;
    SB_EACH (entry, text->entries.list) {
        if (!left || !is_stall(entry))
            continue;
        left--;
        bool is_full = full < text->layout.full_stalls && is_worth_full_form(entry, main_entry);
        full += is_full;
        forms[entry - text->entries.list.items] =
            is_full || (text->options.stacks && reaches(entry, NOTICEABLE_STALL, main_entry))
                ? FULL
                : BRIEF;
    }
}

void sb_write_stalls(struct sb_text *text)
{
    enum form *forms = sb_allocate(text->entries.list.count * sizeof *forms);
    if (!text->options.all)
        choose_forms(text, forms);
    enum form previous = LEFT_OUT;
    SB_EACH (entry, text->entries.list) {
        enum form form = text->options.all ? FULL : forms[entry - text->entries.list.items];
        if (form == LEFT_OUT) {
            text->left_out.stalls += is_stall(entry);
            text->left_out.stall_ns += is_stall(entry) ? entry->ns : 0;
            continue;
        }
        if (previous == FULL || (previous == BRIEF && form == FULL))
            sb_page_gap(&text->page);
        if (form == FULL)
            write_full(text, entry);
        else
            write_brief(text, entry);
        previous = form;
    }
    if (previous != LEFT_OUT)
        sb_page_gap(&text->page);
    free(forms);
}
