/* pageable-copy: the driver stages pageable memory through a buffer, which is slow and blocks. */
#include "analysis/findings/copy_rates.h"
#include "analysis/findings/host_gain.h"
#include "analysis/findings/rule_call.h"

#include <stdlib.h>

#define LEAST_GAIN_NS (500 * SB_US)
#define LEAST_BLOCKED_NS SB_MS

/* Pinning a buffer, once, beyond what first touching it would have cost anyway. */
#define PINNING_BYTES_PER_NS 10

#define MAX_BUFFERS 4096

struct tally {
    struct sb_line line;
    struct sb_copy_detail largest;
    uint64_t copies;
    uint64_t bytes;
    uint64_t fresh_bytes; /* in buffers that had not been copied before */
    uint64_t own_ns;
    uint64_t blocked_copies;
    uint64_t blocked_ns;
    struct sb_host_gain gain;
};

/* An async copy that blocked, until the thread's next call shows whether it was meant not to. */
struct suspect {
    size_t tally;
    uint64_t ns;
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
    SB_LIST(struct suspect) suspects; /* by thread */
    struct sb_copy_rates rates;
    struct sb_index buffers;
    size_t buffer_count;
};

static const char *const fixes[SB_DIALECT_COUNT] = {
    [SB_DIALECT_RUNTIME] = "Pin the host buffer once, with cudaMallocHost or cudaHostRegister, and "
                           "reuse it.",
    [SB_DIALECT_DRIVER] = "Pin the host buffer once, with cuMemAllocHost or cuMemHostRegister, and "
                          "reuse it.",
    [SB_DIALECT_THRUST] = "Pin the host vector once, with cudaHostRegister, and reuse it.",
    [SB_DIALECT_PYTORCH] = "Pin the CPU tensor (pin_memory=True, on it or on the DataLoader), and "
                           "copy with non_blocking=True.",
    [SB_DIALECT_CUPY] = "Pin the host array, with cupyx.empty_pinned(), and reuse it.",
    [SB_DIALECT_PYTHON] = "Keep the host array in pinned memory, and reuse it.",
};

static void convict(struct state *state, struct suspect *suspect)
{
    if (suspect->ns) {
        state->tallies.items[suspect->tally].blocked_copies++;
        state->tallies.items[suspect->tally].blocked_ns += suspect->ns;
    }
    suspect->ns = 0;
}

static bool crosses_from_pageable(const struct sb_copy_detail *copy)
{
    return (copy->source_kind == SB_MEMORY_PAGEABLE ||
            copy->destination_kind == SB_MEMORY_PAGEABLE) &&
           sb_is_host_memory(copy->source_kind) != sb_is_host_memory(copy->destination_kind);
}

static bool is_fresh(struct state *state, const struct sb_copy_detail *copy)
{
    if (state->buffer_count == MAX_BUFFERS) {
        sb_index_clear(&state->buffers);
        state->buffer_count = 0;
    }
    uint64_t address =
        copy->source_kind == SB_MEMORY_PAGEABLE ? copy->source_address : copy->destination_address;
    bool is_new =
        sb_index_of(&state->buffers, SB_KEY(address), state->buffer_count) == state->buffer_count;
    state->buffer_count += is_new;
    return is_new;
}

static enum sb_memory_kind pinned(enum sb_memory_kind kind)
{
    return kind == SB_MEMORY_PAGEABLE ? SB_MEMORY_PINNED : kind;
}

static void take_call(void *data, struct sb_pass *pass, const struct sb_rule_call *call)
{
    struct state *state = data;
    const struct sb_call_record *entry = &call->call->entry;
    const struct sb_copy_detail *copy = &entry->detail.copy;
    struct suspect *suspect = SB_ITEM_AT(state->suspects, entry->thread);
    /* A library's blocking copy is an async one and a synchronization, from one line. */
    if (suspect->ns && call->call->action == SB_ACTION_SYNCHRONIZE && call->origin->via &&
        call->origin->site == state->tallies.items[suspect->tally].line.site)
        suspect->ns = 0;
    convict(state, suspect);
    if (call->call->action != SB_ACTION_COPY || !sb_call_counts(call) ||
        !crosses_from_pageable(copy) || sb_is_librarys_own(call->origin->via))
        return;

    bool is_async = !(pass->definitions->apis.items[entry->api].flags & SB_API_SYNCHRONOUS);
    bool blocked = is_async && call->awaited_ns && call->call->wait != SB_WAIT_QUEUE;
    if (!blocked && copy->bytes < SB_LARGE_COPY_BYTES)
        return;
    struct tally *tally = SB_ITEM_FOR(&state->index, SB_LINE_KEY(call), state->tallies);
    sb_line_see(&tally->line, call, sb_call_ns(call->call));
    if (blocked)
        *suspect = (struct suspect){(size_t)(tally - state->tallies.items), call->awaited_ns};
    if (copy->bytes > tally->largest.bytes)
        tally->largest = *copy;
    /* Pinning does not make a disk faster. */
    if (copy->bytes >= SB_LARGE_COPY_BYTES && !call->call->exit.detail.faults.major_faults) {
        tally->fresh_bytes += is_fresh(state, copy) ? copy->bytes : 0;
        tally->copies++;
        tally->bytes += copy->bytes;
        tally->own_ns += sb_own_ns(call);
        uint64_t pinned_ns = sb_transfer_ns(&state->rates, pass, pinned(copy->source_kind),
                                            pinned(copy->destination_kind), copy->bytes);
        sb_shorten_call(pass, &tally->gain, sb_minus_or_zero(sb_own_ns(call), pinned_ns));
    }
}

static void take_op(void *data, struct sb_pass *pass, const struct sb_op *op)
{
    (void)pass;
    sb_copy_rates_learn(&((struct state *)data)->rates, op);
}

static void judge(struct state *state, struct sb_pass *pass, const struct tally *tally)
{
    struct sb_result *result = pass->names.result;
    enum sb_memory_kind source = pinned(tally->largest.source_kind);
    enum sb_memory_kind destination = pinned(tally->largest.destination_kind);
    uint64_t pinned_ns = sb_transfer_ns(&state->rates, pass, source, destination, tally->bytes);
    uint64_t slowest_ns = pinned_ns;
    if (sb_copy_rate_was_seen(&state->rates, source, destination))
        slowest_ns += pinned_ns / 4;
    else
        slowest_ns += pinned_ns;
    uint64_t pinning_ns = tally->fresh_bytes / PINNING_BYTES_PER_NS;
    uint64_t gain_ns = sb_minus_or_zero(tally->own_ns, pinned_ns);
    bool is_slow = gain_ns >= LEAST_GAIN_NS && gain_ns > tally->own_ns / 4;
    bool blocked = tally->blocked_ns >= LEAST_BLOCKED_NS;
    /* For a buffer that is copied only once, pinning it costs about what it saves. */
    bool pays = is_slow && tally->fresh_bytes <= tally->bytes / 2 && gain_ns > pinning_ns;
    if (!blocked && !pays && !(is_slow && gain_ns >= 10 * LEAST_GAIN_NS))
        return;

    struct sb_finding *finding =
        sb_add_finding_at(pass, "pageable-copy", &tally->line, tally->own_ns + tally->blocked_ns);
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
    finding->fix =
        SB_SAY(result, "%s%s", sb_in_dialect(pass, &tally->line, fixes),
               blocked || pays ? "" : " For a buffer that is copied only once, that gains little.");
    finding->hint = !blocked && !pays;
    /* What the host would do with the time that it was blocked is not known. */
    if (pays && tally->blocked_ns < gain_ns)
        sb_set_saving(finding, sb_minus_or_zero(gain_ns, pinning_ns),
                      sb_minus_or_zero(tally->own_ns, slowest_ns + 3 * pinning_ns),
                      gain_ns + tally->blocked_ns);
    sb_add_figure(finding, "large_copies", tally->copies);
    sb_add_figure(finding, "bytes", tally->bytes);
    sb_add_figure(finding, "transfer_ns", tally->own_ns);
    sb_add_figure(finding, "blocked_copies", tally->blocked_copies);
    sb_add_figure(finding, "blocked_ns", tally->blocked_ns);
    sb_discount_saving(pass, &tally->gain, finding);
}

static void end_process(void *data, struct sb_pass *pass)
{
    struct state *state = data;
    SB_EACH (suspect, state->suspects)
        convict(state, suspect);
    SB_EACH (tally, state->tallies)
        judge(state, pass, tally);
    free(state->suspects.items);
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
