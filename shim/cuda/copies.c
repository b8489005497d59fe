#include "cuda/copies.h"

#include "driver/driver.h"

/* Counting page faults takes two system calls, which a copy of this size does not notice. */
#define COUNT_FAULTS_FROM_BYTES (1U << 20)

/* The GPU moves this much in about the time that a mark would cost the host. */
#define BRIEF_UP_TO_BYTES 4096

#define BATCH_OPERAND_IS_ARRAY 2
#define FABRIC_OPERAND_IS_ENDPOINT 2

#if CUDA_VERSION >= 13050
_Static_assert(sizeof(struct sb_fabric_copy) == sizeof(CUDA_FABRIC_COPY_BATCH_OP) &&
                   offsetof(struct sb_fabric_copy, bytes) ==
                       offsetof(CUDA_FABRIC_COPY_BATCH_OP, size),
               "a fabric copy changed");
#endif

/* Starts above 0, so that a thread's first look at an address asks the driver. */
static _Atomic uint64_t allocation_count = 1;

static enum sb_memory_kind ask_kind(uint64_t address)
{
    unsigned type = 0;
    unsigned managed = 0;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void *answers[] = {&type, &managed};
    if (SB_DRIVER(pointer_attributes, 2, attributes, answers, address) != CUDA_SUCCESS)
        return SB_MEMORY_UNKNOWN;
    if (managed)
        return SB_MEMORY_MANAGED;
    if (type == CU_MEMORYTYPE_DEVICE)
        return SB_MEMORY_DEVICE;
    return type == CU_MEMORYTYPE_HOST ? SB_MEMORY_PINNED : SB_MEMORY_PAGEABLE;
}

void sb_memory_kinds_invalidate(void)
{
    allocation_count++;
}

/* Loops copy one variable, which stays pageable until something is pinned or mapped. */
static enum sb_memory_kind kind_on_host(uint64_t address)
{
    static _Thread_local struct {
        uint64_t address, allocation_count;
    } pageable;
    uint64_t count = allocation_count;
    if (pageable.address == address && pageable.allocation_count == count)
        return SB_MEMORY_PAGEABLE;
    enum sb_memory_kind kind = ask_kind(address);
    if (kind == SB_MEMORY_PAGEABLE) {
        pageable.address = address;
        pageable.allocation_count = count;
    }
    return kind;
}

static enum sb_memory_kind kind_of(struct sb_copy_end end)
{
    if (end.type == CU_MEMORYTYPE_ARRAY)
        return SB_MEMORY_ARRAY;
    if (end.type == CU_MEMORYTYPE_DEVICE)
        return SB_MEMORY_DEVICE;
    return end.type == CU_MEMORYTYPE_HOST ? kind_on_host(end.address) : ask_kind(end.address);
}

static bool is_on_gpu(enum sb_memory_kind kind)
{
    return kind == SB_MEMORY_DEVICE || kind == SB_MEMORY_ARRAY;
}

enum sb_memory_kind sb_memory_kind_at(CUdeviceptr address)
{
    return ask_kind(address);
}

static void describe(struct sb_hooked_call *call, struct sb_copy_end to, struct sb_copy_end from,
                     size_t bytes, CUstream stream)
{
    struct sb_copy_detail *copy = &call->entry.detail.copy;
    sb_on_stream(call, stream);
    *copy = (struct sb_copy_detail){
        .bytes = bytes,
        .source_kind = kind_of(from),
        .destination_kind = kind_of(to),
        .source_address = from.address,
        .destination_address = to.address,
    };
    bool is_synchronous = call->hook->flags & SB_API_SYNCHRONOUS;
    for (int end = 0; end < 2; end++) {
        enum sb_memory_kind kind = end ? copy->source_kind : copy->destination_kind;
        call->may_block |= !is_on_gpu(kind) && (kind != SB_MEMORY_PINNED || is_synchronous);
    }
    call->counts_faults =
        bytes >= COUNT_FAULTS_FROM_BYTES &&
        (copy->source_kind == SB_MEMORY_PAGEABLE || copy->destination_kind == SB_MEMORY_PAGEABLE);
}

/* The driver returns early from a copy out of pageable memory, once that is staged, and from one
 * within the GPU. A copy of nothing waits for nothing. */
void sb_copy(struct sb_hooked_call *call, struct sb_copy_end to, struct sb_copy_end from,
             size_t bytes, CUstream stream)
{
    describe(call, to, from, bytes, stream);
    enum sb_memory_kind source = call->entry.detail.copy.source_kind;
    enum sb_memory_kind destination = call->entry.detail.copy.destination_kind;
    bool is_synchronous = call->hook->flags & SB_API_SYNCHRONOUS;
    bool with_pinned = (is_on_gpu(source) && destination == SB_MEMORY_PINNED) ||
                       (source == SB_MEMORY_PINNED && is_on_gpu(destination));
    call->finishes_at_once = bytes && ((is_on_gpu(source) && destination == SB_MEMORY_PAGEABLE) ||
                                       (is_synchronous && with_pinned));
    call->is_brief = bytes && bytes <= BRIEF_UP_TO_BYTES && source == SB_MEMORY_PAGEABLE &&
                     is_on_gpu(destination);
}

static struct sb_copy_end end_of(CUmemorytype type, const void *host, CUdeviceptr device,
                                 CUarray array, size_t offset)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return SB_ARRAY(array);
    return (struct sb_copy_end){type,
                                (type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + offset};
}

/* The three structs of shaped copies name their ends alike. */
#define END_OF(copy, end)                                                                          \
    end_of((copy)->end##MemoryType, (copy)->end##Host, (copy)->end##Device, (copy)->end##Array,    \
           (copy)->end##XInBytes + (copy)->end##Y * (copy)->end##Pitch)
#define COPY_SHAPE(call, copy, depth, stream)                                                      \
    sb_copy(call, END_OF(copy, dst), END_OF(copy, src),                                            \
            (copy)->WidthInBytes *(copy)->Height *(depth), stream)

void sb_copy_2d(struct sb_hooked_call *call, const CUDA_MEMCPY2D *copy, CUstream stream)
{
    if (copy)
        COPY_SHAPE(call, copy, 1, stream);
}

void sb_copy_3d(struct sb_hooked_call *call, const CUDA_MEMCPY3D *copy, CUstream stream)
{
    if (copy)
        COPY_SHAPE(call, copy, copy->Depth, stream);
}

void sb_copy_3d_peer(struct sb_hooked_call *call, const CUDA_MEMCPY3D_PEER *copy, CUstream stream)
{
    if (copy)
        COPY_SHAPE(call, copy, copy->Depth, stream);
}

uint16_t sb_copy_node_flags(const CUDA_MEMCPY3D *copy)
{
    return (kind_of(END_OF(copy, dst)) == SB_MEMORY_PAGEABLE ? SB_CALL_PAGEABLE_NODE : 0) |
           (kind_of(END_OF(copy, src)) == SB_MEMORY_PAGEABLE ? SB_CALL_PAGEABLE_SOURCE_NODE : 0);
}

static size_t total(const size_t *sizes, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += sizes[i];
    return bytes;
}

void sb_copy_batch(struct sb_hooked_call *call, const CUdeviceptr *to, const CUdeviceptr *from,
                   const size_t *sizes, size_t count, CUstream stream)
{
    if (to && from && sizes && count)
        describe(call, SB_UNIFIED(*to), SB_UNIFIED(*from), total(sizes, count), stream);
}

static struct sb_copy_end batch_end(const struct sb_batch_operand *operand)
{
    return (struct sb_copy_end){operand->type == BATCH_OPERAND_IS_ARRAY ? CU_MEMORYTYPE_ARRAY
                                                                        : CU_MEMORYTYPE_UNIFIED,
                                operand->address_or_array};
}

/* Where an end is an array, the extent counts elements, which are taken for bytes here. */
void sb_copy_3d_batch(struct sb_hooked_call *call, const struct sb_batch_3d *copies, size_t count,
                      CUstream stream)
{
    if (!copies || !count)
        return;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += copies[i].width * copies[i].height * copies[i].depth;
    describe(call, batch_end(&copies->destination), batch_end(&copies->source), bytes, stream);
}

static struct sb_copy_end fabric_end(const struct sb_fabric_operand *operand)
{
    return operand->type == FABRIC_OPERAND_IS_ENDPOINT ? SB_DEVICE(0)
                                                       : SB_UNIFIED(operand->address_or_endpoint);
}

void sb_copy_fabric_batch(struct sb_hooked_call *call, const struct sb_fabric_copy *copies,
                          size_t count, CUstream stream)
{
    if (!copies || !count)
        return;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += copies[i].bytes;
    describe(call, fabric_end(&copies->destination), fabric_end(&copies->source), bytes, stream);
}

void sb_memset(struct sb_hooked_call *call, CUdeviceptr to, size_t bytes, CUstream stream)
{
    sb_on_stream(call, stream);
    call->entry.detail.copy = (struct sb_copy_detail){
        .bytes = bytes,
        .destination_kind = kind_of(SB_UNIFIED(to)),
        .destination_address = to,
    };
}

void sb_prefetch(struct sb_hooked_call *call, const CUdeviceptr *addresses, const size_t *sizes,
                 size_t count, CUstream stream)
{
    if (!addresses || !sizes || !count)
        return;
    sb_on_stream(call, stream);
    call->entry.detail.copy = (struct sb_copy_detail){
        .bytes = total(sizes, count),
        .source_kind = SB_MEMORY_MANAGED,
        .destination_kind = SB_MEMORY_MANAGED,
        .source_address = *addresses,
        .destination_address = *addresses,
    };
}
