/* A stretch of one thread's time outside CUDA, in which it did one thing at one line. */
#pragma once

#include "result/result.h"

struct sb_host_stretch {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t idle_ns; /* the part in which the GPU was idle, and waited for this thread */
    /* As in sb_idle_line. The site is never NULL. */
    const struct sb_site *site;
    const struct sb_site *outer;
    const struct sb_site *after;
    const char *via;
    const struct sb_site *inner; /* as in sb_origin */
    const char *inner_via;
    enum sb_host_activity activity;
    enum sb_host_kind kind;
    const struct sb_site *holder; /* for SB_HOST_GIL, where the thread that had it was */
    uint32_t stack;               /* of the sample, in the process's definitions; 0 if none */
    uint32_t thread; /* that was there: the one that handed the work over, if another makes calls */
    bool is_inferred; /* no sample fell in it, so it is taken to be like others between its calls */
};

/* The host's side of the time up to a call's return. sb_rule_call describes the fields. */
struct sb_host_time {
    const struct sb_host_stretch *stretches;
    size_t stretch_count;
    uint64_t idle_before_ns;
    uint64_t idle_inside_ns;
};
