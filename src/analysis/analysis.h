/* From recordings to blame. */
#pragma once

#include "analysis/result.h"
#include "recording/folder.h"
#include "support/error.h"

struct sb_analysis_options {
    struct sb_symbol_options symbols;
    char *const *folders; /* these may keep symbols for binaries that are gone */
    size_t folder_count;
    bool stacks;
    bool marks_only; /* ignore CUPTI's spans */
    /* Only calls inside an NVTX range of this name, or path of names joined by "/". */
    const char *range;
    /* Only calls that returned after from_ns and began before to_ns, which count from each
     * process's start, or that returned within last_ns of its recording's end. 0 sets no limit. */
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t last_ns;
};

/* Analyses the processes as one job. Returns 0, or a negative errno with *out unchanged. */
int sb_analyse(const struct sb_process_files *processes, size_t process_count,
               const struct sb_analysis_options *options, struct sb_result **out,
               struct sb_error *error);
