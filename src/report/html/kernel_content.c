/* The GPU's time by kernel, line, module and operator, on the page. */
#include "report/html/content.h"
#include "report/json/shape.h"

#include <string.h>

enum grouping {
    BY_KERNEL,
    BY_LINE,
    BY_MODULE,
    BY_OPERATOR,
};

/* A group has only the name, which for a graph lists its kernels. */
static enum sb_cause_kind kind_of(const struct sb_result *result, const char *name)
{
    SB_EACH (kernel, result->kernels)
        if (kernel->name && name ? strcmp(kernel->name, name) == 0 : kernel->name == name)
            return kernel->kind == SB_CAUSE_GRAPH ? SB_CAUSE_GRAPH : SB_CAUSE_KERNEL;
    return SB_CAUSE_KERNEL;
}

static json_t *row_json(struct sb_html *html, const struct sb_kernel_group *group,
                        enum grouping grouping)
{
    struct sb_text *text = &html->text;
    struct sb_string_pool *pool = &text->phrases;
    bool names_kernel = grouping == BY_KERNEL || grouping == BY_LINE;
    struct sb_cause_key key = {.name = group->name,
                               .kind = names_kernel ? kind_of(text->result, group->name)
                                                    : SB_CAUSE_KERNEL};
    const char *name = key.kind == SB_CAUSE_GRAPH ? sb_cause_phrase(pool, &key)
                       : names_kernel             ? sb_kernel_phrase(pool, group->name)
                                                  : group->name;
    const char *source = grouping == BY_LINE && group->site
                             ? sb_source_text(&text->sources, text->result, group->site)
                             : NULL;
    const char *place =
        !group->site && sb_group_kernels(group->name) ? "several lines" : sb_at(pool, group->site);
    const char *inner =
        group->inner ? SB_PHRASE(text, "inside, %s", sb_at(pool, group->inner)) : NULL;
    // clang-format off
    return json_pack("{ss so so so so so so so so sb}",
        "kind", sb_cause_kind_name(key.kind),
        "name", sb_html_string(html, name ? name : "?"),
        "wholeName", sb_html_string(html, names_kernel ? group->name : NULL),
        "place", sb_html_string(html, strncmp(place, "at ", strlen("at ")) == 0 ? place + strlen("at ") : place),
        "inner", sb_html_string(html, inner),
        "source", sb_html_string(html, source),
        "count", sb_json_count(group->count),
        "ns", sb_json_count(group->total_ns),
        "selfNs", sb_json_count(group->self_ns),
        "estimated", group->estimated);
    // clang-format on
}

json_t *sb_html_kernels(struct sb_html *html)
{
    const struct sb_kernel_summary *summary = html->text.result->kernel_summary;
    if (!summary || !summary->by_kernel.count)
        return json_null();
    const struct {
        const char *title;
        const sb_kernel_groups *groups;
    } tables[] = {
        [BY_KERNEL] = {"Kernel", &summary->by_kernel},
        [BY_LINE] = {"Line", &summary->by_line},
        [BY_MODULE] = {"Module", &summary->by_module},
        [BY_OPERATOR] = {"Operator", &summary->by_operator},
    };
    json_t *groupings = json_array();
    for (enum grouping grouping = 0; grouping < SB_LENGTH(tables); grouping++) {
        const sb_kernel_groups *groups = tables[grouping].groups;
        size_t shown =
            sb_html_limit(groups->count, html->limits.paragraphs, &html->left_out.kernel_rows);
        if (!shown)
            continue;
        json_t *rows = json_array();
        for (size_t i = 0; i < shown; i++)
            json_array_append_new(rows, row_json(html, &groups->items[i], grouping));
        json_array_append_new(groupings, json_pack("{ss sb sb so}", "title", tables[grouping].title,
                                                   "byLine", grouping == BY_LINE, "nests",
                                                   grouping == BY_MODULE, "rows", rows));
    }
    return json_pack("{so so sb so}", "count", sb_json_count(summary->count), "totalNs",
                     sb_json_count(summary->total_ns), "estimated", summary->estimated, "groupings",
                     groupings);
}
