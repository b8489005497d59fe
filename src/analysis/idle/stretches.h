/* Says what the host did in a piece of the time between two calls, from the best evidence there is:
 * samples in the piece, samples in others like it, or only the calls around it. */
#pragma once

#include "analysis/idle/habits.h"
#include "analysis/input/host_stretch.h"

/* Whose time is being explained. */
struct sb_suspect {
    struct sb_interlude interlude;
    uint32_t thread;
    uint32_t worker;         /* that makes the call for it, or 0 */
    uint32_t handover_stack; /* where it waits while the worker works, or 0 */
};

/* All zeros but the input is empty. */
struct sb_evidence {
    struct sb_input *input;
    struct sb_samples samples;
    struct sb_habits habits;
    bool is_sampled;
    SB_LIST(struct sb_host_stretch) stretches; /* the functions below append to these */
};

/* Covers all of a piece in which the GPU was idle. */
void sb_explain_idle(struct sb_evidence *evidence, const struct sb_suspect *suspect,
                     uint64_t from_ns, uint64_t to_ns);

/* Covers a piece in which it was not, if samples fell in it. */
void sb_explain_hidden(struct sb_evidence *evidence, const struct sb_suspect *suspect,
                       uint64_t from_ns, uint64_t to_ns);

/* Covers an idle piece of the call that follows the interlude. */
void sb_explain_call(struct sb_evidence *evidence, const struct sb_suspect *suspect,
                     uint64_t from_ns, uint64_t to_ns);

/* Whether a sample's stack says more about the place than a call's does. */
bool sb_stack_is_telling(struct sb_input *input, uint32_t stack, uint32_t call_stack);
