#include "launch.h"

#include "capture.h"
#include "event.h"
#include "module.h"

#include <string.h>

/* With the cost of any enqueue, a launch takes 4 us. */
#define LAUNCH_COST_NS (2 * SIM_US)
#define GAP_BEFORE_KERNEL_NS 1900
#define MAX_BLOCK_THREADS 1024
/* A century: as good as endless, and far from overflow. */
#define LONGEST_KERNEL_NS (100ULL * 365 * 24 * 3600 * 1000 * SIM_MS)

static uint64_t gap_ns(void)
{
    return sim_settings.costs ? GAP_BEFORE_KERNEL_NS : 0;
}

static void finish_kernel(const struct sim_work *work, uint64_t start_ns)
{
    if (work->kernel.stamps) {
        work->kernel.stamps[0] = start_ns + gap_ns();
        work->kernel.stamps[1] = start_ns + work->duration_ns;
    }
    if (work->kernel.context_to_fault)
        work->kernel.context_to_fault->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
}

/* A gate begins with the function that says whether its kernel may end. */
static bool gate_is_open(const struct sim_work *work)
{
    return (*(bool (**)(void *))work->kernel.gate)(work->kernel.gate);
}

static void read_parameters(const CUDA_KERNEL_NODE_PARAMS_v2 *launch, uint64_t *out, size_t count)
{
    for (size_t i = 0; launch->kernelParams && i < count && launch->kernelParams[i]; i++)
        memcpy(&out[i], launch->kernelParams[i], sizeof *out);
    const void *buffer = NULL;
    size_t bytes = 0;
    for (void **extra = launch->extra; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            bytes = *(size_t *)extra[1];
    if (buffer)
        memcpy(out, buffer, bytes < count * sizeof *out ? bytes : count * sizeof *out);
}

CUfunction sim_launched_function(const CUDA_KERNEL_NODE_PARAMS_v2 *launch)
{
    CUfunction handle = launch->func ? launch->func : (CUfunction)launch->kern;
    return sim_is_launchable(handle) ? handle->function : NULL;
}

CUresult sim_kernel_work(const CUDA_KERNEL_NODE_PARAMS_v2 *launch, struct sim_work *out)
{
    if (!launch || (launch->kernelParams && launch->extra))
        return CUDA_ERROR_INVALID_VALUE;
    CUfunction function = sim_launched_function(launch);
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    uint64_t threads = (uint64_t)launch->blockDimX * launch->blockDimY * launch->blockDimZ;
    if (!threads || threads > MAX_BLOCK_THREADS || !launch->gridDimX || !launch->gridDimY ||
        !launch->gridDimZ)
        return CUDA_ERROR_INVALID_VALUE;

    uint64_t parameters[2] = {0};
    read_parameters(launch, parameters, function->takes_stamps || function->takes_gate ? 2 : 1);
    if (function->takes_gate) {
        *out = (struct sim_work){.lane = SIM_LANE_POLL,
                                 .is_released = gate_is_open,
                                 .kernel.gate = (void *)parameters[1]};
        return CUDA_SUCCESS;
    }
    uint64_t run_ns = parameters[0] < LONGEST_KERNEL_NS ? parameters[0] : LONGEST_KERNEL_NS;
    *out = (struct sim_work){.duration_ns = gap_ns() + run_ns,
                             .kernel.stamps = (uint64_t *)parameters[1]};
    static _Atomic uint64_t launch_count;
    if (sim_settings.fault_kernel && !strcmp(sim_settings.fault_kernel, function->name) &&
        launch_count++ >= sim_settings.fault_after)
        SIM_TRY(sim_context_find(NULL, &out->kernel.context_to_fault));
    if (out->kernel.stamps || out->kernel.context_to_fault)
        out->effect = finish_kernel;
    return CUDA_SUCCESS;
}

/* For the mock of CUPTI, which like the real one hears of a launch from inside the driver. */
typedef void launch_listener(const char *kernel, uint64_t duration_ns);
static launch_listener *_Atomic on_launch;

SIM_EXPORT void simcuda_listen_to_launches(launch_listener *listener);
void simcuda_listen_to_launches(launch_listener *listener)
{
    on_launch = listener;
}

static CUresult launch_kernel(CUDA_KERNEL_NODE_PARAMS_v2 launch, CUstream stream)
{
    struct sim_work work;
    SIM_TRY(sim_stream_use(stream, &stream));
    SIM_TRY(sim_kernel_work(&launch, &work));
    if (stream->capture)
        return sim_node_set_kernel(sim_capture_add(stream, CU_GRAPH_NODE_TYPE_KERNEL), &launch);
    CUfunction function = sim_launched_function(&launch);
    if (function->needs_local_memory) {
        function->needs_local_memory = false;
        SIM_TRY(sim_context_await(stream->context));
    }
    if (on_launch)
        on_launch(function->name, work.duration_ns);
    sim_charge(LAUNCH_COST_NS);
    SIM_TRY(sim_stream_enqueue(stream, CU_GRAPH_NODE_TYPE_KERNEL, &work));
    return sim_settings.launch_blocking ? sim_stream_await(stream) : CUDA_SUCCESS;
}

/* From any struct that spells the geometry as cuda.h's do. */
#define LAUNCH_OF(shape, function, parameters, extra_parameters)                                   \
    ((CUDA_KERNEL_NODE_PARAMS_v2){function, (shape)->gridDimX, (shape)->gridDimY,                  \
                                  (shape)->gridDimZ, (shape)->blockDimX, (shape)->blockDimY,       \
                                  (shape)->blockDimZ, (shape)->sharedMemBytes, parameters,         \
                                  extra_parameters, NULL, NULL})

static CUresult launch_extended(const CUlaunchConfig *config, CUfunction function,
                                void **parameters, void **extra)
{
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
#if CUDA_VERSION >= 12030
    /* This kind of event fires once the kernel has begun. */
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            SIM_TRY(sim_event_record(config->attrs[i].value.launchCompletionEvent.event,
                                     config->hStream));
#endif
    SIM_TRY(launch_kernel(LAUNCH_OF(config, function, parameters, extra), config->hStream));
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            SIM_TRY(
                sim_event_record(config->attrs[i].value.programmaticEvent.event, config->hStream));
    return CUDA_SUCCESS;
}

static CUresult launch_on_devices(const CUDA_LAUNCH_PARAMS *each, unsigned count)
{
    if (!each || !count)
        return CUDA_ERROR_INVALID_VALUE;
    for (; count--; each++)
        SIM_TRY(launch_kernel(LAUNCH_OF(each, each->function, each->kernelParams, NULL),
                              each->hStream));
    return CUDA_SUCCESS;
}

static CUresult launch_grid(CUfunction function, int width, int height, CUstream stream)
{
    if (!sim_is(function, SIM_FUNCTION))
        return CUDA_ERROR_INVALID_HANDLE;
    void *parameters[] = {&function->parameters[0], &function->parameters[1]};
    CUDA_KERNEL_NODE_PARAMS_v2 launch = {.func = function,
                                         .gridDimX = (unsigned)width,
                                         .gridDimY = (unsigned)height,
                                         .gridDimZ = 1,
                                         .blockDimX = function->block[0],
                                         .blockDimY = function->block[1],
                                         .blockDimZ = function->block[2],
                                         .kernelParams = parameters};
    return launch_kernel(launch, stream);
}

static CUresult set_block_shape(CUfunction function, int x, int y, int z)
{
    if (!sim_is(function, SIM_FUNCTION))
        return CUDA_ERROR_INVALID_HANDLE;
    function->block[0] = (unsigned)x;
    function->block[1] = (unsigned)y;
    function->block[2] = (unsigned)z;
    return CUDA_SUCCESS;
}

static CUresult set_parameter(CUfunction function, int offset, const char *value, unsigned bytes)
{
    if (!sim_is(function, SIM_FUNCTION) || offset < 0 || !value)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < bytes && (size_t)offset + i < sizeof function->parameters; i++)
        ((char *)function->parameters)[(size_t)offset + i] = value[i];
    return CUDA_SUCCESS;
}

static void call_host(const struct sim_work *work, uint64_t start_ns)
{
    if (work->host.function)
        work->host.function(work->host.data);
    else
        work->host.callback(work->host.stream, CUDA_SUCCESS, work->host.data);
}

struct sim_work sim_host_work(CUhostFn function, void *data)
{
    return (struct sim_work){.lane = SIM_LANE_CALLBACK,
                             .effect = call_host,
                             .host = {.function = function, .data = data}};
}

static CUresult launch_host_function(CUstream stream, CUhostFn function, void *data)
{
    struct sim_work work = sim_host_work(function, data);
    return function ? sim_stream_enqueue(stream, CU_GRAPH_NODE_TYPE_HOST, &work)
                    : CUDA_ERROR_INVALID_VALUE;
}

static CUresult add_callback(CUstream handle, CUstreamCallback callback, void *data)
{
    CUstream stream;
    SIM_TRY(sim_stream_use(handle, &stream));
    SIM_TRY(sim_capture_forbid_on(stream));
    struct sim_work work = sim_host_work(NULL, data);
    work.host.callback = callback;
    work.host.stream = handle;
    return callback ? sim_stream_enqueue(stream, CU_GRAPH_NODE_TYPE_HOST, &work)
                    : CUDA_ERROR_INVALID_VALUE;
}

#define LAUNCH_PARAMETERS                                                                          \
    CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,      \
        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,                \
        void **parameters
#define LAUNCH(extra_parameters)                                                                   \
    ((CUDA_KERNEL_NODE_PARAMS_v2){function, grid_x, grid_y, grid_z, block_x, block_y, block_z,     \
                                  shared_bytes, parameters, extra_parameters, NULL, NULL})

SIM_STREAM_CALL(cuLaunchKernel, , 4000, (LAUNCH_PARAMETERS, void **extra),
                launch_kernel(LAUNCH(extra), stream));
SIM_STREAM_CALL(cuLaunchCooperativeKernel, , 9000, (LAUNCH_PARAMETERS),
                launch_kernel(LAUNCH(NULL), stream));
SIM_STREAM_CALL(cuLaunchKernelEx, , 11060,
                (const CUlaunchConfig *config, CUfunction function, void **parameters,
                 void **extra),
                launch_extended(config, function, parameters, extra));
SIM_CALL(cuLaunchCooperativeKernelMultiDevice, , 9000,
         (CUDA_LAUNCH_PARAMS * each, unsigned count, unsigned flags),
         launch_on_devices(each, count));
SIM_CALL(cuLaunch, , 2000, (CUfunction function), launch_grid(function, 1, 1, NULL));
SIM_CALL(cuLaunchGrid, , 2000, (CUfunction function, int width, int height),
         launch_grid(function, width, height, NULL));
SIM_CALL(cuLaunchGridAsync, , 2000, (CUfunction function, int width, int height, CUstream stream),
         launch_grid(function, width, height, stream));
SIM_CALL(cuFuncSetBlockShape, , 2000, (CUfunction function, int x, int y, int z),
         set_block_shape(function, x, y, z));
SIM_CALL(cuParamSetv, , 2000, (CUfunction function, int offset, void *value, unsigned bytes),
         set_parameter(function, offset, value, bytes));
SIM_CALL(cuParamSeti, , 2000, (CUfunction function, int offset, unsigned value),
         set_parameter(function, offset, (const char *)&value, sizeof value));
SIM_STREAM_CALL(cuLaunchHostFunc, , 10000, (CUstream stream, CUhostFn function, void *data),
                launch_host_function(stream, function, data));
SIM_STREAM_CALL(cuLaunchHostFunc, _v2, 13010,
                (CUstream stream, CUhostFn function, void *data, unsigned mode),
                launch_host_function(stream, function, data));
SIM_STREAM_CALL(cuStreamAddCallback, , 5000,
                (CUstream stream, CUstreamCallback callback, void *data, unsigned flags),
                add_callback(stream, callback, data));
