/* A lock for the path of every call. It is held for tens of nanoseconds, where a mutex's sleep and
 * wake-up would cost microseconds, so a waiter sleeps only if the holder is itself held up. */
#pragma once

#include "core/base.h"

#include <sys/syscall.h>
#include <unistd.h>

/* All zeros is unlocked. */
struct sb_spin_lock {
    _Atomic uintptr_t holder;
};

/* Tells threads apart without a call. */
static inline uintptr_t sb_thread_pointer(void)
{
    uintptr_t pointer;
#if defined(__x86_64__)
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
    return pointer;
}

static inline bool sb_spin_try_lock(struct sb_spin_lock *lock)
{
    return atomic_compare_exchange_strong_explicit(&lock->holder, &(uintptr_t){0},
                                                   sb_thread_pointer(), memory_order_acquire,
                                                   memory_order_relaxed);
}

/* For a signal handler, whose thread may have been interrupted under the lock. */
static inline bool sb_spin_is_held_here(struct sb_spin_lock *lock)
{
    return sb_load_relaxed(&lock->holder) == sb_thread_pointer();
}

#define SB_SPINS_BEFORE_SLEEP 400

static inline void sb_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

/* Returns false if it would have had to sleep more often than that. */
static inline bool sb_spin_lock_within(struct sb_spin_lock *lock, uint64_t sleeps)
{
    for (unsigned spins = 0; !sb_spin_try_lock(lock);) {
        while (sb_load_relaxed(&lock->holder)) {
            if (spins++ < SB_SPINS_BEFORE_SLEEP)
                sb_cpu_relax();
            else if (sleeps--) /* the bare system call is no cancellation point */
                syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 20 * SB_US}, NULL);
            else
                return false;
        }
    }
    return true;
}

SB_APART __attribute__((unused)) static void sb_spin_lock_contended(struct sb_spin_lock *lock)
{
    sb_spin_lock_within(lock, UINT64_MAX);
}

static inline void sb_spin_lock(struct sb_spin_lock *lock)
{
    if (SB_UNLIKELY(!sb_spin_try_lock(lock)))
        sb_spin_lock_contended(lock);
}

static inline void sb_spin_unlock(struct sb_spin_lock *lock)
{
    atomic_store_explicit(&lock->holder, 0, memory_order_release);
}
