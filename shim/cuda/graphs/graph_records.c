#include "cuda/graphs/graph_records.h"

#include "core/digest.h"
#include "core/log.h"
#include "cuda/kernels.h"

#include <stdlib.h>

/* Definitions are never dropped, and a program can launch a different graph each time. */
#define MAX_RECORDED_NODES (1U << 20)

#define KNOWN_NAMES 61

struct known_name {
    void *kernel;
    uint32_t string;
};

static struct sb_digest_table graphs;
static atomic_size_t recorded_nodes;

static uint32_t name_of(void *kernel, struct known_name *names)
{
    struct known_name *known = &names[(uintptr_t)kernel % KNOWN_NAMES];
    if (kernel && known->kernel != kernel)
        *known = (struct known_name){kernel, sb_log_string(sb_kernel_ask_name(kernel))};
    return kernel ? known->string : 0;
}

static enum sb_action action_of(const struct sb_listed_node *node)
{
    return node->is_disabled                         ? SB_ACTION_OTHER
           : node->type == CU_GRAPH_NODE_TYPE_KERNEL ? SB_ACTION_KERNEL
           : node->type == CU_GRAPH_NODE_TYPE_MEMCPY ? SB_ACTION_COPY
           : node->type == CU_GRAPH_NODE_TYPE_MEMSET ? SB_ACTION_MEMSET
           : node->type == CU_GRAPH_NODE_TYPE_HOST   ? SB_ACTION_CALLBACK
                                                     : SB_ACTION_OTHER;
}

static bool has_room_for(size_t count)
{
    static atomic_bool is_noted;
    if (atomic_fetch_add(&recorded_nodes, count) + count <= MAX_RECORDED_NODES)
        return true;
    if (!atomic_exchange(&is_noted, true))
        sb_log_note(SB_NOTE_TABLE_FULL, 0, "nodes in different graphs");
    return false;
}

static uint32_t define(const struct sb_graph_node *nodes, size_t count)
{
    uint32_t id = 0;
    for (size_t first = 0; first < count; first += SB_MAX_NODES_IN_RECORD) {
        size_t left = count - first;
        struct sb_graph_record record = {
            .earlier_part = id,
            .node_count = left < SB_MAX_NODES_IN_RECORD ? (uint16_t)left : SB_MAX_NODES_IN_RECORD,
            .is_part = left > SB_MAX_NODES_IN_RECORD,
        };
        id = sb_log_define(SB_RECORD_GRAPH, &record, sizeof record, nodes + first,
                           record.node_count * sizeof *nodes);
    }
    return id;
}

uint32_t sb_graph_record(const struct sb_node_list *list)
{
    struct sb_graph_node *nodes = list->count ? calloc(list->count, sizeof *nodes) : NULL;
    if (!nodes)
        return 0;
    struct known_name names[KNOWN_NAMES] = {0};
    size_t bodies_end = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct sb_listed_node *node = &list->items[i];
        nodes[i] = (struct sb_graph_node){
            .name_string = name_of(node->work.kernel, names),
            .stack = node->origin.stack,
            .forward_stack = node->origin.forward_stack,
            .action = action_of(node),
            .flags = (node->origin.is_captured ? SB_NODE_CAPTURED : 0) |
                     (i < bodies_end ? SB_NODE_CONDITIONAL : 0),
            .depth = node->depth,
        };
        if ((int)node->type == SB_NODE_TYPE_CONDITIONAL && i >= bodies_end)
            bodies_end = i + 1 + node->inner_count;
    }
    struct sb_digest digest = {0};
    sb_digest_add(&digest, nodes, list->count * sizeof *nodes);
    uint32_t id = sb_digest_find(&graphs, &digest);
    if (!id && has_room_for(list->count) && (id = define(nodes, list->count)))
        sb_digest_remember(&graphs, &digest, id);
    free(nodes);
    return id;
}
