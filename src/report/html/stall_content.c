/* One stall on the page: its causes, stacks, source lines and timelines. */
#include "report/html/content.h"
#include "report/json/shape.h"

#include <stdlib.h>

/* More rows than this are easier to read by line or by kernel. */
#define MOST_UNGROUPED_ROWS 8

json_t *sb_html_stack(struct sb_html *html, const struct sb_frame *frames, size_t depth)
{
    size_t shown = sb_html_limit(depth, html->limits.frames, &html->left_out.frames);
    sb_write_stack(&html->text, 0, frames, shown);
    return json_pack("{so so}", "frames", sb_html_take_paragraphs(html), "more",
                     sb_json_count(depth - shown));
}

static json_t *nodes_json(struct sb_html *html, const struct sb_cause *cause)
{
    struct sb_string_pool *pool = &html->text.phrases;
    json_t *list = json_array();
    size_t shown = sb_html_limit(cause->nodes.count, html->limits.frames, &html->left_out.nodes);
    for (size_t i = 0; i < shown; i++) {
        const struct sb_graph_nodes *nodes = &cause->nodes.items[i];
        struct sb_cause_key key = {.origin = nodes->origin, .origin_kind = nodes->origin_kind};
        json_array_append_new(
            list, json_pack("{so so so}", "name",
                            sb_html_string(html, sb_kernel_phrase(pool, nodes->name)), "origin",
                            sb_html_string(html, key.origin ? sb_launch_phrase(pool, &key) : NULL),
                            "count", sb_json_count(nodes->count)));
    }
    return list;
}

static json_t *cause_json(struct sb_html *html, const struct sb_entry *entry,
                          const struct sb_cause_row *row, enum sb_grouping grouping)
{
    sb_write_cause_row(&html->text, entry, row, grouping);
    json_t *paragraphs = sb_html_take_paragraphs(html);
    size_t depth = sb_cause_is_awaited(row->key.kind) ? row->largest->stack_depth : 0;
    bool is_shortened = row->key.kind == SB_CAUSE_KERNEL || row->key.kind == SB_CAUSE_GRAPH;
    return json_pack("{ss so so so so so}", "kind", sb_cause_kind_name(row->key.kind), "ns",
                     sb_json_count(row->ns), "paragraphs", paragraphs, "wholeName",
                     sb_html_string(html, is_shortened ? row->key.name : NULL), "stack",
                     sb_html_stack(html, row->largest->stack, depth), "nodes",
                     nodes_json(html, row->largest));
}

static json_t *grouping_json(struct sb_html *html, const struct sb_entry *entry,
                             enum sb_grouping grouping, size_t *left_out)
{
    static const char *const titles[] = {
        [SB_GROUP_AUTOMATIC] = "Each cause",
        [SB_GROUP_BY_LINE] = "By line",
        [SB_GROUP_BY_KERNEL] = "By kernel",
        [SB_GROUP_BY_RANGE] = "By range",
    };
    struct sb_cause_rows rows = sb_roll_up(entry, grouping);
    size_t shown = sb_html_limit(rows.list.count, html->limits.causes, left_out);
    json_t *causes = json_array();
    uint64_t rest_ns = 0;
    for (size_t i = 0; i < rows.list.count; i++) {
        if (i < shown)
            json_array_append_new(causes, cause_json(html, entry, &rows.list.items[i], grouping));
        else
            rest_ns += rows.list.items[i].ns;
    }
    free(rows.list.items);
    return json_pack("{ss so so so}", "title", titles[grouping], "causes", causes, "more",
                     sb_json_count(rows.list.count - shown), "moreNs", sb_json_count(rest_ns));
}

static json_t *groupings_json(struct sb_html *html, const struct sb_entry *entry)
{
    enum sb_grouping asked = html->text.options.grouping;
    struct sb_cause_rows rows = sb_roll_up(entry, SB_GROUP_AUTOMATIC);
    bool has_ranges = false;
    bool has_lines = false; /* where one line launched them all, only names tell them apart */
    const struct sb_site *line = NULL;
    SB_EACH (row, rows.list) {
        has_ranges |= row->key.range != NULL;
        const struct sb_site *made_at = sb_made_at(&row->key);
        line = line ? line : made_at;
        has_lines |= made_at && made_at != line;
    }
    free(rows.list.items);
    if (asked != SB_GROUP_AUTOMATIC || rows.list.count <= MOST_UNGROUPED_ROWS)
        return json_pack("[o]", grouping_json(html, entry, asked, &html->left_out.causes));

    size_t counted_once = 0;
    json_t *by_line = grouping_json(html, entry, SB_GROUP_BY_LINE, &counted_once);
    json_t *by_kernel = grouping_json(html, entry, SB_GROUP_BY_KERNEL, &html->left_out.causes);
    json_t *groupings =
        has_lines ? json_pack("[oo]", by_line, by_kernel) : json_pack("[oo]", by_kernel, by_line);
    if (has_ranges)
        json_array_append_new(groupings,
                              grouping_json(html, entry, SB_GROUP_BY_RANGE, &counted_once));
    return groupings;
}

static json_t *summary_json(struct sb_html *html, const struct sb_entry *entry)
{
    struct sb_text *text = &html->text;
    struct sb_cause_rows rows = sb_roll_up(entry, SB_GROUP_BY_KERNEL);
    json_t *summary = json_null();
    if (rows.list.count) {
        const struct sb_cause_row *row = rows.list.items;
        bool awaited = sb_cause_is_awaited(row->key.kind);
        const char *launch =
            awaited && row->one_site ? sb_launch_phrase(&text->phrases, &row->key) : NULL;
        summary = json_pack("{so so ss sb}", "cause",
                            sb_html_string(html, sb_cause_phrase(&text->phrases, &row->key)),
                            "launch", sb_html_string(html, launch), "share",
                            sb_percent(row->ns, entry->shown_ns).text, "awaited", awaited);
    }
    free(rows.list.items);
    return summary;
}

/* A script's numbers hold 53 bits, so times count from the call's entry. */
static json_t *since(uint64_t at_ns, const struct sb_instance *instance)
{
    return json_integer((json_int_t)(at_ns - instance->at_ns));
}

static json_t *operation_json(struct sb_html *html, const struct sb_instance *instance,
                              const struct sb_path_item *operation)
{
    struct sb_text *text = &html->text;
    const struct sb_placement *placed = &operation->placement;
    const char *lane =
        SB_PHRASE(text, "GPU %u, stream %llu", placed->device, (unsigned long long)placed->stream);
    // clang-format off
    return json_pack("{ss so so sb ss so so so sb sb so so sb}",
        "kind", sb_cause_kind_name(operation->key.kind),
        "name", sb_html_string(html, sb_cause_phrase(&text->phrases, &operation->key)),
        "launch", sb_html_string(html, sb_launch_phrase(&text->phrases, &operation->key)),
        "hasOrigin", operation->key.origin != NULL,
        "lane", lane,
        "launchNs", since(placed->launch_at_ns, instance),
        "startNs", since(placed->start_at_ns, instance),
        "endNs", placed->has_end ? since(placed->end_at_ns, instance) : json_null(),
        "startSeen", placed->start_seen,
        "endSeen", placed->end_seen,
        "count", sb_json_count(operation->count),
        "ns", sb_json_count(operation->ns),
        "contender", operation->contender);
    // clang-format on
}

static json_t *timeline_json(struct sb_html *html, const struct sb_stall *stall,
                             const struct sb_instance *instance)
{
    json_t *operations = json_array();
    size_t shown = sb_html_limit(instance->timeline.count, html->limits.operations,
                                 &html->left_out.operations);
    for (size_t i = 0; i < shown; i++)
        json_array_append_new(operations,
                              operation_json(html, instance, &instance->timeline.items[i]));
    const char *thread =
        sb_thread_phrase(&html->text.phrases, html->text.result, instance->process, instance->tid);
    return json_pack("{so so so so so}", "call", sb_html_string(html, stall->call), "thread",
                     sb_html_string(html, thread), "atNs", sb_json_count(instance->at_ns), "ns",
                     sb_json_count(instance->ns), "operations", operations);
}

/* Those of whichever of its CUDA calls waited most. */
static json_t *timelines_json(struct sb_html *html, const struct sb_entry *entry)
{
    const struct sb_stall *waiter = entry->largest;
    SB_EACH (stall, entry->stalls)
        if (sb_awaited_ns(*stall) > sb_awaited_ns(waiter))
            waiter = *stall;
    json_t *timelines = json_array();
    SB_EACH (instance, waiter->worst)
        if (instance->timeline.count && json_array_size(timelines) < html->limits.causes)
            json_array_append_new(timelines, timeline_json(html, waiter, instance));
    return timelines;
}

json_t *sb_html_stall(struct sb_html *html, const struct sb_entry *entry)
{
    struct sb_text *text = &html->text;
    const struct sb_stall *stall = entry->largest;
    const char *function = stall->site->function && stall->site->line
                               ? sb_function_phrase(&text->phrases, stall->site->function)
                               : NULL;
    uint64_t longest_ns = 0;
    SB_EACH (part, entry->stalls)
        longest_ns = (*part)->max_ns > longest_ns ? (*part)->max_ns : longest_ns;
    sb_write_source(text, 0, stall->site);
    json_t *source = sb_html_take_paragraphs(html);
    sb_write_remarks(text, entry);
    json_t *remarks = sb_html_take_paragraphs(html);
    // clang-format off
    return json_pack("{so so so so so so so so so so so so so so}",
        "call", sb_html_string(html, sb_call_phrase(stall->call, stall->via)),
        "place", sb_html_string(html, sb_at(&text->phrases, stall->site)),
        "function", sb_html_string(html, function),
        "ns", sb_json_count(entry->shown_ns),
        "startupNs", sb_json_count(entry->by_kind_ns[SB_CAUSE_STARTUP]),
        "count", sb_json_count(entry->count),
        "longestNs", sb_json_count(longest_ns),
        "kinds", sb_html_kinds(entry->by_kind_ns),
        "summary", summary_json(html, entry),
        "source", source,
        "remarks", remarks,
        "stack", sb_html_stack(html, stall->stack, stall->stack_depth),
        "groupings", groupings_json(html, entry),
        "timelines", timelines_json(html, entry));
    // clang-format on
}
