/* The steps that a program repeats. An index counts from 0, warm-up included. The steady steps are
 * those after warm-up. */
#pragma once

#include "result/causes.h"
#include "support/memory.h"

typedef SB_LIST(struct sb_extra_cause) sb_step_causes;

/* What marks the start of each step. */
enum sb_step_source {
    SB_STEPS_BY_CALLS, /* a call that the analysis chose */
    SB_STEPS_BY_RANGE, /* an NVTX range */
    SB_STEPS_BY_LINE,  /* the line that --step names */
    SB_STEP_SOURCE_COUNT
};

/* One step, or in a long run `count` steps in a row. */
struct sb_step_point {
    uint64_t index; /* of the first */
    uint64_t count;
    uint64_t at_ns; /* where the first begins */
    uint64_t total_ns;
    uint64_t gpu_idle_ns; /* the part of total_ns in which the GPU waited for the host */
    uint64_t min_ns;
    uint64_t max_ns;
    uint64_t max_index; /* the longest one, which lasts from max_at_ns for max_ns */
    uint64_t max_at_ns;
};

typedef SB_LIST(struct sb_step_point) sb_step_series; /* in order of time */

struct sb_slow_step {
    size_t process; /* in a job, the one that held the others up */
    uint64_t index;
    uint64_t at_ns;
    uint64_t ns;
    uint64_t extra_ns;     /* over the typical step of that time */
    sb_step_causes causes; /* these add up to extra_ns */
};

/* The slow steps that have one main cause. */
struct sb_slow_group {
    size_t process;
    uint64_t count;
    uint64_t every; /* they come each so many steps; 0 if they follow no rule */
    uint64_t first_index;
    uint64_t last_index;
    uint64_t max_ns; /* the longest of them */
    uint64_t extra_ns;
    sb_step_causes causes; /* these add up to extra_ns */
};

/* The typical step became longer or shorter during the steady steps. */
struct sb_step_drift {
    uint64_t first_ns;
    uint64_t last_ns;
    sb_step_causes causes; /* these add up to the difference */
};

struct sb_process_steps {
    size_t process;
    uint64_t count;
    uint64_t warmup_count;
    uint64_t warmup_ns;
    uint64_t steady_ns;
    uint64_t gpu_idle_ns;
    uint64_t median_ns;
    uint64_t p99_ns;
    uint64_t last_ns;
    sb_step_series series; /* coarser, the more processes there are */
};

/* In a job these are one process's, since ranks that exchange data take their steps together. */
struct sb_steps {
    size_t process;
    enum sb_step_source source;
    const struct sb_site *site;  /* of the call that begins each one */
    const struct sb_site *inner; /* as in sb_origin */
    const char *range;           /* if that is the source */
    uint64_t count;              /* with warm-up */
    uint64_t warmup_count;
    uint64_t warmup_ns;
    sb_step_causes warmup; /* these add up to warmup_ns */
    uint64_t steady_at_ns; /* where the first steady step begins */
    uint64_t steady_ns;    /* all of them */
    uint64_t gpu_idle_ns;  /* the part of steady_ns in which the GPU waited for the host */
    /* Of the steady steps. Half of them lie between the quartiles. */
    uint64_t p25_ns;
    uint64_t median_ns;
    uint64_t p75_ns;
    uint64_t p99_ns;
    uint64_t max_ns;
    uint64_t last_ns;       /* the latest whole step */
    sb_step_causes typical; /* where a typical step's time goes; these add up to median_ns */
    uint64_t slow_count;
    uint64_t slow_extra_ns;
    SB_LIST(struct sb_slow_step) slow; /* the slowest of those; never one of warm-up */
    SB_LIST(struct sb_slow_group) slow_groups;
    bool has_drift;
    struct sb_step_drift drift;
    sb_step_series series;                      /* at most SB_MAX_STEP_POINTS */
    SB_LIST(struct sb_process_steps) processes; /* each that has steps, in order of process */
};

typedef SB_LIST(struct sb_steps) sb_steps_list;

#define SB_MAX_STEP_POINTS 512
#define SB_MAX_SLOW_STEPS 64

/* Frees its lists, and accepts NULL. The struct itself is one of the result's allocations. */
void sb_steps_clear(struct sb_steps *steps);
