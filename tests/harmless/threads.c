/* Trials with many threads. */
#include "trials.h"

#include <nvtx3/nvToolsExt.h>

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define STRESS_THREADS 16
#define BUSY_THREADS 3
#define SMALL_STACK_BYTES (64 << 10)

static struct stage *stage;
static CUfunction kernel;
static atomic_bool stopping;

static void begin(void)
{
    stage = open_stage();
    kernel = kernel_named("second");
}

static void *keep_busy(void *unused)
{
    enter_stage(stage);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    while (!stopping) {
        for (int i = 0; i < 20; i++)
            CHECK(launch(kernel, stream, 20 * US));
        CHECK(cuStreamSynchronize(stream));
    }
    return unused;
}

void trial_forks(void)
{
    pthread_t threads[BUSY_THREADS];
    begin();
    for (int i = 0; i < BUSY_THREADS; i++)
        threads[i] = start_thread(keep_busy, NULL);
    for (int i = 0; i < trial_size; i++) {
        if (fork() == 0) {
            alarm(20);
            bool refused = launch(kernel, NULL, 0) == CUDA_ERROR_NOT_INITIALIZED &&
                           cuDevicePrimaryCtxReset(0) == CUDA_ERROR_NOT_INITIALIZED;
            exit(refused && dlsym(RTLD_DEFAULT, "cuInit") ? 0 : 1);
        }
        int status = 0;
        require(wait(&status) > 0 && status == 0, "a child is refused CUDA, and exits");
    }
    stopping = true;
    for (int i = 0; i < BUSY_THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *wait_for_long(void *unused)
{
    enter_stage(stage);
    CHECK(cuStreamSynchronize(stage->aside));
    return unused;
}

void trial_exit_during_calls(void)
{
    begin();
    CHECK(launch(kernel_named("fourth"), stage->aside, 3600000 * MS));
    start_thread(wait_for_long, NULL);
    for (int i = 0; i < BUSY_THREADS; i++)
        start_thread(keep_busy, NULL);
    sleep_ns(300 * MS);
    exit(7);
}

static void use_a_stream_once(CUfunction function)
{
    CUstream stream = new_stream(CU_STREAM_DEFAULT);
    CHECK(launch(function, stream, 10 * US));
    CHECK(cuStreamDestroy(stream));
}

static void use_a_context_once(void)
{
    CUmodule module;
    CUfunction function;
    CUcontext context = new_context(0);
    CHECK(cuModuleLoadData(&module, "any image"));
    CHECK(cuModuleGetFunction(&function, module, "short_lived"));
    use_a_stream_once(function);
    CHECK(launch(function, NULL, 300 * US));
    CHECK(cuCtxDestroy(context));
}

static void *live_briefly(void *unused)
{
    enter_stage(stage);
    use_a_stream_once(kernel);
    CHECK(launch(kernel, CU_STREAM_PER_THREAD, 10 * US));
    use_a_context_once();
    return unused;
}

/* trial_size threads, each with a small stack, three streams and a context. */
void trial_churn(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, SMALL_STACK_BYTES);
    begin();
    for (int started = 0; started < trial_size; started += STRESS_THREADS) {
        pthread_t threads[STRESS_THREADS];
        for (int i = 0; i < STRESS_THREADS; i++)
            require(!pthread_create(&threads[i], &small, live_briefly, NULL), "a thread starts");
        for (int i = 0; i < STRESS_THREADS; i++)
            pthread_join(threads[i], NULL);
    }
}

static void *do_everything(void *unused)
{
    int word = 0;
    CUdeviceptr memory;
    CUcontext again;
    nvtxRangePushA("never popped");
    enter_stage(stage);
    CUstream own = new_stream(CU_STREAM_NON_BLOCKING);
    for (int round = 0; round < trial_size; round++) {
        nvtxRangeId_t started = nvtxRangeStartA("round");
        CUevent event = new_event();
        CHECK(cuMemAlloc(&memory, sizeof word));
        CHECK(launch(kernel, stage->stream, 5 * US));
        CHECK(cuEventRecord(event, stage->stream));
        CHECK(cuStreamWaitEvent(own, event, 0));
        CHECK(launch(kernel_named("third"), own, 20 * US));
        while (cuEventQuery(event) == CUDA_ERROR_NOT_READY)
            sleep_ns(20 * US);
        CHECK(cuMemcpyDtoHAsync(&word, memory, sizeof word, own));
        CHECK(cuEventDestroy(event));
        nvtxRangePushA("free");
        CHECK(cuMemFree(memory));
        nvtxRangePop();
        nvtxRangeEnd(started);
        use_a_stream_once(kernel);
        if (round % 8 == 0) {
            CHECK(cuDevicePrimaryCtxRetain(&again, 0));
            use_a_context_once();
            CHECK(cuDevicePrimaryCtxRelease(0));
        }
    }
    return unused;
}

void trial_stress(void)
{
    pthread_t threads[STRESS_THREADS];
    nvtxRangeStartA("stress"); /* NVTX starts up in a way that ThreadSanitizer cannot follow */
    begin();
    for (int i = 0; i < STRESS_THREADS; i++)
        threads[i] = start_thread(do_everything, NULL);
    for (int i = 0; i < STRESS_THREADS; i++)
        pthread_join(threads[i], NULL);
}
