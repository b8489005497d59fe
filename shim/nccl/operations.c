#include "nccl/operations.h"

#include "core/call_clock.h"
#include "cuda/call_records.h"
#include "cuda/query_loop.h"
#include "driver/driver.h"
#include "process/session.h"
#include "stacks/stacks.h"

#include <errno.h>
#include <stdlib.h>

#define NO_COLOR (-1)
#define MOST_LOCAL_RANKS 1024

struct sb_communicator *sb_nccl_batches;

static _Atomic uint64_t detached_count;

static _Thread_local struct {
    unsigned group_depth;
    bool is_inside;
    bool has_entries;
    bool has_creations;
} own;

static uint64_t bytes_of(size_t count, unsigned data_type)
{
    static const uint8_t type_bytes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    bool is_known = data_type < SB_LENGTH(type_bytes) && count < SB_MAX_TIME_NS / 8;
    return is_known ? count * type_bytes[data_type] : 0;
}

/* The numbers of operations that NCCL refused go to the next ones, as on the other members. */
static void take_back_locked(struct sb_communicator *communicator)
{
    const struct sb_batch *batch = &communicator->batch;
    for (size_t i = batch->has_launched ? 0 : batch->count; i--;) {
        uint64_t *count = sb_series_count_locked(communicator, &batch->items[i].record);
        if (count && *count == batch->items[i].record.sequence)
            --*count;
    }
}

/* After any change of a batch's state. */
static void tidy_batches_locked(void)
{
    bool expects_launch = false;
    for (struct sb_communicator **link = &sb_nccl_batches; *link;) {
        struct sb_batch *batch = &(*link)->batch;
        expects_launch |= batch->state >= SB_BATCH_SUBMITTED;
        if (batch->state == SB_BATCH_EMPTY) {
            *link = batch->next;
            free(batch->items);
            *batch = (struct sb_batch){0};
        } else {
            link = &batch->next;
        }
    }
    sb_store_relaxed(&sb_expects_collective, expects_launch);
}

static void drop_batch_locked(struct sb_communicator *communicator)
{
    communicator->batch.state = SB_BATCH_EMPTY;
    tidy_batches_locked();
}

static void collect_locked(struct sb_communicator *communicator, struct sb_pending_operation item)
{
    struct sb_batch *batch = &communicator->batch;
    if (batch->state > SB_BATCH_COLLECTING)
        drop_batch_locked(communicator);
    if (batch->state == SB_BATCH_EMPTY) {
        *batch = (struct sb_batch){.state = SB_BATCH_COLLECTING, .next = sb_nccl_batches};
        sb_nccl_batches = communicator;
    }
    batch->owner = &sb_this_thread;
    if (batch->count == batch->capacity) {
        size_t capacity = 2 * batch->capacity + 4;
        struct sb_pending_operation *items = realloc(batch->items, capacity * sizeof *items);
        if (!items)
            return;
        batch->items = items;
        batch->capacity = capacity;
    }
    batch->items[batch->count++] = item;
}

void sb_nccl_write_entry_locked(struct sb_communicator *communicator,
                                struct sb_nccl_operation_record *operation)
{
    uint64_t *count = sb_series_count_locked(communicator, operation);
    operation->sequence = count ? ++*count : 0;
    operation->communicator = communicator->record.id;
    operation->thread = sb_this_thread.id;
    operation->at_ns = sb_call_now_ns();
    sb_log_append(SB_RECORD_NCCL_ENTRY, operation, sizeof *operation);
}

/* Returns the operation's number. Only one with a stream waits for a launch. */
static uint64_t enter(struct sb_communicator *communicator, struct sb_pending_operation item)
{
    if (!communicator || !communicator->record.id)
        return 0;
    item.record.stack = sb_stack_here(&sb_this_thread.stacks, item.record.kind, 0);
    own.has_entries = true;
    pthread_mutex_lock(&sb_nccl_lock);
    sb_nccl_write_entry_locked(communicator, &item.record);
    if (item.stream || item.record.kind == SB_NCCL_SPLIT)
        collect_locked(communicator, item);
    pthread_mutex_unlock(&sb_nccl_lock);
    return item.record.sequence;
}

static uint64_t enter_on_host(struct sb_communicator *communicator, enum sb_nccl_kind kind)
{
    return enter(communicator, (struct sb_pending_operation){.record.kind = (uint8_t)kind});
}

/* A call that may be the process's first of CUDA, and that ends any polling loop. */
static bool admit(struct sb_nccl_call *call)
{
    call->is_recorded =
        (call->is_recorded && sb_this_thread.slot) || sb_call_admit(&sb_this_thread);
    if (call->is_recorded)
        sb_query_loop_end();
    return call->is_recorded;
}

static bool is_capturing(CUstream stream)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    return stream != CU_STREAM_LEGACY &&
           SB_DRIVER(stream_capturing, stream, &capture) == CUDA_SUCCESS &&
           capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

void sb_nccl_operate(struct sb_nccl_call *call, struct sb_nccl_arguments arguments)
{
    /* NCCL drops an empty collective, so the other members need not have made it. */
    if ((!arguments.count && sb_nccl_is_collective(arguments.kind)) || !admit(call))
        return;
    struct sb_communicator *communicator = sb_communicator_of(call->library, arguments.handle);
    uint32_t size = communicator ? communicator->record.size : 0;
    if ((unsigned)arguments.peer >= (size ? size : SB_MAX_COMMUNICATOR_SIZE))
        return;
    CUstream stream = arguments.stream ? arguments.stream : CU_STREAM_LEGACY;
    struct sb_nccl_operation_record operation = {
        .bytes = bytes_of(arguments.count, arguments.data_type),
        .peer = (uint32_t)arguments.peer,
        .kind = (uint8_t)arguments.kind,
        .data_type = (uint8_t)arguments.data_type,
        .flags = is_capturing(stream) ? SB_NCCL_CAPTURED : 0,
    };
    enter(communicator, (struct sb_pending_operation){operation, stream});
}

void sb_nccl_create(struct sb_nccl_call *call, const struct sb_nccl_unique_id *id, int size,
                    int rank, void **place)
{
    if (!admit(call))
        return;
    own.has_creations = true;
    enter_on_host(sb_communicator_from_id(id, size, rank, place), SB_NCCL_CREATE);
}

void sb_nccl_create_all(struct sb_nccl_call *call, int size, void **places)
{
    if (!places || size > MOST_LOCAL_RANKS || !admit(call))
        return;
    own.has_creations = true;
    uint64_t made_ns = sb_clock_ns(CLOCK_REALTIME);
    for (int rank = 0; rank < size; rank++)
        enter_on_host(sb_communicator_local(made_ns, size, rank, &places[rank]), SB_NCCL_CREATE);
}

void sb_nccl_split(struct sb_nccl_call *call, void *handle, int color, void **place)
{
    struct sb_communicator *parent = admit(call) ? sb_communicator_of(call->library, handle) : NULL;
    uint64_t number = enter_on_host(parent, SB_NCCL_SPLIT);
    if (parent && color != NO_COLOR && sb_communicator_from_split(parent, number, color, place))
        own.has_creations = true;
}

void sb_nccl_shrink(struct sb_nccl_call *call, void *handle, const int *excluded,
                    int excluded_count, void **place)
{
    struct sb_communicator *parent = admit(call) ? sb_communicator_of(call->library, handle) : NULL;
    if (!parent)
        return;
    own.has_creations = true;
    enter_on_host(sb_communicator_from_shrink(parent, excluded, excluded_count, place),
                  SB_NCCL_CREATE);
}

void sb_nccl_finish(struct sb_nccl_call *call, enum sb_nccl_kind kind, void *handle)
{
    struct sb_communicator *communicator =
        call->is_recorded && handle ? sb_communicator_find(handle) : NULL;
    if (!communicator || !admit(call))
        return;
    enter_on_host(communicator, kind);
    pthread_mutex_lock(&sb_nccl_lock);
    drop_batch_locked(communicator);
    sb_communicator_end_locked(communicator);
    sb_communicators_free_ended_locked();
    pthread_mutex_unlock(&sb_nccl_lock);
}

void sb_nccl_start_group(void)
{
    own.group_depth++;
}

void sb_nccl_end_group(struct sb_nccl_call *call, bool is_simulated)
{
    own.group_depth -= own.group_depth != 0;
    call->is_simulated = is_simulated;
}

bool sb_nccl_begin(struct sb_nccl_call *call, const struct sb_nccl_library *library)
{
    if (own.is_inside || sb_this_thread.in_hook)
        return false;
    own.is_inside = sb_this_thread.in_hook = true;
    sb_communicator_users++;
    *call = (struct sb_nccl_call){library, errno, sb_session_takes_records(), false};
    return true;
}

static bool is_own(const struct sb_batch *batch, enum sb_batch_state state)
{
    return batch->owner == &sb_this_thread && batch->state == state;
}

/* The driver calls that NCCL makes are recorded as any others. */
void sb_nccl_submit(struct sb_nccl_call *call)
{
    if (call->is_recorded && own.has_entries && !own.group_depth) {
        pthread_mutex_lock(&sb_nccl_lock);
        for (struct sb_communicator *each = sb_nccl_batches; each; each = each->batch.next)
            if (is_own(&each->batch, SB_BATCH_COLLECTING))
                each->batch.state = SB_BATCH_SUBMITTED;
        tidy_batches_locked();
        pthread_mutex_unlock(&sb_nccl_lock);
    }
    sb_communicator_users--;
    sb_this_thread.in_hook = false;
    errno = call->saved_errno;
}

static void leave(sb_nccl_result result)
{
    pthread_mutex_lock(&sb_nccl_lock);
    for (struct sb_communicator *each = sb_nccl_batches; each; each = each->batch.next) {
        if (!is_own(&each->batch, SB_BATCH_SUBMITTED))
            continue;
        if (result != SB_NCCL_SUCCESS && result != SB_NCCL_IN_PROGRESS)
            take_back_locked(each);
        each->batch.state = result == SB_NCCL_IN_PROGRESS ? SB_BATCH_DETACHED : SB_BATCH_EMPTY;
        each->batch.detached_at = result == SB_NCCL_IN_PROGRESS ? ++detached_count : 0;
    }
    tidy_batches_locked();
    pthread_mutex_unlock(&sb_nccl_lock);
    struct sb_nccl_return_record record = {
        .thread = sb_this_thread.id, .return_ns = sb_call_now_ns(), .result = result};
    sb_log_append(SB_RECORD_NCCL_RETURN, &record, sizeof record);
}

void sb_nccl_end(struct sb_nccl_call *call, sb_nccl_result result)
{
    int saved_errno = errno;
    sb_this_thread.in_hook = true;
    if (call->is_recorded && own.has_entries && !own.group_depth)
        leave(call->is_simulated && !result ? SB_NCCL_SIMULATED : result);
    if (call->is_recorded && own.has_creations) {
        sb_communicator_users++;
        sb_communicators_created(call->library, result, own.group_depth);
        sb_communicator_users--;
    }
    if (!own.group_depth)
        own.has_entries = own.has_creations = false;
    own.is_inside = sb_this_thread.in_hook = false;
    errno = saved_errno;
}

/* An answer from before a batch was detached says nothing of that batch. */
sb_nccl_result sb_nccl_ask_state(const struct sb_nccl_library *library, void *handle,
                                 sb_nccl_result *state)
{
    uint64_t detached_before = detached_count;
    sb_nccl_result result = library->ask_state(handle, state);
    struct sb_nccl_call call;
    if (result || !state || *state || !sb_session_takes_records() || !sb_nccl_begin(&call, library))
        return result;
    struct sb_communicator *communicator = sb_communicator_ready(library, handle);
    pthread_mutex_lock(&sb_nccl_lock);
    if (communicator && communicator->batch.state == SB_BATCH_DETACHED &&
        communicator->batch.detached_at <= detached_before)
        drop_batch_locked(communicator);
    pthread_mutex_unlock(&sb_nccl_lock);
    sb_communicator_users--;
    own.is_inside = sb_this_thread.in_hook = false;
    errno = call.saved_errno;
    return result;
}
