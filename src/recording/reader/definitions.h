/* What one process's recording has defined so far. The reader fills it in and checks every id, so
 * an id from a record is always in range. Item 0 of each list is empty and stands for none. */
#pragma once

#include "recording/format.h"
#include "recording/nccl_records.h"
#include "support/memory.h"

struct sb_stack {
    struct sb_native_frame *native;
    struct sb_python_frame *python;
    uint32_t native_count;
    uint32_t python_count;
    uint32_t outer; /* see sb_stack_tail */
};

struct sb_graph {
    SB_LIST(struct sb_graph_node) nodes;
    bool is_part; /* a later record of the same graph takes its nodes over */
};

struct sb_definitions {
    struct sb_process_record process;
    SB_LIST(char *) strings; /* terminated; item 0 is NULL */
    SB_LIST(struct sb_module_record) modules;
    SB_LIST(struct sb_source_record) sources; /* by file_string, up to the last that has one */
    SB_LIST(struct sb_stack) stacks;
    SB_LIST(struct sb_graph) graphs;
    SB_LIST(struct sb_thread_record) threads;
    SB_LIST(struct sb_api_record) apis;
    SB_LIST(struct sb_context_record) contexts;
    SB_LIST(struct sb_stream_record) streams;
    SB_LIST(struct sb_range_record) ranges;
    SB_LIST(struct sb_communicator_record) communicators;
};

void sb_definitions_init(struct sb_definitions *definitions);
void sb_definitions_free(struct sb_definitions *definitions);

/* Keeps a definition or process record and returns NULL, or else returns what is wrong with it. */
const char *sb_definitions_add(struct sb_definitions *definitions, enum sb_record_type type,
                               const uint8_t *record, size_t bytes);

/* Copies a record into its struct, with zeros for the fields that it leaves out. */
void sb_widen_record(void *out, size_t out_bytes, const uint8_t *record, size_t bytes);

static inline const char *sb_string(const struct sb_definitions *definitions, uint32_t id)
{
    return definitions->strings.items[id];
}
