/* A collector is one source of facts for the recording. The session drives every collector through
 * these functions and knows none by name. What must happen in each hooked call is not here: that
 * path calls its few collectors directly, so that they are inlined. */
#pragma once

#include <stdint.h>

/* Any member may be left out. */
struct sb_collector {
    /* Runs before the recording opens, with no lock held, so it may use the loader. Threads that
     * make their first calls together may each run it. */
    void (*prepare)(void);

    /* Returns the sb_process_flags that it adds to the process's record. */
    uint32_t (*process_flags)(void);

    /* Runs once, when the recording has opened at the program's first CUDA call. */
    void (*start)(void);

    /* Runs after each cuInit that succeeds. */
    void (*driver_started)(void);

    /* These run on one of the program's threads, at its first CUDA call and when it ends. */
    void (*thread_started)(void);
    void (*thread_exited)(void);

    /* Runs in a forked child, which has none of our threads and may have copies of held locks. */
    void (*forked)(void);

    /* Writes out what it holds, before an exec, _exit or a fatal signal. An exec may fail, so the
     * collector carries on. It must be safe in a signal handler. */
    void (*flush)(void);

    /* Runs at a normal exit, just before the recording closes. The driver may be gone by then, so a
     * collector that calls it also gives this function to atexit once the driver has started, and
     * does nothing the second time. */
    void (*stop)(void);

    /* Functions of any library by which another tool takes something that only one tool can have.
     * Their names begin with "cu", and the list ends with NULL. `release` runs before each call
     * that the program makes to one. */
    const char *const *contested_functions;
    void (*release)(const char *function);
};

/* The rows of collectors.c, followed by NULL. */
extern const struct sb_collector *const sb_collectors[];

/* Calls this function of each collector that has it, in the order of the rows. */
#define SB_NOTIFY_COLLECTORS(function)                                                             \
    do {                                                                                           \
        for (const struct sb_collector *const *each = sb_collectors; *each; each++)                \
            if ((*each)->function)                                                                 \
                (*each)->function();                                                               \
    } while (0)
