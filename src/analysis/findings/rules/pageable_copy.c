/* pageable-copy: the driver stages pageable memory through a buffer, which is slow and blocks. */
#include "analysis/blame/copy_time.h"
#include "analysis/findings/copy_rates.h"
#include "analysis/findings/host_gain.h"
#include "analysis/findings/rule_call.h"
#include "analysis/input/copy_speeds.h"

#include <stdlib.h>

#define LEAST_GAIN_NS (500 * SB_US)
#define LEAST_BLOCKED_NS SB_MS

#define LEAST_FRESH_BUFFERS 8
#define MAX_BUFFERS 4096

/* One line's copies in one direction. */
struct tally {
    struct sb_line line;
    struct sb_copy_detail largest;
    uint64_t copies; /* the large ones, as are the next five */
    uint64_t bytes;
    uint64_t own_ns;
    uint64_t file_ns;
    uint64_t repeated_bytes; /* of buffers that the line had copied before */
    uint64_t repeated_ns;
    uint64_t blocked_copies;
    uint64_t blocked_ns;
    bool is_async; /* once its memory is pinned, a copy would return before it has ended */
    struct sb_host_gain gain;
};

/* An async copy, until the thread's next call shows whether it was meant to block. */
struct pending {
    size_t tally; /* one more than its index */
    uint64_t blocked_ns;
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
    SB_LIST(struct pending) pending; /* by thread */
    struct sb_copy_rates rates;
    struct sb_index buffers;
    size_t buffer_count;
};

static const char *const upload_fixes[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "Pin the host buffer once, with cudaMallocHost or cudaHostRegister, and "
                           "reuse it.",
    [SB_DIALECT_DRIVER] = "Pin the host buffer once, with cuMemAllocHost or cuMemHostRegister, and "
                          "reuse it.",
    [SB_DIALECT_THRUST] = "Pin the host vector once, with cudaHostRegister, and reuse it.",
    [SB_DIALECT_PYTORCH] = "Keep the CPU tensor in pinned memory: make it with pin_memory=True, or "
                           "give that to the DataLoader.",
    [SB_DIALECT_CUPY] = "Pin the host array, with cupyx.empty_pinned(), and reuse it.",
    [SB_DIALECT_PYTHON] = "Keep the host array in pinned memory, and reuse it.",
};

/* These make the host array themselves, so there is none to pin. Both forms still wait. */
static const char *const download_fixes[SB_DIALECT_COUNT] = {
    [SB_DIALECT_PYTORCH] = "Download into pinned memory: torch.empty_like(t, device=\"cpu\", "
                           "pin_memory=True).copy_(t).",
    [SB_DIALECT_CUPY] = "Download into pinned memory: a.get(out=cupyx.empty_like_pinned(a)).",
};

static void settle(struct state *state, struct pending *pending)
{
    if (pending->tally) {
        struct tally *tally = &state->tallies.items[pending->tally - 1];
        tally->is_async = true;
        tally->blocked_copies += pending->blocked_ns > 0;
        tally->blocked_ns += pending->blocked_ns;
    }
    *pending = (struct pending){0};
}

static bool crosses_from_pageable(const struct sb_copy_detail *copy)
{
    return (copy->source_kind == SB_MEMORY_PAGEABLE ||
            copy->destination_kind == SB_MEMORY_PAGEABLE) &&
           sb_is_host_memory(copy->source_kind) != sb_is_host_memory(copy->destination_kind);
}

static bool is_upload(const struct sb_copy_detail *copy)
{
    return copy->source_kind == SB_MEMORY_PAGEABLE;
}

static bool was_copied(struct state *state, size_t tally, const struct sb_copy_detail *copy)
{
    if (state->buffer_count == MAX_BUFFERS) {
        sb_index_clear(&state->buffers);
        state->buffer_count = 0;
    }
    uint64_t address = is_upload(copy) ? copy->source_address : copy->destination_address;
    bool is_new = sb_index_of(&state->buffers, SB_KEY(tally, address), state->buffer_count) ==
                  state->buffer_count;
    state->buffer_count += is_new;
    return !is_new;
}

static enum sb_memory_kind pinned(enum sb_memory_kind kind)
{
    return kind == SB_MEMORY_PAGEABLE ? SB_MEMORY_PINNED : kind;
}

/* Pinning a buffer costs about what its first copy would gain, so only later ones count. */
static void take_large_copy(struct state *state, struct sb_rule_env *env, struct tally *tally,
                            const struct sb_rule_call *call)
{
    const struct sb_copy_detail *copy = &call->call->entry.detail.copy;
    uint64_t own_ns = sb_own_ns(call);
    tally->copies++;
    tally->bytes += copy->bytes;
    tally->own_ns += own_ns;
    if (sb_copy_read_file(call->call, own_ns)) {
        tally->file_ns += own_ns;
    } else if (was_copied(state, (size_t)(tally - state->tallies.items), copy)) {
        tally->repeated_bytes += copy->bytes;
        tally->repeated_ns += own_ns;
        uint64_t pinned_ns = sb_transfer_ns(&state->rates, env, pinned(copy->source_kind),
                                            pinned(copy->destination_kind), copy->bytes);
        sb_shorten_call(env, &tally->gain, sb_minus_or_zero(own_ns, pinned_ns));
    }
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct state *state = data;
    const struct sb_call_record *entry = &call->call->entry;
    const struct sb_copy_detail *copy = &entry->detail.copy;
    struct pending *pending = SB_ITEM_AT(state->pending, entry->thread);
    /* A library's blocking copy is an async one and a synchronization, from one line. */
    if (pending->tally && call->call->action == SB_ACTION_SYNCHRONIZE && call->origin->via &&
        call->origin->site == state->tallies.items[pending->tally - 1].line.site)
        pending->tally = 0;
    settle(state, pending);
    if (call->call->action != SB_ACTION_COPY || !sb_call_counts(call) ||
        !crosses_from_pageable(copy) || !call->origin->is_direct)
        return;

    bool is_async = !(env->input->definitions->apis.items[entry->api].flags & SB_API_SYNCHRONOUS);
    bool blocked = is_async && call->awaited_ns && call->call->wait != SB_WAIT_QUEUE;
    if (!blocked && copy->bytes < SB_LARGE_COPY_BYTES)
        return;
    struct tally *tally = SB_ITEM_FOR(&state->index,
                                      SB_KEY(SB_WORD(call->origin->site), SB_WORD(call->name),
                                             SB_WORD(call->origin->via), is_upload(copy)),
                                      state->tallies);
    sb_line_see(&tally->line, call, sb_call_ns(call->call));
    if (is_async)
        *pending = (struct pending){(size_t)(tally - state->tallies.items) + 1,
                                    blocked ? call->awaited_ns : 0};
    if (copy->bytes > tally->largest.bytes)
        tally->largest = *copy;
    if (copy->bytes >= SB_LARGE_COPY_BYTES)
        take_large_copy(state, env, tally, call);
}

static void take_op(void *data, struct sb_rule_env *env, const struct sb_op *op)
{
    (void)env;
    sb_copy_rates_learn(&((struct state *)data)->rates, op);
}

/* A pageable copy is done with the host's memory when it returns, and programs lean on that. */
static const char *fix_for(struct sb_rule_env *env, const struct tally *tally)
{
    bool uploads = is_upload(&tally->largest);
    const char *fix =
        uploads || tally->is_async ? NULL : download_fixes[sb_line_dialect(env, &tally->line)];
    if (!fix && !uploads && sb_line_dialect(env, &tally->line) == SB_DIALECT_PYTORCH)
        fix = "Copy into a tensor that was made with pin_memory=True.";
    return SB_SAY(env->input->result, "%s%s",
                  fix ? fix : sb_in_dialect(env, &tally->line, upload_fixes),
                  !tally->is_async ? ""
                  : uploads ? " The copy then returns at once, so wait for it before the host "
                              "overwrites that memory."
                            : " The copy then returns at once, so wait for it before the host "
                              "reads that memory.");
}

static void judge(struct state *state, struct sb_rule_env *env, const struct tally *tally)
{
    struct sb_result *result = env->input->result;
    enum sb_memory_kind source = pinned(tally->largest.source_kind);
    enum sb_memory_kind destination = pinned(tally->largest.destination_kind);
    uint64_t pinned_ns =
        sb_transfer_ns(&state->rates, env, source, destination, tally->repeated_bytes);
    uint64_t slowest_ns =
        pinned_ns + pinned_ns / (sb_copy_rate_was_seen(&state->rates, source, destination) ? 4 : 1);
    uint64_t gain_ns = sb_minus_or_zero(tally->repeated_ns, pinned_ns);
    uint64_t first_ns = tally->own_ns - tally->repeated_ns;
    uint64_t pinning_ns = (tally->bytes - tally->repeated_bytes) / SB_PINNING_BYTES_PER_NS;
    bool blocked = tally->blocked_ns >= LEAST_BLOCKED_NS;
    bool pays = gain_ns >= LEAST_GAIN_NS && gain_ns > tally->own_ns / 4;
    bool could_reuse =
        tally->copies >= LEAST_FRESH_BUFFERS && first_ns >= 10 * LEAST_GAIN_NS &&
        tally->own_ns > 2 * sb_transfer_ns(&state->rates, env, source, destination, tally->bytes);
    /* Pinning does not make a disk faster. */
    if (tally->file_ns > tally->own_ns / 4 || (!blocked && !pays && !could_reuse))
        return;

    struct sb_finding *finding =
        sb_add_finding_at(env, &tally->line, tally->own_ns + tally->blocked_ns);
    const char *line = sb_say_line(result, &tally->line);
    if (blocked)
        finding->evidence =
            SB_SAY(result, "%s is not asynchronous on pageable memory: it blocked for %s.", line,
                   sb_duration(tally->blocked_ns).text);
    else
        finding->evidence =
            SB_SAY(result, "%s moves %s %s through pageable memory, at %s/s.", line,
                   sb_size((double)tally->bytes).text, sb_say_direction(source, destination),
                   sb_size((double)tally->bytes * SB_SECOND / (double)tally->own_ns).text);
    finding->hint = !blocked && !pays;
    finding->fix = SB_SAY(result, "%s%s", fix_for(env, tally),
                          finding->hint ? " Each buffer is copied only once here, so that gains "
                                          "only if the data can be made in the same few."
                                        : "");
    /* What the host would do with the time that it was blocked is not known. */
    if (pays && tally->blocked_ns < gain_ns)
        sb_set_saving(finding, gain_ns,
                      sb_minus_or_zero(tally->repeated_ns, slowest_ns + 2 * pinning_ns),
                      gain_ns + sb_minus_or_zero(first_ns, pinning_ns) + tally->blocked_ns);
    sb_add_figure(finding, "large_copies", tally->copies);
    sb_add_figure(finding, "bytes", tally->bytes);
    sb_add_figure(finding, "transfer_ns", tally->own_ns);
    sb_add_figure(finding, "blocked_copies", tally->blocked_copies);
    sb_add_figure(finding, "blocked_ns", tally->blocked_ns);
    sb_discount_saving(env, &tally->gain, finding);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (pending, state->pending)
        settle(state, pending);
    SB_EACH (tally, state->tallies)
        judge(state, env, tally);
    free(state->pending.items);
    free(state->tallies.items);
    sb_index_clear(&state->index);
    sb_index_clear(&state->buffers);
}

const struct sb_rule sb_rule_pageable_copy = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .take_op = take_op,
    .end_process = end_process,
};
