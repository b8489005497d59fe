/* What the driver says about an address. */
#include "../memory.h"

static CUresult describe(void *out, CUpointer_attribute attribute, CUdeviceptr address)
{
    static const struct sim_allocation unknown;
    const struct sim_allocation *found = sim_memory_find((void *)address);
    const struct sim_allocation *allocation = found ? found : &unknown;
    bool on_device = sim_memory_is_on_device(allocation->kind);
    bool managed = allocation->kind == SIM_MEMORY_MANAGED;
    CUmemorytype type = on_device || managed ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return SIM_PUT((CUcontext *)out, allocation->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return SIM_PUT((unsigned *)out, found ? type : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return SIM_PUT((CUdeviceptr *)out, found ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return SIM_PUT((void **)out, found && !on_device ? (void *)address : NULL);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return SIM_PUT((unsigned long long *)out, allocation->id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return SIM_PUT((unsigned *)out, managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return SIM_PUT((int *)out, found ? found->context->device : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return SIM_PUT((CUdeviceptr *)out, (CUdeviceptr)allocation->base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return SIM_PUT((size_t *)out, allocation->bytes);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

static CUresult describe_known(void *out, CUpointer_attribute attribute, CUdeviceptr address)
{
    return sim_memory_find((void *)address) ? describe(out, attribute, address)
                                            : CUDA_ERROR_INVALID_VALUE;
}

static CUresult describe_all(unsigned count, const CUpointer_attribute *attributes, void **out,
                             CUdeviceptr address)
{
    if (!attributes || !out)
        return CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < count; i++)
        SIM_TRY(describe(out[i], attributes[i], address));
    return CUDA_SUCCESS;
}

static CUresult get_range(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    const struct sim_allocation *allocation = sim_memory_find((void *)address);
    if (!allocation)
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = (CUdeviceptr)allocation->base;
    if (bytes)
        *bytes = allocation->bytes;
    return CUDA_SUCCESS;
}

SIM_CALL(cuPointerGetAttribute, , 4000,
         (void *out, CUpointer_attribute attribute, CUdeviceptr address),
         describe_known(out, attribute, address));
SIM_CALL(cuPointerGetAttributes, , 7000,
         (unsigned count, CUpointer_attribute *attributes, void **out, CUdeviceptr address),
         describe_all(count, attributes, out, address));
SIM_CALL(cuMemGetAddressRange, _v2, 3020, (CUdeviceptr * base, size_t *bytes, CUdeviceptr address),
         get_range(base, bytes, address));
SIM_CALL(cuMemHostGetDevicePointer, _v2, 3020, (CUdeviceptr * out, void *address, unsigned flags),
         describe_known(out, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (CUdeviceptr)address));
