#include "cuda/graphs/graph_bodies.h"

#include "core/base.h"

#include <stdlib.h>
#include <string.h>

struct conditional {
    CUgraphNode node;
    CUgraph graph;
    struct conditional *next;
    size_t body_count;
    CUgraph bodies[];
};

static pthread_mutex_t lock = SB_LOCK_INITIALIZER;
static struct conditional *conditionals; /* the newest first, as a handle may be reused */

void sb_graph_node_added(CUgraphNode node, CUgraph graph, const struct sb_node_parameters *given)
{
    if (given->type != SB_NODE_TYPE_CONDITIONAL || !given->conditional.bodies)
        return;
    size_t count = given->conditional.body_count;
    struct conditional *fresh = malloc(sizeof *fresh + count * sizeof(CUgraph));
    if (!fresh)
        return;
    *fresh = (struct conditional){.node = node, .graph = graph, .body_count = count};
    memcpy(fresh->bodies, given->conditional.bodies, count * sizeof(CUgraph));
    pthread_mutex_lock(&lock);
    fresh->next = conditionals;
    conditionals = fresh;
    pthread_mutex_unlock(&lock);
}

CUgraph sb_graph_body(CUgraph graph, CUgraphNode node, size_t index)
{
    pthread_mutex_lock(&lock);
    const struct conditional *known = conditionals;
    while (known && (known->node != node || known->graph != graph))
        known = known->next;
    CUgraph body = known && index < known->body_count ? known->bodies[index] : NULL;
    pthread_mutex_unlock(&lock);
    return body;
}

/* Moves the conditional nodes that are this node, or are in this graph, to the other list. */
static void move_locked(CUgraph graph, CUgraphNode node, struct conditional **gone)
{
    for (struct conditional **link = &conditionals; *link;) {
        struct conditional *known = *link;
        if (known->graph != graph && known->node != node) {
            link = &known->next;
            continue;
        }
        *link = known->next;
        known->next = *gone;
        *gone = known;
    }
}

static void forget(CUgraph graph, CUgraphNode node)
{
    struct conditional *gone = NULL;
    pthread_mutex_lock(&lock);
    move_locked(graph, node, &gone);
    while (gone) {
        struct conditional *outer = gone;
        gone = outer->next;
        for (size_t i = 0; i < outer->body_count; i++)
            move_locked(outer->bodies[i], NULL, &gone);
        free(outer);
    }
    pthread_mutex_unlock(&lock);
}

void sb_graph_bodies_forget(CUgraph graph)
{
    forget(graph, NULL);
}

void sb_graph_bodies_forget_node(CUgraphNode node)
{
    forget(NULL, node);
}
