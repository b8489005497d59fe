/* What every part of the shim needs: the clock, locks and hash tables that never abort. */
#pragma once

#include "recording/format.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* An entry that could not be added is left with a NULL hh.tbl. */
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define SB_EXPORT __attribute__((visibility("default")))
#define SB_LENGTH(array) (sizeof(array) / sizeof *(array))

/* For the few functions that every launch runs. Between two calls a large program leaves little of
 * ours in the processor's caches or its branch predictor, so each page and each jump costs a miss.
 * These lie side by side, with all that they call inlined, and a launch's way falls through. */
#define SB_HOT __attribute__((hot, flatten, noinline))
/* Two ways to stay out of them: for what runs only at times, and for what other calls run often. */
#define SB_SELDOM __attribute__((cold, noinline))
#define SB_APART __attribute__((noinline))
#define SB_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SB_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Our locks are held for tens of nanoseconds, so a waiter spins before it sleeps. */
#define SB_LOCK_INITIALIZER PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP

#define SB_CACHE_LINE_BYTES 64

#define SB_US 1000ULL
#define SB_MS 1000000ULL
#define SB_SECOND 1000000000ULL

static inline uint64_t sb_clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SB_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t sb_rounded_ns(uint64_t ns)
{
    return ns >> SB_ROUNDED_TIME_BITS << SB_ROUNDED_TIME_BITS;
}

static inline uint64_t sb_now_ns(void)
{
    return sb_rounded_ns(sb_clock_ns(CLOCK_MONOTONIC));
}

/* Any address will do, NULL included. */
static inline void sb_prefetch_to_write(const void *address)
{
#if defined(__x86_64__)
    /* The builtin only fetches to read, unless the build is for a named processor. */
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

#define sb_load_relaxed(atomic) atomic_load_explicit(atomic, memory_order_relaxed)
#define sb_store_relaxed(atomic, value) atomic_store_explicit(atomic, value, memory_order_relaxed)

/* Sanitizers call dlsym before they have started, so the way to the next one is kept bare. */
#define SB_BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread")))

/* A sanitized build of the shim can be entered before its sanitizer's own constructor has run. */
#if defined(__SANITIZE_ADDRESS__)
void sb_start_sanitizer(void) __asm__("__asan_init");
#elif defined(__SANITIZE_THREAD__)
void sb_start_sanitizer(void) __asm__("__tsan_init");
#else
#define sb_start_sanitizer() ((void)0)
#endif

/* For a wrapper whose frame is no sign of a hooked call, so that a sampled stack goes through it.
 */
#define SB_TRANSPARENT __attribute__((section("sb_transparent")))

static inline bool sb_is_transparent_address(const void *address)
{
    extern const char first[] __asm__("__start_sb_transparent")
        __attribute__((visibility("hidden")));
    extern const char last[] __asm__("__stop_sb_transparent") __attribute__((visibility("hidden")));
    return (uintptr_t)address >= (uintptr_t)first && (uintptr_t)address < (uintptr_t)last;
}

static inline bool sb_is_own_address(const void *address)
{
    /* The linker defines both. */
    extern const char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
    extern const char own_end[] __asm__("__etext") __attribute__((visibility("hidden")));
    return (uintptr_t)address >= (uintptr_t)own_start && (uintptr_t)address < (uintptr_t)own_end;
}
