/* Turns one process's ids into the result's interned names and sites, each once. */
#pragma once

#include "analysis/analysis.h"
#include "recording/definitions.h"
#include "support/index.h"

/* Operations of one kind and name, enqueued by one stack in one range. */
struct sb_source {
    struct sb_cause_key key;
    const char *via;
    const char *role;
    const char *const *kernels;
    uint32_t stack;
    bool communication;
};

struct sb_named_stack {
    bool has_origin;
    struct sb_origin origin;
    struct sb_frame *frames;
    size_t depth;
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
    SB_LIST(struct sb_named_range) ranges;
    SB_LIST(const char *) apis;
    SB_LIST(struct sb_source *) sources;
    struct sb_index source_index;
};

void sb_names_free(struct sb_names *names);

const char *sb_name_string(struct sb_names *names, uint32_t string);
struct sb_origin sb_name_origin(struct sb_names *names, uint32_t stack);
struct sb_named_range sb_name_range(struct sb_names *names, uint32_t range);

/* The runtime's name for the call where its stack shows one, else the driver's. */
const char *sb_name_call(struct sb_names *names, uint16_t api, uint32_t stack);

/* Yields the frames only if stacks were asked for. */
void sb_name_stack(struct sb_names *names, uint32_t stack, const struct sb_frame **frames,
                   size_t *depth);

/* "a.cu:31", or as much as is known. */
const char *sb_name_site(struct sb_names *names, const struct sb_site *site);

/* What a call enqueues. */
const struct sb_source *sb_name_source(struct sb_names *names, const struct sb_call_record *call);

/* One node of a launch of the graph. */
const struct sb_source *sb_name_node(struct sb_names *names, const struct sb_source *graph,
                                     const struct sb_span_record *span);

/* Whether `wanted` is a run of whole names within the path. */
bool sb_range_path_has(const char *path, const char *wanted);
