/* A call whose time has been split into causes. */
#pragma once

#include "analysis/operations/call.h"

struct sb_part_bystander {
    struct sb_bystander who;
    size_t part;
    bool is_suspect;
};

/* One stretch of one call's time, with one cause. */
struct sb_part {
    struct sb_cause_key key;
    uint64_t ns;
    const struct sb_op_descriptor *descriptor; /* NULL for the call's own time */
    const char *why;
    bool estimated;
    bool ambiguous;
    bool in_graph;
    bool has_geometry;
    struct sb_geometry geometry;
    uint64_t queued_ns;
    uint32_t sharing_streams; /* as its operation's */
    struct sb_holder holder;  /* if its kind is SB_CAUSE_THREAD */
    uint64_t migration_ns;
    struct sb_copies copy;
    struct sb_placement placement; /* if it has a descriptor */
};

/* A call as the user wrote it, which may be several of the driver's, with parts that add up
 * to it. */
struct sb_blamed {
    uint32_t thread;
    uint32_t stack;
    const char *call;
    const char *range;
    uint64_t entry_ns;
    uint64_t ns;
    bool failed;
    uint64_t polls;
    uint64_t bytes; /* that it copied, set or allocated */
    SB_LIST(struct sb_copies) copies;
    SB_LIST(struct sb_part) parts;
    SB_LIST(struct sb_part_bystander) bystanders;
    struct sb_path_item contenders[6]; /* those that overlapped its shares for longest */
    size_t contender_count;
};
