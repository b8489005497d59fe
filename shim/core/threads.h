/* What the shim knows of each of the program's threads, and what the watcher may see of it. */
#pragma once

#include "core/base.h"

/* Threads beyond these share the last slot, which costs them their samples and some closeness of
 * polling. */
#define SB_THREAD_SLOTS 256U

/* One cache line, written by its thread and read by the watcher and the sampler. */
struct sb_thread_slot {
    _Alignas(SB_CACHE_LINE_BYTES) _Atomic uint64_t in_call_since_ns; /* 0 outside calls */
    _Atomic uint64_t active_ns; /* the last entry, return or poll */
    atomic_bool polling;
    atomic_bool expects_wait;
    atomic_bool taken;
    atomic_bool uses_streams;
    _Atomic uint64_t identity; /* the thread's id above its tid, or 0 */
    _Atomic uintptr_t handle;  /* its pthread_t */
};

/* The lengths of a thread's runs of short launches, each of which another call ends. */
struct sb_short_runs {
    uint32_t open;
    uint32_t last;
    uint32_t expected; /* `last`, if the one before was as long */
};

struct sb_thread {
    uint32_t id;
    bool in_hook;         /* also set for good on the shim's own threads */
    bool may_hold_lock;   /* a signal handler interrupted the shim's code, and is ending things */
    bool reads_python;    /* so that a fault may be in what Python has freed */
    uint64_t call_number; /* of the real call that is under way, for CUPTI's records */
    struct sb_stream *latest_stream; /* see sb_stream_use */
    struct sb_stack_cache *stacks;
    int *own_errno;              /* which libc finds by a call; set once it has a slot */
    struct sb_thread_slot *slot; /* NULL until it is registered */
    struct sb_short_runs short_runs;
    bool in_query_loop; /* its next query may belong to a loop; see cuda/query_loop.h */
};

extern _Thread_local struct sb_thread sb_this_thread;

/* Only a signal handler can find its thread in a hook, yet outside the real call. */
static inline bool sb_thread_was_interrupted(const struct sb_thread *thread)
{
    return thread->in_hook && !thread->call_number;
}

/* Gives the calling thread its id, if it has none. Both return false if the recording has stopped.
 */
bool sb_thread_identify(struct sb_thread *thread);
bool sb_thread_register(struct sb_thread *thread);

/* Whether any thread that has made a call still lives. */
bool sb_threads_remain(void);

static inline void sb_thread_entered(struct sb_thread *thread, uint64_t now_ns, bool expects_wait)
{
    bool was_quiet = now_ns - sb_load_relaxed(&thread->slot->active_ns) > SB_MS;
    sb_store_relaxed(&thread->slot->expects_wait, expects_wait);
    sb_store_relaxed(&thread->slot->active_ns, now_ns);
    sb_store_relaxed(&thread->slot->polling, false);
    /* Sequentially consistent: a watcher that is about to sleep sees this, or we see it asleep. It
     * sleeps through any other call only for a moment, since it needs 2 ms of quiet for more. */
    if (SB_UNLIKELY(expects_wait || was_quiet))
        atomic_store(&thread->slot->in_call_since_ns, now_ns);
    else
        atomic_store_explicit(&thread->slot->in_call_since_ns, now_ns, memory_order_release);
}

static inline void sb_thread_left(struct sb_thread *thread, uint64_t now_ns)
{
    sb_store_relaxed(&thread->slot->active_ns, now_ns);
    sb_store_relaxed(&thread->slot->in_call_since_ns, 0);
}

struct sb_thread_summary {
    uint64_t last_active_ns;
    uint64_t stalled_since_ns;    /* of the latest stall to begin; 0 if no thread is stalled */
    uint64_t unstalled_active_ns; /* the latest entry or return of a thread that is not stalled */
    bool in_call;
    bool expects_wait;   /* some thread is in a call that is likely to wait */
    bool expected_stall; /* and such a thread is stalled */
};

struct sb_thread_summary sb_threads_summarise(uint64_t now_ns);

/* One thread, as another sees it. All zeros if there is none. */
struct sb_thread_view {
    uint32_t id;
    uint32_t tid;
    uintptr_t handle;
    uint64_t active_ns;
    bool in_call;
    bool uses_streams;
    bool is_main;
};

unsigned sb_thread_slots_used(void);
struct sb_thread_view sb_thread_view(unsigned slot, uint64_t now_ns);

/* Call as the shim loads, and in a forked child. The main thread is then followed even if it never
 * makes a call; its first view puts it on record. */
void sb_main_thread_note(void);
bool sb_main_thread_lives(void);
struct sb_thread_view sb_main_thread_view(void);

/* Starts a thread of the shim's own, on which no signal lands but its own SIGBUS. Returns 0 or an
 * errno. */
int sb_start_own_thread(void *(*run)(void *), const char *name);
