/* alloc-in-loop: memory is freed and allocated again, turn after turn. */
#include "analysis/findings/host_gain.h"
#include "analysis/findings/line.h"
#include "analysis/findings/rule_call.h"
#include "support/text.h"

#include <stdlib.h>

#define LEAST_TURNS 16
#define LEAST_COST_NS (500 * SB_US)

/* What a turn costs when a pool has the memory ready. One that takes much longer did not. */
#define POOLED_TURN_NS (2 * SB_US)
#define SLOWEST_POOLED_TURN_NS (25 * SB_US)

enum family {
    FAMILY_DEVICE,
    FAMILY_HOST,
    FAMILY_POOL,
    FAMILY_COUNT
};

static const char *const calls[FAMILY_COUNT] = {
    [FAMILY_DEVICE] = "cuMemAlloc cuMemAllocPitch cuMemAllocManaged cuMemFree",
    [FAMILY_HOST] = ("cuMemAllocHost cuMemHostAlloc cuMemHostRegister cuMemFreeHost "
                     "cuMemHostUnregister"),
    [FAMILY_POOL] = "cuMemAllocAsync cuMemAllocFromPoolAsync cuMemFreeAsync",
};

static const char *const fixes[FAMILY_COUNT][SB_DIALECT_COUNT] = {
    [FAMILY_DEVICE] =
        {
            [SB_DIALECT_RUNTIME] =
                "Allocate once, outside the loop, or from a pool with cudaMallocAsync.",
            [SB_DIALECT_DRIVER] =
                "Allocate once, outside the loop, or from a pool with cuMemAllocAsync.",
            [SB_DIALECT_THRUST] =
                "Keep vectors outside the loop, and give algorithms a pool or caching "
                "allocator: thrust::cuda::par(allocator).",
            [SB_DIALECT_PYTORCH] =
                "Let PyTorch's pool keep its memory: drop torch.cuda.empty_cache() "
                "from the loop, or if memory is short, set "
                "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
            [SB_DIALECT_CUPY] =
                "Let CuPy's pool keep its memory: drop free_all_blocks() from the loop.",
            [SB_DIALECT_PYTHON] =
                "Allocate the array once, outside the loop, or use a memory pool.",
        },
    [FAMILY_HOST] =
        {
            [SB_DIALECT_RUNTIME] =
                "Pin one buffer, or a pool of them, outside the loop, and reuse it.",
        },
    [FAMILY_POOL] =
        {
            [SB_DIALECT_RUNTIME] =
                "The pool gives its memory back at each synchronization. Raise its "
                "release threshold: cudaMemPoolSetAttribute with "
                "cudaMemPoolAttrReleaseThreshold.",
            [SB_DIALECT_DRIVER] =
                "The pool gives its memory back at each synchronization. Raise its "
                "release threshold: cuMemPoolSetAttribute with "
                "CU_MEMPOOL_ATTR_RELEASE_THRESHOLD.",
        },
};

struct tally {
    struct sb_line line;
    enum family family;
    uint64_t frees_before; /* in its family, as of its last allocation */
    uint64_t freeing_ns;   /* since then; it counts only if the line allocates again */
    uint64_t turns;
    uint64_t ns;
    struct sb_host_gain gain;
};

struct family_state {
    uint64_t frees;
    size_t last; /* one more than the tally that allocated last */
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
    struct family_state families[FAMILY_COUNT];
};

static void take_allocation(struct state *state, struct sb_pass *pass, enum family family,
                            const struct sb_rule_call *call)
{
    struct tally *tally = SB_ITEM_FOR(&state->index, SB_LINE_KEY(call), state->tallies);
    struct family_state *all = &state->families[family];
    if (tally->line.site && all->frees > tally->frees_before) {
        tally->turns++;
        tally->ns += sb_own_ns(call) + tally->freeing_ns;
        sb_shorten_call(pass, &tally->gain, sb_own_ns(call));
    }
    sb_line_see(&tally->line, call, sb_own_ns(call));
    tally->family = family;
    tally->frees_before = all->frees;
    tally->freeing_ns = 0;
    all->last = (size_t)(tally - state->tallies.items) + 1;
}

static void take_call(void *data, struct sb_pass *pass, const struct sb_rule_call *call)
{
    struct state *state = data;
    enum sb_action action = call->call->action;
    if ((action != SB_ACTION_ALLOCATE && action != SB_ACTION_FREE) || !sb_call_counts(call))
        return;
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        struct family_state *all = &state->families[family];
        if (!sb_is_one_of(sb_api_name(pass, call->call), calls[family]))
            continue;
        if (action == SB_ACTION_ALLOCATE) {
            take_allocation(state, pass, family, call);
        } else if (all->last) {
            struct tally *tally = &state->tallies.items[all->last - 1];
            all->frees++;
            tally->freeing_ns += sb_own_ns(call);
            if (tally->turns)
                sb_shorten_call(pass, &tally->gain, sb_own_ns(call));
        }
    }
}

static void judge(struct sb_pass *pass, const struct tally *tally)
{
    struct sb_result *result = pass->names.result;
    if (tally->turns < LEAST_TURNS || tally->ns < LEAST_COST_NS ||
        (tally->family == FAMILY_POOL && tally->ns < tally->turns * SLOWEST_POOLED_TURN_NS))
        return;
    struct sb_finding *finding = sb_add_finding_at(pass, "alloc-in-loop", &tally->line, tally->ns);
    finding->evidence = SB_SAY(result, "%s allocates again after a free %s times, at %s a turn.",
                               sb_say_line(result, &tally->line), sb_number(tally->turns).text,
                               sb_duration(tally->ns / tally->turns).text);
    finding->fix =
        sb_intern(&result->strings,
                  sb_is_librarys_own(tally->line.via) && tally->family != FAMILY_POOL
                      ? "Make the library's handle, plan or workspace once, outside the loop."
                      : sb_in_dialect(pass, &tally->line, fixes[tally->family]));
    uint64_t pooled_ns = sb_minus_or_zero(tally->ns, tally->turns * POOLED_TURN_NS);
    sb_set_saving(finding, tally->family == FAMILY_POOL ? pooled_ns : tally->ns, pooled_ns,
                  tally->ns);
    sb_add_figure(finding, "turns", tally->turns);
    sb_discount_saving(pass, &tally->gain, finding);
}

static void end_process(void *data, struct sb_pass *pass)
{
    struct state *state = data;
    SB_EACH (tally, state->tallies)
        judge(pass, tally);
    free(state->tallies.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_alloc_in_loop = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process = end_process,
};
