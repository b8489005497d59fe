/* Makes a given number of driver calls in no fixed pattern, and prints how many it made of each and
 * its peak memory. It is for the simulated driver.
 *
 *     irregular_calls CALLS [CALLS_PER_SECOND [hold]]
 *
 * With `hold`, it then waits for a line of input before it exits. */
#include <cuda.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define STREAMS 3
#define KERNELS 40
#define BUFFER_BYTES 65536
#define CALLS_BETWEEN_PAUSES 256
#define NS_PER_SECOND 1000000000ULL

enum call {
    LAUNCH,
    COPY_IN,
    COPY_OUT,
    RECORD,
    WAIT_FOR_EVENT,
    SYNCHRONIZE,
    CALL_KINDS
};

static const char *const call_names[CALL_KINDS] = {
    "cuLaunchKernel", "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync",
    "cuEventRecord",  "cuStreamWaitEvent", "cuStreamSynchronize",
};

static const enum call mixture[] = {LAUNCH,  LAUNCH,   LAUNCH, LAUNCH,         COPY_IN,
                                    COPY_IN, COPY_OUT, RECORD, WAIT_FOR_EVENT, SYNCHRONIZE};

static CUstream streams[STREAMS];
static CUevent events[STREAMS];
static CUfunction kernels[KERNELS];
static CUdeviceptr device_buffer;
static char host_buffer[BUFFER_BYTES];

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "a driver call failed with error %d\n", result);
        exit(1);
    }
}

static uint32_t chance(uint32_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(state >> 33) % bound;
}

static void set_up(void)
{
    CUcontext context = NULL;
    CUmodule module = NULL;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoadData(&module, "any image"));
    check(cuMemAlloc(&device_buffer, BUFFER_BYTES));
    for (size_t i = 0; i < KERNELS; i++) {
        char name[32];
        snprintf(name, sizeof name, "kernel_%zu", i);
        check(cuModuleGetFunction(&kernels[i], module, name));
    }
    for (size_t i = 0; i < STREAMS; i++) {
        check(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
        check(cuEventCreate(&events[i], CU_EVENT_DISABLE_TIMING));
    }
}

static CUresult make_call(enum call call)
{
    CUstream stream = streams[chance(STREAMS)];
    size_t offset = chance(BUFFER_BYTES / 2);
    size_t bytes = (size_t)4 << chance(8);
    uint64_t ns = chance(20000) ? chance(500) : chance(500000);
    switch (call) {
    case LAUNCH:
        return cuLaunchKernel(kernels[chance(KERNELS)], 1 + chance(4096), 1, 1, 32U << chance(5), 1,
                              1, 0, stream, (void *[]){&ns}, NULL);
    case COPY_IN:
        return cuMemcpyHtoDAsync(device_buffer + offset, host_buffer + offset, bytes, stream);
    case COPY_OUT:
        return cuMemcpyDtoHAsync(host_buffer + offset, device_buffer + offset, bytes, stream);
    case RECORD:
        return cuEventRecord(events[chance(STREAMS)], stream);
    case WAIT_FOR_EVENT:
        return cuStreamWaitEvent(stream, events[chance(STREAMS)], 0);
    default:
        return cuStreamSynchronize(stream);
    }
}

/* Time lost on a busy machine is not made up for, so there is never a burst. */
static void pause_after_batch(uint64_t calls_per_second)
{
    uint64_t ns = CALLS_BETWEEN_PAUSES * NS_PER_SECOND / calls_per_second;
    nanosleep(&(struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)}, NULL);
}

/* getrusage would count the process that this one was forked from. */
static long peak_bytes(void)
{
    long kilobytes = 0;
    FILE *status = fopen("/proc/self/status", "re");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            kilobytes = strtol(line + strlen("VmHWM:"), NULL, 10);
    if (status)
        fclose(status);
    return kilobytes * 1024;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: irregular_calls CALLS [CALLS_PER_SECOND [hold]]\n", stderr);
        return 2;
    }
    uint64_t total = strtoull(argv[1], NULL, 10);
    uint64_t calls_per_second = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    uint64_t counts[CALL_KINDS] = {0};
    set_up();
    for (uint64_t made = 1; made <= total; made++) {
        enum call call = mixture[chance(sizeof mixture / sizeof *mixture)];
        check(make_call(call));
        counts[call]++;
        if (calls_per_second && made % CALLS_BETWEEN_PAUSES == 0)
            pause_after_batch(calls_per_second);
    }
    check(cuCtxSynchronize());

    printf("{\"peak_bytes\": %ld, \"counts\": {", peak_bytes());
    for (size_t i = 0; i < CALL_KINDS; i++)
        printf("%s\"%s\": %" PRIu64, i ? ", " : "", call_names[i], counts[i]);
    puts("}}");
    fflush(stdout);
    if (argc > 3 && strcmp(argv[3], "hold") == 0)
        getchar();
    return 0;
}
