/* Stream 0 where it means the calling thread's own stream. */
#define CUDA_API_PER_THREAD_DEFAULT_STREAM

#include "scenarios.h"
#include "truth.h"

static pthread_barrier_t in_step;
static struct work *theirs;

static void *launch_and_stay(void *stage)
{
    enter_stage(stage);
    theirs = LAUNCH("innocent", NULL, 180 * MS);
    pthread_barrier_wait(&in_step);
    /* The thread's exit would take its stream away. */
    pthread_barrier_wait(&in_step);
    return NULL;
}

void scenario_per_thread_stream(void)
{
    struct stage *stage = open_stage();
    int word;
    CHECK(cuMemcpyDtoH(&word, stage->word, sizeof word));
    pthread_barrier_init(&in_step, NULL, 2);
    pthread_t thread = start_thread(launch_and_stay, stage);
    pthread_barrier_wait(&in_step);

    struct work *ours = LAUNCH("first", NULL, 130 * MS);
    struct stall *copy = STALL(cuMemcpyDtoH, &word, stage->word, sizeof word);
    blame(copy, ours, NULL);
    spare(copy, theirs);

    pthread_barrier_wait(&in_step);
    pthread_join(thread, NULL);
}
