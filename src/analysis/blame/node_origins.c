/* CUPTI's numbers have gaps where nodes were removed, and begin at an unknown one in a child graph.
 * So only their order is used, and only where a name has just as many activities as nodes. */
#include "analysis/blame/node_origins.h"

#include "analysis/input/descriptors.h"
#include "analysis/input/graph_nodes.h"

#include <stdlib.h>

static int by_name_and_number(const void *left, const void *right)
{
    const struct sb_activity *a = *(struct sb_activity *const *)left;
    const struct sb_activity *b = *(struct sb_activity *const *)right;
    int order = sb_order(SB_WORD(a->descriptor->key.name), SB_WORD(b->descriptor->key.name));
    return order ? order : sb_order(a->node, b->node);
}

static bool have_own_numbers(struct sb_activity *const *activities, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (activities[i]->node <= (i ? activities[i - 1]->node : 0))
            return false;
    return true;
}

/* The activities have one name. */
static void pair(struct sb_input *input, uint32_t graph, struct sb_activity **activities,
                 size_t count)
{
    const struct sb_namesakes *nodes =
        sb_nodes_named(input, graph, activities[0]->descriptor->key.name);
    if (!nodes ||
        (!nodes->have_one_origin && (nodes->has_conditional || nodes->all.count != count ||
                                     !have_own_numbers(activities, count))))
        return;
    for (size_t i = 0; i < count; i++)
        activities[i]->descriptor =
            sb_describe_paired_node(input, activities[i]->descriptor,
                                    nodes->all.items[nodes->have_one_origin ? 0 : i].node);
}

void sb_pair_graph_nodes(struct sb_tracker *tracker)
{
    SB_LIST(struct sb_activity *) sorted = {0};
    SB_EACH (held, tracker->timeline.ops) {
        struct sb_op *op = *held;
        if (!op->has_unpaired_nodes)
            continue;
        op->has_unpaired_nodes = false;
        sorted.count = 0;
        SB_EACH (activity, op->activities)
            *SB_APPEND(sorted) = activity;
        SB_SORT(sorted, by_name_and_number);
        for (size_t first = 0, end = 0; first < sorted.count; first = end) {
            const char *name = sorted.items[first]->descriptor->key.name;
            while (end < sorted.count && sorted.items[end]->descriptor->key.name == name)
                end++;
            pair(tracker->input, sorted.items[first]->descriptor->graph, sorted.items + first,
                 end - first);
        }
    }
    free((void *)sorted.items);
}
