/* What a rule is: a few hooks into the pass over each process, and one over the whole result.
 * docs/contributing.md says where to list a new one. */
#pragma once

#include "analysis/pass.h"
#include "recording/reader/reader.h"

/* One driver call, just blamed. A thread's calls come in order, a window behind the records. */
struct sb_rule_call {
    const struct sb_call *call;
    const struct sb_origin *origin;
    const struct sb_blamed *blamed; /* the user's call so far, of which this is the last step */
    const char *name;               /* as its stall's `call` */
    const char *range;              /* the NVTX ranges around it, or NULL */
    bool selected;  /* the report's filters let it through; only such calls count as evidence */
    bool is_tuning; /* they let it through, but an autotuner made it, so it is not `selected` */
    bool continues; /* it is a later step of the runtime call that the one before it began */
    const struct sb_part *parts; /* these add up to its time */
    size_t part_count;
    uint64_t awaited_ns; /* of the parts that are earlier work */
};

/* Any hook may be NULL. `state` is the rule's own for one process: state_bytes, zeroed at first.
 * Passes may be interleaved, so a rule keeps nothing anywhere else. */
struct sb_rule {
    size_t state_bytes;
    void (*take_call)(void *state, struct sb_pass *pass, const struct sb_rule_call *call);
    /* Then, if the call can wait, once the replay has run it with the changes that rules made. */
    void (*take_replayed_wait)(void *state, struct sb_pass *pass, const struct sb_rule_call *call);
    /* Each operation, joins too, when its times are settled and it is about to be let go. */
    void (*take_op)(void *state, struct sb_pass *pass, const struct sb_op *op);
    /* Always called, after the process's totals and devices are final. Frees what state holds. */
    void (*end_process)(void *state, struct sb_pass *pass);
    /* Once, when the stalls are ranked. */
    void (*finish)(struct sb_result *result, const struct sb_analysis_options *options);
};

/* Adds a finding to be filled in, at an address that holds until the next is added. Those that
 * agree in rule, site, call, via and subject are merged at the end, and the one that weighs most
 * stands for them all: ranks run side by side, so their savings do not add up. */
struct sb_finding *sb_add_finding(struct sb_result *result, const char *rule, size_t process);

/* `name` is a literal that ends in its unit. */
void sb_add_figure(struct sb_finding *finding, const char *name, uint64_t value);

/* Give `ns` three times for a saving that has no range. */
void sb_set_saving(struct sb_finding *finding, uint64_t ns, uint64_t low_ns, uint64_t high_ns);
