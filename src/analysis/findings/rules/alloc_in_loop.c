/* alloc-in-loop: memory is freed and allocated again, turn after turn. */
#include "analysis/findings/host_gain.h"
#include "analysis/findings/line.h"
#include "analysis/findings/rule_call.h"
#include "support/text.h"

#include <stdlib.h>

#define LEAST_TURNS 16
#define LEAST_EMPTYINGS 4
#define LEAST_COST_NS (500 * SB_US)

/* What a turn costs when a pool has the memory ready. One that takes much longer did not. */
#define POOLED_TURN_NS (2 * SB_US)
#define SLOWEST_POOLED_TURN_NS (25 * SB_US)

enum family {
    FAMILY_DEVICE,
    FAMILY_HOST,
    FAMILY_POOL,
    FAMILY_PHYSICAL,
    FAMILY_MAPPING,
    FAMILY_COUNT
};

static const uint32_t family_traits[FAMILY_COUNT] = {
    [FAMILY_DEVICE] = SB_TRAIT_DEVICE_MEMORY, [FAMILY_HOST] = SB_TRAIT_HOST_MEMORY,
    [FAMILY_POOL] = SB_TRAIT_POOL_MEMORY,     [FAMILY_PHYSICAL] = SB_TRAIT_PHYSICAL_MEMORY,
    [FAMILY_MAPPING] = SB_TRAIT_MAPPING,
};

/* A line that allocates, or one that empties a framework's pool. */
struct tally {
    struct sb_line line;
    enum family family;
    bool empties_pool;
    bool is_plain;         /* cuMemAlloc, which a stream's pool can stand in for */
    bool pool_ran_out;     /* the frees were those of a pool that had no memory left */
    bool is_refilling;     /* it has allocated since the last free, and had before it */
    uint64_t frees_before; /* in its family, as of its last allocation */
    uint64_t freeing_ns;   /* since then; it counts only if memory is allocated again */
    uint64_t turns;
    uint64_t ns;
    struct sb_host_gain gain;
};

struct family_state {
    uint64_t frees;
    /* What has been freed and not yet allocated again. Only an unmapping tells its size. */
    uint64_t spare_count;
    uint64_t spare_bytes;
    /* Each is one more than a tally's index, or 0. */
    size_t last;    /* the one that allocated last */
    size_t charged; /* the one that was charged for that allocation */
    size_t emptier; /* the one that freed last, if it emptied a pool */
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
    struct family_state families[FAMILY_COUNT];
};

static size_t number_of(const struct state *state, const struct tally *tally)
{
    return (size_t)(tally - state->tallies.items) + 1;
}

static void charge(struct sb_rule_env *env, struct tally *tally, const struct sb_rule_call *call)
{
    tally->ns += sb_own_ns(call) + tally->freeing_ns;
    tally->freeing_ns = 0;
    (tally->empties_pool ? sb_drop_call : sb_shorten_call)(env, &tally->gain, sb_own_ns(call));
}

static void take_allocation(struct state *state, struct sb_rule_env *env, enum family family,
                            const struct sb_rule_call *call)
{
    struct family_state *all = &state->families[family];
    if (call->call->traits & SB_TRAIT_GRANTS_ACCESS) {
        if (all->charged)
            charge(env, &state->tallies.items[all->charged - 1], call);
        return;
    }
    uint64_t bytes = call->call->entry.detail.subject.bytes;
    bool is_again = all->spare_count || (all->spare_bytes && all->spare_bytes >= bytes);
    all->spare_count -= all->spare_count > 0;
    all->spare_bytes = sb_minus_or_zero(all->spare_bytes, bytes);
    all->charged = 0;
    if (all->emptier) {
        struct tally *emptier = &state->tallies.items[all->emptier - 1];
        if (!is_again)
            return;
        emptier->turns += !emptier->is_refilling;
        emptier->is_refilling = true;
        charge(env, emptier, call);
        all->charged = all->emptier;
        return;
    }

    struct tally *tally = SB_ITEM_FOR(&state->index, SB_LINE_KEY(call), state->tallies);
    bool begins_turn = tally->line.site && all->frees > tally->frees_before;
    tally->turns += begins_turn;
    tally->is_refilling = begins_turn || (tally->is_refilling && is_again);
    if (tally->is_refilling) {
        charge(env, tally, call);
        all->charged = number_of(state, tally);
    }
    sb_line_see(&tally->line, call, sb_own_ns(call));
    tally->family = family;
    tally->is_plain = !(call->call->traits & (SB_TRAIT_PITCHED | SB_TRAIT_MANAGED));
    tally->frees_before = all->frees;
    tally->freeing_ns = 0;
    all->last = number_of(state, tally);
}

static void take_free(struct state *state, struct sb_rule_env *env, struct family_state *all,
                      const struct sb_rule_call *call, const struct tally *emptier)
{
    all->frees++;
    all->spare_count++;
    all->spare_bytes += call->call->entry.detail.subject.bytes;
    all->emptier = emptier ? number_of(state, emptier) : 0;
    if (emptier || !all->last)
        return;
    struct tally *tally = &state->tallies.items[all->last - 1];
    tally->freeing_ns += sb_own_ns(call);
    tally->pool_ran_out = call->origin->is_in_pools_allocation;
    if (tally->turns)
        sb_shorten_call(env, &tally->gain, sb_own_ns(call));
}

/* Without that line none of its calls is made, so its waits go too. */
static struct tally *take_emptying(struct state *state, struct sb_rule_env *env,
                                   const struct sb_rule_call *call)
{
    const char *via = call->origin->via;
    if (!call->origin->is_direct || !via ||
        !(sb_ends_with(via, "empty_cache") || sb_ends_with(via, "free_all_blocks")))
        return NULL;
    struct tally *tally =
        SB_ITEM_FOR(&state->index, SB_KEY(SB_WORD(call->origin->site)), state->tallies);
    if (call->call->action == SB_ACTION_FREE || !tally->line.site)
        sb_line_see(&tally->line, call, sb_call_ns(call->call));
    tally->empties_pool = true;
    tally->is_refilling = false;
    tally->freeing_ns += sb_own_ns(call);
    sb_drop_call(env, &tally->gain, sb_own_ns(call));
    return tally;
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct state *state = data;
    enum sb_action action = call->call->action;
    bool is_of_memory = action == SB_ACTION_ALLOCATE || action == SB_ACTION_FREE;
    if ((!is_of_memory && action != SB_ACTION_SYNCHRONIZE) || !sb_call_counts(call))
        return;
    const struct tally *emptier = take_emptying(state, env, call);
    for (enum family family = 0; is_of_memory && family < FAMILY_COUNT; family++) {
        if (!(call->call->traits & family_traits[family]))
            continue;
        if (action == SB_ACTION_ALLOCATE)
            take_allocation(state, env, family, call);
        else
            take_free(state, env, &state->families[family], call, emptier);
    }
}

/* A free also waits for the device, and a program may lean on that without knowing it. */
#define KEEP_ITS_WAIT " If the program relies on the free to wait for the GPU, synchronize there."

static const char *own_fix(struct sb_rule_env *env, const struct tally *tally)
{
    enum sb_dialect dialect = sb_line_dialect(env, &tally->line);
    if (tally->family == FAMILY_HOST)
        return "Pin one buffer, or a pool of them, outside the loop, and reuse each once its copy "
               "has ended.";
    if (tally->family >= FAMILY_PHYSICAL)
        return "Create and map the memory once, outside the loop, and reuse it.";
    if (dialect == SB_DIALECT_THRUST)
        return "Keep vectors outside the loop, and give algorithms a pool or caching allocator: "
               "thrust::cuda::par(allocator).";
    if (dialect > SB_DIALECT_THRUST)
        return "Allocate the array once, outside the loop, or use a memory pool.";
    if (!tally->is_plain)
        return "Allocate once, outside the loop." KEEP_ITS_WAIT;
    return dialect == SB_DIALECT_DRIVER ? "Allocate once, outside the loop, or from a pool with "
                                          "cuMemAllocAsync." KEEP_ITS_WAIT
                                        : "Allocate once, outside the loop, or from a pool with "
                                          "cudaMallocAsync." KEEP_ITS_WAIT;
}

/* NULL where the memory is a library's, and the user has no hold on it. */
static const char *fix_for(struct sb_rule_env *env, const struct tally *tally)
{
    enum sb_dialect dialect = sb_line_dialect(env, &tally->line);
    const char *via = tally->line.via;
    if (tally->family == FAMILY_POOL)
        return dialect == SB_DIALECT_DRIVER
                   ? "The pool gives its memory back at each synchronization. Raise its release "
                     "threshold: cuMemPoolSetAttribute with CU_MEMPOOL_ATTR_RELEASE_THRESHOLD."
                   : "The pool gives its memory back at each synchronization. Raise its release "
                     "threshold: cudaMemPoolSetAttribute with cudaMemPoolAttrReleaseThreshold.";
    if (tally->pool_ran_out)
        return tally->family == FAMILY_DEVICE
                   ? "PyTorch's pool runs out of memory, gives back what it holds and tries again. "
                     "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or hold less at once."
                   : "PyTorch's pool runs out of memory, gives back what it holds and tries again. "
                     "Hold less at once.";
    if (dialect == SB_DIALECT_PYTORCH)
        return NULL;
    if (tally->line.is_direct || dialect == SB_DIALECT_THRUST)
        return own_fix(env, tally);
    if (via && (strcasestr(via, "create") || strcasestr(via, "plan") || strcasestr(via, "alloc")))
        return "Make the library's handle, plan or workspace once, outside the loop.";
    return NULL;
}

static void judge_emptying(struct sb_rule_env *env, const struct tally *tally)
{
    struct sb_result *result = env->input->result;
    if (tally->turns < LEAST_EMPTYINGS || tally->ns < LEAST_COST_NS)
        return;
    struct sb_finding *finding = sb_add_finding_at(env, &tally->line, tally->ns);
    finding->evidence = SB_SAY(
        result, "%s gives the pool's memory back %s times, and each time it is allocated again.",
        sb_say_line(result, &tally->line), sb_number(tally->turns).text);
    finding->fix = SB_SAY(result, "Drop that call from the loop, unless another library or process "
                                  "needs the memory meanwhile: the pool reuses it by itself.");
    sb_set_replayed_saving(env, &tally->gain, tally->ns, finding);
    sb_add_figure(finding, "turns", tally->turns);
}

static void judge(struct sb_rule_env *env, const struct tally *tally)
{
    struct sb_result *result = env->input->result;
    if (tally->turns < LEAST_TURNS || tally->ns < LEAST_COST_NS ||
        (tally->family == FAMILY_POOL && tally->ns < tally->turns * SLOWEST_POOLED_TURN_NS))
        return;
    const char *fix = fix_for(env, tally);
    if (!fix)
        return;
    struct sb_finding *finding = sb_add_finding_at(env, &tally->line, tally->ns);
    finding->evidence = SB_SAY(result, "%s allocates again after a free %s times, at %s a turn.",
                               sb_say_line(result, &tally->line), sb_number(tally->turns).text,
                               sb_duration(tally->ns / tally->turns).text);
    finding->fix = sb_intern(&result->strings, fix);
    uint64_t pooled_ns = sb_minus_or_zero(tally->ns, tally->turns * POOLED_TURN_NS);
    sb_set_saving(finding, tally->family == FAMILY_POOL ? pooled_ns : tally->ns,
                  tally->pool_ran_out ? 0 : pooled_ns, tally->ns);
    sb_add_figure(finding, "turns", tally->turns);
    sb_discount_saving(env, &tally->gain, finding);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (tally, state->tallies)
        (tally->empties_pool ? judge_emptying : judge)(env, tally);
    free(state->tallies.items);
    sb_index_clear(&state->index);
}

const struct sb_rule sb_rule_alloc_in_loop = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process = end_process,
};
