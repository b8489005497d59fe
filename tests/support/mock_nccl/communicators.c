#include "mock.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void await_count(atomic_uint *count, unsigned least)
{
    while (*count < least)
        usleep(200);
}

ncclResult_t run_job(void *(*job)(void *), void *data, bool blocks)
{
    pthread_t thread;
    if (blocks)
        job(data);
    else if (pthread_create(&thread, NULL, job, data) || pthread_detach(thread))
        abort();
    return blocks ? ncclSuccess : ncclInProgress;
}

/* The id is the path of the shared file. */
ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    const char *folder = getenv("MOCK_NCCL_FOLDER");
    *id = (ncclUniqueId){0};
    snprintf(id->internal, sizeof id->internal, "%s/XXXXXX", folder ? folder : "/tmp");
    int file = mkstemp(id->internal);
    bool failed = file < 0 || ftruncate(file, MOST_GROUPS * sizeof(struct shared)) || close(file);
    return failed ? ncclSystemError : ncclSuccess;
}

static struct shared *group_with_key(struct shared *groups, uint64_t key)
{
    for (struct shared *each = groups; each < groups + MOST_GROUPS; each++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&each->key, &found, key) || found == key)
            return each;
    }
    abort();
}

static ncclComm_t join(struct ncclComm model, uint64_t key)
{
    ncclComm_t comm = malloc(sizeof *comm);
    if (!comm)
        abort();
    uint64_t magic = getenv("MOCK_NCCL_NO_MAGIC") ? 0 : COMMUNICATOR_MAGIC;
    *comm = (struct ncclComm){
        .start_magic = magic,
        .end_magic = magic,
        .groups = model.groups,
        .shared = group_with_key(model.groups, key),
        .size = model.size,
        .rank = model.rank,
        .blocks = model.blocks,
        .context = model.context,
        .module = model.module,
    };
    if (cuCtxPushCurrent(comm->context) || cuMemAlloc(&comm->on_device, 64) ||
        (!comm->module && cuModuleLoadData(&comm->module, mock_kernels_ptx)) ||
        cuCtxPopCurrent(NULL))
        abort();
    comm->shared->joined++;
    return comm;
}

static void *await_members(void *data)
{
    ncclComm_t comm = data;
    await_count(&comm->shared->joined, (unsigned)comm->size);
    comm->state = ncclSuccess;
    return NULL;
}

static ncclComm_t join_world(const ncclUniqueId *id, struct ncclComm model)
{
    int file = open(id->internal, O_RDWR | O_CLOEXEC);
    model.groups = mmap(NULL, MOST_GROUPS * sizeof(struct shared), PROT_READ | PROT_WRITE,
                        MAP_SHARED, file, 0);
    if (model.groups == MAP_FAILED || close(file))
        abort();
    ncclComm_t comm = join(model, 1);
    if (comm->shared->joined == (unsigned)comm->size)
        unlink(id->internal);
    return comm;
}

static ncclResult_t create(ncclComm_t *out, int size, ncclUniqueId id, int rank,
                           const ncclConfig_t *config)
{
    struct ncclComm model = {.size = size, .rank = rank, .blocks = !config || config->blocking};
    if (!out || rank < 0 || rank >= size || size > MOST_RANKS || cuCtxGetCurrent(&model.context))
        return ncclInvalidArgument;
    *out = join_world(&id, model);
    (*out)->state = ncclInProgress;
    return run_job(await_members, *out, model.blocks);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *out, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    return create(out, size, id, rank, config);
}

/* Only as a new rank calls it. */
ncclResult_t ncclCommGrow(ncclComm_t comm, int size, const ncclUniqueId *id, int rank,
                          ncclComm_t *out, ncclConfig_t *config)
{
    return create(out, size, *id, rank, config);
}

ncclResult_t ncclCommInitRank(ncclComm_t *out, int size, ncclUniqueId id, int rank)
{
    return ncclCommInitRankConfig(out, size, id, rank, NULL);
}

ncclResult_t ncclCommInitAll(ncclComm_t *out, int count, const int *devices)
{
    ncclUniqueId id;
    if (ncclGetUniqueId(&id))
        return ncclSystemError;
    for (int i = 0; i < count; i++) {
        struct ncclComm model = {.size = count, .rank = i, .blocks = true};
        if (cuDevicePrimaryCtxRetain(&model.context, devices ? devices[i] : i))
            return ncclInvalidArgument;
        out[i] = join_world(&id, model);
    }
    return ncclSuccess;
}

/* Neither in the order of creation, nor against it. */
static uint64_t child_key(ncclComm_t parent, uint64_t number, uint64_t part)
{
    return ((parent->shared->key * 1000003 + number) * 1000003 + part) * 0x9e3779b97f4a7c15ULL;
}

struct split {
    ncclComm_t parent;
    int color;
    int key;
    ncclComm_t *out;
};

static void *run_split(void *data)
{
    struct split split = *(struct split *)data;
    ncclComm_t parent = split.parent;
    unsigned number = ++parent->split_count;
    __typeof__(&parent->shared->splits[0][0]) all = parent->shared->splits[number % 2];
    free(data);
    all[parent->rank].color = split.color;
    all[parent->rank].key = split.key;
    parent->shared->split_arrivals++;
    await_count(&parent->shared->split_arrivals, number * (unsigned)parent->size);
    struct ncclComm model = {.groups = parent->groups,
                             .blocks = parent->blocks,
                             .context = parent->context,
                             .module = parent->module};
    for (int i = 0; i < parent->size; i++) {
        bool is_before = all[i].key < split.key || (all[i].key == split.key && i < parent->rank);
        model.size += all[i].color == split.color;
        model.rank += all[i].color == split.color && is_before;
    }
    if (split.color != NCCL_SPLIT_NOCOLOR) {
        ncclComm_t child = join(model, child_key(parent, number, (uint64_t)split.color));
        await_members(child);
        __atomic_store_n(split.out, child, __ATOMIC_RELEASE);
    }
    parent->state = ncclSuccess;
    return NULL;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *out,
                           ncclConfig_t *config)
{
    struct split *split = malloc(sizeof *split);
    if (!split)
        abort();
    *split = (struct split){comm, color, key, out};
    *out = NULL;
    comm->state = ncclInProgress;
    return run_job(run_split, split, comm->blocks);
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int *excluded, int excluded_count, ncclComm_t *out,
                            ncclConfig_t *config, int flags)
{
    struct ncclComm model = {.groups = comm->groups,
                             .size = comm->size - excluded_count,
                             .rank = comm->rank,
                             .blocks = true,
                             .context = comm->context,
                             .module = comm->module};
    for (int i = 0; i < excluded_count; i++)
        model.rank -= excluded[i] < comm->rank;
    *out = join(model, child_key(comm, ++comm->shrink_count, MOST_RANKS));
    await_members(*out);
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    free(comm);
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    return ncclCommAbort(comm);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    *state = comm->state;
    return ncclSuccess;
}

static ncclResult_t answer(ncclComm_t comm, int value, int *out)
{
    if (comm->state) {
        fputs("mock NCCL: a communicator was used before it was ready\n", stderr);
        return ncclInvalidArgument;
    }
    *out = value;
    return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *size)
{
    return answer(comm, comm->size, size);
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    return answer(comm, comm->rank, rank);
}
