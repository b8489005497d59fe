#include "analysis/input/graph_nodes.h"

#include "analysis/input/names.h"
#include "analysis/input/origins.h"
#include "support/times.h"

#include <stdlib.h>

const char *sb_name_node(struct sb_input *input, enum sb_action action, uint32_t name_string)
{
    if (action == SB_ACTION_KERNEL)
        return sb_name_kernel(input, name_string);
    return sb_intern(&input->result->strings, action == SB_ACTION_COPY     ? "copy node"
                                              : action == SB_ACTION_MEMSET ? "memset node"
                                                                           : "host node");
}

void sb_set_node_origin(struct sb_input *input, struct sb_op_descriptor *descriptor,
                        const struct sb_graph_node *node)
{
    if (node->forward_stack)
        sb_set_forward_origin(input, descriptor, node->stack, node->forward_stack);
    else if (node->stack)
        sb_set_graph_origin(input, descriptor, node->stack,
                            node->flags & SB_NODE_CAPTURED ? SB_ORIGIN_CAPTURED : SB_ORIGIN_ADDED);
}

static bool does_work(const struct sb_graph_node *node)
{
    return node->action == SB_ACTION_KERNEL || node->action == SB_ACTION_COPY ||
           node->action == SB_ACTION_MEMSET || node->action == SB_ACTION_CALLBACK;
}

struct counted {
    struct sb_graph_nodes nodes;
    size_t position;
};

static int most_first(const void *left, const void *right)
{
    const struct counted *a = left, *b = right;
    int order = sb_order(b->nodes.count, a->nodes.count);
    return order ? order : sb_order(a->position, b->position);
}

static struct sb_node_rows count_nodes(struct sb_input *input, const struct sb_graph *graph)
{
    SB_LIST(struct counted) all = {0};
    struct sb_index index = {0};
    SB_EACH (node, graph->nodes) {
        if (!does_work(node))
            continue;
        struct sb_op_descriptor made = {0};
        sb_set_node_origin(input, &made, node);
        const char *name = sb_name_node(input, node->action, node->name_string);
        struct counted *counted = SB_ITEM_FOR(
            &index, SB_KEY(SB_WORD(name), SB_WORD(made.key.origin), made.key.origin_kind), all);
        if (!counted->nodes.count)
            *counted = (struct counted){
                {name, made.key.origin, made.key.origin_kind, made.origin_operator, 0}, all.count};
        counted->nodes.count++;
    }
    sb_index_clear(&index);
    SB_SORT(all, most_first);
    struct sb_graph_nodes *items = sb_allocate(all.count * sizeof *items);
    *SB_APPEND(input->result->allocations) = items;
    for (size_t i = 0; i < all.count; i++)
        items[i] = all.items[i].nodes;
    free(all.items);
    return (struct sb_node_rows){items, all.count};
}

void sb_list_graph_nodes(struct sb_input *input, struct sb_op_descriptor *launch)
{
    if (!launch->graph)
        return;
    struct sb_named_graph *named = SB_ITEM_AT(input->names.graphs, launch->graph);
    if (!named->rows.items)
        named->rows = count_nodes(input, &input->definitions->graphs.items[launch->graph]);
    launch->nodes = named->rows;
}

static bool have_one_origin(struct sb_input *input, const struct sb_graph_node *one,
                            const struct sb_graph_node *other)
{
    struct sb_op_descriptor made[2] = {0};
    sb_set_node_origin(input, &made[0], one);
    sb_set_node_origin(input, &made[1], other);
    return made[0].key.origin == made[1].key.origin &&
           made[0].key.origin_kind == made[1].key.origin_kind;
}

/* The driver numbers a graph's own nodes, and then goes through its children in the same way. */
static int by_number(const void *left, const void *right)
{
    const struct sb_namesake *a = left, *b = right;
    int order = sb_order(SB_WORD(a->first_sibling), SB_WORD(b->first_sibling));
    return order ? order : sb_order(SB_WORD(a->node), SB_WORD(b->node));
}

static void index_names(struct sb_input *input, uint32_t graph)
{
    struct sb_name_cache *names = &input->names;
    size_t first = names->namesakes.count;
    const struct sb_graph_node *first_at_depth[UINT8_MAX + 1] = {0};
    int depth = -1;
    SB_EACH (node, input->definitions->graphs.items[graph].nodes) {
        if (node->depth > depth)
            first_at_depth[node->depth] = node;
        depth = node->depth;
        if (!does_work(node))
            continue;
        const char *name = sb_name_node(input, node->action, node->name_string);
        struct sb_namesakes *same =
            SB_ITEM_FOR(&names->namesake_index, SB_KEY(graph, SB_WORD(name)), names->namesakes);
        same->have_one_origin =
            !same->all.count ||
            (same->have_one_origin && have_one_origin(input, same->all.items[0].node, node));
        same->has_conditional |= node->flags & SB_NODE_CONDITIONAL;
        *SB_APPEND(same->all) = (struct sb_namesake){node, first_at_depth[depth]};
    }
    for (size_t i = first; i < names->namesakes.count; i++)
        SB_SORT(names->namesakes.items[i].all, by_number);
}

const struct sb_namesakes *sb_nodes_named(struct sb_input *input, uint32_t graph, const char *name)
{
    struct sb_named_graph *named = SB_ITEM_AT(input->names.graphs, graph);
    if (!named->has_names)
        index_names(input, graph);
    named->has_names = true;
    size_t number = 0;
    return sb_index_find(&input->names.namesake_index, SB_KEY(graph, SB_WORD(name)), &number)
               ? &input->names.namesakes.items[number]
               : NULL;
}
