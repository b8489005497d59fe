#include "analysis/steps/time_log.h"

#include "analysis/timeline/tracker.h"

#include <stdlib.h>
#include <string.h>

#define MAX_CAUSES 65536

enum key_kind {
    KEY_WORK,
    KEY_IDLE,
    KEY_STALL
};

void sb_time_log_begin(struct sb_time_log *log, struct sb_input *input)
{
    *log = (struct sb_time_log){.input = input};
    SB_APPEND(log->causes)->shown =
        (struct sb_extra_cause){.on_host = true, .host_kind = SB_HOST_UNKNOWN};
}

/* Returns the cause if it is new, for the caller to fill in. */
static struct sb_step_cause *add_slice(struct sb_time_log *log, sb_time_slices *slices,
                                       const struct sb_key *key, uint64_t from_ns, uint64_t to_ns)
{
    size_t number = log->causes.count;
    if (from_ns >= to_ns)
        return NULL;
    if (number < MAX_CAUSES)
        number = sb_index_of(&log->index, key, number);
    else if (!sb_index_find(&log->index, key, &number))
        return NULL;
    *SB_APPEND(*slices) = (struct sb_time_slice){from_ns, to_ns, (uint32_t)number};
    return number == log->causes.count ? SB_APPEND(log->causes) : NULL;
}

static void add_work(struct sb_time_log *log, const struct sb_cause_key *key, uint32_t stack,
                     bool communicates, struct sb_interval time)
{
    /* The stack is that of a group's last member alone. */
    struct sb_origin origin = sb_group_kernels(key->name) ? (struct sb_origin){.site = key->site}
                                                          : sb_name_origin(log->input, stack);
    enum sb_host_activity activity =
        communicates ? SB_HOST_ACTIVITY_COMMUNICATION : origin.activity;
    struct sb_step_cause *cause =
        add_slice(log, &log->work,
                  SB_KEY(KEY_WORK | key->kind << 8 | activity << 16, SB_WORD(key->name),
                         SB_WORD(origin.site), SB_WORD(origin.inner), SB_WORD(key->origin)),
                  time.start_ns, time.end_ns);
    if (cause)
        cause->shown = (struct sb_extra_cause){.kind = key->kind,
                                               .activity = activity,
                                               .name = key->name,
                                               .site = origin.site,
                                               .inner = origin.inner,
                                               .origin = key->origin};
}

void sb_time_log_take_call(struct sb_time_log *log, const struct sb_call *call,
                           const struct sb_blamed *blamed, const struct sb_cause_key *own)
{
    *SB_ITEM_AT(log->call_names, call->entry.stack) = blamed->call;
    if (own->kind == SB_CAUSE_STARTUP)
        add_work(log, own, call->entry.stack, false,
                 (struct sb_interval){call->entry.entry_ns, call->exit.return_ns});
    const struct sb_op *op = call->op;
    if (!op || !op->descriptor)
        return;
    add_work(log, &op->descriptor->key, call->entry.stack, op->descriptor->communication,
             (struct sb_interval){op->from_ns, op->worked_until_ns});
    if (op->action != SB_ACTION_KERNEL && op->action != SB_ACTION_GRAPH)
        return;
    struct sb_launch_times *launch = SB_APPEND(log->launches);
    *launch = (struct sb_launch_times){call->entry.entry_ns, 0, op->worked_until_ns};
    for (size_t i = 0; i < sb_op_edge_count(op); i++)
        launch->ready_ns = sb_max(launch->ready_ns, sb_op_edge(op, i).op->worked_until_ns);
    if (!sb_op_edge_count(op))
        launch->ready_ns = launch->entry_ns;
}

void sb_time_log_take_stall(struct sb_time_log *log, const struct sb_blamed *blamed)
{
    struct sb_origin origin = sb_name_origin(log->input, blamed->stack);
    struct sb_step_cause *cause = add_slice(
        log, &log->stalls,
        SB_KEY(KEY_STALL, SB_WORD(blamed->call), SB_WORD(origin.site), SB_WORD(origin.via)),
        blamed->entry_ns, blamed->entry_ns + blamed->ns);
    if (cause)
        *cause = (struct sb_step_cause){
            .shown.name = blamed->call, .is_stall = true, .line = origin.site, .via = origin.via};
}

void sb_time_log_take_idle(struct sb_time_log *log, const struct sb_host_stretch *stretch)
{
    bool is_call = stretch->kind == SB_HOST_DRIVER;
    const char *name = is_call ? *SB_ITEM_AT(log->call_names, stretch->stack) : NULL;
    struct sb_step_cause *cause = add_slice(
        log, &log->idle,
        SB_KEY(KEY_IDLE | stretch->kind << 8 | stretch->activity << 16, SB_WORD(stretch->site),
               SB_WORD(stretch->after), SB_WORD(stretch->outer), SB_WORD(stretch->inner),
               is_call ? SB_WORD(name) : SB_WORD(stretch->holder)),
        stretch->from_ns, stretch->to_ns);
    if (cause)
        *cause = (struct sb_step_cause){
            .shown = {.on_host = true,
                      .host_kind = stretch->kind,
                      .activity = stretch->activity,
                      .name = name,
                      .site = stretch->holder ? stretch->holder : stretch->site,
                      .after = stretch->after,
                      .inner = stretch->inner},
            .line = stretch->site,
            .outer = stretch->outer,
            .stack = stretch->stack,
        };
}

static int by_start(const void *left, const void *right)
{
    const struct sb_time_slice *a = left, *b = right;
    return a->from_ns != b->from_ns ? sb_order(a->from_ns, b->from_ns)
                                    : sb_order(a->to_ns, b->to_ns);
}

static int by_entry(const void *left, const void *right)
{
    return sb_order(((const struct sb_launch_times *)left)->entry_ns,
                    ((const struct sb_launch_times *)right)->entry_ns);
}

/* With one thread, they are in order already. */
#define SORT_IF_NEEDED(list, compare)                                                              \
    for (size_t i_ = 1; i_ < (list).count; i_++) {                                                 \
        if (compare(&(list).items[i_ - 1], &(list).items[i_]) > 0) {                               \
            SB_SORT(list, compare);                                                                \
            break;                                                                                 \
        }                                                                                          \
    }

static size_t launches_before(const struct sb_time_log *log, uint64_t host_ns)
{
    size_t low = 0;
    for (size_t high = log->launches.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (log->launches.items[middle].entry_ns < host_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t sb_time_log_reached_ns(const struct sb_time_log *log, uint64_t host_ns)
{
    size_t next = launches_before(log, host_ns);
    uint64_t ns = next ? log->launches.items[next - 1].end_ns : 0;
    /* A long kernel in a stream of its own holds up nothing that follows. */
    if (next < log->launches.count)
        ns = sb_min(ns, log->launches.items[next].ready_ns);
    return sb_max(host_ns, ns);
}

static void append_slice(struct sb_time_log *log, struct sb_time_slice slice)
{
    slice.from_ns = sb_max(slice.from_ns, log->reached_ns);
    slice.to_ns = sb_min(slice.to_ns, log->until_ns);
    if (slice.from_ns >= slice.to_ns)
        return;
    *SB_APPEND(log->slices) = slice;
    log->reached_ns = slice.to_ns;
}

/* Idle time is exact. Work has the rest, and where it overlaps, what was enqueued first. */
static void merge_slices(struct sb_time_log *log)
{
    size_t next = 0;
    SB_EACH (work, log->work) {
        for (; next < log->idle.count && log->idle.items[next].from_ns < work->to_ns; next++) {
            struct sb_time_slice before = *work;
            before.to_ns = log->idle.items[next].from_ns;
            append_slice(log, before);
            append_slice(log, log->idle.items[next]);
        }
        append_slice(log, *work);
    }
    for (; next < log->idle.count; next++)
        append_slice(log, log->idle.items[next]);
}

void sb_time_log_settle(struct sb_time_log *log, uint64_t until_ns)
{
    log->until_ns = until_ns;
    SORT_IF_NEEDED(log->launches, by_entry)
    SORT_IF_NEEDED(log->work, by_start)
    SORT_IF_NEEDED(log->idle, by_start)
    SORT_IF_NEEDED(log->stalls, by_start)
    merge_slices(log);
    struct sb_occurrence *all = log->occurrences.items;
    for (; log->placed < log->occurrences.count && all[log->placed].at_ns <= until_ns;
         log->placed++)
        all[log->placed].at_ns = sb_time_log_reached_ns(log, all[log->placed].at_ns);
    log->due = 0;
    while (log->due < log->placed && all[log->due].at_ns <= until_ns)
        log->due++;
    /* A launch that seems never to start must not hold up the rest for ever. */
    if (log->due < log->placed / 2)
        log->due = log->placed / 2;
}

static void forget_slices(sb_time_slices *slices, uint64_t until_ns)
{
    size_t kept = 0;
    SB_EACH (slice, *slices)
        if (slice->to_ns > until_ns)
            slices->items[kept++] = (struct sb_time_slice){sb_max(slice->from_ns, until_ns),
                                                           slice->to_ns, slice->cause};
    slices->count = kept;
}

void sb_time_log_forget(struct sb_time_log *log)
{
    forget_slices(&log->work, log->until_ns);
    forget_slices(&log->idle, log->until_ns);
    forget_slices(&log->stalls, log->until_ns);
    log->slices.count = 0;
    if (log->launches.count) {
        log->launches.items[0] = log->launches.items[log->launches.count - 1];
        log->launches.count = 1;
    }
    log->occurrences.count -= log->due;
    log->placed -= log->due;
    if (log->due)
        memmove(log->occurrences.items, log->occurrences.items + log->due,
                log->occurrences.count * sizeof *log->occurrences.items);
    log->due = 0;
}

void sb_time_log_free(struct sb_time_log *log)
{
    free(log->causes.items);
    free((void *)log->call_names.items);
    free(log->occurrences.items);
    free(log->launches.items);
    free(log->work.items);
    free(log->idle.items);
    free(log->stalls.items);
    free(log->slices.items);
    sb_index_clear(&log->index);
}
