/* From recordings to blame. */
#pragma once

#include "recording/checkpoints/seek.h"
#include "result/result.h"
#include "support/error.h"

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
    /* Only calls that returned after from_ns and began before to_ns, which count from each
     * process's start, or that returned within last_ns of its recording's end. 0 sets no limit. */
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t last_ns;
    void (*show_progress)(uint64_t done, uint64_t total); /* may be NULL */
    const struct sb_observer *observer;                   /* likewise */
    struct sb_seek_cache *seek_cache;                     /* likewise; they outlast one analysis */
};

/* Analyses the processes as one job. Returns 0, or a negative errno with *out unchanged. */
int sb_analyse(const struct sb_process_files *processes, size_t process_count,
               const struct sb_analysis_options *options, struct sb_result **out,
               struct sb_error *error);

/* The same analysis in steps, for a job that is still running. What the options point to must
 * outlive it, and last_ns must be 0. */
struct sb_analysis;

struct sb_analysis *sb_analysis_open(const struct sb_analysis_options *options);

/* Reads on through all but the process's last segment; or through all, letting go of its memory, if
 * it has ended. After a negative errno, the analysis can only be closed. */
int sb_analysis_advance(struct sb_analysis *analysis, const struct sb_process_files *files,
                        bool has_ended, struct sb_error *error);

/* Reads what remains of the processes, returns as sb_analyse does, and closes the analysis. */
int sb_analysis_finish(struct sb_analysis *analysis, const struct sb_process_files *processes,
                       size_t process_count, struct sb_result **out, struct sb_error *error);
void sb_analysis_close(struct sb_analysis *analysis);
