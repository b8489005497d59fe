/* What the page shows, as JSON for its script. The wording is the text report's: its sections write
 * their paragraphs here instead of to a terminal. */
#pragma once

#include "report/text/text.h"

#include <jansson.h>

/* How many of each thing to show. */
struct sb_html_limits {
    size_t stall_bytes; /* of their JSON, after which no more stalls are added */
    size_t causes;      /* of each stall, in each grouping */
    size_t frames;      /* of each stack */
    size_t operations;  /* of each timeline */
    size_t processes;
    size_t paragraphs;  /* of each section */
    size_t step_blocks; /* in all timelines of steps together */
};

struct sb_html_left_out {
    size_t causes;
    size_t frames;
    size_t operations;
    size_t processes;
    size_t paragraphs;
    size_t idle_stacks;
    size_t step_timelines;
    size_t kernel_rows;
    size_t nodes;
    size_t text_ends;
};

struct sb_html {
    struct sb_text text;
    const struct sb_step_timelines *step_timelines; /* NULL for a saved report */
    struct sb_html_limits limits;
    struct sb_html_left_out left_out;
    bool dropped_last;  /* the latest paragraph found no room */
    json_t *paragraphs; /* those written since they were last taken */
};

/* Each function that returns JSON returns a new reference. */
json_t *sb_html_content(const struct sb_result *result, const struct sb_report_options *options,
                        struct sb_html_limits limits);
json_t *sb_html_stall(struct sb_html *html, const struct sb_entry *entry);
json_t *sb_html_stack(struct sb_html *html, const struct sb_frame *frames, size_t depth);

/* Words for the classes of the account's parts, and of what a host thread did. */
json_t *sb_html_idle_names(struct sb_html *html);
json_t *sb_html_account(struct sb_html *html, const struct sb_process *process); /* or NULL */
json_t *sb_html_idle_lines(struct sb_html *html);
json_t *sb_html_idle_stacks(struct sb_html *html);
json_t *sb_html_gaps(struct sb_html *html);

/* Each is null if the result has none. */
json_t *sb_html_steps(struct sb_html *html);
json_t *sb_html_kernels(struct sb_html *html);
json_t *sb_html_rank_waits(struct sb_html *html);

/* Diverts the text report's paragraphs, until the end of `html`. */
void sb_html_divert(struct sb_html *html);

/* Each has an `indent`, `spans` of [style, text], and perhaps a `time` or a source `line`. */
json_t *sb_html_take_paragraphs(struct sb_html *html);

/* Printable, and cut if it is very long. NULL gives null. */
json_t *sb_html_string(struct sb_html *html, const char *text);

/* [kind, ns] for each kind that has time. */
json_t *sb_html_kinds(const uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT]);

/* Returns how many of `count` to show, and adds the rest to *left_out. */
size_t sb_html_limit(size_t count, size_t limit, size_t *left_out);
