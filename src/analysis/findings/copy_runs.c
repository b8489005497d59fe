#include "analysis/findings/copy_runs.h"

#include "analysis/findings/rule_call.h"
#include "analysis/input/copy_speeds.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_ELEMENTS 32
#define LEAST_ROWS 16
#define MAX_OPEN_RUNS 16
#define MAX_PITCH_BYTES INT32_MAX

/* What the runtime, or an interpreter, does for each element. A longer gap is real work. */
#define LONGEST_NATIVE_GAP_NS (3 * SB_US)
#define LONGEST_PYTHON_GAP_NS (30 * SB_US)

/* A copy costs up to this before its first byte; more than that is put down to a slow link, as far
 * as one could be that slow. */
#define LARGEST_FIXED_COST_NS (12 * SB_US)

/* A run that may still grow. Those of one thread interleave. */
struct open_run {
    struct sb_copy_runs totals;
    struct sb_copy_detail last;
    uint32_t stream;
    uint64_t moves; /* copies at another place on the GPU than the one before */
};

struct thread {
    SB_LIST(struct open_run) open_runs;
    size_t latest; /* the open run of the last copy */
    uint64_t resumed_ns;
};

struct sb_copy_run_finder {
    SB_LIST(struct thread) threads;
    struct sb_index index;
    SB_LIST(struct sb_copy_runs) lines;
    struct sb_copy_rates rates;
    uint64_t largest_allocation_bytes;
};

static bool is_element(const struct sb_copy_detail *copy)
{
    return copy->bytes <= SB_MAX_ELEMENT_BYTES;
}

static uint64_t address_on_gpu(const struct sb_copy_detail *copy)
{
    return sb_is_host_memory(copy->source_kind) ? copy->destination_address : copy->source_address;
}

static bool spans_buffers(const struct sb_copy_run_finder *finder, const struct sb_copy_run *run)
{
    uint64_t pitch_bytes = sb_is_host_memory(run->first.source_kind) ? run->destination_pitch_bytes
                                                                     : run->source_pitch_bytes;
    return finder->largest_allocation_bytes &&
           (run->count - 1) * pitch_bytes + run->first.bytes > finder->largest_allocation_bytes;
}

static void close_run(struct sb_copy_run_finder *finder, const struct open_run *open)
{
    const struct sb_copy_runs *run = &open->totals;
    bool elements = is_element(&open->last);
    /* Reading one place again and again is polling, which one copy cannot replace. */
    if (run->copies < (elements ? LEAST_ELEMENTS : LEAST_ROWS) || open->moves < run->copies / 2)
        return;
    struct sb_copy_runs *line = SB_ITEM_FOR(
        &finder->index, SB_KEY(SB_WORD(run->line.site), SB_WORD(run->line.call), elements),
        finder->lines);
    if (!line->runs++)
        line->line = run->line;
    else
        sb_line_see_range(&line->line, run->line.range, run->call_ns);
    if (run->copies > line->longest.count) {
        line->longest = run->longest;
        line->longest.count = run->copies;
        line->spans_buffers = spans_buffers(finder, &line->longest);
    }
    line->is_scattered |= run->is_scattered;
    line->copies += run->copies;
    line->bytes += run->copies * open->last.bytes;
    line->call_ns += run->call_ns;
    line->hidden_ns += run->hidden_ns;
    line->gap_ns += run->gap_ns;
}

static void close_runs(struct sb_copy_run_finder *finder, struct thread *thread)
{
    SB_EACH (open, thread->open_runs)
        close_run(finder, open);
    thread->open_runs.count = 0;
}

static bool is_pitch(uint64_t step_bytes, uint64_t width_bytes)
{
    return step_bytes >= width_bytes && step_bytes <= MAX_PITCH_BYTES;
}

/* The second row sets the pitches. Elements may lie anywhere. */
static bool is_next(struct open_run *open, const struct sb_copy_detail *copy)
{
    struct sb_copy_run *run = &open->totals.longest;
    uint64_t source_bytes = copy->source_address - open->last.source_address;
    uint64_t destination_bytes = copy->destination_address - open->last.destination_address;
    if (is_element(copy))
        return true;
    if (open->totals.copies == 1) {
        run->source_pitch_bytes = source_bytes;
        run->destination_pitch_bytes = destination_bytes;
    }
    return is_pitch(source_bytes, copy->bytes) && is_pitch(destination_bytes, copy->bytes) &&
           source_bytes == run->source_pitch_bytes &&
           destination_bytes == run->destination_pitch_bytes;
}

static bool is_alike(const struct open_run *open, const struct sb_call_record *entry)
{
    const struct sb_copy_detail *copy = &entry->detail.copy;
    return open->totals.line.stack == entry->stack && open->stream == entry->stream &&
           open->last.bytes == copy->bytes && open->last.source_kind == copy->source_kind &&
           open->last.destination_kind == copy->destination_kind;
}

static struct open_run *open_run_for(struct sb_copy_run_finder *finder, struct thread *thread,
                                     const struct sb_call_record *entry)
{
    struct open_run *spare = NULL;
    SB_EACH (open, thread->open_runs) {
        if (is_alike(open, entry)) {
            if (is_next(open, &entry->detail.copy))
                return open;
            spare = open;
            break;
        }
        if (thread->open_runs.count == MAX_OPEN_RUNS &&
            (!spare || open->totals.copies < spare->totals.copies))
            spare = open;
    }
    if (spare)
        close_run(finder, spare);
    else
        spare = SB_APPEND(thread->open_runs);
    *spare = (struct open_run){.stream = entry->stream, .totals.longest.first = entry->detail.copy};
    return spare;
}

/* Returns the time that the call waited for anything but copies like the run's. */
static uint64_t charge(struct open_run *open, const struct thread *thread,
                       const struct sb_rule_call *call)
{
    uint64_t copies_ns = 0;
    for (size_t i = 0; i < call->part_count; i++)
        if (call->parts[i].key.kind == SB_CAUSE_COPY &&
            call->parts[i].copy.bytes <= sb_max(open->last.bytes, SB_MAX_ELEMENT_BYTES))
            copies_ns += call->parts[i].ns;
    open->totals.call_ns += sb_own_ns(call) + copies_ns;

    uint64_t gap_ns = sb_gap_ns(thread->resumed_ns, call);
    if (gap_ns <= (call->origin->site->python ? LONGEST_PYTHON_GAP_NS : LONGEST_NATIVE_GAP_NS))
        open->totals.gap_ns += gap_ns;
    return call->awaited_ns - copies_ns;
}

static void take_copy(struct sb_copy_run_finder *finder, struct sb_rule_env *env,
                      struct thread *thread, const struct sb_rule_call *call)
{
    const struct sb_call_record *entry = &call->call->entry;
    struct open_run *open = open_run_for(finder, thread, entry);
    uint64_t address = address_on_gpu(&entry->detail.copy);
    uint64_t last_address = address_on_gpu(&open->last);
    open->moves += address != last_address;
    open->totals.is_scattered |=
        open->totals.copies &&
        sb_max(address, last_address) - sb_min(address, last_address) > open->last.bytes;
    open->last = entry->detail.copy;
    open->totals.copies++;
    open->totals.longest.is_async =
        !(env->input->definitions->apis.items[entry->api].flags & SB_API_SYNCHRONOUS);
    sb_line_see(&open->totals.line, call, 1);
    charge(open, thread, call);
    thread->latest = (size_t)(open - thread->open_runs.items);
}

/* Thrust and PyTorch follow each copy with one of these, which goes when the copy does. */
static void take_synchronization(struct thread *thread, const struct sb_rule_call *call)
{
    struct open_run *latest = &thread->open_runs.items[thread->latest];
    if (!charge(latest, thread, call))
        return;
    /* The GPU was still at other work, so making these copies sooner would have gained nothing. */
    SB_EACH (open, thread->open_runs)
        open->totals.hidden_ns = open->totals.call_ns + open->totals.gap_ns;
}

static bool is_plain_copy(const struct sb_rule_call *call)
{
    const struct sb_copy_detail *copy = &call->call->entry.detail.copy;
    return call->call->action == SB_ACTION_COPY && copy->bytes &&
           copy->source_kind != SB_MEMORY_ARRAY && copy->destination_kind != SB_MEMORY_ARRAY &&
           !(call->call->traits & SB_TRAIT_SHAPED);
}

void sb_copy_runs_take_call(struct sb_copy_run_finder *finder, struct sb_rule_env *env,
                            const struct sb_rule_call *call)
{
    const struct sb_call_record *entry = &call->call->entry;
    enum sb_action action = call->call->action;
    struct thread *thread = SB_ITEM_AT(finder->threads, entry->thread);
    if (action == SB_ACTION_ALLOCATE) {
        bool is_pitched = call->call->traits & SB_TRAIT_PITCHED;
        finder->largest_allocation_bytes = sb_max(
            finder->largest_allocation_bytes, is_pitched ? SB_NEVER : entry->detail.subject.bytes);
    }
    if (sb_call_counts(call) && is_plain_copy(call))
        take_copy(finder, env, thread, call);
    else if (sb_action_enqueues(action) || action == SB_ACTION_FREE)
        close_runs(finder, thread);
    else if (action == SB_ACTION_SYNCHRONIZE && thread->open_runs.count && call->selected)
        take_synchronization(thread, call);
    thread->resumed_ns = sb_resumed_ns(call);
}

void sb_copy_runs_take_op(struct sb_copy_run_finder *finder, const struct sb_op *op)
{
    sb_copy_rates_learn(&finder->rates, op);
}

/* The bytes must still move, and each run still needs one call. */
static uint64_t saved_in_calls_ns(const struct sb_copy_runs *runs, uint64_t transfer_ns)
{
    uint64_t fixed_ns =
        sb_min(sb_minus_or_zero(runs->call_ns, transfer_ns),
               sb_max(runs->copies * LARGEST_FIXED_COST_NS,
                      sb_minus_or_zero(runs->call_ns, runs->bytes / SB_SLOWEST_BUS_BYTES_PER_NS)));
    return fixed_ns - fixed_ns / runs->copies * runs->runs;
}

struct sb_finding *sb_add_copy_runs_finding(struct sb_rule_env *env,
                                            const struct sb_copy_runs *runs)
{
    uint64_t calls_ns = saved_in_calls_ns(runs, runs->transfer_ns);
    struct sb_finding *finding = sb_add_finding_at(env, &runs->line, runs->call_ns + runs->gap_ns);
    sb_set_saving(finding, sb_minus_or_zero(calls_ns + runs->gap_ns, runs->hidden_ns),
                  sb_minus_or_zero(saved_in_calls_ns(runs, 2 * runs->transfer_ns), runs->hidden_ns),
                  sb_minus_or_zero(runs->call_ns, runs->transfer_ns / 2) + runs->gap_ns);
    sb_add_figure(finding, "copies", runs->copies);
    sb_add_figure(finding, "runs", runs->runs);
    sb_add_figure(finding, "bytes", runs->bytes);
    return finding;
}

struct sb_copy_run_finder *sb_copy_runs_begin(void)
{
    return sb_allocate(sizeof(struct sb_copy_run_finder));
}

void sb_copy_runs_end(struct sb_copy_run_finder *finder, const struct sb_rule_env *env,
                      void (*take)(void *data, const struct sb_copy_runs *runs), void *data)
{
    SB_EACH (thread, finder->threads) {
        close_runs(finder, thread);
        free(thread->open_runs.items);
    }
    SB_EACH (runs, finder->lines) {
        const struct sb_copy_detail *copy = &runs->longest.first;
        runs->are_elements = is_element(copy);
        runs->transfer_ns = sb_transfer_ns(&finder->rates, env, copy->source_kind,
                                           copy->destination_kind, runs->bytes);
        if (runs->line.is_direct && saved_in_calls_ns(runs, runs->transfer_ns) > runs->call_ns / 4)
            take(data, runs);
    }
    free(finder->threads.items);
    free(finder->lines.items);
    sb_index_clear(&finder->index);
    free(finder);
}
