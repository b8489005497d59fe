/* A lock for the path of every call. It is held for tens of nanoseconds, where a mutex's sleep and
 * wake-up would cost microseconds, so a waiter sleeps only if the holder is itself held up. */
#pragma once

#include "base.h"

#include <sys/syscall.h>
#include <unistd.h>

/* All zeros is unlocked. */
struct sb_spin_lock {
    atomic_bool held;
};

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
    for (unsigned spins = 0; atomic_exchange_explicit(&lock->held, true, memory_order_acquire);) {
        while (sb_load_relaxed(&lock->held)) {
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
    if (SB_UNLIKELY(atomic_exchange_explicit(&lock->held, true, memory_order_acquire)))
        sb_spin_lock_contended(lock);
}

static inline void sb_spin_unlock(struct sb_spin_lock *lock)
{
    atomic_store_explicit(&lock->held, false, memory_order_release);
}
