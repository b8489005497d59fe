#include "nccl/replays.h"

#include "core/collector.h"
#include "core/log.h"
#include "cuda/graphs/graphs.h"
#include "nccl/operations.h"

#include <stdlib.h>

/* Captures are kept for good, and a program can capture something new each time. */
#define MOST_CAPTURED_OPERATIONS (1U << 18)

/* Equal ones are shared, so a program that captures the same again and again takes no more. */
struct sb_nccl_capture {
    struct sb_communicator *communicator;
    UT_hash_handle hh;
    size_t count;
    struct sb_nccl_operation_record operations[];
};

atomic_bool sb_nccl_has_captures;

static struct sb_nccl_capture *captures;
static size_t captured_count;

/* The operations of the graph that this thread is launching. */
static _Thread_local struct {
    struct sb_nccl_operation_record *items;
    size_t count;
    size_t capacity;
} entered;

static struct sb_nccl_capture *keep_locked(struct sb_nccl_capture *fresh)
{
    size_t bytes = fresh->count * sizeof *fresh->operations;
    struct sb_nccl_capture *known = NULL;
    HASH_FIND(hh, captures, fresh->operations, bytes, known);
    if (!known && captured_count + fresh->count <= MOST_CAPTURED_OPERATIONS) {
        HASH_ADD_KEYPTR(hh, captures, fresh->operations, bytes, fresh);
        known = fresh->hh.tbl ? fresh : NULL;
        captured_count += fresh->count;
    }
    if (known != fresh)
        free(fresh);
    return known;
}

const struct sb_nccl_capture *sb_nccl_capture_locked(struct sb_communicator *communicator)
{
    const struct sb_batch *batch = &communicator->batch;
    struct sb_nccl_capture *fresh =
        calloc(1, sizeof *fresh + batch->count * sizeof *fresh->operations);
    if (!fresh)
        return NULL;
    fresh->communicator = communicator;
    communicator->is_captured = true;
    for (size_t i = 0; i < batch->count; i++) {
        struct sb_nccl_operation_record operation = batch->items[i].record;
        operation.thread = 0;
        operation.at_ns = 0;
        operation.flags = SB_NCCL_REPLAYED;
        if (batch->items[i].record.flags & SB_NCCL_CAPTURED)
            fresh->operations[fresh->count++] = operation;
    }
    sb_store_relaxed(&sb_nccl_has_captures, true);
    return keep_locked(fresh);
}

static bool make_room(size_t count)
{
    if (entered.count + count <= entered.capacity)
        return true;
    size_t capacity = 2 * entered.capacity + count;
    struct sb_nccl_operation_record *items = realloc(entered.items, capacity * sizeof *items);
    if (items) {
        entered.items = items;
        entered.capacity = capacity;
    }
    return items;
}

static void enter_capture(const struct sb_nccl_capture *capture)
{
    bool has_room = make_room(capture->count);
    pthread_mutex_lock(&sb_nccl_lock);
    for (size_t i = 0; i < capture->count; i++) {
        struct sb_nccl_operation_record operation = capture->operations[i];
        sb_nccl_write_entry_locked(capture->communicator, &operation);
        if (has_room)
            entered.items[entered.count++] = operation;
    }
    pthread_mutex_unlock(&sb_nccl_lock);
}

SB_APART void sb_nccl_enter_replay(struct sb_hooked_call *call, CUgraphExec exec)
{
    entered.count = 0;
    if (call->stream)
        sb_graph_each_capture(exec, enter_capture);
}

SB_APART void sb_nccl_carry_replay(struct sb_hooked_call *call)
{
    for (size_t i = 0; i < entered.count; i++) {
        entered.items[i].at_ns = call->entry.entry_ns;
        sb_log_append(SB_RECORD_NCCL_LAUNCH, &entered.items[i], sizeof *entered.items);
    }
    entered.count = 0;
}

static void forget_thread(void)
{
    free(entered.items);
    entered = (__typeof__(entered)){0};
}

const struct sb_collector sb_nccl_collector = {.thread_exited = forget_thread};
