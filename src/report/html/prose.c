/* Turns paragraphs and names into JSON of a bounded size. */
#include "report/html/content.h"
#include "report/json/shape.h"
#include "support/utf8.h"

#include <stdlib.h>
#include <string.h>

#define MAX_CHARACTERS 1500
#define MAX_COMMAND_BYTES 65536
#define ELLIPSIS "\u2026"

static const char *const style_names[] = {
    [SB_PLAIN] = "plain",     [SB_STRONG] = "strong", [SB_FAINT] = "faint",
    [SB_CULPRIT] = "culprit", [SB_PLACE] = "place",   [SB_WARNING] = "warning",
};

size_t sb_html_limit(size_t count, size_t limit, size_t *left_out)
{
    size_t shown = count < limit ? count : limit;
    *left_out += count - shown;
    return shown;
}

json_t *sb_html_string(struct sb_html *html, const char *text)
{
    if (!text)
        return json_null();
    char *printable = sb_printable(text);
    const char *end = printable;
    for (size_t count = 0; *end && count < MAX_CHARACTERS; count++)
        end += sb_printable_bytes(end);
    html->left_out.text_ends += *end != '\0';
    json_t *value = json_sprintf("%.*s%s", (int)(end - printable), printable, *end ? ELLIPSIS : "");
    free(printable);
    return value;
}

json_t *sb_html_kinds(const uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT])
{
    json_t *kinds = json_array();
    for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++)
        if (by_kind_ns[kind])
            json_array_append_new(kinds, json_pack("[so]", sb_cause_kind_name(kind),
                                                   sb_json_count(by_kind_ns[kind])));
    return kinds;
}

static char *cells_text(const struct sb_cell *cells, size_t count)
{
    char *text = sb_allocate(count * sizeof cells->bytes + 1);
    char *end = text;
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, cells[i].bytes, cells[i].length);
    return text;
}

static json_t *cells_string(struct sb_html *html, const struct sb_cell *cells, size_t count)
{
    char *text = cells_text(cells, count);
    json_t *value = sb_html_string(html, text);
    free(text);
    return value;
}

/* It belongs to the paragraph before it. Half a command would mislead, so it is never cut. */
static void take_command(struct sb_html *html, const struct sb_cell *cells, size_t count)
{
    json_t *last = json_array_get(html->paragraphs, json_array_size(html->paragraphs) - 1);
    char *text = cells_text(cells, count);
    if (last && !html->dropped_last && strlen(text) <= MAX_COMMAND_BYTES)
        json_object_set_new(last, "command", json_string(text));
    else if (!html->dropped_last)
        html->left_out.paragraphs++;
    free(text);
}

static void take_paragraph(const struct sb_page *page, void *data)
{
    struct sb_html *html = data;
    const struct sb_cell *cells = page->cells.items;
    size_t from = 0;
    while (from < page->cells.count && cells[from].bytes[0] == ' ')
        from++;
    if (page->is_command) {
        take_command(html, cells + from, page->cells.count - from);
        return;
    }
    html->dropped_last = json_array_size(html->paragraphs) >= html->limits.paragraphs;
    if (html->dropped_last) {
        html->left_out.paragraphs++;
        return;
    }
    json_t *paragraph = json_object();
    if (from < page->label_cells) {
        json_object_set_new(paragraph, page->is_source ? "line" : "time",
                            cells_string(html, cells + from, page->label_cells - from));
        from = page->label_cells;
    }
    json_object_set_new(paragraph, "indent", sb_json_count(from));
    json_t *spans = json_array();
    for (size_t to = from; from < page->cells.count; from = to) {
        while (to < page->cells.count && cells[to].style == cells[from].style)
            to++;
        json_array_append_new(spans, json_pack("[so]", style_names[cells[from].style],
                                               cells_string(html, cells + from, to - from)));
    }
    json_object_set_new(paragraph, "spans", spans);
    json_array_append_new(html->paragraphs, paragraph);
}

void sb_html_divert(struct sb_html *html)
{
    html->paragraphs = json_array();
    html->text.page = (struct sb_page){
        .paragraph_limit = 1,
        .taker = take_paragraph,
        .taker_data = html,
    };
}

json_t *sb_html_take_paragraphs(struct sb_html *html)
{
    json_t *paragraphs = html->paragraphs;
    html->paragraphs = json_array();
    return paragraphs;
}
