/* The ways of looking at another thread that a machine may refuse. It uses libc alone, since the
 * shim and `doctor` must come to the same answers. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define SB_SAMPLE_VARIABLE "STALLBLAME_SAMPLE"

enum sb_sampling_way {
    SB_WAY_MEMORY = 1, /* process_vm_readv */
    SB_WAY_PROC = 2,   /* the files of /proc/self/task */
    SB_WAY_PERF = 4,   /* perf_event_open */
    SB_WAY_ALL = 7,
};

/* The ways that the calling thread, and any that it starts, can try without being killed. Under a
 * seccomp filter a child process tries them first; it raises no SIGCHLD and wait() never sees it.
 */
unsigned sb_harmless_sampling_ways(void);

/* Tries it on the calling thread. */
bool sb_sampling_way_works(enum sb_sampling_way way);

/* What an event of sb_open_stack_event needs mapped, after its first page. */
#define SB_STACK_EVENT_RING_BYTES (16U << 10)
#define SB_STACK_EVENT_COPY_BYTES (15U << 10)

/* Returns the descriptor of a disabled event, or -1. Once enabled, it reports the thread's frame
 * pointer, link register if it has one, stack pointer and program counter, and its stack's top. */
int sb_open_stack_event(pid_t tid);
