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

enum sb_action sb_action_of_activity(const struct sb_activity_record *activity)
{
    return activity->kind == SB_ACTIVITY_KERNEL ? SB_ACTION_KERNEL
           : activity->kind == SB_ACTIVITY_COPY ? SB_ACTION_COPY
                                                : SB_ACTION_MEMSET;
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

/* Leads from each name to a node of that name, or to NULL if they come from different lines. */
static void index_names(struct sb_input *input, uint32_t graph)
{
    struct sb_name_cache *names = &input->names;
    SB_EACH (node, input->definitions->graphs.items[graph].nodes) {
        size_t known = names->named_nodes.count;
        const struct sb_graph_node **first = SB_ITEM_FOR(
            &names->node_index, SB_KEY(graph, node->action, node->name_string), names->named_nodes);
        if (names->named_nodes.count > known)
            *first = node;
        else if (*first && !have_one_origin(input, *first, node))
            *first = NULL;
    }
}

const struct sb_graph_node *sb_find_graph_node(struct sb_input *input, uint32_t graph,
                                               const struct sb_activity_record *activity)
{
    const struct sb_graph *defined = &input->definitions->graphs.items[graph];
    enum sb_action action = sb_action_of_activity(activity);
    uint32_t name_string = action == SB_ACTION_KERNEL ? activity->detail.launch.name_string : 0;
    if (activity->node && activity->node <= defined->nodes.count) {
        const struct sb_graph_node *node = &defined->nodes.items[activity->node - 1];
        if (node->action == action && node->name_string == name_string)
            return node;
    }
    struct sb_named_graph *named = SB_ITEM_AT(input->names.graphs, graph);
    if (!named->has_names)
        index_names(input, graph);
    named->has_names = true;
    size_t number = 0;
    return sb_index_find(&input->names.node_index, SB_KEY(graph, action, name_string), &number)
               ? input->names.named_nodes.items[number]
               : NULL;
}
