#include "report/text/origins.h"

#include "support/index.h"

#include <stdlib.h>

#define LINES_NAMED 3

struct line {
    struct sb_cause_key key;
    uint64_t count;
};

typedef SB_LIST(struct line) line_list;

/* PyTorch's backward thread has only its nodes' functions to show. */
static const char *launch_phrase(struct sb_text *text, const struct sb_cause_row *row)
{
    const struct sb_site *site = row->key.site;
    if (!site || !site->file)
        return NULL;
    const char *at = sb_at(&text->phrases, site);
    if (row->largest->in_graph)
        return SB_PHRASE(text, "in a graph launched %s", at);
    return site == row->key.origin ? NULL
                                   : SB_PHRASE(text, "%s %s", sb_launch_verb(row->key.kind), at);
}

const char *sb_origin_remark(struct sb_text *text, const struct sb_cause_row *row)
{
    const char *launch = row->key.origin ? launch_phrase(text, row) : NULL;
    const char *operator_name = row->largest->origin_operator;
    if (!operator_name || row->key.origin_kind != SB_ORIGIN_BACKWARD)
        return launch;
    return SB_PHRASE(text, "%sfor the gradient of %s%s%s",
                     row->name_count > 1 ? "the longest is " : "", operator_name,
                     launch ? ", " : "", launch ? launch : "");
}

static line_list lines_of(const struct sb_cause *graph)
{
    line_list lines = {0};
    struct sb_index index = {0};
    SB_EACH (nodes, graph->nodes) {
        if (!nodes->origin)
            continue;
        struct line *line =
            SB_ITEM_FOR(&index, SB_KEY(SB_WORD(nodes->origin), nodes->origin_kind), lines);
        line->key =
            (struct sb_cause_key){.origin = nodes->origin, .origin_kind = nodes->origin_kind};
        line->count += nodes->count;
    }
    sb_index_clear(&index);
    return lines;
}

static struct line take_largest(line_list *lines)
{
    struct line *largest = lines->items;
    SB_EACH (line, *lines)
        largest = line->count > largest->count ? line : largest;
    struct line taken = *largest;
    largest->count = 0;
    return taken;
}

const char *sb_nodes_remark(struct sb_text *text, const struct sb_cause *graph)
{
    line_list lines = lines_of(graph);
    if (!lines.count)
        return NULL;
    uint64_t left = 0;
    SB_EACH (nodes, graph->nodes)
        left += nodes->count;
    const char *phrase =
        sb_group_kernels(graph->key.name)
            ? SB_PHRASE(text,
                        "one or more of %s kernels that had been short: ", sb_number(left).text)
            : SB_PHRASE(text, "%s node%s: ", sb_number(left).text, sb_plural(left));
    size_t named = sb_how_many_to_name(text, lines.count, LINES_NAMED);
    for (size_t i = 0; i < named; i++) {
        struct line line = take_largest(&lines);
        left -= line.count;
        phrase = SB_PHRASE(text, "%s%s%s %s", phrase, sb_list_separator(i, named + (left > 0)),
                           sb_number(line.count).text, sb_launch_phrase(&text->phrases, &line.key));
    }
    free(lines.items);
    return left ? SB_PHRASE(text, "%s and %s more", phrase, sb_number(left).text) : phrase;
}
