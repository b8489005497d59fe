#include "analysis/idle/samples.h"

#include <stdlib.h>

#define MAX_SAMPLES_KEPT 262144
#define FEW_SAMPLES 256

/* After this many samples that all found it runnable, a thread is taken not to block in between. */
#define STEADY_STREAK 3
/* Less than this part of the time without a core is the scheduler's usual noise. */
#define LEAST_DESCHEDULED 0.05F

enum sb_host_kind sb_sample_kind(const struct sb_host_sample_record *sample,
                                 const struct sb_host_sample_record *last)
{
    static const enum sb_host_kind blocked[SB_BLOCKED_COUNT] = {
        [SB_BLOCKED_UNKNOWN] = SB_HOST_UNKNOWN,
        [SB_BLOCKED_SLEEP] = SB_HOST_SLEEP,
        [SB_BLOCKED_IO] = SB_HOST_IO,
        [SB_BLOCKED_LOCK] = SB_HOST_LOCK,
    };
    if (sample->flags & SB_SAMPLE_IN_CALL)
        return SB_HOST_DRIVER;
    if (sample->flags & SB_SAMPLE_COLLECTING)
        return SB_HOST_GC;
    if (sample->flags & SB_SAMPLE_WANTS_GIL)
        return SB_HOST_GIL;
    if (sample->flags & SB_SAMPLE_BLOCKED)
        return blocked[sample->blocked_on];
    bool ran = last->at_ns &&
               sb_minus_or_zero(sample->cpu_ns, last->cpu_ns) > (sample->at_ns - last->at_ns) / 2;
    return ran || sample->flags & (SB_SAMPLE_RUNNABLE | SB_SAMPLE_HOLDS_GIL) ? SB_HOST_COMPUTE
                                                                             : SB_HOST_UNKNOWN;
}

/* The kernel adds to the run delay only when a wait for a core ends, so the CPU clock is the better
 * witness for a thread that never blocks. A clock that moves in ticks shows nothing. */
static float descheduled_part(const struct sb_host_sample_record *sample,
                              const struct sb_sampled_thread *thread)
{
    const struct sb_host_sample_record *last = &thread->last;
    bool has_delay = sample->flags & last->flags & SB_SAMPLE_RUN_DELAY;
    if (!last->at_ns || (!has_delay && sample->cpu_ns % SB_MS == 0))
        return 0;
    uint64_t ran_ns = sb_minus_or_zero(sample->cpu_ns, last->cpu_ns);
    uint64_t waited_ns = sb_minus_or_zero(sample->at_ns - last->at_ns, ran_ns);
    bool is_steady = thread->runnable_streak >= STEADY_STREAK && last->at_ns > thread->returned_ns;
    if (!is_steady && (ran_ns || thread->runnable_streak < 2))
        waited_ns = sb_min(
            waited_ns, has_delay ? sb_minus_or_zero(sample->run_delay_ns, last->run_delay_ns) : 0);
    float part = waited_ns ? (float)waited_ns / (float)(waited_ns + ran_ns) : 0;
    return part < LEAST_DESCHEDULED ? 0 : part;
}

struct sb_held_sample *sb_samples_add(struct sb_samples *samples,
                                      const struct sb_host_sample_record *record)
{
    struct sb_sampled_thread *thread = sb_sampled_thread(samples, record->thread);
    if (record->at_ns <= thread->last.at_ns)
        return NULL;
    thread->runnable_streak = record->flags & SB_SAMPLE_RUNNABLE ? thread->runnable_streak + 1 : 0;
    struct sb_look look = {.stack = record->stack, .kind = sb_sample_kind(record, &thread->last)};
    if (look.kind == SB_HOST_COMPUTE)
        look.descheduled = descheduled_part(record, thread);
    if (look.kind == SB_HOST_GIL)
        look.holder_stack = record->holder_stack;
    uint64_t previous_ns = thread->last.at_ns ? thread->last.at_ns : record->at_ns;
    thread->last = *record;
    /* A call's own record says more, and a torn sample's neighbours stand in for it. */
    if (look.kind == SB_HOST_DRIVER || (record->flags & SB_SAMPLE_TORN && !record->stack) ||
        record->at_ns < thread->returned_ns)
        return NULL;
    struct sb_held_sample *held = SB_APPEND(thread->samples);
    *held = (struct sb_held_sample){.look = look,
                                    .at_ns = record->at_ns,
                                    .previous_ns = previous_ns,
                                    .since_ns = thread->returned_ns,
                                    .until_ns = SB_NEVER,
                                    .gpu_busy = record->flags & SB_SAMPLE_GPU_BUSY};
    samples->count++;
    return held;
}

size_t sb_first_sample_from(const struct sb_sampled_thread *thread, uint64_t from_ns)
{
    size_t low = 0;
    for (size_t high = thread->samples.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (thread->samples.items[middle].at_ns < from_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A sample's part holds for the time before it, and not around it. Samples come in bursts, so the
 * few that end a long pause must count for all of that. */
void sb_measure_descheduled(const struct sb_sampled_thread *thread, uint64_t from_ns,
                            uint64_t to_ns, float *part)
{
    double covered_ns = 0;
    double descheduled_ns = 0;
    for (size_t i = sb_first_sample_from(thread, from_ns);
         i < thread->samples.count && thread->samples.items[i].previous_ns < to_ns; i++) {
        const struct sb_held_sample *sample = &thread->samples.items[i];
        if (sample->look.kind != SB_HOST_COMPUTE)
            continue;
        double ns = (double)(sb_min(sample->at_ns, to_ns) - sb_max(sample->previous_ns, from_ns));
        covered_ns += ns;
        descheduled_ns += ns * sample->look.descheduled;
    }
    if (covered_ns > 0)
        *part = (float)(descheduled_ns / covered_ns);
}

/* The sample before a wait tells when that began. */
static size_t first_needed(const struct sb_sampled_thread *thread, uint64_t before_ns)
{
    size_t first = sb_first_sample_from(thread, before_ns);
    return thread->first_unjudged ? sb_min(first, sb_minus_or_zero(thread->first_unjudged, 2))
                                  : first;
}

void sb_samples_forget(struct sb_samples *samples, uint64_t before_ns)
{
    size_t left = 0;
    SB_EACH (thread, samples->threads)
        left += thread->samples.count - first_needed(thread, before_ns);
    samples->count = 0;
    SB_EACH (thread, samples->threads) {
        size_t first = first_needed(thread, before_ns);
        size_t count = thread->samples.count;
        thread->samples.count = 0;
        /* One of each pair stays, by a hash, as a fixed choice could keep step with a loop. */
        for (size_t i = first; i < count; i++) {
            bool stays = (((i / 2 * 0x9e3779b97f4a7c15ULL) >> 63) ^ i) & 1;
            if (left <= MAX_SAMPLES_KEPT || count - first <= FEW_SAMPLES || stays || i + 1 == count)
                thread->samples.items[thread->samples.count++] = thread->samples.items[i];
        }
        samples->count += thread->samples.count;
        if (!thread->samples.count) {
            free(thread->samples.items);
            thread->samples.items = NULL;
            thread->samples.capacity = 0;
        }
    }
}

void sb_samples_free(struct sb_samples *samples)
{
    SB_EACH (thread, samples->threads)
        free(thread->samples.items);
    free(samples->threads.items);
}
