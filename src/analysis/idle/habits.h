/* What a thread usually does between two lines' calls. Most gaps are too short for a sample, and
 * are shared out in proportion to the samples that fell in others like them. */
#pragma once

#include "analysis/idle/samples.h"

/* The time from one call of a thread to its next. */
struct sb_interlude {
    uint64_t from_ns;
    uint64_t to_ns;
    uint32_t stack_before; /* 0 if there was no call before */
    uint32_t stack_after;
};

/* All zeros is empty. */
struct sb_habits {
    struct sb_index index;
    SB_LIST(struct sb_habit) all;
};

void sb_learn_habit(struct sb_habits *habits, struct sb_input *input,
                    const struct sb_interlude *interlude, struct sb_held_sample *samples,
                    size_t count);

/* Chooses what `ns` of such an interlude goes to. Returns false if no sample fell in any. */
bool sb_recall_habit(struct sb_habits *habits, struct sb_input *input,
                     const struct sb_sampled_thread *thread, const struct sb_interlude *interlude,
                     uint64_t ns, struct sb_look *look);

void sb_habits_free(struct sb_habits *habits);
