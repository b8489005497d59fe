/* Takes one sample of one thread, by whichever ways the machine allows. For the sampler alone. */
#pragma once

#include "core/threads.h"
#include "recording/format.h"

/* What is kept of a thread between samples. */
struct sb_sampled_thread {
    struct sb_thread_view view;
    uintptr_t python_state;
    uint64_t python_key; /* stands for the Python stack of its latest sample */
    uint64_t changed_ns; /* when it was last seen to have run */
    struct sb_host_sample_record latest;
};

/* False if the thread has ended. */
bool sb_thread_cpu_ns(uint32_t tid, uint64_t *cpu_ns);

/* Whether two readings of a thread's CPU clock show that it has not run between them. */
bool sb_cpu_stood_still(uint64_t before_ns, uint64_t after_ns);

/* Fills in thread->latest, unless the thread has ended. `age_ns` is how long sampling has gone on.
 */
bool sb_look_at(struct sb_sampled_thread *thread, uint32_t flags, uint64_t age_ns);
