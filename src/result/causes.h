/* What time can be put down to: work that a call waited for, or what a host thread did. */
#pragma once

#include "symbols/symbols.h"

#include <stdbool.h>
#include <stdint.h>

enum sb_cause_kind {
    SB_CAUSE_KERNEL,
    SB_CAUSE_GRAPH,
    SB_CAUSE_COPY,
    SB_CAUSE_CALLBACK,
    SB_CAUSE_EXTERNAL,
    SB_CAUSE_TRANSFER,
    SB_CAUSE_STARTUP,
    SB_CAUSE_DRIVER,
    SB_CAUSE_THREAD, /* another thread's call kept a lock of the driver's */
    SB_CAUSE_UNEXPLAINED,
    SB_CAUSE_KIND_COUNT
};

/* How a line made work that another line launched. */
enum sb_origin_kind {
    SB_ORIGIN_NONE,
    SB_ORIGIN_BACKWARD,   /* the work computes the line's derivative */
    SB_ORIGIN_RECOMPUTED, /* it is the line's own, run again for a checkpoint */
    SB_ORIGIN_CAPTURED,
    SB_ORIGIN_ADDED,    /* to a graph */
    SB_ORIGIN_LAUNCHED, /* it is the launch itself, for a member of a group */
    SB_ORIGIN_KIND_COUNT
};

/* Between the kernels in the name of a graph, or of a group of launches that ran long. A group has
 * the kind of a kernel, and a name that no kernel can have. */
#define SB_NAME_SEPARATOR "; "
#define SB_GROUP_PREFIX "one of: "

/* The kernels of such a group, or NULL for any other name. */
const char *sb_group_kernels(const char *name);

/* What makes two shares one cause. All its pointers are interned. */
struct sb_cause_key {
    /* kernel: demangled. graph: its kernels, joined by "; ". copy, external: the call that enqueued
     * it. callback: the function. startup: "driver", "context", "module loading" or "JIT".
     * thread: the other thread's call. */
    const char *name;
    const struct sb_site *site; /* of the launch, or the other thread's call; else NULL */
    /* The line that made the work, where that is not its launch: a backward kernel's forward line,
     * or the line that captured or added a graph's node. Else NULL. */
    const struct sb_site *origin;
    const char *library; /* startup: the module that asked for it */
    const char *range;   /* the NVTX ranges around the launch, joined by "/" */
    enum sb_cause_kind kind;
    enum sb_origin_kind origin_kind;
};

/* A key's five words for an index. Only start-up has a library, and it has no origin. */
#define SB_CAUSE_KEY_WORDS(key)                                                                    \
    (uint64_t)(key)->origin_kind << 32 | (key)->kind, (uintptr_t)(key)->name,                      \
        (uintptr_t)(key)->site, (uintptr_t)(key)->library | (uintptr_t)(key)->origin,              \
        (uintptr_t)(key)->range

/* The line to change for an operation. */
static inline const struct sb_site *sb_made_at(const struct sb_cause_key *key)
{
    return key->origin ? key->origin : key->site;
}

/* What a host thread was doing. */
enum sb_host_kind {
    SB_HOST_COMPUTE,
    SB_HOST_SLEEP,
    SB_HOST_IO,
    SB_HOST_LOCK,
    SB_HOST_GIL,
    SB_HOST_GC,
    SB_HOST_DRIVER, /* inside CUDA calls */
    SB_HOST_DESCHEDULED,
    SB_HOST_UNKNOWN,
    SB_HOST_KIND_COUNT
};

/* "kernel", "graph" and so on, as in the JSON report. */
const char *sb_cause_kind_name(enum sb_cause_kind kind);

/* "backward", "recomputed" and so on, or NULL for none. */
const char *sb_origin_kind_name(enum sb_origin_kind kind);

/* "compute", "sleep" and so on; "data loading", "compiling" and so on, or NULL for none. */
const char *sb_host_kind_name(enum sb_host_kind kind);
const char *sb_host_activity_name(enum sb_host_activity activity);

/* Whether the kind is earlier work that the call waited for, rather than the call's own time. */
static inline bool sb_cause_is_awaited(enum sb_cause_kind kind)
{
    return kind <= SB_CAUSE_EXTERNAL;
}

/* A part of the time by which a step or a rank differs from the others. Its kind is a stall's or an
 * idle line's. */
struct sb_extra_cause {
    bool on_host;
    enum sb_cause_kind kind;     /* unless on_host */
    enum sb_host_kind host_kind; /* if on_host */
    enum sb_host_activity activity;
    const char *name;             /* of the kernel or the call; otherwise NULL */
    const struct sb_site *site;   /* a kernel's is its launch */
    const struct sb_site *after;  /* as in sb_idle_line */
    const struct sb_site *inner;  /* as in sb_origin */
    const struct sb_site *origin; /* as in sb_cause_key */
    uint64_t ns;
};
