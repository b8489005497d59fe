/* Where the operations of a queue most likely ended, given how long each tends to run and between
 * which polls it ended. This is expectation propagation: each pass forward and back refines a
 * normal distribution for every end. Times are nanoseconds from any one origin. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sb_normal {
    double mean;
    double variance;
};

/* A normal distribution by its precision, and its mean times that. All zeros says nothing. */
struct sb_likelihood {
    double precision;
    double weighted_mean;
};

struct sb_chain_link {
    /* Given. */
    struct sb_chain_link *before; /* what it starts after; earlier in the array, or NULL */
    double launch_ns;             /* it starts no sooner */
    double low_ns;                /* its end lies from here */
    double high_ns;               /* to here */
    struct sb_normal length;      /* before the polls are looked at */

    /* Found. */
    double end_ns;
    double pull;       /* times the length's variance, how much longer it ran than its mean */
    double stiffness;  /* times that variance, the part of it that the polls have removed */
    double constraint; /* from 0 to 1: how firmly a poll at or after its end holds it */

    /* Kept between passes; all zeros at first. */
    struct sb_normal expected_end; /* by what came before it */
    struct sb_normal end_so_far;   /* by that and its own polls */
    struct sb_likelihood by_polls;
    struct sb_likelihood by_later;
    double queued; /* the chance that it had to wait for `before` */
};

void sb_refine_chain(struct sb_chain_link *links, size_t count);
