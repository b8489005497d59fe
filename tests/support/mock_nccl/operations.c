#include "mock.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MOST_OPERATIONS 128
#define LATENCY_NS 200000
#define BYTES_PER_NS 10

#define KERNEL(name)                                                                               \
    ".visible .entry ncclDevKernel_" name "(.param .u64 comm, .param .u64 stallblame_gate) {}\n"

const char mock_kernels_ptx[] = ".version 7.0\n" KERNEL("AllReduce") KERNEL("AllGather")
    KERNEL("ReduceScatter") KERNEL("Broadcast") KERNEL("Reduce") KERNEL("SendRecv");

static const char *const kernel_names[] = {
    "ncclDevKernel_AllReduce", "ncclDevKernel_AllGather", "ncclDevKernel_ReduceScatter",
    "ncclDevKernel_Broadcast", "ncclDevKernel_Reduce",    "ncclDevKernel_SendRecv",
    "ncclDevKernel_SendRecv",
};

struct operation {
    ncclComm_t comm;
    CUstream stream;
    enum kind kind;
    int peer;
    size_t bytes;
    uint64_t number; /* once its kernel has begun */
};

struct group {
    size_t count;
    struct operation items[MOST_OPERATIONS];
};

/* The simulated driver asks it, again and again, whether its kernel may end. */
struct gate {
    bool (*is_open)(struct gate *gate);
    struct shared *shared;
    int size;
    int rank;
    bool is_captured;
    uint64_t end_ns;
    struct gate *older_captured;
    size_t count;
    struct operation items[];
};

static _Thread_local struct group own_group;
static _Thread_local unsigned group_depth;
static struct gate *_Atomic captured_gates;

static uint64_t shape_of(const struct operation *operation)
{
    return operation->bytes << 16 | (unsigned)operation->peer << 8 | operation->kind;
}

static uint64_t arrive(const struct gate *gate, const struct operation *operation)
{
    struct shared *shared = gate->shared;
    if (operation->kind == SEND)
        return ++shared->sent[gate->rank][operation->peer];
    if (operation->kind == RECEIVE)
        return ++shared->received[gate->rank][operation->peer];
    uint64_t number = shared->collectives[gate->rank] + 1;
    shared->shapes[gate->rank][number % SHAPES_KEPT] = shape_of(operation);
    return ++shared->collectives[gate->rank];
}

/* Collectives that do not match never end. */
static bool has_partners(const struct gate *gate, const struct operation *operation)
{
    struct shared *shared = gate->shared;
    if (operation->kind == SEND)
        return shared->received[operation->peer][gate->rank] >= operation->number;
    if (operation->kind == RECEIVE)
        return shared->sent[operation->peer][gate->rank] >= operation->number;
    for (int rank = 0; rank < gate->size; rank++)
        if (shared->collectives[rank] < operation->number ||
            shared->shapes[rank][operation->number % SHAPES_KEPT] != shape_of(operation))
            return false;
    return true;
}

static bool is_open(struct gate *gate)
{
    bool all_have_partners = true;
    size_t bytes = 0;
    for (struct operation *each = gate->items; each < gate->items + gate->count; each++) {
        each->number = each->number ? each->number : arrive(gate, each);
        all_have_partners &= has_partners(gate, each);
        bytes += each->bytes;
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t now_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    if (all_have_partners && !gate->end_ns)
        gate->end_ns = now_ns + LATENCY_NS + bytes / BYTES_PER_NS;
    if (!gate->end_ns || now_ns < gate->end_ns)
        return false;
    gate->end_ns = 0;
    for (size_t i = 0; i < gate->count; i++)
        gate->items[i].number = 0;
    if (!gate->is_captured)
        free(gate);
    return true;
}

/* NCCL 2.22 went from a list of parameters to one buffer. */
static void launch(const struct operation *first, size_t count)
{
    ncclComm_t comm = first->comm;
    struct gate *gate = malloc(sizeof *gate + count * sizeof *first);
    CUstreamCaptureStatus capture;
    CUfunction kernel;
    if (!gate || cuCtxPushCurrent(comm->context) || cuStreamIsCapturing(first->stream, &capture) ||
        cuModuleGetFunction(&kernel, comm->module, kernel_names[first->kind]))
        abort();
    *gate = (struct gate){is_open, comm->shared, comm->size, comm->rank, capture, .count = count};
    memcpy(gate->items, first, count * sizeof *first);
    if (capture)
        gate->older_captured = atomic_exchange(&captured_gates, gate);
    uint64_t buffer[] = {comm->on_device, (uintptr_t)gate};
    void *parameters[] = {&buffer[0], &buffer[1]};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){sizeof buffer}, CU_LAUNCH_PARAM_END};
    bool is_old = getenv("MOCK_NCCL_OLD_PARAMETERS");
    CUlaunchConfig config = {2, 1, 1, 512, 1, 1, .hStream = first->stream};
    if (cuLaunchKernelEx(&config, kernel, is_old ? parameters : NULL, is_old ? NULL : extra) ||
        cuCtxPopCurrent(NULL))
        abort();
}

/* A communicator's first collective waits on the host for every member. */
static void connect_members(const struct group *group)
{
    for (const struct operation *each = group->items; each < group->items + group->count; each++) {
        if (each->kind < SEND && !each->comm->is_connected)
            each->comm->shared->connected++;
        each->comm->is_connected |= each->kind < SEND;
    }
    for (const struct operation *each = group->items; each < group->items + group->count; each++)
        if (each->kind < SEND)
            await_count(&each->comm->shared->connected, (unsigned)each->comm->size);
}

/* Stable, so that each communicator's operations keep their order. */
static void sort_by_communicator(struct group *group)
{
    for (size_t end = 1; end < group->count; end++) {
        struct operation moved = group->items[end];
        size_t i = end;
        for (; i && group->items[i - 1].comm->shared->key > moved.comm->shared->key; i--)
            group->items[i] = group->items[i - 1];
        group->items[i] = moved;
    }
}

static void *launch_group(void *data)
{
    struct group *group = data;
    bool splits_collectives = getenv("MOCK_NCCL_KERNEL_EACH");
    if (group->count && !group->items[0].comm->blocks)
        usleep(2000);
    connect_members(group);
    sort_by_communicator(group);
    for (size_t first = 0, end = 0; first < group->count; first = end) {
        ncclComm_t comm = group->items[first].comm;
        while (++end < group->count && group->items[end].comm == comm &&
               !(splits_collectives && group->items[end].kind < SEND)) {
        }
        launch(&group->items[first], end - first);
        if (end == group->count || group->items[end].comm != comm)
            comm->state = ncclSuccess;
    }
    free(group);
    return NULL;
}

ncclResult_t ncclGroupStart(void)
{
    group_depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    if (!group_depth)
        return ncclInvalidUsage;
    if (--group_depth || !own_group.count)
        return ncclSuccess;
    struct group *group = malloc(sizeof *group);
    if (!group)
        abort();
    *group = own_group;
    own_group.count = 0;
    for (size_t i = 0; i < group->count; i++)
        group->items[i].comm->state = ncclInProgress;
    return run_job(launch_group, group, group->items[0].comm->blocks);
}

/* Like the real library, it calls its own exported functions. */
static ncclResult_t enqueue(enum kind kind, size_t count, ncclDataType_t type, int peer,
                            ncclComm_t comm, CUstream stream)
{
    if (!comm || comm->state || type >= ncclNumTypes || peer < 0 || peer >= comm->size ||
        own_group.count == MOST_OPERATIONS)
        return ncclInvalidArgument;
    size_t bytes = count * (type == ncclInt8 ? 1 : type == ncclFloat64 ? 8 : 4);
    ncclGroupStart();
    if (count || kind >= SEND)
        own_group.items[own_group.count++] = (struct operation){comm, stream, kind, peer, bytes, 0};
    return ncclGroupEnd();
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclRedOp_t reduction, ncclComm_t comm, CUstream stream)
{
    return enqueue(ALL_REDUCE, count, type, 0, comm, stream);
}

__typeof__(ncclAllReduce) pncclAllReduce __attribute__((alias("ncclAllReduce")));

ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclComm_t comm, CUstream stream)
{
    return enqueue(ALL_GATHER, count, type, 0, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *from, void *to, size_t count, ncclDataType_t type,
                               ncclRedOp_t reduction, ncclComm_t comm, CUstream stream)
{
    return enqueue(REDUCE_SCATTER, count, type, 0, comm, stream);
}

ncclResult_t ncclReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                        ncclRedOp_t reduction, int root, ncclComm_t comm, CUstream stream)
{
    return enqueue(REDUCE, count, type, root, comm, stream);
}

ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, CUstream stream)
{
    return enqueue(BROADCAST, count, type, root, comm, stream);
}

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       CUstream stream)
{
    return ncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}

ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, CUstream stream)
{
    return enqueue(SEND, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      CUstream stream)
{
    return enqueue(RECEIVE, count, type, peer, comm, stream);
}
