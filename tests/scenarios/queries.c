/* Loops that ask instead of blocking. */
#include "scenarios.h"
#include "truth.h"

#include <time.h>

#define POLL(call, handle, pause)                                                                  \
    __extension__({                                                                                \
        struct stall *loop = begin_stall(#call, HERE);                                             \
        CUresult answer;                                                                           \
        while ((answer = call(handle)) == CUDA_ERROR_NOT_READY)                                    \
            pause;                                                                                 \
        check(answer, #call, HERE);                                                                \
        loop->polls = true;                                                                        \
        end_stall(loop);                                                                           \
    })

static void pause_for(uint64_t ns)
{
    if (ns)
        sleep_ns(ns);
}

static void poll_stream_and_event(uint64_t pause_ns)
{
    struct stage *stage = open_stage();
    CUevent done = new_event();
    struct work *innocent = LAUNCH("innocent", stage->aside, 280 * MS);

    struct work *first = LAUNCH("first", stage->stream, 130 * MS);
    struct stall *on_stream = POLL(cuStreamQuery, stage->stream, pause_for(pause_ns));
    blame(on_stream, first, NULL);
    spare(on_stream, innocent);

    struct work *second = LAUNCH("second", stage->stream, 130 * MS);
    CHECK(cuEventRecord(done, stage->stream));
    struct work *after_the_event = LAUNCH("innocent", stage->stream, 20 * MS);
    struct stall *on_event = POLL(cuEventQuery, done, pause_for(pause_ns));
    blame(on_event, second, NULL);
    spare(on_event, innocent);
    spare(on_event, after_the_event);
}

void scenario_busy_polling(void)
{
    poll_stream_and_event(0);
}

void scenario_sleepy_polling(void)
{
    poll_stream_and_event(500 * US);
}

static uint64_t cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000 * MS + (uint64_t)used.tv_nsec;
}

static void compute_for(uint64_t ns)
{
    for (uint64_t end_ns = cpu_ns() + ns; cpu_ns() < end_ns;)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

void scenario_queries_without_waiting(void)
{
    struct stage *stage = open_stage();
    struct work *running = LAUNCH("first", stage->stream, 150 * MS);
    struct stall *checks = POLL(cuStreamQuery, stage->stream, compute_for(10 * MS));
    checks->is_no_wait = true;
    spare(checks, running);

    struct work *innocent = LAUNCH("innocent", stage->aside, 120 * MS);
    struct stall *queries = begin_stall("cuMemGetInfo", HERE);
    for (queries->calls = 0; now_ns() < queries->begin_ns + 80 * MS; queries->calls++) {
        size_t free_bytes, total_bytes;
        queries->site = CALLED_AT(cuMemGetInfo(&free_bytes, &total_bytes));
    }
    end_stall(queries)->own_kind = "driver";
    spare(queries, innocent);
}
