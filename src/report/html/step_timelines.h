/* The calls, operations and idle time of the steps that the page can open. Which steps those are is
 * known only from a result, so a second analysis of each of their processes tells of them. */
#pragma once

#include "analysis/input/observer.h"
#include "support/index.h"

/* A call, an operation or a stretch of idle time, or several short ones in a row. */
struct sb_step_block {
    uint64_t from_ns; /* from the step's start */
    uint64_t to_ns;
    uint64_t busy_ns;
    uint64_t longest_ns;
    uint32_t count;
    uint32_t label; /* of the longest */
};

typedef SB_LIST(struct sb_step_block) sb_step_blocks;

struct sb_block_label {
    const char *style; /* a class of the page */
    const char *text;
};

enum sb_row_kind {
    SB_ROW_CALLS,
    SB_ROW_IDLE,
    SB_ROW_STREAM,
};

struct sb_row_label {
    enum sb_row_kind kind;
    const char *text;
};

enum sb_step_detail {
    SB_DETAIL_UNREAD, /* no analysis told of it */
    SB_DETAIL_DROPPED,
    SB_DETAIL_READ,
};

struct sb_step_row {
    uint32_t label;
    sb_step_blocks blocks;
};

struct sb_step_timeline {
    size_t process;
    uint64_t index;
    uint64_t at_ns;
    uint64_t ns;
    bool is_slow;
    enum sb_step_detail detail;
    bool is_partial;   /* it had more rows, or more overlapping blocks, than are kept */
    size_t resolution; /* blocks shorter than one part in this many of the step are joined */
    SB_LIST(struct sb_step_row) rows;
};

struct sb_step_timelines {
    SB_LIST(struct sb_step_timeline) steps; /* by process, then in order */
    SB_LIST(struct sb_block_label) block_labels;
    SB_LIST(struct sb_row_label) row_labels;

    const struct sb_result *result;
    size_t process; /* that is being read, whose steps are those from `first` to before `end` */
    size_t first;
    size_t end;
    size_t namesakes_to_skip; /* earlier processes with the same host and pid */
    bool is_listening;
    uint64_t start_ns;
    struct sb_index index;
    struct sb_string_pool strings;
};

/* The result must have steps, and outlive the timelines. */
struct sb_step_timelines *sb_step_timelines_new(const struct sb_result *result);
struct sb_observer sb_step_timelines_observer(struct sb_step_timelines *timelines);

/* The next process to analyse with that observer, or NULL. */
const struct sb_process *sb_step_timelines_next(struct sb_step_timelines *timelines);

/* Takes the result of that analysis. */
void sb_step_timelines_take(struct sb_step_timelines *timelines, const struct sb_result *second);
void sb_step_timelines_free(struct sb_step_timelines *timelines);

/* Sorts the blocks, and joins the short ones that begin in the same part of the step. */
void sb_join_short_blocks(sb_step_blocks *blocks, uint64_t step_ns, size_t resolution);
