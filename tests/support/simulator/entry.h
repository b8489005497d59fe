/* How an entry point is declared, and what happens around each call: the lock, counts and costs. */
#pragma once

/* Makes cuda.h declare every ABI under its exported name, so the compiler checks ours. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define SIM_US 1000ULL
#define SIM_MS 1000000ULL
#define SIM_MAX_DEVICES 16
#define SIM_EXPORT __attribute__((visibility("default")))

struct sim_settings {
    int devices;
    uint64_t uuid_seed;
    uint64_t context_ns;
    uint64_t hung_query_ns;
    uint64_t error_name_ns;
    bool costs;
    bool spins;
    bool launch_blocking;
    bool staging_lock;
    bool concurrent_managed;
    bool eager_loading;
    const char *fault_kernel;
    uint64_t fault_after; /* so many of its launches */
    const char *future_abi;
};
extern struct sim_settings sim_settings;

struct sim_entry {
    const char *name; /* without suffixes */
    void (*function)(void);
    int version;
    bool per_thread;
    bool fails;
    _Atomic uint64_t calls;
};
extern struct sim_entry *const __start_sim_entries[];
extern struct sim_entry *const __stop_sim_entries[];
#define SIM_ENTRY_COUNT ((size_t)(__stop_sim_entries - __start_sim_entries))

struct sim_caller {
    const struct sim_entry *entry;
    uint64_t owed_ns;
    bool in_host_function;
};
extern _Thread_local struct sim_caller sim_caller;

/* Guards all state. It is let go whenever a call blocks. */
extern pthread_mutex_t sim_lock;

CUresult sim_enter(struct sim_entry *entry, bool locked);
CUresult sim_leave(CUresult result, bool locked);
bool sim_is_initialized(void);

uint64_t sim_now_ns(void);
/* Call without the lock. */
void sim_sleep_until(uint64_t deadline_ns);
/* Adds to the call's own cost, which it pays on leaving, without the lock. */
void sim_charge(uint64_t cost_ns);
__attribute__((format(printf, 1, 2))) _Noreturn void sim_abort(const char *format, ...);

#define SIM_DEFINE(text, symbol, since, is_per_thread, locked, parameters, body)                   \
    SIM_EXPORT CUresult symbol parameters;                                                         \
    CUresult symbol parameters                                                                     \
    {                                                                                              \
        static struct sim_entry entry = {                                                          \
            text, (void (*)(void))symbol, since, is_per_thread, false, 0};                         \
        __attribute__((used, section("sim_entries"))) static struct sim_entry *listed = &entry;    \
        CUresult refusal = sim_enter(&entry, locked);                                              \
        return refusal ? refusal : sim_leave(body, locked);                                        \
    }                                                                                              \
    CUresult symbol parameters

/* Exports name + abi, which cuGetProcAddress gives from version `since` on. */
#define SIM_CALL(name, abi, since, parameters, body)                                               \
    SIM_DEFINE(#name, name##abi, since, false, true, parameters, body)

/* Runs without the lock, and before cuInit too. */
#define SIM_UNLOCKED_CALL(name, abi, since, parameters, body)                                      \
    SIM_DEFINE(#name, name##abi, since, false, false, parameters, body)

/* These two also export the twin in which stream 0 is the per-thread stream. */
#define SIM_STREAM_CALL(name, abi, since, parameters, body)                                        \
    SIM_DEFINE(#name, name##abi, since, false, true, parameters, body);                            \
    SIM_DEFINE(#name, name##abi##_ptsz, since > 7000 ? since : 7000, true, true, parameters, body)
#define SIM_DEFAULT_STREAM_CALL(name, abi, since, parameters, body)                                \
    SIM_DEFINE(#name, name##abi, since, false, true, parameters, body);                            \
    SIM_DEFINE(#name, name##abi##_ptds, 7000, true, true, parameters, body)

#define SIM_PUT(out, value) ((out) ? (*(out) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

#define SIM_TRY(call)                                                                              \
    do {                                                                                           \
        CUresult failure = (call);                                                                 \
        if (failure)                                                                               \
            return failure;                                                                        \
    } while (0)
