/* The GPU's time by kernel, whether or not a call waited for it. Kernels that run side by side each
 * count in full, and processes are summed. */
#pragma once

#include "result/causes.h"
#include "result/inner_lines.h"

/* All launches of one kernel from one line, with one origin. */
struct sb_kernel_total {
    enum sb_cause_kind kind; /* a kernel, or a graph whose nodes were not timed */
    const char *name;        /* as a cause's */
    const struct sb_site *site;
    const struct sb_site *origin; /* the line that made the work, if that is not its launch */
    enum sb_origin_kind origin_kind;
    uint64_t count;
    uint64_t total_ns;
    bool estimated; /* total_ns may be more than 5% from what CUPTI would measure */
    bool in_graph;
    bool communication;
    /* Those with most of its time. The module and the lines are the origin's, if it has one. */
    const char *module;          /* the innermost one's class: "Linear" */
    const char *operator_name;   /* "aten::addmm"; JSON: "operator" */
    const char *origin_operator; /* for a backward kernel, the forward one */
    sb_inner_lines inner_lines;
};

/* The kernels that have one thing in common. */
struct sb_kernel_group {
    const char *name;            /* of the kernel, module or operator; by line, the main kernel's */
    const struct sb_site *site;  /* the origin or else the launch; the main one, unless by line */
    const struct sb_site *inner; /* the line inside a library under that site, or NULL */
    uint64_t count;
    uint64_t total_ns; /* a module's takes in the modules within it */
    uint64_t self_ns;  /* without those */
    bool estimated;
};

typedef SB_LIST(struct sb_kernel_group) sb_kernel_groups;

/* These are worked out from all kernels, before any list is cut to its limit. */
struct sb_kernel_summary {
    uint64_t count;
    uint64_t total_ns;
    bool estimated;
    uint64_t copies_ns;   /* copies and memsets, which are in no other figure here */
    uint64_t unlisted_ns; /* of the rows that the result's `kernels` had no room for */
    sb_kernel_groups by_kernel;
    sb_kernel_groups by_line;
    sb_kernel_groups by_module;   /* leaves out what ran in no module */
    sb_kernel_groups by_operator; /* likewise */
};
