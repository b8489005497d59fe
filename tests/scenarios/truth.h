/* What truly happened, printed as what the report ought to say. A scenario names the path that a
 * stall waited along; the times come from the kernels' own stamps. */
#pragma once

#include "stage.h"

struct work {
    const char *kind;
    const char *name;
    struct site site;
    uint64_t enqueued_ns;
    bool in_graph;
    /* Kernels only. Other work ends when the next on its path starts, or with the stall. */
    struct stamps stamps;
    CUfunction function;
    uint64_t ns;
    void *parameters[2];
    const char *range;
};

struct stall {
    const char *call;
    struct site site;
    uint64_t begin_ns;
    uint64_t end_ns;
    unsigned calls;
    /* The line made other calls too, which this does not describe. */
    bool among_others;
    /* NVIDIA does not promise that the call waits, so a GPU on which it does not is no failure. */
    bool wait_is_optional;
    bool polls;
    /* The thread was busy with its own work between the calls. */
    bool is_no_wait;
    /* The time is the call's own, of this kind. */
    const char *own_kind;
    const char *own_why;
    /* Another thread's call that held this one up. */
    const struct stall *suspect;
    const char *range;
    struct link *path;
    struct link *spared;
    struct stall *next;
};

struct work *new_work(const char *kind, const char *name);
struct work *new_kernel(const char *name, uint64_t ns);
struct stall *begin_stall(const char *call, struct site site);
struct stall *end_stall(struct stall *stall);

/* These are macros so that the driver is called from the scenario's own line. */
#define CALLED_AT(call) (CHECK(call), HERE)

#define LAUNCH_GRID(name, blocks, threads, stream, ns)                                             \
    __extension__({                                                                                \
        struct work *launched = new_kernel(name, ns);                                              \
        launched->site = HERE;                                                                     \
        CHECK(cuLaunchKernel(launched->function, blocks, 1, 1, threads, 1, 1, 0, stream,           \
                             launched->parameters, NULL));                                         \
        launched;                                                                                  \
    })
#define LAUNCH(name, stream, ns) LAUNCH_GRID(name, 1, 1, stream, ns)

#define STALL(call, ...)                                                                           \
    __extension__({                                                                                \
        struct stall *stalled = begin_stall(#call, HERE);                                          \
        check(call(__VA_ARGS__), #call, HERE);                                                     \
        end_stall(stalled);                                                                        \
    })

/* Yields the reason that the report should give for a wait through this recording. */
#define RECORD(event, stream) through_event_at(CALLED_AT(cuEventRecord(event, stream)))
const char *through_event_at(struct site site);

/* Adds the next work on the stall's path, earliest first. The report's reason must hold `why`. */
void blame(struct stall *stall, const struct work *work, const char *why);
/* The kernel must get none of the stall. */
void spare(struct stall *stall, const struct work *kernel);
/* The GPU had nothing to do from the stall's last kernel until this one. */
void expect_idle(const struct stall *after, const struct work *until);

/* Prints a JSON line for each stall. All kernels must have ended. */
void print_truth(void);
