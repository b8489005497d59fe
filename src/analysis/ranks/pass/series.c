#include "analysis/ranks/pass/series.h"

#include "analysis/ranks/buckets.h"

#include <stdlib.h>
#include <string.h>

#define MAX_SERIES 1024

#define FINISHED_ENTRIES 3
#define MAX_ENTRIES 12

/* Programs abort their communicators at a normal exit too, with the last operation in flight. */
#define LEAST_ABORTED_NS (100 * SB_MS)

static const struct sb_communicator_record *communicator_of(const struct sb_series_set *set,
                                                            uint32_t id)
{
    static const struct sb_communicator_record unknown;
    return id ? &set->input->definitions->communicators.items[id] : &unknown;
}

/* NULL if there is no room. The address holds until the next call. */
static struct sb_growing_series *series_for(struct sb_series_set *set, uint32_t id, uint32_t kind,
                                            uint32_t peer)
{
    peer = sb_nccl_has_peer(kind) || !id ? peer : 0;
    size_t number = set->list.count;
    if (sb_index_find(&set->index, SB_KEY(id, kind, peer), &number))
        return &set->list.items[number];
    if (number >= (sb_nccl_has_peer(kind) ? MAX_SERIES / 2 : MAX_SERIES))
        return NULL;
    const struct sb_communicator_record *communicator = communicator_of(set, id);
    sb_index_of(&set->index, SB_KEY(id, kind, peer), number);
    set->largest_size = (uint32_t)sb_max(set->largest_size, communicator->size);
    (void)SB_ITEM_AT(set->members, id);
    struct sb_growing_series *growing = SB_APPEND(set->list);
    growing->communicator = id;
    growing->series = (struct sb_series){.communicator = communicator->identity,
                                         .size = communicator->size,
                                         .member = communicator->rank,
                                         .kind = kind,
                                         .peer = peer};
    return growing;
}

static void take_entry(struct sb_series_set *set, const struct sb_nccl_operation_record *record,
                       bool is_launch)
{
    if (record->kind == SB_NCCL_ABORT &&
        !SB_ITEM_AT(set->members, record->communicator)->aborted_ns)
        set->members.items[record->communicator].aborted_ns = record->at_ns;
    if (record->kind >= SB_NCCL_DESTROY || record->flags & SB_NCCL_CAPTURED)
        return;
    struct sb_growing_series *growing =
        series_for(set, record->communicator, sb_series_kind(record->kind), record->peer);
    if (!growing)
        return;
    growing->series.entered = sb_max(growing->series.entered, record->sequence);
    if (is_launch || record->flags & (SB_NCCL_REPLAYED | SB_NCCL_FINISHED)) {
        if (record->sequence >= growing->unlaunched.sequence)
            growing->unlaunched.thread = 0;
    } else if (!growing->unlaunched.thread || growing->failed_ns) {
        growing->unlaunched = *record;
        growing->failed_ns = 0;
        if (set->unlaunched.count < MAX_SERIES)
            *SB_APPEND(set->unlaunched) = (uint32_t)(growing - set->list.items);
    }
}

/* An operation that NCCL accepts without a launch needed none. */
static void take_return(struct sb_series_set *set, const struct sb_nccl_return_record *record)
{
    size_t kept = 0;
    SB_EACH (number, set->unlaunched) {
        struct sb_growing_series *growing = &set->list.items[*number];
        if (growing->unlaunched.thread != record->thread) {
            if (growing->unlaunched.thread)
                set->unlaunched.items[kept++] = *number;
        } else if (record->result == SB_NCCL_SUCCESS) {
            growing->unlaunched.thread = 0;
        } else if (record->result != SB_NCCL_IN_PROGRESS) {
            growing->failed_ns = record->return_ns;
            /* A call that NCCL refuses at once was no wait, and its number is used again. */
            if (record->return_ns < growing->unlaunched.at_ns + LEAST_ABORTED_NS) {
                growing->series.entered = sb_minus_or_zero(growing->unlaunched.sequence, 1);
                growing->unlaunched.thread = 0;
            }
        }
    }
    set->unlaunched.count = kept;
}

void sb_series_take_record(struct sb_series_set *set, const union sb_record *record)
{
    if (record->header.type == SB_RECORD_NCCL_RETURN)
        take_return(set, &record->nccl_return);
    else
        take_entry(set, &record->nccl, record->header.type == SB_RECORD_NCCL_LAUNCH);
}

/* The launch's send to the next member, if it sends to all of them; otherwise NULL. */
static const struct sb_nccl_operation_record *all_to_all_send(const struct sb_series_set *set,
                                                              const struct sb_carried *carried)
{
    const struct sb_communicator_record *communicator =
        communicator_of(set, carried->operations->communicator);
    const struct sb_nccl_operation_record *to_next = NULL;
    uint64_t sends = 0;
    uint64_t peers = 0;
    for (size_t i = 0; communicator->size > 2 && i < carried->count; i++) {
        const struct sb_nccl_operation_record *operation = &carried->operations[i];
        if (operation->communicator != communicator->id || !sb_nccl_has_peer(operation->kind))
            return NULL;
        if (operation->kind != SB_NCCL_SEND || operation->peer == communicator->rank)
            continue;
        sends++;
        peers += operation->peer;
        if (operation->peer == (communicator->rank + 1) % communicator->size)
            to_next = operation;
    }
    uint64_t size = communicator->size;
    return sends + 1 == size && peers + communicator->rank == size * (size - 1) / 2 ? to_next
                                                                                    : NULL;
}

/* Yields the operations of a launch, with an all-to-all of sends and receives as one. */
static size_t operations_of(const struct sb_series_set *set, const struct sb_carried *carried,
                            struct sb_nccl_operation_record *all_to_all,
                            const struct sb_nccl_operation_record **out)
{
    const struct sb_nccl_operation_record *send = all_to_all_send(set, carried);
    *out = send ? all_to_all : carried->operations;
    if (!send)
        return carried->count;
    *all_to_all = *send;
    all_to_all->kind = SB_NCCL_ALL_TO_ALL;
    all_to_all->bytes = all_to_all->peer = 0;
    for (size_t i = 0; i < carried->count; i++)
        if (carried->operations[i].kind == SB_NCCL_SEND)
            all_to_all->bytes +=
                carried->operations[i].bytes / communicator_of(set, send->communicator)->size;
    return 1;
}

static struct sb_growing_series *series_of(struct sb_series_set *set, uint32_t device,
                                           const struct sb_nccl_operation_record *operation,
                                           bool is_all_to_all)
{
    uint32_t kind = is_all_to_all ? SB_NCCL_ALL_TO_ALL : sb_series_kind(operation->kind);
    struct sb_growing_series *growing =
        series_for(set, operation->communicator, kind, operation->peer);
    if (!growing)
        return NULL;
    growing->series.entered = sb_max(growing->series.entered, operation->sequence);
    set->members.items[operation->communicator].has_device = true;
    set->members.items[operation->communicator].device = device;
    return growing;
}

/* Keeps the last few that finished, and the first few that did not. */
static void add_entry(struct sb_series_set *set, struct sb_growing_series *growing,
                      const struct sb_nccl_operation_record *operation,
                      struct sb_series_entry entry)
{
    __typeof__(growing->series.entries) *entries = &growing->series.entries;
    if (entries->count >= MAX_ENTRIES || operation->flags & SB_NCCL_CONTINUED)
        return;
    if (entry.state == SB_ENTRY_FINISHED && entries->count == FINISHED_ENTRIES &&
        entries->items[entries->count - 1].state == SB_ENTRY_FINISHED)
        memmove(entries->items, entries->items + 1, --entries->count * sizeof entry);
    entry.sequence = operation->sequence;
    entry.bytes = operation->bytes;
    entry.kind = operation->kind;
    entry.root = operation->peer;
    entry.site = sb_name_origin(set->input, operation->stack).site;
    for (size_t i = 0; i < SB_BUCKET_CAUSES; i++) {
        if (growing->causes.cause_ns[i] <= (float)entry.before.ns)
            continue;
        entry.before = set->table->list.items[growing->causes.causes[i]];
        entry.before.ns = (uint64_t)growing->causes.cause_ns[i];
    }
    *SB_APPEND(*entries) = entry;
}

static uint64_t since_last_end(const struct sb_growing_series *growing, uint64_t at_ns)
{
    return growing->end_ns ? sb_minus_or_zero(at_ns, growing->end_ns) : 0;
}

static void take_ended(struct sb_series_set *set, struct sb_growing_series *growing,
                       const struct sb_nccl_operation_record *operation,
                       const struct sb_device_time *time, const struct sb_busy *ended)
{
    uint64_t aborted_ns = set->members.items[growing->communicator].aborted_ns;
    struct sb_series_entry entry = {.after_ns = since_last_end(growing, ended->from_ns),
                                    .ns = ended->to_ns - ended->from_ns};
    if (aborted_ns && ended->to_ns >= aborted_ns) {
        entry.ns = sb_minus_or_zero(aborted_ns, ended->from_ns);
        entry.was_aborted = entry.ns >= LEAST_ABORTED_NS;
        entry.state = entry.ns ? SB_ENTRY_WAITING : SB_ENTRY_QUEUED;
    }
    if (growing->communicator)
        add_entry(set, growing, operation, entry);
    if (entry.state == SB_ENTRY_FINISHED)
        sb_series_add_times(set, growing, operation, time, ended);
}

void sb_series_take_end(void *data, struct sb_device_time *time, const struct sb_bucket *own,
                        const struct sb_busy *ended)
{
    struct sb_series_set *set = data;
    SB_EACH (number, set->with_causes) {
        struct sb_growing_series *growing = &set->list.items[*number];
        if (set->members.items[growing->communicator].device == time->device)
            sb_bucket_add(&growing->causes, own);
    }
    if (!ended)
        return;
    struct sb_nccl_operation_record made_up = {0};
    const struct sb_nccl_operation_record *operations = &made_up;
    size_t count = ended->carried ? operations_of(set, ended->carried, &made_up, &operations) : 1;
    for (size_t i = 0; i < count; i++) {
        struct sb_growing_series *growing =
            ended->carried ? series_of(set, time->device, &operations[i], operations == &made_up)
                           : series_for(set, 0, SB_NCCL_ALL_REDUCE, time->device);
        if (growing)
            take_ended(set, growing, &operations[i], time, ended);
    }
}

void sb_series_take_unfinished(struct sb_series_set *set, const struct sb_carried *carried,
                               uint32_t device, uint64_t ready_ns)
{
    struct sb_nccl_operation_record made_up;
    const struct sb_nccl_operation_record *operations = NULL;
    size_t count = operations_of(set, carried, &made_up, &operations);
    for (size_t i = 0; i < count; i++) {
        struct sb_growing_series *growing =
            series_of(set, device, &operations[i], operations == &made_up);
        if (!growing)
            continue;
        struct sb_series_entry entry = {.state = SB_ENTRY_QUEUED};
        uint64_t aborted_ns = set->members.items[growing->communicator].aborted_ns;
        if (ready_ns != SB_NEVER) {
            entry.state = SB_ENTRY_WAITING;
            entry.after_ns = since_last_end(growing, ready_ns);
            entry.ns = sb_minus_or_zero(aborted_ns ? aborted_ns : set->input->now_ns, ready_ns);
            entry.was_aborted = aborted_ns && entry.ns >= LEAST_ABORTED_NS;
        }
        add_entry(set, growing, &operations[i], entry);
    }
}

/* NCCL keeps a thread while it connects to the other members. */
static void add_unlaunched(struct sb_series_set *set, struct sb_growing_series *growing)
{
    const struct sb_nccl_operation_record *operation = &growing->unlaunched;
    /* A creation that a thread of NCCL's went on with is over if the communicator was used. */
    if (operation->kind >= SB_NCCL_CREATE && set->members.items[growing->communicator].has_device &&
        (operation->kind == SB_NCCL_CREATE || set->input->process->ended))
        return;
    uint64_t until_ns = growing->failed_ns ? growing->failed_ns : set->input->now_ns;
    add_entry(set, growing, operation,
              (struct sb_series_entry){.state = SB_ENTRY_WAITING,
                                       .after_ns = since_last_end(growing, operation->at_ns),
                                       .ns = sb_minus_or_zero(until_ns, operation->at_ns)});
}

static int by_sequence(const void *left, const void *right)
{
    return sb_order(((const struct sb_series_entry *)left)->sequence,
                    ((const struct sb_series_entry *)right)->sequence);
}

void sb_series_finish(struct sb_series_set *set)
{
    /* A member that never used its communicator must still be known as one. */
    for (uint32_t id = 1; id < set->input->definitions->communicators.count; id++)
        if (communicator_of(set, id)->identity)
            series_for(set, id, SB_NCCL_ALL_REDUCE, 0);
    SB_EACH (growing, set->list) {
        struct sb_series *series = &growing->series;
        if (growing->unlaunched.thread)
            add_unlaunched(set, growing);
        SB_SORT(series->entries, by_sequence);
        series->since_ns = since_last_end(growing, set->input->now_ns);
        if (!series->buckets.shift) {
            free(series->recent.list.items);
            series->recent = (struct sb_buckets){0};
        }
        /* In a program that repeats nothing, doing something new does not show start-up. */
        SB_EACH (bucket, series->buckets.list)
            if (!set->has_repeated && bucket->startup == SB_NOVELTY_SOME)
                bucket->startup = SB_NOVELTY_NONE;
    }
}

void sb_series_set_free(struct sb_series_set *set)
{
    SB_EACH (growing, set->list)
        sb_index_clear(&growing->call_index);
    sb_index_clear(&set->index);
    free(set->list.items);
    free(set->members.items);
    free(set->with_causes.items);
    free(set->unlaunched.items);
}
