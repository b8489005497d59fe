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

static struct stall *end_loop(struct stall *loop)
{
    loop->polls = true;
    return end_stall(loop);
}

#define NEXT_LINE ((struct site){__FILE__, __LINE__ + 1})
#define IS_DONE(stream) (cuStreamQuery(stream) == CUDA_SUCCESS)

/* As an interpreter would between two queries. */
static bool dawdle(void)
{
    for (uint64_t end_ns = now_ns() + 25 * US; now_ns() < end_ns;)
        continue;
    return true;
}

void scenario_polling_two_streams(void)
{
    struct stage *stage = open_stage();
    struct work *innocent = LAUNCH("innocent", stage->aside, 50 * MS);
    struct work *first = LAUNCH("first", stage->stream, 200 * MS);
    struct stall *loop = begin_stall("cuStreamQuery", NEXT_LINE);
    while (!(IS_DONE(stage->aside) && dawdle() && IS_DONE(stage->stream)))
        sleep_ns(4 * MS);
    blame(end_loop(loop), first, NULL);
    spare(loop, innocent);

    struct work *second = LAUNCH("second", stage->stream, 150 * MS);
    loop = begin_stall("cuStreamQuery", NEXT_LINE);
    while (!(IS_DONE(stage->aside) && IS_DONE(stage->stream)))
        sleep_ns(4 * MS);
    blame(end_loop(loop), second, NULL);
}

static bool all_are_done(const CUstream *streams, int count, struct site *site)
{
    int done = 0;
    for (int i = 0; i < count; i++) {
        *site = NEXT_LINE;
        done += IS_DONE(streams[i]);
    }
    return done == count;
}

void scenario_polling_many_streams(void)
{
    struct stage *stage = open_stage();
    CUstream streams[] = {stage->aside, stage->stream, new_stream(CU_STREAM_NON_BLOCKING),
                          new_stream(CU_STREAM_NON_BLOCKING)};
    struct work *shortest = LAUNCH("innocent", streams[2], 50 * MS);
    struct work *shorter = LAUNCH("second", streams[0], 120 * MS);
    struct work *longest = LAUNCH("first", streams[1], 220 * MS);
    struct stall *loop = begin_stall("cuStreamQuery", HERE);
    while (!all_are_done(streams, 4, &loop->site))
        sleep_ns(4 * MS);
    blame(end_loop(loop), longest, NULL);
    spare(loop, shortest);
    spare(loop, shorter);
}

void scenario_polling_with_looks(void)
{
    struct stage *stage = open_stage();
    struct work *innocent = LAUNCH("innocent", new_stream(CU_STREAM_NON_BLOCKING), 100 * MS);
    struct work *first = LAUNCH("first", stage->stream, 300 * MS);
    struct stall *loop = begin_stall("cuStreamQuery", NEXT_LINE);
    while (!IS_DONE(stage->stream)) {
        uint32_t progress;
        CHECK(cuMemcpyDtoHAsync(&progress, stage->word, sizeof progress, stage->aside));
        CHECK(cuStreamSynchronize(stage->aside));
        sleep_ns(5 * MS);
    }
    end_loop(loop)->among_others = true;
    blame(loop, first, NULL);
    spare(loop, innocent);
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

    running = LAUNCH("second", stage->stream, 100 * MS);
    checks = begin_stall("cuStreamQuery", NEXT_LINE);
    while (!IS_DONE(stage->stream)) {
        CHECK(cuStreamSynchronize(stage->aside));
        compute_for(10 * MS);
    }
    end_stall(checks)->is_no_wait = true;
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
