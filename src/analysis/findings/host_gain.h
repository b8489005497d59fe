/* Host time that a fix would take out of a line. While the GPU has work anyway, a host that gets on
 * sooner only waits longer at its next wait, so the replay says how much of that time counts. */
#pragma once

#include "analysis/findings/rule.h"

#define SB_HOST_GAIN_SCENARIOS 6

/* One line's. All zeros is one that has nothing yet. */
struct sb_host_gain {
    uint64_t ns;
    uint64_t ticket; /* for a scenario, which it has while the scenario has the same */
    bool is_between_calls;
};

/* One process's. All zeros is empty. */
struct sb_host_gains {
    struct sb_host_gain_scenario {
        size_t scenario;
        struct sb_host_gain holder;
        uint64_t replayed_ns;
    } scenarios[SB_HOST_GAIN_SCENARIOS];
    size_t count;
    uint64_t tickets;
};

/* With the fix, the call that the rules are taking would be shorter by `ns`. */
void sb_shorten_call(struct sb_rule_env *env, struct sb_host_gain *gain, uint64_t ns);

/* Or it would not be made at all: neither its cost, nor its wait, nor its work on the GPU. */
void sb_drop_call(struct sb_rule_env *env, struct sb_host_gain *gain, uint64_t cost_ns);

/* Or the host would get to it sooner, by `ns`. */
void sb_hasten_call(struct sb_rule_env *env, struct sb_host_gain *gain,
                    const struct sb_rule_call *call, uint64_t ns);

/* For dropped or hastened calls. The fix takes away `cost_ns` in all, and each part of that is
 * taken to be like those that the replay left out. Returns false if the replay left out none. */
bool sb_replayed_saving(struct sb_rule_env *env, const struct sb_host_gain *gain, uint64_t cost_ns,
                        struct sb_saving *saving);

/* Gives a finding that saving, or else one of up to `cost_ns`. */
void sb_set_replayed_saving(struct sb_rule_env *env, const struct sb_host_gain *gain,
                            uint64_t cost_ns, struct sb_finding *finding);

/* Takes from a finding's saving the part that later waits would absorb, and says so. */
void sb_discount_saving(struct sb_rule_env *env, const struct sb_host_gain *gain,
                        struct sb_finding *finding);
