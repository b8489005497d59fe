/* Holds each thread's samples from the reader until blame has caught up, and says what they show.
 */
#pragma once

#include "analysis/input/names.h"
#include "support/times.h"

/* What a thread was seen to do. */
struct sb_look {
    uint32_t stack;
    uint32_t holder_stack;
    enum sb_host_kind kind;
    float descheduled; /* for SB_HOST_COMPUTE, the part of that time in which it had no core */
};

struct sb_held_sample {
    struct sb_look look;
    uint64_t at_ns;
    uint64_t previous_ns; /* of the sample before, since which look.descheduled was measured */
    /* The thread's calls around it: the one's return, or 0, and the next one's entry, or never. */
    uint64_t since_ns;
    uint64_t until_ns;
    uint32_t range; /* as a call has; set only where it may be a wait for the GPU */
    uint32_t habit; /* that it taught, plus one; or 0 */
    bool gpu_busy;
    bool is_wait; /* it is part of a wait for the GPU */
};

struct sb_sampled_thread {
    SB_LIST(struct sb_held_sample) samples; /* in order of time */
    struct sb_host_sample_record last;
    unsigned runnable_streak;
    size_t first_unjudged; /* plus one: its first sample of a wait that is not over, or 0 */
    /* Its latest call. */
    uint64_t returned_ns;
    uint32_t call_stack;
};

/* All zeros is empty. */
struct sb_samples {
    SB_LIST(struct sb_sampled_thread) threads;
    size_t count;
};

static inline struct sb_sampled_thread *sb_sampled_thread(struct sb_samples *samples,
                                                          uint32_t thread)
{
    return SB_ITEM_AT(samples->threads, thread);
}

/* `last` is the same thread's previous one, or zeros. */
enum sb_host_kind sb_sample_kind(const struct sb_host_sample_record *sample,
                                 const struct sb_host_sample_record *last);

/* Returns the sample as it is held, or NULL if it shows nothing. */
struct sb_held_sample *sb_samples_add(struct sb_samples *samples,
                                      const struct sb_host_sample_record *record);

/* The place of the thread's first sample from that time on. */
size_t sb_first_sample_from(const struct sb_sampled_thread *thread, uint64_t from_ns);

/* Sets the part of a stretch of computing in which the thread had no core, if its clocks tell. */
void sb_measure_descheduled(const struct sb_sampled_thread *thread, uint64_t from_ns,
                            uint64_t to_ns, float *part);

/* Drops those before a time that are judged, and thins out the rest where they are very many. */
void sb_samples_forget(struct sb_samples *samples, uint64_t before_ns);
void sb_samples_free(struct sb_samples *samples);
