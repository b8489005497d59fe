/* What an analysis is asked to cover, and whom it tells as it goes. */
#pragma once

#include "recording/checkpoints/seek.h"
#include "symbols/symbols.h"

struct sb_observer;

struct sb_analysis_options {
    struct sb_symbol_options symbols;
    char *const *folders; /* these may keep symbols for binaries that are gone */
    size_t folder_count;
    uint32_t job; /* which of each folder's, as recording/reader/jobs.h numbers them */
    bool stacks;
    bool stacks_are_optional; /* the summary of a long run, which has none, will do */
    bool marks_only;          /* ignore CUPTI's activity records */
    /* Only calls inside an NVTX range of this name, or path of names; see range_pattern.h. */
    const char *range;
    const char *step; /* the range or the FILE:LINE that begins each step; NULL to find them */
    /* Only calls that returned after from_ns and began before to_ns, which count from each
     * process's start, or that returned within last_ns of its recording's end. 0 sets no limit. */
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t last_ns;
    uint32_t only_pid; /* if not 0, only the process with it, on only_host, is read */
    const char *only_host;
    void (*show_progress)(uint64_t done, uint64_t total); /* may be NULL */
    const struct sb_observer *observer;                   /* may be NULL */
    struct sb_seek_cache *seek_cache; /* may be NULL; it outlasts one analysis */
};

/* The first flag that was given and that saved totals or a saved report could not honour; or NULL.
 */
const char *sb_narrowing_flag(const struct sb_analysis_options *options);

/* Whether the single calls must be read, even where totals were saved. */
bool sb_needs_detail(const struct sb_analysis_options *options);
