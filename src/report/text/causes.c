/* The rows under a stall that say where its time went. */
#include "report/text/origins.h"
#include "report/text/text.h"
#include "result/cause_rows.h"
#include "result/terms.h"

#include <stdlib.h>

#define WORTH_A_ROW 0.01    /* of the stall's time, or of the largest wait in it */
#define WORTH_A_REMARK 0.05 /* of the row's time */
#define BYSTANDERS_NAMED 2
#define COPY_ROUTES_NAMED 2

static bool is_worth(uint64_t ns, double fraction, uint64_t whole_ns)
{
    return (double)ns > fraction * (double)whole_ns;
}

static const char *dimensions_phrase(struct sb_text *text, const uint32_t sizes[3])
{
    if (sizes[2] > 1)
        return SB_PHRASE(text, "(%u,%u,%u)", sizes[0], sizes[1], sizes[2]);
    return sizes[1] > 1 ? SB_PHRASE(text, "(%u,%u)", sizes[0], sizes[1])
                        : SB_PHRASE(text, "%u", sizes[0]);
}

static void add_geometry(struct sb_text *text, const struct sb_cause *cause)
{
    const struct sb_geometry *geometry = cause->geometry;
    if (!geometry)
        return;
    sb_page_add(&text->page, SB_PLAIN, "<<<%s, %s", dimensions_phrase(text, geometry->grid),
                dimensions_phrase(text, geometry->block));
    if (geometry->shared_bytes)
        sb_page_add(&text->page, SB_PLAIN, ", %u", geometry->shared_bytes);
    sb_page_add(&text->page, SB_PLAIN, ">>>%s", cause->geometry_varies ? " (size varies)" : "");
}

static void write_operation(struct sb_text *text, const struct sb_entry *entry,
                            const struct sb_cause_row *row, enum sb_grouping grouping)
{
    struct sb_page *page = &text->page;
    const struct sb_cause *cause = row->largest;
    sb_start_row(text, SB_CAUSE_COLUMN, SB_PLAIN, row->ns);
    if (grouping == SB_GROUP_BY_RANGE)
        sb_page_add(page, SB_STRONG, "%s: ", row->key.range ? row->key.range : "(no range)");
    if (cause->communication)
        sb_page_add(page, SB_CULPRIT, "communication: ");
    if (row->name_count > 1) {
        sb_page_add(page, SB_CULPRIT, "%s %s", sb_number(row->name_count).text,
                    sb_kind_plural(row->key.kind));
        sb_page_add(page, SB_PLAIN, ", longest %s",
                    row->key.kind == SB_CAUSE_KERNEL
                        ? sb_kernel_phrase(&text->phrases, row->key.name)
                        : sb_cause_phrase(&text->phrases, &row->key));
    } else {
        sb_page_add(page, SB_CULPRIT, "%s", sb_cause_phrase(&text->phrases, &row->key));
        add_geometry(text, cause);
    }
    struct sb_place_phrase made = sb_row_place(&text->phrases, row, entry->largest->site);
    sb_page_add(page, SB_PLAIN, ", %s%s ", cause->in_graph && !row->key.origin ? "in a graph " : "",
                made.lead);
    sb_page_add(page, SB_PLACE, "%s", made.place);
    if (row->key.range && row->one_range && grouping != SB_GROUP_BY_RANGE)
        sb_page_add(page, SB_PLAIN, " in range %s", row->key.range);
    if (sb_is_estimated(row->estimated_ns, row->ns))
        sb_page_add(page, SB_FAINT, " (estimated)");
    if (row->ambiguous)
        sb_page_add(page, SB_FAINT, " (ambiguous)");
    sb_page_wrap(page, SB_CAUSE_COLUMN + 2);
}

static const char *bystanders_phrase(struct sb_text *text, const char *lead, bool are_kernels,
                                     const struct sb_bystander *bystanders, size_t count)
{
    size_t named = sb_how_many_to_name(text, count, BYSTANDERS_NAMED);
    const char *phrase = count ? lead : NULL;
    for (size_t i = 0; i < named; i++) {
        const char *name = are_kernels ? sb_kernel_phrase(&text->phrases, bystanders[i].name)
                                       : sb_call_phrase(bystanders[i].name, NULL);
        phrase = SB_PHRASE(
            text, "%s%s%s %s (%s)", phrase, sb_list_separator(i, named + (named < count)), name,
            sb_at(&text->phrases, bystanders[i].site), sb_duration(bystanders[i].ns).text);
    }
    return named < count ? SB_PHRASE(text, "%s and %zu more", phrase, count - named) : phrase;
}

static void write_details(struct sb_text *text, const struct sb_entry *entry,
                          const struct sb_cause_row *row)
{
    const struct sb_cause *cause = row->largest;
    size_t column = SB_CAUSE_COLUMN;
    if (row->inner.site)
        sb_write_source(text, column, row->inner.site);
    else if (sb_made_at(&row->key) != entry->largest->site)
        sb_write_source(text, column, sb_made_at(&row->key));
    sb_write_remark(text, column, sb_origin_remark(text, row));
    sb_write_remark(text, column, sb_nodes_remark(text, cause));
    if (row->key.kind == SB_CAUSE_COPY && cause->copies.count)
        sb_write_remark(text, column, sb_copies_phrase(&text->phrases, &cause->copies));
    if (cause->why)
        sb_write_remark(text, column, SB_PHRASE(text, "why: %s", cause->why));
    if (cause->role && !row->key.origin)
        sb_write_remark(text, column,
                        SB_PHRASE(text, "%s from %s", sb_launch_verb(row->key.kind), cause->role));
    if (is_worth(row->queued_ns, WORTH_A_REMARK, row->ns))
        sb_write_remark(text, column,
                        SB_PHRASE(text, "%s%s of that it was queued, not yet running",
                                  sb_is_estimated(row->estimated_ns, row->ns) ? "about " : "",
                                  sb_duration(row->queued_ns).text));
    if (is_worth(row->migration_ns, WORTH_A_REMARK, row->ns))
        sb_write_remark(text, column,
                        SB_PHRASE(text, "for %s of that, managed memory was moving to the GPU",
                                  sb_duration(row->migration_ns).text));
    if (cause->contended_with.count &&
        (text->options.all || is_worth(cause->contended_with.items[0].ns, WORTH_A_REMARK, row->ns)))
        sb_write_remark(text, column,
                        bystanders_phrase(text, "shared the GPU with ", true,
                                          cause->contended_with.items,
                                          cause->contended_with.count));
    sb_write_remark(text, column,
                    bystanders_phrase(text, cause->suspects.count > 1 ? "suspects: " : "suspect: ",
                                      false, cause->suspects.items, cause->suspects.count));
}

static void add_copies(struct sb_text *text, const struct sb_entry *entry)
{
    size_t count = entry->copies.count;
    size_t named = sb_how_many_to_name(text, count, COPY_ROUTES_NAMED);
    for (size_t i = 0; i < named; i++)
        sb_page_add(&text->page, SB_PLAIN, "%s%s", i ? "; " : ": ",
                    sb_copies_phrase(&text->phrases, &entry->copies.items[i]));
    if (named < count)
        sb_page_add(&text->page, SB_PLAIN, "; and others");
}

static void write_own_row(struct sb_text *text, const struct sb_entry *entry,
                          const struct sb_cause_row *row)
{
    sb_start_row(text, SB_CAUSE_COLUMN, SB_PLAIN, row->ns);
    sb_page_add(&text->page,
                row->key.kind == SB_CAUSE_UNEXPLAINED ? SB_WARNING
                : row->key.kind == SB_CAUSE_THREAD    ? SB_CULPRIT
                                                      : SB_PLAIN,
                "%s", sb_cause_phrase(&text->phrases, &row->key));
    if (row->key.kind == SB_CAUSE_TRANSFER)
        add_copies(text, entry);
    sb_page_wrap(&text->page, SB_CAUSE_COLUMN + 2);
    /* A folded wait's remarks are about a link that this row does not show. */
    if (row->largest->key.kind == row->key.kind &&
        (text->options.all || is_worth(row->ns, WORTH_A_REMARK, entry->ns)))
        write_details(text, entry, row);
}

void sb_write_cause_row(struct sb_text *text, const struct sb_entry *entry,
                        const struct sb_cause_row *row, enum sb_grouping grouping)
{
    if (!sb_cause_is_awaited(row->key.kind)) {
        write_own_row(text, entry, row);
        return;
    }
    write_operation(text, entry, row, grouping);
    write_details(text, entry, row);
}

static size_t count_awaited(const struct sb_cause_rows *rows)
{
    size_t count = 0;
    SB_EACH (row, rows->list)
        count += sb_cause_is_awaited(row->key.kind);
    return count;
}

/* Its kernels come from many lines inside a library, which the one line around them would hide. */
static bool stands_for_a_library(const struct sb_cause_row *row)
{
    return row->name_count > 1 && row->largest->inner_lines.count &&
           row->inner.ns < row->ns - row->ns / 10;
}

static struct sb_cause_rows choose_rows(const struct sb_text *text, const struct sb_entry *entry)
{
    struct sb_cause_rows rows = sb_roll_up(entry, text->options.grouping);
    if (text->options.grouping != SB_GROUP_AUTOMATIC || count_awaited(&rows) <= text->layout.causes)
        return rows;
    free(rows.list.items);
    rows = sb_roll_up(entry, SB_GROUP_BY_LINE);
    if (count_awaited(&rows) > 1 && !stands_for_a_library(rows.list.items))
        return rows;
    /* One line launched them all, as a model's forward() does, so only names tell them apart. */
    free(rows.list.items);
    return sb_roll_up(entry, SB_GROUP_BY_KERNEL);
}

static void write_awaited_rows(struct sb_text *text, const struct sb_entry *entry,
                               const struct sb_cause_rows *rows)
{
    struct sb_page *page = &text->page;
    uint64_t largest_ns = 0;
    size_t shown = 0;
    size_t hidden = 0;
    uint64_t hidden_ns = 0;
    SB_EACH (row, rows->list) {
        if (!sb_cause_is_awaited(row->key.kind))
            continue;
        largest_ns = shown ? largest_ns : row->ns;
        if (shown == text->layout.causes ||
            !(text->options.all || is_worth(row->ns, WORTH_A_ROW, largest_ns))) {
            hidden++;
            hidden_ns += row->ns;
            continue;
        }
        write_operation(text, entry, row, text->options.grouping);
        if (shown++ < text->layout.detailed_causes)
            write_details(text, entry, row);
        sb_write_stack(text, SB_CAUSE_COLUMN, row->largest->stack, row->largest->stack_depth);
    }
    text->left_out.causes += hidden;
    if (is_worth(hidden_ns, WORTH_A_ROW, entry->ns)) {
        sb_start_row(text, SB_CAUSE_COLUMN, SB_FAINT, hidden_ns);
        sb_page_add(page, SB_FAINT, "%s more cause%s", sb_number(hidden).text, sb_plural(hidden));
        sb_page_clip(page);
    }
}

static void write_own_rows(struct sb_text *text, const struct sb_entry *entry,
                           const struct sb_cause_rows *rows)
{
    SB_EACH (row, rows->list) {
        enum sb_cause_kind kind = row->key.kind;
        bool worth = kind == SB_CAUSE_TRANSFER ||
                     (kind != SB_CAUSE_STARTUP && is_worth(row->ns, WORTH_A_ROW, entry->ns));
        if (!sb_cause_is_awaited(kind) && (worth || text->options.all))
            write_own_row(text, entry, row);
    }
    if (entry->copies.count && !sb_first_row(rows, SB_CAUSE_TRANSFER)) {
        sb_page_pad(&text->page, SB_CAUSE_COLUMN);
        sb_page_add(&text->page, SB_PLAIN, "it enqueued");
        add_copies(text, entry);
        sb_page_wrap(&text->page, SB_CAUSE_COLUMN + 2);
    }
}

void sb_write_causes(struct sb_text *text, const struct sb_entry *entry)
{
    struct sb_cause_rows rows = choose_rows(text, entry);
    bool mostly_own = entry->awaited_ns < entry->shown_ns / 2;
    if (mostly_own)
        write_own_rows(text, entry, &rows);
    write_awaited_rows(text, entry, &rows);
    if (!mostly_own)
        write_own_rows(text, entry, &rows);
    free(rows.list.items);
}
