/* What a rule is: a few hooks into the pass over each process, and one over the whole result.
 * Each is one file in rules/ and one row in rules.def. */
#pragma once

#include "analysis/blame/blamed.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/replay/replay.h"
#include "analysis/input/host_stretch.h"

/* What a rule may use while one process is read. */
struct sb_rule_env {
    const char *rule; /* the name of the one that is being run */
    struct sb_input *input;
    struct sb_tracker *tracker;
    const struct sb_fault *fault; /* its error is NULL if there was none */
    struct sb_replay *replay;
    struct sb_host_gains *host_gains; /* for time in calls */
    struct sb_host_gains *idle_gains; /* and for time between them */
};

struct sb_copy_runs;
struct sb_kernel_code;
struct sb_kernel_use;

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
    /* What the host did from the return of the thread's previous call to this one's entry, in order
     * of time. There may be holes, as where the GPU was busy and no sample was taken. A worker's
     * are those of the thread that handed it its work. None if the process was not sampled. */
    const struct sb_host_stretch *stretches;
    size_t stretch_count;
    uint64_t idle_before_ns; /* the GPU's idle time in those */
    uint64_t idle_inside_ns; /* and during the call itself, where it waited for this thread */
};

/* Any hook may be NULL. `state` is the rule's own for one process: state_bytes, zeroed at first.
 * Passes may be interleaved, so a rule keeps nothing anywhere else. */
struct sb_rule {
    size_t state_bytes;
    bool counts_warmup; /* otherwise the calls of a long warm-up are not `selected` */
    void (*take_call)(void *state, struct sb_rule_env *env, const struct sb_rule_call *call);
    /* Then, if the call can wait, once the replay has run it with the changes that rules made. */
    void (*take_replayed_wait)(void *state, struct sb_rule_env *env,
                               const struct sb_rule_call *call);
    /* Each operation, joins too, when its times are settled and it is about to be let go. */
    void (*take_op)(void *state, struct sb_rule_env *env, const struct sb_op *op);
    /* Always called, after the process's totals and devices are final. Frees what state holds. */
    void (*end_process)(void *state, struct sb_rule_env *env);
    /* At a process's end: each line's runs of small copies, and each kernel from each line. */
    void (*take_copy_runs)(struct sb_rule_env *env, const struct sb_copy_runs *runs);
    void (*take_kernel_use)(struct sb_rule_env *env, const struct sb_kernel_use *use);
    /* In place of end_process, for a rule whose words depend on what the others found. */
    void (*end_process_last)(void *state, struct sb_rule_env *env);
    /* These two come once all processes are read: the few kernels whose code could be listed, */
    void (*take_kernel_code)(const char *rule, struct sb_result *result,
                             const struct sb_kernel_code *code);
    /* and the whole result, with its stalls ranked. */
    void (*finish)(const char *rule, struct sb_result *result,
                   const struct sb_analysis_options *options);
};
