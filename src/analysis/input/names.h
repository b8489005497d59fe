/* Turns one process's ids into the result's interned names and sites, each once. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/ranges/paths.h"
#include "recording/definitions.h"
#include "result/call_table.h"
#include "support/index.h"

/* Operations of one kind and name, enqueued by one stack in one range. */
struct sb_op_descriptor {
    struct sb_cause_key key;
    const char *via;
    const char *role;
    const char *const *kernels;
    uint32_t stack;
    uint32_t range;
    bool communication;
};

struct sb_named_stack {
    bool has_origin;
    struct sb_origin origin;
    uint32_t runtime_traits;
    struct sb_frame *frames;
    size_t depth;
};

struct sb_named_api {
    const char *name;
    uint32_t traits;
};

struct sb_named_range {
    const char *path;
    bool selected;
};

struct sb_names {
    const struct sb_definitions *definitions;
    const struct sb_analysis_options *options;
    struct sb_result *result;
    SB_LIST(struct sb_named_stack) stacks;
    SB_LIST(struct sb_named_api) apis;
    SB_LIST(struct sb_op_descriptor *) descriptors;
    struct sb_index descriptor_index;

    struct sb_range_labels labels;
    struct sb_range_paths *job_paths;
    SB_LIST(const struct sb_range_path *) paths;
    uint64_t path_generation; /* the labels', when the paths last caught up with them */
    struct sb_index path_index;
    size_t path_uses;
};

void sb_names_free(struct sb_names *names);

const char *sb_name_string(struct sb_names *names, uint32_t string);
struct sb_origin sb_name_origin(struct sb_names *names, uint32_t stack);

/* Returns an id for the ranges around a call, and for whether --range selects it; 0 for none. */
uint32_t sb_name_range_of_call(struct sb_names *names, const struct sb_label_list *list,
                               bool is_selected, const struct sb_call_record *call);
struct sb_named_range sb_name_range(const struct sb_names *names, uint32_t range);

/* Gives the ranges and descriptors that were named earlier the labels that they would get now. */
void sb_names_catch_up(struct sb_names *names);

/* The runtime's name for the call where its stack shows one, else the driver's. */
const char *sb_name_call(struct sb_names *names, uint16_t api, uint32_t stack);

/* The call table's flags for a driver call, and for the runtime call that a stack shows. */
uint32_t sb_api_traits(struct sb_names *names, uint16_t api);
uint32_t sb_runtime_traits(struct sb_names *names, uint32_t stack);

/* Yields the frames only if stacks were asked for. */
void sb_name_stack(struct sb_names *names, uint32_t stack, const struct sb_frame **frames,
                   size_t *depth);

/* "a.cu:31", or as much as is known. */
const char *sb_name_site(struct sb_names *names, const struct sb_site *site);

/* What a call enqueues. */
const struct sb_op_descriptor *sb_describe_op(struct sb_names *names,
                                              const struct sb_call_record *call);

/* One node of a launch of the graph. */
const struct sb_op_descriptor *sb_describe_node(struct sb_names *names,
                                                const struct sb_op_descriptor *graph,
                                                const struct sb_activity_record *activity);
