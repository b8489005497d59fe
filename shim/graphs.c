#include "graphs.h"

#include "driver.h"
#include "events.h"
#include "handle_map.h"
#include "kernels.h"
#include "log.h"

#include <stdlib.h>
#include <string.h>

#define MAX_NESTING 16
#define MAX_KERNELS 256

/* Each kernel once, in the order of the graph's nodes, one on each line. */
struct listing {
    char text[SB_MAX_STRING_BYTES];
    size_t bytes;
    void *kernels[MAX_KERNELS];
    size_t kernel_count;
};

static struct sb_handle_map names = SB_HANDLE_MAP_INITIALIZER;

static void list_kernel(struct listing *listing, CUgraphNode node)
{
    CUDA_KERNEL_NODE_PARAMS_v2 parameters = {0};
    if (listing->kernel_count == MAX_KERNELS ||
        SB_DRIVER(node_kernel, node, &parameters) != CUDA_SUCCESS)
        return;
    void *kernel = parameters.func ? (void *)parameters.func : (void *)parameters.kern;
    for (size_t i = 0; i < listing->kernel_count; i++)
        if (listing->kernels[i] == kernel)
            return;
    listing->kernels[listing->kernel_count++] = kernel;

    const char *name = sb_kernel_ask_name(kernel);
    size_t bytes = name ? strlen(name) : 0;
    if (!bytes || listing->bytes + 1 + bytes > sizeof listing->text)
        return;
    if (listing->bytes)
        listing->text[listing->bytes++] = '\n';
    memcpy(listing->text + listing->bytes, name, bytes);
    listing->bytes += bytes;
}

static void list_graph(struct listing *listing, CUgraph graph, int depth)
{
    size_t count = 0;
    if (depth > MAX_NESTING || SB_DRIVER(graph_nodes, graph, NULL, &count) != CUDA_SUCCESS)
        return;
    CUgraphNode *nodes = count ? calloc(count, sizeof(CUgraphNode)) : NULL;
    if (!nodes || SB_DRIVER(graph_nodes, graph, nodes, &count) != CUDA_SUCCESS)
        count = 0;
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        CUgraph child = NULL;
        CUevent event = NULL;
        SB_DRIVER(node_type, nodes[i], &type);
        if (type == CU_GRAPH_NODE_TYPE_KERNEL)
            list_kernel(listing, nodes[i]);
        else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
                 SB_DRIVER(node_child, nodes[i], &child) == CUDA_SUCCESS)
            list_graph(listing, child, depth + 1);
        else if (type == CU_GRAPH_NODE_TYPE_EVENT_RECORD &&
                 SB_DRIVER(node_recorded_event, nodes[i], &event) == CUDA_SUCCESS)
            sb_event_is_shared(event);
    }
    free(nodes);
}

void sb_graph_learn(CUgraphExec exec, CUgraph graph)
{
    struct listing *listing = calloc(1, sizeof *listing);
    if (listing)
        list_graph(listing, graph, 0);
    bool has_kernels = listing && listing->bytes;
    sb_handle_map_set(&names, exec,
                      has_kernels ? sb_log_string_bytes(listing->text, listing->bytes) : 0);
    free(listing);
}

void sb_graph_forget(CUgraphExec exec)
{
    sb_handle_map_set(&names, exec, 0);
}

void sb_graph_launch(struct sb_call *call, CUgraphExec exec, CUstream stream)
{
    sb_on_stream(call, stream);
    call->entry.detail.subject.name_string = (uint32_t)sb_handle_map_get(&names, exec);
}
