#include "report/text/page.h"

#include "support/utf8.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define ELLIPSIS "..."
#define GAP_COLUMNS 2

static const char *const style_codes[] = {
    [SB_PLAIN] = "\033[0m",        [SB_STRONG] = "\033[0;1m", [SB_FAINT] = "\033[0;2m",
    [SB_CULPRIT] = "\033[0;1;31m", [SB_PLACE] = "\033[0;36m", [SB_WARNING] = "\033[0;1;33m",
};

void sb_page_add(struct sb_page *page, enum sb_style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *raw = sb_vformat(format, arguments);
    va_end(arguments);

    char *text = sb_printable(raw);
    for (const char *next = text; *next;) {
        struct sb_cell *cell = SB_APPEND(page->cells);
        cell->length = (uint8_t)sb_printable_bytes(next);
        cell->columns = (uint8_t)sb_character_columns(next);
        cell->style = (uint8_t)style;
        memcpy(cell->bytes, next, cell->length);
        next += cell->length;
    }
    free(text);
    free(raw);
}

size_t sb_page_column(const struct sb_page *page)
{
    size_t columns = 0;
    SB_EACH (cell, page->cells)
        columns += cell->columns;
    return columns;
}

void sb_page_pad(struct sb_page *page, size_t column)
{
    size_t now = sb_page_column(page);
    if (now < column)
        sb_page_add(page, SB_PLAIN, "%*s", (int)(column - now), "");
}

void sb_page_add_right(struct sb_page *page, enum sb_style style, const char *text)
{
    sb_page_pad(page, sb_page_column(page) + GAP_COLUMNS);
    if (strlen(text) < SB_PAGE_COLUMNS)
        sb_page_pad(page, SB_PAGE_COLUMNS - strlen(text));
    sb_page_add(page, style, "%s", text);
}

static bool is_space(const struct sb_page *page, size_t index)
{
    return page->cells.items[index].bytes[0] == ' ';
}

static void print_line(struct sb_page *page, size_t indent, size_t from, size_t to,
                       const char *tail)
{
    bool gap = page->gap_is_due;
    page->gap_is_due = false;
    page->line_count += 1 + gap;
    if (page->line_count > page->line_limit || !page->out)
        return;
    while (to > from && is_space(page, to - 1))
        to--;
    fprintf(page->out, "%s%*s", gap ? "\n" : "", (int)indent, "");
    uint8_t style = SB_PLAIN;
    for (size_t i = from; i < to; i++) {
        const struct sb_cell *cell = &page->cells.items[i];
        if (page->colour && cell->style != style)
            fputs(style_codes[style = cell->style], page->out);
        fwrite(cell->bytes, 1, cell->length, page->out);
    }
    fprintf(page->out, "%s%s\n", tail, style == SB_PLAIN ? "" : style_codes[SB_PLAIN]);
}

/* The end of the longest run of cells that fits. */
static size_t fit(const struct sb_page *page, size_t from, size_t columns)
{
    for (; from < page->cells.count && page->cells.items[from].columns <= columns; from++)
        columns -= page->cells.items[from].columns;
    return from;
}

/* "2.2 s" must stay together, so a number's space is no place to break. */
static bool can_break_at(const struct sb_page *page, size_t index)
{
    if (!is_space(page, index))
        return false;
    size_t start = index;
    while (start > 0 && !is_space(page, start - 1) &&
           strchr("0123456789.", page->cells.items[start - 1].bytes[0]))
        start--;
    bool after_number = start < index && (start == 0 || is_space(page, start - 1));
    return !after_number;
}

static size_t last_break(const struct sb_page *page, size_t from, size_t end)
{
    while (from < end && is_space(page, from))
        from++;
    for (size_t index = end; index > from; index--)
        if (can_break_at(page, index))
            return index;
    return end;
}

static void end_paragraph(struct sb_page *page)
{
    if (page->taker)
        page->taker(page, page->taker_data);
    page->cells.count = page->label_cells = 0;
    page->is_source = page->is_command = false;
}

static void break_into_lines(struct sb_page *page, size_t later_indent, size_t line_limit)
{
    size_t from = 0;
    size_t indent = 0;
    for (size_t lines = 1;; lines++) {
        size_t capacity = (page->columns ? page->columns : SB_PAGE_COLUMNS) - indent;
        size_t end = fit(page, from, capacity);
        if (end == page->cells.count) {
            print_line(page, indent, from, end, "");
            break;
        }
        if (lines == line_limit) {
            print_line(page, indent, from, fit(page, from, capacity - strlen(ELLIPSIS)), ELLIPSIS);
            break;
        }
        end = last_break(page, from, end);
        print_line(page, indent, from, end, "");
        for (from = end; from < page->cells.count && is_space(page, from);)
            from++;
        if (from == page->cells.count)
            break;
        indent = later_indent;
    }
    end_paragraph(page);
}

void sb_page_wrap(struct sb_page *page, size_t indent)
{
    break_into_lines(page, indent, page->paragraph_limit);
}

void sb_page_clip(struct sb_page *page)
{
    break_into_lines(page, 0, 1);
}

void sb_page_end_command(struct sb_page *page, enum sb_style style, const char *command)
{
    sb_page_add(page, style, "%s", command);
    page->is_command = true;
    print_line(page, 0, 0, page->cells.count, "");
    end_paragraph(page);
}

void sb_page_end_headline(struct sb_page *page)
{
    if (page->line_count > 0) {
        sb_page_wrap(page, GAP_COLUMNS);
        return;
    }
    print_line(page, 0, 0, page->cells.count, "");
    end_paragraph(page);
}

void sb_page_gap(struct sb_page *page)
{
    page->gap_is_due = true;
}
