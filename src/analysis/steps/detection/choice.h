/* Chooses what marks a process's steps, from how its markers have recurred so far. */
#pragma once

#include "analysis/steps/detection/loops.h"
#include "result/steps.h"

/* A step begins at the first `opener` after the `counter` of the step before. */
struct sb_step_choice {
    enum sb_step_source source;
    uint32_t opener;  /* the step's first call, which may be in an inner loop */
    uint32_t counter; /* it occurs once in each step */
    uint32_t stack;   /* of the step's first call that has a line of the user's */
    double weight;    /* how much of the run's time it stands for */
};

typedef SB_LIST(struct sb_step_choice) sb_step_choices;

/* One for each phase of the run that has steps, the weightiest first. The caller frees the list. */
sb_step_choices sb_choose_steps(const struct sb_markers *markers);

/* The marker that came last in the latest step, of those that every step has. */
const struct sb_marker *sb_closing_marker(const struct sb_markers *markers,
                                          const struct sb_step_choice *choice);
