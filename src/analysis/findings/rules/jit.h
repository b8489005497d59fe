/* The part of slow-setup that is about PTX which the driver compiles while the program starts. */
#pragma once

#include "analysis/findings/line.h"

struct sb_jit_time {
    uint64_t ns;
    uint64_t longest_ns;
    bool includes_context; /* a context was created in that time too, for an unknown part of it */
    struct sb_line line;
};

/* One process's. All zeros is empty. */
struct sb_jit {
    /* Of the image read last. With lazy loading, a later call compiles it. */
    bool last_was_for_other_gpus;
    uint32_t built_for;
    struct sb_jit_time for_other_gpus;
    struct sb_jit_time of_images; /* as opposed to PTX that the program hands to the linker */
    struct sb_jit_time uncached;
    uint32_t cache_flags;
};

void sb_jit_take_call(struct sb_jit *state, struct sb_rule_env *env,
                      const struct sb_rule_call *call);
void sb_judge_jit(const struct sb_jit *state, struct sb_rule_env *env);
