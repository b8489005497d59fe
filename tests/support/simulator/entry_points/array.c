/* CUDA arrays, kept as packed rows. */
#include "../memory.h"

static size_t channel_bytes(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    default:
        return 4;
    }
}

static CUresult create(CUarray *out, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    if (!out || !shape)
        return CUDA_ERROR_INVALID_VALUE;
    size_t element_bytes = channel_bytes(shape->Format) * shape->NumChannels;
    size_t row_bytes = shape->Width * element_bytes;
    size_t slice_bytes = row_bytes * (shape->Height ? shape->Height : 1);
    CUdeviceptr base;
    SIM_TRY(sim_memory_allocate(&base, slice_bytes * (shape->Depth ? shape->Depth : 1),
                                SIM_MEMORY_DEVICE));
    CUarray array = *out = sim_object_new(SIM_ARRAY, sizeof *array);
    array->shape = *shape;
    array->element_bytes = element_bytes;
    array->region = (struct sim_region){(char *)base, row_bytes, slice_bytes};
    return CUDA_SUCCESS;
}

static CUresult create_flat(CUarray *out, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    if (!shape)
        return CUDA_ERROR_INVALID_VALUE;
    return create(out, &(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0, shape->Format,
                                                  shape->NumChannels, 0});
}

static CUresult destroy(CUarray array)
{
    if (!sim_is(array, SIM_ARRAY))
        return CUDA_ERROR_INVALID_HANDLE;
    SIM_TRY(sim_memory_free((CUdeviceptr)array->region.base));
    sim_object_free(array);
    return CUDA_SUCCESS;
}

static CUresult get_flat_shape(CUDA_ARRAY_DESCRIPTOR *out, CUarray array)
{
    if (!sim_is(array, SIM_ARRAY))
        return CUDA_ERROR_INVALID_HANDLE;
    CUDA_ARRAY_DESCRIPTOR shape = {array->shape.Width, array->shape.Height, array->shape.Format,
                                   array->shape.NumChannels};
    return SIM_PUT(out, shape);
}

SIM_CALL(cuArrayCreate, _v2, 3020, (CUarray * out, const CUDA_ARRAY_DESCRIPTOR *shape),
         create_flat(out, shape));
SIM_CALL(cuArray3DCreate, _v2, 3020, (CUarray * out, const CUDA_ARRAY3D_DESCRIPTOR *shape),
         create(out, shape));
SIM_CALL(cuArrayDestroy, , 2000, (CUarray array), destroy(array));
SIM_CALL(cuArrayGetDescriptor, _v2, 3020, (CUDA_ARRAY_DESCRIPTOR * out, CUarray array),
         get_flat_shape(out, array));
SIM_CALL(cuArray3DGetDescriptor, _v2, 3020, (CUDA_ARRAY3D_DESCRIPTOR * out, CUarray array),
         sim_is(array, SIM_ARRAY) ? SIM_PUT(out, array->shape) : CUDA_ERROR_INVALID_HANDLE);
SIM_CALL(cuMipmappedArrayCreate, , 5000,
         (CUmipmappedArray * out, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels),
         create((CUarray *)out, shape));
SIM_CALL(cuMipmappedArrayGetLevel, , 5000, (CUarray * out, CUmipmappedArray array, unsigned level),
         SIM_PUT(out, (CUarray)array));
SIM_CALL(cuMipmappedArrayDestroy, , 5000, (CUmipmappedArray array), destroy((CUarray)array));
