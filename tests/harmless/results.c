/* Trials of what the program gets from CUDA. These run on a GPU too. */
#include "trials.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE_S 60
#define CAPTURED_KERNELS 3

/* `faulty` stores to an address that no GPU maps. `await_host` spins until the flag is set, five
 * seconds at most, and then copies it to the next word. */
static const char ptx[] = ".version 7.0\n"
                          ".target sm_52\n"
                          ".address_size 64\n"
                          ".visible .entry faulty(.param .u64 ns, .param .u64 nowhere)\n"
                          "{\n"
                          "  .reg .b64 %where;\n"
                          "  ld.param.u64 %where, [nowhere];\n"
                          "  st.global.u64 [%where+8], %where;\n"
                          "  ret;\n"
                          "}\n"
                          ".visible .entry await_host(.param .u64 ns, .param .u64 flag)\n"
                          "{\n"
                          "  .reg .pred %p;\n"
                          "  .reg .b32 %seen;\n"
                          "  .reg .b64 %flag, %start, %spent;\n"
                          "  ld.param.u64 %flag, [flag];\n"
                          "  cvta.to.global.u64 %flag, %flag;\n"
                          "  mov.u64 %start, %globaltimer;\n"
                          "AGAIN:\n"
                          "  ld.volatile.global.u32 %seen, [%flag];\n"
                          "  mov.u64 %spent, %globaltimer;\n"
                          "  sub.u64 %spent, %spent, %start;\n"
                          "  setp.lt.u64 %p, %spent, 5000000000;\n"
                          "  setp.eq.and.u32 %p, %seen, 0, %p;\n"
                          "  @%p bra AGAIN;\n"
                          "  st.volatile.global.u32 [%flag+4], %seen;\n"
                          "  ret;\n"
                          "}\n";

static CUfunction kernel_from_ptx(const char *name)
{
    CUmodule module;
    CUfunction kernel;
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

void trial_one_stall(void)
{
    struct stage *stage = open_stage();
    char data[] = "copied-secret";
    CUdeviceptr there;
    CHECK(cuMemAlloc(&there, sizeof data));
    CHECK(cuMemcpyHtoD(there, data, sizeof data));
    CHECK(launch(kernel_named("second"), NULL, 300 * MS));
    CHECK(cuMemcpyDtoH(data, stage->word, sizeof(int))); // the stall
    puts("done");
}

static void prepare_to_show(void)
{
    require(!dlopen("/no/such/library.so", RTLD_LAZY), "a library is missing");
    errno = EDOM;
}

static void show(const char *call, CUresult result)
{
    int error = errno;
    const char *loader_error = dlerror();
    printf("%s|%d|%d|%s\n", call, result, error, loader_error ? loader_error : "none");
}

#define SHOW(call) (prepare_to_show(), show(#call, call))

void trial_results(void)
{
    struct stage *stage = open_stage();
    CUfunction kernel = kernel_named("first"), faulty = kernel_from_ptx("faulty"), missing = NULL;
    CUevent event = new_event();
    CUdeviceptr memory = 0;
    unsigned words[4] = {1, 2, 3, 4};

    SHOW(cuMemAlloc(&memory, sizeof words));
    SHOW(cuMemcpyHtoD(memory, words, sizeof words));
    SHOW(cuMemsetD32(memory, 77, 2));
    SHOW(launch(kernel, stage->stream, 500 * MS));
    SHOW(cuEventRecord(event, stage->stream));
    SHOW(cuEventQuery(event));
    SHOW(cuStreamQuery(stage->stream));
    SHOW(cuEventSynchronize(event));
    SHOW(cuMemcpyDtoH(words, memory, sizeof words));
    printf("words %u %u %u %u\n", words[0], words[1], words[2], words[3]);

    SHOW(launch(NULL, stage->stream, 0));
    SHOW(cuMemAlloc(NULL, 1));
    SHOW(cuMemFree(memory + 1));
    SHOW(cuModuleGetFunction(&missing, NULL, "first"));
    SHOW(cuCtxDestroy(NULL));
    SHOW(cuDevicePrimaryCtxRelease(999));
    SHOW(cuCtxSetCurrent(NULL));
    SHOW(cuCtxSynchronize());
    SHOW(cuCtxSetCurrent(stage->context));
    SHOW(cuCtxSynchronize());

    /* During the sleep the watcher meets the fault first, and must not use it up. */
    SHOW(launch(faulty, stage->stream, MS));
    sleep_ns(100 * MS);
    SHOW(cuStreamSynchronize(stage->stream));
    SHOW(cuCtxSynchronize());
    SHOW(launch(kernel, stage->stream, 0));
    SHOW(cuMemcpyDtoH(words, memory, sizeof words));
}

static pthread_barrier_t capture_has_begun;

/* The program's own waits during a capture need the relaxed mode too. */
static void *wait_beside_capture(void *argument)
{
    struct stage *stage = argument;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    enter_stage(stage);
    CHECK(cuThreadExchangeStreamCaptureMode(&mode));
    CUfunction kernel = kernel_named("second");
    pthread_barrier_wait(&capture_has_begun);
    pthread_barrier_wait(&capture_has_begun);
    for (int i = 0; i < 100; i++)
        CHECK(launch(kernel, stage->aside, 2 * MS));
    CHECK(cuStreamSynchronize(stage->aside));
    return NULL;
}

void trial_capture(void)
{
    struct stage *stage = open_stage();
    CUfunction kernel = kernel_named("third");
    pthread_barrier_init(&capture_has_begun, NULL, 2);
    pthread_t waiter = start_thread(wait_beside_capture, stage);
    pthread_barrier_wait(&capture_has_begun);

    /* This one's mark is still pending in the very stream that captures. */
    CHECK(launch(kernel_named("first"), stage->stream, 50 * MS));
    CHECK(cuStreamBeginCapture(stage->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    pthread_barrier_wait(&capture_has_begun);
    for (int i = 0; i < CAPTURED_KERNELS; i++)
        CHECK(launch(kernel, stage->stream, 30 * MS));
    pthread_join(waiter, NULL);

    CUgraph graph;
    CUgraphExec exec;
    size_t nodes = 0;
    CHECK(cuStreamEndCapture(stage->stream, &graph));
    CHECK(cuGraphGetNodes(graph, NULL, &nodes));
    require(nodes == CAPTURED_KERNELS, "the graph holds the program's kernels alone");
    CHECK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    CHECK(cuGraphLaunch(exec, stage->stream));
    CHECK(cuStreamSynchronize(stage->stream));
}

/* Any wait of the shim's on this thread would come before the flag is set, and so never end. */
static void release_from_host(bool with_kernel)
{
    alarm(PATIENCE_S);
    struct stage *stage = open_stage();
    CUfunction waiting = kernel_from_ptx("await_host"), kernel = kernel_named("first");
    CUevent event = new_event();
    CUcontext again;
    void *pinned;
    CUdeviceptr flag;
    CHECK(cuMemHostAlloc(&pinned, 3 * sizeof(unsigned), CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&flag, pinned, 0));
    volatile unsigned *words = memset(pinned, 0, 3 * sizeof *words);

    uint64_t ns = 0;
    void *parameters[] = {&ns, &flag};
    if (with_kernel)
        CHECK(cuLaunchKernel(waiting, 1, 1, 1, 1, 1, 1, 0, stage->stream, parameters, NULL));
    else
        CHECK(cuStreamWaitValue32(stage->stream, flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    for (int i = 0; i < 200; i++)
        CHECK(launch(kernel, stage->stream, 0));
    CHECK(cuMemcpyDtoHAsync((unsigned *)pinned + 2, stage->word, sizeof *words, stage->stream));
    CHECK(cuEventRecord(event, stage->stream));
    CHECK(cuDevicePrimaryCtxRetain(&again, 0));
    CHECK(cuDevicePrimaryCtxRelease(0));
    sleep_ns(50 * MS);
    require(cuEventQuery(event) == CUDA_ERROR_NOT_READY, "the stream waits for the host");
    __atomic_store_n(words, 1, __ATOMIC_SEQ_CST);
    CHECK(cuStreamSynchronize(stage->stream));
    require(!with_kernel || words[1], "the kernel saw the flag before it gave up");
}

void trial_host_releases_stream(void)
{
    release_from_host(false);
}

void trial_host_releases_kernel(void)
{
    release_from_host(true);
}

static void *capture_meanwhile(void *stage)
{
    CUgraph graph;
    enter_stage(stage);
    CUfunction kernel = kernel_named("third");
    CUstream blocking = new_stream(CU_STREAM_DEFAULT);
    pthread_barrier_wait(&capture_has_begun);
    sleep_ns(200 * MS);
    CHECK(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    CHECK(launch(kernel, blocking, 0));
    pthread_barrier_wait(&capture_has_begun);
    CHECK(cuStreamEndCapture(blocking, &graph));
    return NULL;
}

/* When the copy returns, a mark in its legacy stream would invalidate the capture. */
void trial_capture_during_copy(void)
{
    static char pageable[MIB];
    CUdeviceptr memory;
    struct stage *stage = open_stage();
    CHECK(cuMemAlloc(&memory, sizeof pageable));
    pthread_barrier_init(&capture_has_begun, NULL, 2);
    pthread_t capturer = start_thread(capture_meanwhile, stage);
    pthread_barrier_wait(&capture_has_begun);
    CHECK(launch(kernel_named("first"), NULL, 600 * MS));
    CHECK(cuMemcpyHtoD(memory, pageable, sizeof pageable));
    pthread_barrier_wait(&capture_has_begun);
    pthread_join(capturer, NULL);
}

/* Captures one kernel in a stream of this kind, beside a launch into the legacy stream. */
static CUresult capture_beside_legacy(unsigned stream_flags, CUresult *launched)
{
    CUfunction captured = kernel_named("third"), beside = kernel_named("second");
    CUstream stream = new_stream(stream_flags);
    CUgraph graph;
    size_t nodes = 0;
    CHECK(launch(captured, NULL, 0));
    CHECK(launch(beside, NULL, 0));
    CHECK(cuStreamSynchronize(NULL));
    /* The thread's latest stream stays the legacy one, since a capturing one is not followed. */
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(launch(captured, stream, 0));
    *launched = launch(beside, NULL, 200 * MS);
    CUresult ended = cuStreamEndCapture(stream, &graph);
    if (ended == CUDA_SUCCESS)
        CHECK(cuGraphGetNodes(graph, NULL, &nodes));
    require(ended != CUDA_SUCCESS || nodes == 1, "the graph holds the program's kernel alone");
    return ended;
}

/* The shim marks a launch into the legacy stream without asking about captures, and rests on this.
 */
void trial_legacy_launch_beside_capture(void)
{
    CUresult launched;
    open_stage();
    CUresult ended = capture_beside_legacy(CU_STREAM_DEFAULT, &launched);
    require(launched == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "a blocking capture refuses it");
    require(ended == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "and is invalidated by it");
    CHECK(capture_beside_legacy(CU_STREAM_NON_BLOCKING, &launched));
    CHECK(launched);
    CHECK(cuStreamSynchronize(NULL));
}

/* A driver may let a call that has nothing to do pass beside a capture, but never its mark. */
void trial_empty_work_beside_capture(void)
{
    struct stage *stage = open_stage();
    CUstream blocking = new_stream(CU_STREAM_DEFAULT);
    for (int kind = 0; kind < 2; kind++) {
        CUgraph graph;
        CHECK(launch(kernel_named("first"), NULL, 0));
        CHECK(cuStreamSynchronize(NULL));
        CHECK(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CUresult result = kind ? cuMemsetD8Async(stage->word, 0, 0, NULL)
                               : cuMemcpyDtoDAsync(stage->word, stage->word, 0, NULL);
        printf("%d %d\n", result, cuStreamEndCapture(blocking, &graph));
    }
}
