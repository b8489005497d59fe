/* held-by-thread: one thread's call keeps a lock of the driver's, and other threads stand behind
 * it. */
#include "analysis/findings/line.h"
#include "analysis/findings/rule_call.h"

#include <stdlib.h>

#define LEAST_HELD_NS (2 * SB_MS)

/* One line that held others up. */
struct tally {
    struct sb_line line;
    struct sb_holder holder;
    struct sb_line victim; /* of the longest hold */
    uint64_t longest_ns;
    uint64_t held_ns;
    uint64_t times;
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
};

/* A synchronization keeps no lock, so the wait is moved into one. */
static const char *const download_fixes[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "Copy into pinned memory (cudaMallocHost) with cudaMemcpyAsync, and "
                           "call cudaStreamSynchronize before you read it.",
    [SB_DIALECT_DRIVER] = "Copy into pinned memory (cuMemAllocHost) with cuMemcpyDtoHAsync, and "
                          "call cuStreamSynchronize before you read it.",
    [SB_DIALECT_PYTORCH] = "Copy into a pinned tensor with host.copy_(t, non_blocking=True), and "
                           "call torch.cuda.current_stream().synchronize() before you read it.",
    [SB_DIALECT_CUPY] = "Copy into a pinned array: a.get(out=cupyx.empty_like_pinned(a)).",
    [SB_DIALECT_PYTHON] =
        "Copy into a pinned array, and synchronize the stream before you read it.",
};

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    (void)env;
    struct state *state = data;
    /* A thread that only asks, such as a watchdog, loses nothing by being held up. */
    if (!call->selected || call->call->action == SB_ACTION_POLL)
        return;
    for (const struct sb_part *part = call->parts; part < call->parts + call->part_count; part++) {
        if (part->key.kind != SB_CAUSE_THREAD)
            continue;
        struct tally *tally =
            SB_ITEM_FOR(&state->index, SB_KEY(SB_WORD(part->key.site), SB_WORD(part->key.name)),
                        state->tallies);
        tally->held_ns += part->ns;
        tally->times++;
        if (part->ns <= tally->longest_ns)
            continue;
        tally->longest_ns = part->ns;
        tally->holder = part->holder;
        sb_line_see(&tally->victim, call, part->ns);
    }
}

/* NULL if the holder is nothing that the user can change. */
static const char *fix_for(struct sb_rule_env *env, const struct tally *tally)
{
    const struct sb_holder *holder = &tally->holder;
    if (holder->copies_pageable && !tally->line.is_direct)
        return "Synchronize that thread's stream before the line, so that its copy has less to "
               "wait for.";
    if (holder->copies_pageable && holder->downloads)
        return sb_in_dialect(env, &tally->line, download_fixes);
    if (holder->copies_pageable)
        return "Keep its source in pinned memory, and do not overwrite that until the copy has "
               "ended.";
    if (tally->line.is_direct &&
        (holder->action == SB_ACTION_ALLOCATE || holder->action == SB_ACTION_FREE))
        return "Allocate that memory before the threads start, and free it after they end.";
    return NULL;
}

static void judge(struct sb_rule_env *env, struct tally *tally)
{
    struct sb_result *result = env->input->result;
    tally->line = sb_line_at(env, tally->holder.place);
    const char *fix = fix_for(env, tally);
    if (tally->held_ns < LEAST_HELD_NS || !fix)
        return;
    /* Several threads may stand behind it at once. */
    uint64_t ns = sb_min(tally->held_ns, env->input->process->covered_ns);
    struct sb_finding *finding = sb_add_finding_at(env, &tally->line, ns);
    finding->evidence = SB_SAY(
        result, "%s held up another thread's %s for %s, as %s keeps a lock of the driver's.",
        sb_say_line(result, &tally->line), sb_say_line(result, &tally->victim),
        sb_duration(ns).text, tally->holder.copies_pageable ? "a copy of pageable memory" : "it");
    finding->fix = sb_intern(&result->strings, fix);
    finding->leads = sb_explains_most_stalls(env, ns);
    sb_add_figure(finding, "times", tally->times);
    sb_add_figure(finding, "held_ns", tally->held_ns);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (tally, state->tallies)
        judge(env, tally);
    free(state->tallies.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_held_by_thread = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process = end_process,
};
