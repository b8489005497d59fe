/* Turns one process's ids into the result's interned names and sites, each once. */
#pragma once

#include "analysis/input/input.h"
#include "analysis/input/observer.h"
#include "result/call_table.h"

struct sb_named_range {
    const char *path;
    bool selected;
};

void sb_names_free(struct sb_input *input);

const char *sb_name_string(struct sb_input *input, uint32_t string);
const char *sb_name_kernel(struct sb_input *input, uint32_t string);
struct sb_origin sb_name_origin(struct sb_input *input, uint32_t stack);

/* The line inside a library that made a call, or that made the work, as an item with that time. */
struct sb_inner_line sb_name_inner(struct sb_input *input, uint32_t stack, uint64_t ns);
struct sb_inner_line sb_name_inner_of_op(struct sb_input *input,
                                         const struct sb_op_descriptor *descriptor, uint64_t ns);

/* Returns an id for the ranges around a call, and for whether --range selects it; 0 for none. */
uint32_t sb_name_range_of_call(struct sb_input *input, const struct sb_label_list *list,
                               bool is_selected, const struct sb_call_record *call);
struct sb_named_range sb_name_range(const struct sb_input *input, uint32_t range);

/* Whether the report's filters let through a call of that range and those times. */
static inline bool sb_filters_select(const struct sb_input *input, uint32_t range,
                                     uint64_t entry_ns, uint64_t return_ns)
{
    return return_ns >= input->from_ns && entry_ns < input->to_ns &&
           sb_name_range(input, range).selected;
}

/* Gives the ranges and descriptors that were named earlier the labels that they would get now. */
void sb_names_catch_up(struct sb_input *input);

/* The runtime's name for the call where its stack shows one, else the driver's. */
const char *sb_name_call(struct sb_input *input, uint16_t api, uint32_t stack);

/* The call table's flags for a driver call, and for the runtime call that a stack shows. */
uint32_t sb_api_traits(struct sb_input *input, uint16_t api);
uint32_t sb_runtime_traits(struct sb_input *input, uint32_t stack);

/* Yields the frames only if stacks were asked for. */
void sb_name_stack(struct sb_input *input, uint32_t stack, const struct sb_frame **frames,
                   size_t *depth);

/* "a.cu:31", or as much as is known. */
const char *sb_name_site(struct sb_input *input, const struct sb_site *site);

/* A thread, as an observer is told of it. */
struct sb_seen_thread sb_seen_thread_of(struct sb_input *input, uint32_t thread);

/* Tells apart the operations that one call from one stack enqueues. */
uint64_t sb_what_is_enqueued(const struct sb_input *input, const struct sb_call_record *call);
