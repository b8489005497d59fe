/* What names.c has worked out about one process's ids, so that it does so only once for each. */
#pragma once

#include "analysis/ranges/paths.h"
#include "result/result.h"
#include "support/index.h"

/* Operations of one kind, name and origin, enqueued by one stack in one range. */
struct sb_op_descriptor {
    struct sb_cause_key key;
    const char *via;
    const char *role;
    const char *const *kernels;
    uint32_t stack;
    uint32_t range;
    bool communication;
    /* With key.origin: the stack there, and the operator that it called, such as "aten::addmm". */
    uint32_t origin_stack;
    const char *origin_operator; /* NULL if the stack shows none */
    bool is_backward;            /* origin_stack is that of a forward pass */
    uint32_t call_stack;         /* of the launch, or of the call that captured or added the node */
    uint32_t graph;              /* its definition, or 0 */
    struct sb_node_rows nodes;   /* or a group's launches */
    /* Of a group of launches that ran long: each different one, of which `last` ended it. */
    struct {
        const struct sb_op_descriptor *const *items;
        size_t count;
    } members;
    const struct sb_op_descriptor *last;
};

struct sb_named_stack {
    bool has_origin;
    struct sb_origin origin;
    uint32_t runtime_traits;
    bool has_autograd;
    struct sb_autograd_frames autograd;
    struct sb_frame *frames;
    size_t depth;
};

struct sb_namesake {
    const struct sb_graph_node *node;
    const struct sb_graph_node *first_sibling; /* in its own graph, which may be a child */
};

/* A graph's nodes of one name. */
struct sb_namesakes {
    SB_LIST(struct sb_namesake) all; /* in the order of CUPTI's numbers */
    bool have_one_origin;
    bool has_conditional; /* one may run any number of times */
};

struct sb_named_graph {
    struct sb_node_rows rows;
    bool has_names; /* in namesake_index */
};

struct sb_named_api {
    const char *name;
    uint32_t traits;
};

struct sb_name_cache {
    SB_LIST(struct sb_named_stack) stacks;
    SB_LIST(struct sb_named_api) apis;
    SB_LIST(struct sb_op_descriptor *) descriptors;
    struct sb_index descriptor_index;
    SB_LIST(struct sb_named_graph) graphs;
    SB_LIST(struct sb_namesakes) namesakes;
    struct sb_index namesake_index;

    struct sb_range_labels labels;
    struct sb_range_paths *job_paths;
    SB_LIST(const struct sb_range_path *) paths;
    uint64_t path_generation; /* the labels', when the paths last caught up with them */
    struct sb_index path_index;
    size_t path_uses;
};
