#include "nccl/launches.h"

#include "core/log.h"
#include "core/safe_read.h"
#include "cuda/copies.h"
#include "cuda/graphs/node_origins.h"
#include "cuda/kernels.h"
#include "nccl/replays.h"

#include <string.h>

#define MOST_CANDIDATES 64
#define MOST_FAILED_SEARCHES 4
#define MOST_SEARCHED_WORDS (1U << 19)
#define PAGE_BYTES 4096

/* The first word of a communicator and its last, from NCCL 2.21. */
#define COMMUNICATOR_MAGIC 0x0280028002800280U

struct candidates {
    struct sb_communicator *items[MOST_CANDIDATES];
    size_t count; /* which may be more than the items */
    bool are_own; /* the thread is in the call that launches them */
};

static bool uses_stream(const struct sb_batch *batch, CUstream stream)
{
    for (size_t i = batch->count; i--;)
        if (batch->items[i].stream == stream)
            return true;
    return false;
}

static bool is_own(const struct sb_batch *batch)
{
    return batch->state == SB_BATCH_SUBMITTED && batch->owner == &sb_this_thread;
}

/* NCCL launches a communicator's batch in the stream of one of its operations. */
static void list_candidates_locked(struct candidates *out, CUstream stream)
{
    out->count = 0;
    out->are_own = false;
    for (struct sb_communicator *each = sb_nccl_batches; each; each = each->batch.next)
        out->are_own |= is_own(&each->batch);
    for (struct sb_communicator *each = sb_nccl_batches; each; each = each->batch.next) {
        const struct sb_batch *batch = &each->batch;
        bool may_launch = out->are_own ? is_own(batch) : batch->state >= SB_BATCH_SUBMITTED;
        if (may_launch && uses_stream(batch, stream) && out->count++ < MOST_CANDIDATES)
            out->items[out->count - 1] = each;
    }
}

/* The kernel may be the program's own, and have no parameters. */
static uintptr_t first_parameter(void **arguments, void **extra)
{
    uintptr_t buffer = 0;
    uintptr_t word = 0;
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = (uintptr_t)extra[1];
    if (!buffer)
        sb_safe_read((uintptr_t)arguments, &buffer);
    return sb_safe_read(buffer, &word) ? word : 0;
}

/* It reads between the two magic words, so never what another thread may unmap. NCCL's own threads
 * write there meanwhile. */
__attribute__((no_sanitize("thread"))) static bool holds(const void *handle, uintptr_t word)
{
    const uintptr_t *words = handle;
    uintptr_t first = 0;
    if (!sb_safe_read((uintptr_t)handle, &first) || first != COMMUNICATOR_MAGIC)
        return false;
    /* The other bounds are for a later NCCL that keeps only the first of them. */
    for (size_t i = 1; i < MOST_SEARCHED_WORDS; i++) {
        uintptr_t address = (uintptr_t)&words[i];
        if ((address % PAGE_BYTES == 0 && !sb_is_readable(address)) ||
            words[i] == COMMUNICATOR_MAGIC)
            break;
        if (words[i] == word)
            return true;
    }
    return false;
}

/* A kernel's first parameter is the address of its communicator's copy on the device, which the
 * communicator holds at an offset that differs between versions. */
static struct sb_communicator *search_locked(const struct candidates *among, uintptr_t address)
{
    for (size_t i = 0; i < among->count; i++) {
        struct sb_communicator *each = among->items[i];
        if (!each->device_address && each->failed_searches < MOST_FAILED_SEARCHES &&
            holds(each->handle, address)) {
            each->device_address = address;
            return each;
        }
    }
    for (size_t i = 0; i < among->count; i++)
        among->items[i]->failed_searches++;
    return NULL;
}

static struct sb_communicator *owner_locked(const struct candidates *among, uintptr_t address)
{
    for (size_t i = 0; address && i < among->count; i++)
        if (among->items[i]->device_address == address)
            return among->items[i];
    return NULL;
}

static void carry_locked(struct sb_hooked_call *call, struct sb_communicator *communicator)
{
    struct sb_batch *batch = &communicator->batch;
    for (size_t i = batch->has_launched ? batch->count - 1 : 0; i < batch->count; i++) {
        struct sb_nccl_operation_record operation = batch->items[i].record;
        operation.flags |= batch->has_launched ? SB_NCCL_CONTINUED : 0;
        operation.thread = call->thread->id;
        operation.at_ns = call->entry.entry_ns;
        if (batch->items[i].stream && !(operation.flags & SB_NCCL_CAPTURED))
            sb_log_append(SB_RECORD_NCCL_LAUNCH, &operation, sizeof operation);
    }
    batch->has_launched = true;
}

/* What tells a kernel from those of other communicators, and of the program's other threads. */
struct evidence {
    bool is_named_nccl;
    uintptr_t address; /* its first parameter, if that points to the device */
};

static struct evidence ask_about(void *kernel, void **arguments, void **extra)
{
    const char *name = sb_kernel_ask_name(kernel);
    struct evidence evidence = {.is_named_nccl = name && strstr(name, "nccl")};
    uintptr_t word = !name || evidence.is_named_nccl ? first_parameter(arguments, extra) : 0;
    if (word && sb_memory_kind_at(word) == SB_MEMORY_DEVICE)
        evidence.address = word;
    return evidence;
}

static struct sb_communicator *choose_locked(const struct candidates *among,
                                             struct evidence evidence)
{
    if (among->count == 1 && (among->are_own || evidence.is_named_nccl))
        return among->items[0];
    if (among->count > MOST_CANDIDATES || !evidence.address)
        return NULL;
    struct sb_communicator *known = owner_locked(among, evidence.address);
    return known ? known : search_locked(among, evidence.address);
}

static void keep_with_node(const struct sb_hooked_call *call, const struct sb_nccl_capture *capture)
{
    CUgraphNode node = sb_node_captured(call);
    if (!node)
        return;
    struct sb_node_origin origin = sb_node_origin(node);
    origin.nccl = capture;
    sb_node_origin_set(node, origin);
}

SB_APART void sb_nccl_match_launch(struct sb_hooked_call *call, void *kernel, void **arguments,
                                   void **extra)
{
    struct candidates among;
    struct evidence evidence = {0};
    pthread_mutex_lock(&sb_nccl_lock);
    list_candidates_locked(&among, call->stream_handle);
    if (among.count > (among.are_own ? 1U : 0U)) {
        pthread_mutex_unlock(&sb_nccl_lock);
        evidence = ask_about(kernel, arguments, extra);
        pthread_mutex_lock(&sb_nccl_lock);
        list_candidates_locked(&among, call->stream_handle);
    }
    struct sb_communicator *communicator = choose_locked(&among, evidence);
    const struct sb_nccl_capture *capture = NULL;
    if (communicator && call->entry.flags & SB_CALL_CAPTURED && !communicator->batch.has_launched)
        capture = sb_nccl_capture_locked(communicator);
    if (communicator)
        carry_locked(call, communicator);
    pthread_mutex_unlock(&sb_nccl_lock);
    if (capture)
        keep_with_node(call, capture);
}
