/* Keeps the sampler from making a system call for which a seccomp filter would kill the program. */
#pragma once

#include "core/spin_lock.h"

/* Held for each pass over the threads. A filter that is put on all threads waits for it, and so
 * does fork, whose child must inherit neither the loader's lock nor an unlisted descriptor. */
extern struct sb_spin_lock sb_pass_lock;

/* On the thread that makes the first CUDA call: finds the ways that are harmless. */
void sb_sandbox_try_ways(void);

/* The sampler's thread calls these under the lock: as it starts, and before a pass's samples. */
void sb_sandbox_allow_ways(void);
void sb_sandbox_check(void);

/* The sb_sampling_way bits that may still be used. */
unsigned sb_sandbox_ways(void);

/* Stands in for dlsym, for a program that asks libc's own handle for `syscall`. */
void *sb_look_up_syscall(void *handle, const char *symbol);
