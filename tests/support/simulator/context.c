#include "context.h"

#include "capture.h"
#include "memory.h"
#include "stream.h"

#define MAX_STACK_DEPTH 64
#define DESTROY_COST_NS (2 * SIM_MS)
#define ENDING_CHECK_INTERVAL_NS (100 * SIM_US)
#define DEFAULT_LIMIT 1024

CUcontext sim_contexts;
static CUcontext primaries[SIM_MAX_DEVICES];
static uint64_t last_id;
static _Thread_local CUcontext stack[MAX_STACK_DEPTH];
static _Thread_local size_t depth;

static CUcontext current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUgreenCtx sim_green_context(CUcontext handle)
{
    handle = handle ? handle : current();
    return sim_is(handle, SIM_GREEN_CONTEXT) ? (CUgreenCtx)handle : NULL;
}

CUresult sim_context_find(CUcontext handle, CUcontext *out)
{
    CUgreenCtx green = sim_green_context(handle);
    *out = green ? green->primary : handle ? handle : current();
    if (!sim_is(*out, SIM_CONTEXT))
        return CUDA_ERROR_INVALID_CONTEXT;
    return (*out)->id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult sim_context_use(CUcontext *out)
{
    SIM_TRY(sim_context_find(NULL, out));
    return (*out)->fault;
}

void sim_context_require(CUcontext context, uint64_t id, const char *what)
{
    if (context->id != id)
        sim_abort("%s was given %s of a destroyed context", sim_caller.entry->name, what);
}

void sim_context_join(CUcontext context, CUgreenCtx green, struct sim_moment *moment)
{
    if (!green)
        sim_moment_join(moment, &context->orphaned);
    for (CUstream stream = context->streams; stream; stream = stream->next)
        if (!green || stream->green == green)
            sim_moment_join(moment, &stream->tail);
}

static CUresult await_work(CUcontext context, CUgreenCtx green)
{
    struct sim_moment all = {0};
    sim_context_join(context, green, &all);
    CUresult result = sim_moment_await(&all, &context->fault);
    sim_moment_clear(&all);
    return result;
}

CUresult sim_context_await(CUcontext context)
{
    return await_work(context, NULL);
}

static CUcontext new_context(CUdevice device)
{
    CUcontext context = sim_object_new(SIM_CONTEXT, sizeof *context);
    context->device = device;
    context->next = sim_contexts;
    return sim_contexts = context;
}

static void start(CUcontext context)
{
    context->id = ++last_id;
    context->fault = CUDA_SUCCESS;
    for (size_t i = 0; i < CU_LIMIT_MAX; i++)
        context->limits[i] = DEFAULT_LIMIT;
    context->legacy = sim_stream_new(context, CU_STREAM_DEFAULT);
    sim_charge(sim_settings.context_ns);
}

static void end(CUcontext context)
{
    /* Even after a fault, since pending effects point into the memory that is freed here. */
    static const _Atomic CUresult no_fault;
    struct sim_moment all = {0};
    sim_context_join(context, NULL, &all);
    context->is_ending = true;
    sim_moment_await(&all, &no_fault);
    context->is_ending = false;
    sim_moment_clear(&all);

    sim_streams_abandon(context);
    sim_memory_free_all(context);
    sim_moment_clear(&context->barrier);
    context->id = 0;
    sim_charge(DESTROY_COST_NS);
}

static bool can_be_current(CUcontext context)
{
    return sim_is(context, SIM_CONTEXT) || sim_is(context, SIM_GREEN_CONTEXT);
}

static CUresult push(CUcontext context)
{
    if (!can_be_current(context))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (depth == MAX_STACK_DEPTH)
        return CUDA_ERROR_OUT_OF_MEMORY;
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *out)
{
    if (out)
        *out = current();
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    depth--;
    return CUDA_SUCCESS;
}

static CUresult set_current(CUcontext context)
{
    if (context && !can_be_current(context))
        return CUDA_ERROR_INVALID_CONTEXT;
    pop(NULL);
    return context ? push(context) : CUDA_SUCCESS;
}

static CUresult create(CUcontext *out, unsigned flags, CUdevice device)
{
    SIM_TRY(sim_check_device(device));
    SIM_TRY(SIM_PUT(out, new_context(device)));
    (*out)->flags = flags;
    start(*out);
    return push(*out);
}

static CUresult destroy(CUcontext context)
{
    if (!sim_is(context, SIM_CONTEXT) || !context->id || context->is_primary)
        return CUDA_ERROR_INVALID_CONTEXT;
    end(context);
    return context == current() ? pop(NULL) : CUDA_SUCCESS;
}

static CUcontext primary(CUdevice device)
{
    if (!primaries[device]) {
        primaries[device] = new_context(device);
        primaries[device]->is_primary = true;
    }
    return primaries[device];
}

/* Ending one lets go of the lock while its work finishes, and it must not be handed out then. */
static void await_end_of(CUcontext context)
{
    while (context->is_ending) {
        pthread_mutex_unlock(&sim_lock);
        sim_sleep_until(sim_now_ns() + ENDING_CHECK_INTERVAL_NS);
        pthread_mutex_lock(&sim_lock);
    }
}

static CUresult retain_primary(CUcontext *out, CUdevice device)
{
    SIM_TRY(sim_check_device(device));
    await_end_of(primary(device));
    SIM_TRY(SIM_PUT(out, primary(device)));
    (*out)->retains++;
    if (!(*out)->id)
        start(*out);
    return CUDA_SUCCESS;
}

static CUresult reset_primary(CUdevice device)
{
    SIM_TRY(sim_check_device(device));
    if (primary(device)->id)
        end(primary(device));
    return CUDA_SUCCESS;
}

static CUresult release_primary(CUdevice device)
{
    SIM_TRY(sim_check_device(device));
    if (!primary(device)->retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    return --primary(device)->retains ? CUDA_SUCCESS : reset_primary(device);
}

static CUresult set_primary_flags(CUdevice device, unsigned flags)
{
    SIM_TRY(sim_check_device(device));
    primary(device)->flags = flags;
    return CUDA_SUCCESS;
}

static CUresult get_primary_state(CUdevice device, unsigned *flags, int *active)
{
    SIM_TRY(sim_check_device(device));
    SIM_TRY(SIM_PUT(flags, primary(device)->flags));
    return SIM_PUT(active, primary(device)->id != 0);
}

static CUresult synchronize(CUcontext context)
{
    CUgreenCtx green = sim_green_context(context);
    SIM_TRY(sim_context_find(context, &context));
    SIM_TRY(sim_capture_forbid_in(context));
    sim_charge(SIM_US);
    return await_work(context, green);
}

static CUresult get_id(CUcontext context, unsigned long long *out)
{
    SIM_TRY(sim_context_find(context, &context));
    return SIM_PUT(out, context->id);
}

static CUresult get_device(CUcontext context, CUdevice *out)
{
    SIM_TRY(sim_context_find(context, &context));
    return SIM_PUT(out, context->device);
}

static CUresult get_flags(unsigned *out)
{
    CUcontext context;
    SIM_TRY(sim_context_find(NULL, &context));
    return SIM_PUT(out, context->flags);
}

static CUresult set_flags(unsigned flags)
{
    CUcontext context;
    SIM_TRY(sim_context_find(NULL, &context));
    context->flags = flags;
    return CUDA_SUCCESS;
}

static CUresult set_limit(CUlimit limit, size_t value)
{
    CUcontext context;
    SIM_TRY(sim_context_use(&context));
    if (limit >= CU_LIMIT_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    context->limits[limit] = value;
    return sim_context_await(context);
}

static CUresult get_limit(size_t *out, CUlimit limit)
{
    CUcontext context;
    SIM_TRY(sim_context_use(&context));
    return limit < CU_LIMIT_MAX ? SIM_PUT(out, context->limits[limit]) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_priority_range(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -5;
    return CUDA_SUCCESS;
}

SIM_CALL(cuCtxCreate, _v2, 3020, (CUcontext * out, unsigned flags, CUdevice device),
         create(out, flags, device));
SIM_CALL(cuCtxCreate, _v3, 11040,
         (CUcontext * out, CUexecAffinityParam *affinities, int count, unsigned flags,
          CUdevice device),
         create(out, flags, device));
SIM_CALL(cuCtxDestroy, , 2000, (CUcontext context), destroy(context));
SIM_CALL(cuCtxDestroy, _v2, 4000, (CUcontext context), destroy(context));
SIM_CALL(cuCtxDetach, , 2000, (CUcontext context), destroy(context));
SIM_CALL(cuCtxPushCurrent, , 2000, (CUcontext context), push(context));
SIM_CALL(cuCtxPushCurrent, _v2, 4000, (CUcontext context), push(context));
SIM_CALL(cuCtxPopCurrent, , 2000, (CUcontext * out), pop(out));
SIM_CALL(cuCtxPopCurrent, _v2, 4000, (CUcontext * out), pop(out));
SIM_CALL(cuCtxSetCurrent, , 4000, (CUcontext context), set_current(context));
SIM_CALL(cuCtxGetCurrent, , 4000, (CUcontext * out), SIM_PUT(out, current()));
SIM_CALL(cuCtxSynchronize, , 2000, (void), synchronize(NULL));
SIM_CALL(cuCtxSynchronize, _v2, 13000, (CUcontext context), synchronize(context));
SIM_CALL(cuCtxGetId, , 12000, (CUcontext context, unsigned long long *out), get_id(context, out));
SIM_CALL(cuCtxGetDevice, , 2000, (CUdevice * out), get_device(NULL, out));
SIM_CALL(cuCtxGetDevice, _v2, 13000, (CUdevice * out, CUcontext context), get_device(context, out));
SIM_CALL(cuCtxGetFlags, , 7000, (unsigned *out), get_flags(out));
SIM_CALL(cuCtxSetFlags, , 12010, (unsigned flags), set_flags(flags));
SIM_CALL(cuCtxSetLimit, , 3010, (CUlimit limit, size_t value), set_limit(limit, value));
SIM_CALL(cuCtxGetLimit, , 3010, (size_t * out, CUlimit limit), get_limit(out, limit));
SIM_CALL(cuCtxGetApiVersion, , 3020, (CUcontext context, unsigned *out), SIM_PUT(out, 3020));
SIM_CALL(cuCtxGetStreamPriorityRange, , 5050, (int *least, int *greatest),
         get_priority_range(least, greatest));
SIM_CALL(cuDevicePrimaryCtxRetain, , 7000, (CUcontext * out, CUdevice device),
         retain_primary(out, device));
SIM_CALL(cuDevicePrimaryCtxRelease, , 7000, (CUdevice device), release_primary(device));
SIM_CALL(cuDevicePrimaryCtxRelease, _v2, 11000, (CUdevice device), release_primary(device));
SIM_CALL(cuDevicePrimaryCtxReset, , 7000, (CUdevice device), reset_primary(device));
SIM_CALL(cuDevicePrimaryCtxReset, _v2, 11000, (CUdevice device), reset_primary(device));
SIM_CALL(cuDevicePrimaryCtxSetFlags, , 7000, (CUdevice device, unsigned flags),
         set_primary_flags(device, flags));
SIM_CALL(cuDevicePrimaryCtxSetFlags, _v2, 11000, (CUdevice device, unsigned flags),
         set_primary_flags(device, flags));
SIM_CALL(cuDevicePrimaryCtxGetState, , 7000, (CUdevice device, unsigned *flags, int *active),
         get_primary_state(device, flags, active));

#if CUDA_VERSION >= 12050
static CUresult create_green(CUgreenCtx *out, CUdevice device)
{
    CUcontext context;
    SIM_TRY(retain_primary(&context, device));
    SIM_TRY(SIM_PUT(out, sim_object_new(SIM_GREEN_CONTEXT, sizeof **out)));
    (*out)->primary = context;
    (*out)->default_stream = sim_stream_new(context, CU_STREAM_NON_BLOCKING);
    (*out)->default_stream->green = *out;
    return CUDA_SUCCESS;
}

static CUresult destroy_green(CUgreenCtx green)
{
    if (!sim_is(green, SIM_GREEN_CONTEXT))
        return CUDA_ERROR_INVALID_CONTEXT;
    CUdevice device = green->primary->device;
    sim_moment_clear(&green->barrier);
    sim_object_free(green);
    return release_primary(device);
}

SIM_CALL(cuCtxCreate, _v4, 12050,
         (CUcontext * out, CUctxCreateParams *options, unsigned flags, CUdevice device),
         create(out, flags, device));
SIM_CALL(cuGreenCtxCreate, , 12040,
         (CUgreenCtx * out, CUdevResourceDesc resources, CUdevice device, unsigned flags),
         create_green(out, device));
SIM_CALL(cuGreenCtxDestroy, , 12040, (CUgreenCtx green), destroy_green(green));
SIM_CALL(cuCtxFromGreenCtx, , 12040, (CUcontext * out, CUgreenCtx green),
         sim_is(green, SIM_GREEN_CONTEXT) ? SIM_PUT(out, (CUcontext)green)
                                          : CUDA_ERROR_INVALID_CONTEXT);
#endif
