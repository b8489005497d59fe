/* The device's time. Nothing runs: an operation's end is worked out when it is enqueued, and is
 * compared with the clock when someone asks. Only what follows host work or a wait for a value has
 * an end that must be filled in later. */
#pragma once

#include "entry.h"

#define SIM_UNKNOWN_NS UINT64_MAX

/* Who carries out an operation's effect. */
enum sim_lane {
    SIM_LANE_LAZY,     /* the first call that looks after the operation's end */
    SIM_LANE_POLL,     /* the same, but a thread looks too, as the program may only watch memory */
    SIM_LANE_CALLBACK, /* a thread, at the start and without the lock; it lasts until
                        * that returns */
    SIM_LANE_COPY,     /* likewise */
    SIM_LANE_COUNT
};

struct sim_region {
    char *base;
    size_t row_pitch;
    size_t slice_pitch;
};

struct sim_work {
    uint64_t duration_ns;
    enum sim_lane lane;
    /* If set, the operation lasts until this holds. Needs SIM_LANE_POLL. */
    bool (*is_released)(const struct sim_work *work);
    void (*effect)(const struct sim_work *work, uint64_t start_ns);
    union {
        struct {
            uint64_t *stamps;
            CUcontext context_to_fault;
            void *gate;
        } kernel;
        struct {
            struct sim_region to;
            struct sim_region from;
            size_t row_bytes, rows, slices;
            bool owns_source;
        } copy;
        struct {
            struct sim_region to;
            size_t columns, rows, element_bytes;
            uint32_t value;
        } fill;
        struct {
            CUhostFn function;
            CUstreamCallback callback;
            CUstream stream;
            void *data;
        } host;
        struct {
            void *address;
            uint64_t operand;
            unsigned bits;
            unsigned comparison;
        } value;
        struct {
            void *base;
            size_t bytes;
        } memory;
    };
};

/* The later of `ns` and the end of `operation`, on which it holds a reference. Zeroed, it is in
 * the past. */
struct sim_moment {
    uint64_t ns;
    struct sim_operation *operation;
};

/* SIM_UNKNOWN_NS if that is not known yet. */
uint64_t sim_moment_ns(struct sim_moment *moment);
void sim_moment_clear(struct sim_moment *moment);
void sim_moment_set(struct sim_moment *moment, struct sim_moment *other);
/* Moves `moment` to the later of the two. */
void sim_moment_join(struct sim_moment *moment, struct sim_moment *other);
/* Moves `moment` to the end of work that starts then, or now if that is later. */
void sim_moment_extend(struct sim_moment *moment, const struct sim_work *work);

/* When these find a moment past, all effects up to it have happened. */
bool sim_moment_is_past(struct sim_moment *moment);
/* Lets go of the lock meanwhile. Ends early with the context's error if it faults. */
CUresult sim_moment_await(struct sim_moment *moment, const _Atomic CUresult *fault);

/* Needs no lock. */
bool sim_effects_are_due(uint64_t now_ns);
