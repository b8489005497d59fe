#include "cuda/arguments.h"

#include "cuda/copies.h"
#include "driver/driver.h"

#include <string.h>

/* A smaller allocation is a flag or a result, which is what mapping is best for. */
#define LEAST_BYTES 4096
#define MAX_ALLOCATIONS 4096

/* Each kernel's first launches are read, and then one in so many; a prime, for loops' sake. */
#define FIRST_LAUNCHES 16
#define LAUNCHES_PER_SAMPLE 61
#define COUNTER_BITS 12

#define MAX_PARAMETERS 256
#define MAX_BYTES_READ 4096
#define MAX_TARGETS 8

struct allocation {
    uint64_t start;
    uint64_t end;
    enum sb_memory_kind kind;
    bool is_on_gpu;
    bool is_advised;
};

static pthread_mutex_t lock = SB_LOCK_INITIALIZER;
static struct allocation allocations[MAX_ALLOCATIONS]; /* sorted, and apart */
static atomic_uint allocation_count;

/* By a hash of the kernel. A collision or a lost update only moves the sample. */
static atomic_uint launch_counts[1U << COUNTER_BITS];

/* The first that ends after the address. */
static unsigned position_locked(uint64_t address)
{
    unsigned low = 0;
    for (unsigned high = sb_load_relaxed(&allocation_count); low < high;) {
        unsigned middle = low + (high - low) / 2;
        if (allocations[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct allocation *find_locked(uint64_t address)
{
    unsigned at = position_locked(address);
    bool is_inside = at < sb_load_relaxed(&allocation_count) && allocations[at].start <= address;
    return is_inside ? &allocations[at] : NULL;
}

/* Removes all that overlap the bounds, and puts `fresh`, if there is one, in their place. */
static void replace(uint64_t start, uint64_t end, const struct allocation *fresh)
{
    pthread_mutex_lock(&lock);
    unsigned count = sb_load_relaxed(&allocation_count);
    unsigned first = position_locked(start);
    unsigned after = first;
    while (after < count && allocations[after].start < end)
        after++;
    unsigned added = fresh && count - (after - first) < MAX_ALLOCATIONS;
    if (first + added != after)
        memmove(allocations + first + added, allocations + after,
                (count - after) * sizeof *allocations);
    if (added)
        allocations[first] = *fresh;
    sb_store_relaxed(&allocation_count, count - (after - first) + added);
    pthread_mutex_unlock(&lock);
}

void sb_memory_allocated(uint64_t address, size_t bytes, enum sb_memory_kind kind)
{
    struct allocation fresh = {.start = address, .end = address + bytes, .kind = kind};
    if (bytes >= LEAST_BYTES)
        replace(fresh.start, fresh.end, &fresh);
}

void sb_memory_freed(uint64_t address)
{
    if (sb_load_relaxed(&allocation_count))
        replace(address, address + 1, NULL);
}

void sb_memory_placed(const CUdeviceptr *addresses, size_t count, bool on_gpu)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; addresses && i < count; i++) {
        struct allocation *allocation = find_locked(addresses[i]);
        if (allocation)
            allocation->is_on_gpu = on_gpu;
    }
    pthread_mutex_unlock(&lock);
}

/* Each location holds from its start in the addresses up to the next one's. */
void sb_batch_placed(const CUdeviceptr *addresses, size_t count, const CUmemLocation *locations,
                     const size_t *starts, size_t location_count)
{
    for (size_t i = 0; addresses && locations && starts && i < location_count; i++) {
        size_t end = i + 1 < location_count ? starts[i + 1] : count;
        if (starts[i] < end && end <= count)
            sb_memory_placed(addresses + starts[i], end - starts[i],
                             locations[i].type == CU_MEM_LOCATION_TYPE_DEVICE);
    }
}

/* With this advice the GPU reads the memory where it lies, and takes no faults. */
void sb_memory_advised(CUdeviceptr address, CUmem_advise advice)
{
    if (advice != CU_MEM_ADVISE_SET_ACCESSED_BY && advice != CU_MEM_ADVISE_UNSET_ACCESSED_BY)
        return;
    pthread_mutex_lock(&lock);
    struct allocation *allocation = find_locked(address);
    if (allocation)
        allocation->is_advised = advice == CU_MEM_ADVISE_SET_ACCESSED_BY;
    pthread_mutex_unlock(&lock);
}

/* The different allocations that one launch points into. */
struct targets {
    struct allocation items[MAX_TARGETS];
    bool is_direct[MAX_TARGETS];
    unsigned count;
    size_t bytes_read;
};

static void add_target(struct targets *targets, const struct allocation *target, bool is_direct)
{
    unsigned i = 0;
    while (i < targets->count && targets->items[i].start != target->start)
        i++;
    if (i == targets->count && i < MAX_TARGETS)
        targets->items[targets->count++] = *target;
    if (i < MAX_TARGETS)
        targets->is_direct[i] |= is_direct;
}

static void scan(struct targets *targets, const char *value, size_t bytes)
{
    uint64_t word = 0;
    if (!value || bytes < sizeof word)
        return;
    pthread_mutex_lock(&lock);
    for (size_t at = 0; at + sizeof word <= bytes && targets->bytes_read < MAX_BYTES_READ;
         at += sizeof word, targets->bytes_read += sizeof word) {
        memcpy(&word, value + at, sizeof word);
        const struct allocation *target = find_locked(word);
        if (target &&
            (target->kind == SB_MEMORY_PINNED || !(target->is_on_gpu || target->is_advised)))
            add_target(targets, target, bytes == sizeof word);
    }
    pthread_mutex_unlock(&lock);
}

/* Only the driver knows how many arguments there are, and how long. A CUfunction must never be
 * passed as a CUkernel, so that is tried only on a handle that was refused as a function. */
static bool scan_arguments(struct targets *targets, void *kernel, void **arguments)
{
    size_t offset = 0;
    size_t bytes = 0;
    const char *name = NULL;
    bool is_function =
        SB_DRIVER(function_name, &name, kernel) == CUDA_SUCCESS &&
        SB_DRIVER(function_parameter, kernel, 0, &offset, &bytes) != CUDA_ERROR_INVALID_HANDLE;
    size_t index = 0;
    for (; index < MAX_PARAMETERS; index++) {
        CUresult result = is_function
                              ? SB_DRIVER(function_parameter, kernel, index, &offset, &bytes)
                              : SB_DRIVER(kernel_parameter, kernel, index, &offset, &bytes);
        if (result != CUDA_SUCCESS)
            break;
        scan(targets, arguments[index], bytes);
    }
    return index;
}

static bool scan_buffer(struct targets *targets, void **extra)
{
    const char *buffer = NULL;
    const size_t *bytes = NULL;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2)
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            bytes = extra[1];
    if (buffer && bytes)
        scan(targets, buffer, *bytes);
    return buffer && bytes;
}

/* Memory goes with its context, without a free, and its addresses are used again. */
static bool still_stands(const struct allocation *target)
{
    return sb_memory_kind_at(target->start) == target->kind;
}

static void describe(const struct targets *targets, struct sb_return_record *exit)
{
    exit->flags |= SB_RETURN_ARGUMENTS_READ;
    for (unsigned i = 0; i < targets->count; i++) {
        const struct allocation *target = &targets->items[i];
        bool is_mapped = target->kind == SB_MEMORY_PINNED;
        uint32_t *kib =
            is_mapped ? &exit->detail.arguments.mapped_kib : &exit->detail.arguments.managed_kib;
        uint64_t sum_kib = *kib + ((target->end - target->start) >> 10);
        if (!still_stands(target))
            continue;
        *kib = sum_kib < UINT32_MAX ? (uint32_t)sum_kib : UINT32_MAX;
        if (targets->is_direct[i])
            exit->flags |= is_mapped ? SB_RETURN_MAPPED_ARGUMENT : SB_RETURN_MANAGED_ARGUMENT;
    }
}

SB_APART static void read_if_sampled(struct sb_hooked_call *call, void *kernel, void **arguments,
                                     void **extra)
{
    atomic_uint *count =
        &launch_counts[(uintptr_t)kernel * 0x9e3779b97f4a7c15ULL >> (64 - COUNTER_BITS)];
    unsigned launches = sb_load_relaxed(count);
    sb_store_relaxed(count, launches + 1);
    if (launches >= FIRST_LAUNCHES && launches % LAUNCHES_PER_SAMPLE)
        return;
    struct targets targets = {0};
    if (arguments ? scan_arguments(&targets, kernel, arguments)
                  : extra && scan_buffer(&targets, extra))
        describe(&targets, &call->exit);
}

void sb_read_arguments(struct sb_hooked_call *call, void *kernel, void **arguments, void **extra)
{
    if (SB_UNLIKELY(sb_load_relaxed(&allocation_count)) && call->stream)
        read_if_sampled(call, kernel, arguments, extra);
}
