#include "cuda/graphs/graphs.h"

#include "core/handle_map.h"
#include "core/log.h"
#include "cuda/events.h"
#include "cuda/graphs/graph_records.h"
#include "cuda/kernels.h"

#include <stdlib.h>
#include <string.h>

#define MAX_KERNELS 256

/* A summary packs the ids of a graph's name and of its nodes with its launches' flags. */
#define SUMMARY_NODES_SHIFT 24
#define SUMMARY_FLAGS_SHIFT 48
#define SUMMARY_ID_MASK (SB_MAX_DEFINITIONS - 1)
#define SUMMARY_IS_CURRENT (1ULL << 63)

struct node {
    struct sb_listed_node listed;
    UT_hash_handle hh;
};

struct executable {
    CUgraphExec handle;
    UT_hash_handle hh;
    struct node *by_handle; /* made by the first change to one node, as most graphs have none */
    size_t node_count;
    struct node nodes[];
};

/* Each kernel once, in the order of the graph's nodes. */
struct contents {
    void *kernels[MAX_KERNELS];
    size_t kernel_count;
    uint16_t call_flags;
};

static pthread_mutex_t lock = SB_LOCK_INITIALIZER;
static struct executable *executables;

/* A program may change thousands of nodes between launches, so a change only drops the summary. */
static struct sb_handle_map summaries = SB_HANDLE_MAP_INITIALIZER;

static struct executable *find_locked(CUgraphExec exec)
{
    struct executable *executable = NULL;
    HASH_FIND_PTR(executables, &exec, executable);
    return executable;
}

static struct node *find_node_locked(CUgraphExec exec, CUgraphNode handle)
{
    struct executable *executable = find_locked(exec);
    if (!executable)
        return NULL;
    if (!executable->by_handle)
        for (size_t i = 0; i < executable->node_count; i++)
            HASH_ADD_PTR(executable->by_handle, listed.handle, &executable->nodes[i]);
    struct node *node = NULL;
    HASH_FIND_PTR(executable->by_handle, &handle, node);
    return node;
}

static void include(struct contents *contents, struct sb_node_work work)
{
    contents->call_flags |= work.call_flags;
    if (!work.kernel || contents->kernel_count == MAX_KERNELS)
        return;
    for (size_t i = 0; i < contents->kernel_count; i++)
        if (contents->kernels[i] == work.kernel)
            return;
    contents->kernels[contents->kernel_count++] = work.kernel;
}

/* One kernel on each line. */
static uint32_t name_string(const struct contents *contents)
{
    char *text = malloc(SB_MAX_STRING_BYTES);
    size_t bytes = 0;
    for (size_t i = 0; text && i < contents->kernel_count; i++) {
        const char *name = sb_kernel_ask_name(contents->kernels[i]);
        size_t name_bytes = name ? strlen(name) : 0;
        if (!name_bytes || bytes + 1 + name_bytes > SB_MAX_STRING_BYTES)
            continue;
        if (bytes)
            text[bytes++] = '\n';
        memcpy(text + bytes, name, name_bytes);
        bytes += name_bytes;
    }
    uint32_t id = bytes ? sb_log_string_bytes(text, bytes) : 0;
    free(text);
    return id;
}

/* The driver is asked for names, so the nodes are taken out from under the lock. */
static struct sb_node_list copy_nodes(CUgraphExec exec)
{
    struct sb_node_list list = {0};
    pthread_mutex_lock(&lock);
    const struct executable *executable = find_locked(exec);
    if (executable && (list.items = calloc(executable->node_count + 1, sizeof *list.items)))
        for (; list.count < executable->node_count; list.count++)
            list.items[list.count] = executable->nodes[list.count].listed;
    pthread_mutex_unlock(&lock);
    return list;
}

SB_APART static uint64_t summarize(CUgraphExec exec)
{
    struct sb_node_list list = copy_nodes(exec);
    if (!list.items)
        return 0;
    struct contents contents = {0};
    for (size_t i = 0; i < list.count; i++)
        if (!list.items[i].is_disabled)
            include(&contents, list.items[i].work);
    uint64_t summary = SUMMARY_IS_CURRENT | (uint64_t)contents.call_flags << SUMMARY_FLAGS_SHIFT |
                       (uint64_t)sb_graph_record(&list) << SUMMARY_NODES_SHIFT |
                       name_string(&contents);
    free(list.items);
    sb_handle_map_set(&summaries, exec, summary);
    return summary;
}

void sb_graph_forget(CUgraphExec exec)
{
    pthread_mutex_lock(&lock);
    struct executable *executable = find_locked(exec);
    if (executable) {
        HASH_DEL(executables, executable);
        HASH_CLEAR(hh, executable->by_handle);
    }
    pthread_mutex_unlock(&lock);
    free(executable);
    sb_handle_map_set(&summaries, exec, 0);
}

static void add(CUgraphExec exec, const struct sb_node_list *list)
{
    /* One that ended with its context may have had the same handle. */
    sb_graph_forget(exec);
    struct executable *fresh = calloc(1, sizeof *fresh + list->count * sizeof *fresh->nodes);
    if (!fresh)
        return;
    fresh->handle = exec;
    fresh->node_count = list->count;
    for (size_t i = 0; i < list->count; i++)
        fresh->nodes[i].listed = list->items[i];
    pthread_mutex_lock(&lock);
    HASH_ADD_PTR(executables, handle, fresh);
    bool is_added = fresh->hh.tbl;
    pthread_mutex_unlock(&lock);
    if (is_added)
        summarize(exec);
    else
        free(fresh);
}

void sb_graph_instantiated(CUgraphExec exec, CUgraph graph)
{
    struct sb_node_list list = sb_graph_nodes(graph);
    add(exec, &list);
    free(list.items);
}

static void set_work_locked(CUgraphExec exec, struct node *node, struct sb_node_work work)
{
    if (node->listed.work.kernel != work.kernel || node->listed.work.call_flags != work.call_flags)
        sb_handle_map_set(&summaries, exec, 0);
    node->listed.work = work;
}

/* An update needs a graph that was built in the same way, so its nodes are paired by their order.
 * They keep their first handles, and stay disabled if they were. */
static void pair_locked(CUgraphExec exec, struct node *nodes, const struct sb_node_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct sb_node_origin *known = &nodes[i].listed.origin;
        struct sb_node_origin given = list->items[i].origin;
        if (known->stack != given.stack || known->forward_stack != given.forward_stack)
            sb_handle_map_set(&summaries, exec, 0);
        *known = given;
        set_work_locked(exec, &nodes[i], list->items[i].work);
    }
}

void sb_graph_updated(CUgraphExec exec, CUgraph graph)
{
    struct sb_node_list list = sb_graph_nodes(graph);
    pthread_mutex_lock(&lock);
    struct executable *executable = find_locked(exec);
    bool fits = executable && executable->node_count == list.count;
    if (fits)
        pair_locked(exec, executable->nodes, &list);
    pthread_mutex_unlock(&lock);
    if (!fits)
        add(exec, &list);
    free(list.items);
}

void sb_graph_child_updated(CUgraphExec exec, CUgraphNode node, CUgraph child)
{
    struct sb_node_list list = sb_graph_nodes(child);
    pthread_mutex_lock(&lock);
    struct node *known = find_node_locked(exec, node);
    if (known && known->listed.inner_count == list.count)
        pair_locked(exec, known + 1, &list);
    pthread_mutex_unlock(&lock);
    free(list.items);
}

void sb_graph_work_updated(CUgraphExec exec, CUgraphNode node, struct sb_node_work work)
{
    pthread_mutex_lock(&lock);
    struct node *known = find_node_locked(exec, node);
    if (known)
        set_work_locked(exec, known, work);
    pthread_mutex_unlock(&lock);
}

void sb_graph_node_updated(CUgraphExec exec, CUgraphNode node,
                           const struct sb_node_parameters *given)
{
    if (given->type == CU_GRAPH_NODE_TYPE_KERNEL)
        sb_graph_work_updated(exec, node, sb_kernel_node_work(&given->kernel));
    else if (given->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        sb_graph_work_updated(exec, node, sb_copy_node_work(&given->copy.shape));
    else if (given->type == CU_GRAPH_NODE_TYPE_GRAPH)
        sb_graph_child_updated(exec, node, given->child);
    else if (given->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD)
        sb_event_is_shared(given->event);
}

void sb_graph_node_enabled(CUgraphExec exec, CUgraphNode node, bool is_enabled)
{
    pthread_mutex_lock(&lock);
    struct node *known = find_node_locked(exec, node);
    if (known && known->listed.is_disabled == is_enabled) {
        known->listed.is_disabled = !is_enabled;
        sb_handle_map_set(&summaries, exec, 0);
    }
    pthread_mutex_unlock(&lock);
}

void sb_graph_each_capture(CUgraphExec exec, void (*visit)(const struct sb_nccl_capture *capture))
{
    pthread_mutex_lock(&lock);
    const struct executable *executable = find_locked(exec);
    for (size_t i = 0; executable && i < executable->node_count; i++) {
        const struct sb_listed_node *node = &executable->nodes[i].listed;
        /* Any other kind may have the handle of a node that a failed capture freed. */
        if (node->origin.nccl && node->type == CU_GRAPH_NODE_TYPE_KERNEL && !node->is_disabled)
            visit(node->origin.nccl);
    }
    pthread_mutex_unlock(&lock);
}

void sb_graph_launch(struct sb_hooked_call *call, CUgraphExec exec, CUstream stream)
{
    sb_on_stream(call, stream);
    uint64_t summary = sb_handle_map_get(&summaries, exec);
    if (!summary)
        summary = summarize(exec);
    call->entry.detail.subject.name_string = summary & SUMMARY_ID_MASK;
    call->entry.detail.subject.handle = summary >> SUMMARY_NODES_SHIFT & SUMMARY_ID_MASK;
    call->entry.flags |= (uint16_t)((summary & ~SUMMARY_IS_CURRENT) >> SUMMARY_FLAGS_SHIFT);
}
