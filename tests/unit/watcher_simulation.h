/* Runs the shim's own watcher, marks and poll policy against a fake clock, driver and program.
 *
 * All of it happens on one thread. Time passes only when the watcher reads the clock, queries an
 * event or sleeps, and the program takes its steps meanwhile, so every run gives the same result.
 * meson.build sends each of libc's ways to sleep to the fake clock, or refuses to link it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A program with one thread and one stream. In each round it launches its kernels, waits for them
 * all, and then works on the host. */
struct program {
    unsigned rounds;
    unsigned kernels_per_round;
    uint64_t kernel_ns;
    uint64_t first_kernel_ns; /* replaces kernel_ns for the first of each round, unless it is 0 */
    uint64_t host_work_ns;
    bool skips_wait; /* it goes on to its host work while the kernels run */
    bool has_one_core;
    bool yields; /* its context asks for waits that leave the core to others */
};

/* The watcher brackets each kernel's end between a time when it was pending and one when it was
 * done. Lateness is how long after the true end the second time is. */
struct outcome {
    unsigned kernels_reported;
    unsigned ends_outside_bracket;
    unsigned kernels_reported_alone; /* in a progress record that covers no other kernel */
    unsigned places_timed; /* in a round, whose start and end one of the later rounds saw closely */
    uint64_t mean_lateness_ns;
    uint64_t worst_lateness_ns;
    uint64_t widest_bracket_ns;
    unsigned core_per_mille; /* the part of the program's run that the watcher was not asleep */
    unsigned sleeps;
    unsigned wake_calls; /* the system calls that the program made to wake the watcher */
};

/* Runs in a child process, since the watcher's state lasts as long as its process. */
struct outcome simulate(struct program program);
