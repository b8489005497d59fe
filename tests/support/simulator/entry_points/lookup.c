/* cuGetProcAddress, and the names of results. */
#include "../entry.h"

#include <string.h>

#define DRIVER_VERSION 13050
#define FUTURE_VERSION 14000

/* A future ABI only has to be another pointer that works. Every argument of the calls that matter
 * travels as one word, so one signature forwards them all. */
typedef uintptr_t word;
typedef CUresult any_call(word, word, word, word, word, word, word, word, word, word, word);
static any_call *_Atomic future_targets[2];

static CUresult future_legacy(word a, word b, word c, word d, word e, word f, word g, word h,
                              word i, word j, word k)
{
    return future_targets[false](a, b, c, d, e, f, g, h, i, j, k);
}

static CUresult future_per_thread(word a, word b, word c, word d, word e, word f, word g, word h,
                                  word i, word j, word k)
{
    return future_targets[true](a, b, c, d, e, f, g, h, i, j, k);
}

static void *address_of(const struct sim_entry *entry, int version)
{
    const char *future = sim_settings.future_abi;
    if (version <= DRIVER_VERSION || !future || strcmp(future, entry->name))
        return (void *)entry->function;
    future_targets[entry->per_thread] = (any_call *)entry->function;
    return (void *)(entry->per_thread ? future_per_thread : future_legacy);
}

static CUresult look_up(const char *name, void **out, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *status, CUresult if_missing)
{
    if (!name || !out || flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const struct sim_entry *best = NULL;
    CUdriverProcAddressQueryResult miss = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (size_t i = 0; i < SIM_ENTRY_COUNT; i++) {
        const struct sim_entry *entry = __start_sim_entries[i];
        if (strcmp(entry->name, name) || (entry->per_thread && !per_thread))
            continue;
        if (entry->version > version)
            miss = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        else if (!best || entry->version > best->version ||
                 (entry->version == best->version && entry->per_thread))
            best = entry;
    }
    *out = best ? address_of(best, version) : NULL;
    if (status)
        *status = best ? CU_GET_PROC_ADDRESS_SUCCESS : miss;
    return best ? CUDA_SUCCESS : if_missing;
}

#define NAME(result)                                                                               \
    {                                                                                              \
        result, #result                                                                            \
    }
static const struct {
    CUresult result;
    const char *name;
} result_names[] = {
    NAME(CUDA_SUCCESS),
    NAME(CUDA_ERROR_INVALID_VALUE),
    NAME(CUDA_ERROR_OUT_OF_MEMORY),
    NAME(CUDA_ERROR_NOT_INITIALIZED),
    NAME(CUDA_ERROR_DEINITIALIZED),
    NAME(CUDA_ERROR_NO_DEVICE),
    NAME(CUDA_ERROR_INVALID_DEVICE),
    NAME(CUDA_ERROR_INVALID_CONTEXT),
    NAME(CUDA_ERROR_FILE_NOT_FOUND),
    NAME(CUDA_ERROR_OPERATING_SYSTEM),
    NAME(CUDA_ERROR_INVALID_HANDLE),
    NAME(CUDA_ERROR_ILLEGAL_STATE),
    NAME(CUDA_ERROR_NOT_FOUND),
    NAME(CUDA_ERROR_NOT_READY),
    NAME(CUDA_ERROR_ILLEGAL_ADDRESS),
    NAME(CUDA_ERROR_CONTEXT_IS_DESTROYED),
    NAME(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED),
    NAME(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED),
    NAME(CUDA_ERROR_LAUNCH_FAILED),
    NAME(CUDA_ERROR_NOT_PERMITTED),
    NAME(CUDA_ERROR_NOT_SUPPORTED),
    NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
    NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
    NAME(CUDA_ERROR_STREAM_CAPTURE_MERGE),
    NAME(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED),
    NAME(CUDA_ERROR_STREAM_CAPTURE_UNJOINED),
    NAME(CUDA_ERROR_STREAM_CAPTURE_ISOLATION),
    NAME(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT),
    NAME(CUDA_ERROR_CAPTURED_EVENT),
    NAME(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD),
    NAME(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE),
    NAME(CUDA_ERROR_UNKNOWN),
};

static CUresult name_result(CUresult result, const char **out)
{
    if (sim_settings.error_name_ns)
        sim_sleep_until(sim_now_ns() + sim_settings.error_name_ns);
    for (size_t i = 0; i < sizeof result_names / sizeof *result_names; i++)
        if (result_names[i].result == result)
            return SIM_PUT(out, result_names[i].name);
    if (out)
        *out = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

SIM_UNLOCKED_CALL(cuGetProcAddress, , 11030,
                  (const char *name, void **out, int version, cuuint64_t flags),
                  look_up(name, out, version, flags, NULL, CUDA_ERROR_NOT_FOUND));
SIM_UNLOCKED_CALL(cuGetProcAddress, _v2, 12000,
                  (const char *name, void **out, int version, cuuint64_t flags,
                   CUdriverProcAddressQueryResult *status),
                  look_up(name, out, version, flags, status, CUDA_SUCCESS));
SIM_UNLOCKED_CALL(cuDriverGetVersion, , 2020, (int *out),
                  SIM_PUT(out, sim_settings.future_abi ? FUTURE_VERSION : DRIVER_VERSION));
SIM_UNLOCKED_CALL(cuGetErrorName, , 6000, (CUresult result, const char **out),
                  name_result(result, out));
SIM_UNLOCKED_CALL(cuGetErrorString, , 6000, (CUresult result, const char **out),
                  name_result(result, out));
SIM_UNLOCKED_CALL(cuGetExportTable, , 3000, (const void **table, const CUuuid *id),
                  CUDA_ERROR_NOT_SUPPORTED);

/* A call that no version of CUDA has. It has more arguments than registers, and of both kinds. */
SIM_UNLOCKED_CALL(cuFutureSum, , FUTURE_VERSION,
                  (double *out, long a, long b, long c, long d, long e, long f, long g, long h,
                   double x, double y),
                  SIM_PUT(out, (double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h) +
                                   x + 3 * y));
