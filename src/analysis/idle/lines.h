/* Adds idle stretches up by line: within one process, and then into the result. */
#pragma once

#include "analysis/input/host_stretch.h"
#include "analysis/input/names.h"

/* All zeros is empty. */
struct sb_idle_tallies {
    struct sb_index index;
    SB_LIST(struct sb_idle_tally) all;
    struct sb_index line_index;
    SB_LIST(struct sb_line_tally) lines;
    uint64_t total_ns;
};

/* What the processes of a job share. All zeros is empty. */
struct sb_idle_lines {
    struct sb_index index;
    SB_LIST(uint64_t) typical_ns; /* for each line, the time of the stack that it has */
};

void sb_tally_idle(struct sb_idle_tallies *tallies, const struct sb_host_stretch *stretch,
                   uint64_t gap);

/* Adds them to the result, scaled so that they come to `total_ns`, and frees them. */
void sb_merge_idle_tallies(struct sb_idle_tallies *tallies, uint64_t total_ns,
                           struct sb_idle_lines *lines, struct sb_input *input);

/* Once all processes are read: sorts the result's lines, or drops them if none was sampled. */
void sb_rank_idle_lines(struct sb_result *result);
void sb_idle_lines_free(struct sb_idle_lines *lines);
