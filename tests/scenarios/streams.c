/* Waits for kernels along streams and events. */
#include "scenarios.h"
#include "truth.h"

#include <stdio.h>

void scenario_kernels_in_a_row(void)
{
    struct stage *stage = open_stage();
    int word;
    struct work *finished = LAUNCH("fourth", NULL, 5 * MS);
    sleep_ns(25 * MS);
    struct work *innocent = LAUNCH("innocent", stage->aside, 260 * MS);
    struct work *first = LAUNCH("first", NULL, 70 * MS);
    struct work *second = LAUNCH("second", NULL, 120 * MS);
    struct work *third = LAUNCH("third", NULL, 60 * MS);
    /* The part of the first kernel that runs meanwhile is no part of the stall. */
    sleep_ns(20 * MS);
    struct stall *copy = STALL(cuMemcpyDtoH, &word, stage->word, sizeof word);
    blame(copy, first, NULL);
    blame(copy, second, NULL);
    blame(copy, third, NULL);
    spare(copy, finished);
    spare(copy, innocent);
}

void scenario_overlap(void)
{
    struct stage *stage = open_stage();
    struct work *ends_meanwhile = LAUNCH("innocent", stage->aside, 100 * MS);
    struct work *ends_later = LAUNCH("innocent", stage->aside, 70 * MS);
    struct work *awaited = LAUNCH("first", stage->stream, 150 * MS);
    struct stall *wait = STALL(cuStreamSynchronize, stage->stream);
    blame(wait, awaited, NULL);
    spare(wait, ends_meanwhile);
    spare(wait, ends_later);
}

void scenario_event_chain(void)
{
    struct stage *stage = open_stage();
    CUstream middle = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent handed_over = new_event(), done = new_event();

    struct work *first = LAUNCH("first", stage->aside, 80 * MS);
    CHECK(cuEventRecord(handed_over, stage->aside));
    CHECK(cuStreamWaitEvent(middle, handed_over, 0));
    struct work *after_the_event = LAUNCH("innocent", stage->aside, 170 * MS);
    struct work *second = LAUNCH("second", middle, 90 * MS);
    /* Recording it again does not move the wait above. */
    const char *second_link = RECORD(handed_over, middle);
    struct work *ends_too_early = LAUNCH("innocent", stage->stream, 60 * MS);
    CHECK(cuStreamWaitEvent(stage->stream, handed_over, 0));
    struct work *third = LAUNCH("third", stage->stream, 60 * MS);
    CHECK(cuEventRecord(done, stage->stream));
    struct work *after_the_end = LAUNCH("innocent", stage->stream, 20 * MS);

    struct stall *wait = STALL(cuEventSynchronize, done);
    /* Either recording explains the first kernel. */
    blame(wait, first, "through the event recorded at streams.c:");
    blame(wait, second, second_link);
    blame(wait, third, NULL);
    spare(wait, after_the_event);
    spare(wait, ends_too_early);
    spare(wait, after_the_end);
}

void scenario_legacy_stream(void)
{
    struct stage *stage = open_stage();
    CUstream blocking = new_stream(CU_STREAM_DEFAULT);
    unsigned long long id;
    CHECK(cuStreamGetId(blocking, &id));
    static char joins[64];
    snprintf(joins, sizeof joins, "the legacy stream joins stream %llu", id);
    int word;

    struct work *innocent = LAUNCH("innocent", stage->aside, 290 * MS);
    struct work *in_blocking = LAUNCH("first", blocking, 120 * MS);
    struct stall *copy = STALL(cuMemcpyDtoH, &word, stage->word, sizeof word);
    blame(copy, in_blocking, joins);
    spare(copy, innocent);

    struct work *in_legacy = LAUNCH("second", NULL, 100 * MS);
    struct work *behind_it = LAUNCH("third", blocking, 50 * MS);
    struct stall *wait = STALL(cuStreamSynchronize, blocking);
    blame(wait, in_legacy, "legacy stream");
    blame(wait, behind_it, NULL);
    spare(wait, innocent);
}

static void *launch_and_leave(void *stage)
{
    enter_stage(stage);
    return LAUNCH("first", NULL, 150 * MS);
}

void scenario_other_thread(void)
{
    struct stage *stage = open_stage();
    struct work *innocent = LAUNCH("innocent", stage->aside, 180 * MS);
    void *theirs;
    pthread_join(start_thread(launch_and_leave, stage), &theirs);
    int word = 0;
    struct stall *copy = STALL(cuMemcpyHtoD, stage->word, &word, sizeof word);
    blame(copy, theirs, NULL);
    spare(copy, innocent);
}

/* Short enough for 200 us to be the tolerance. */
void scenario_millisecond_kernels(void)
{
    struct stage *stage = open_stage();
    struct work *first = LAUNCH("first", stage->stream, 3 * MS);
    struct work *second = LAUNCH("second", stage->stream, 500 * US);
    struct work *third = LAUNCH("third", stage->stream, 5 * MS);
    struct work *fourth = LAUNCH("fourth", stage->stream, 1 * MS);
    struct stall *wait = STALL(cuStreamSynchronize, stage->stream);
    blame(wait, first, NULL);
    blame(wait, second, NULL);
    blame(wait, third, NULL);
    blame(wait, fourth, NULL);
}

static struct work *launch_short_kernel(unsigned which, CUstream stream)
{
    switch (which % 4) {
    case 0:
        return LAUNCH("first", stream, 10 * US);
    case 1:
        return LAUNCH("second", stream, 25 * US);
    case 2:
        return LAUNCH("third", stream, 50 * US);
    default:
        return LAUNCH("fourth", stream, 100 * US);
    }
}

void scenario_microsecond_kernels(void)
{
    enum {
        STALLS = 120,
        QUEUE_LENGTH = 48
    };
    struct stage *stage = open_stage();
    uint32_t random = 1;
    for (int i = 0; i < STALLS; i++) {
        struct work *queue[QUEUE_LENGTH];
        for (int j = 0; j < QUEUE_LENGTH; j++) {
            /* No fixed order, which a steady rate of polling might lock on to. */
            random = random * 1664525 + 1013904223;
            queue[j] = launch_short_kernel(random >> 30, stage->stream);
        }
        struct stall *wait = STALL(cuStreamSynchronize, stage->stream);
        for (int j = 0; j < QUEUE_LENGTH; j++)
            blame(wait, queue[j], NULL);
    }
}
