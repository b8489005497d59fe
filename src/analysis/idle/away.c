#include "analysis/idle/away.h"

#include "analysis/idle/stretches.h"

/* Any running program is outside CUDA for a moment. */
#define LEAST_AWAY_NS (100 * SB_MS)

static void list(struct sb_input *input, uint32_t id, const struct sb_sampled_thread *thread)
{
    const struct sb_look *look = &thread->samples.items[thread->samples.count - 1].look;
    bool has_place = sb_stack_is_telling(input, look->stack, thread->call_stack);
    struct sb_origin origin = sb_name_origin(input, has_place ? look->stack : thread->call_stack);
    *SB_APPEND(input->result->away) = (struct sb_away){
        .process = input->process_index,
        .tid = input->definitions->threads.items[id].tid,
        .site = origin.site,
        .is_last_call = !has_place,
        .via = has_place ? origin.via : NULL,
        .inner = origin.inner,
        .kind = look->kind,
        .activity = sb_name_origin(input, look->stack).activity,
        .for_ns = input->now_ns - sb_max(thread->returned_ns, input->process->start_ns),
    };
}

void sb_list_away(struct sb_survey *survey, struct sb_samples *samples)
{
    struct sb_input *input = survey->tracker->input;
    uint64_t idle_ns = sb_minus_or_zero(input->now_ns, survey->busy_until_ns);
    if (idle_ns < LEAST_AWAY_NS || input->to_ns < input->now_ns)
        return;
    uint64_t newest_ns = 0;
    SB_EACH (thread, samples->threads)
        newest_ns = sb_max(newest_ns, thread->last.at_ns);
    for (uint32_t id = 1; id < samples->threads.count; id++) {
        const struct sb_sampled_thread *thread = &samples->threads.items[id];
        if (!thread->samples.count || (survey->feeder && !sb_surveyed_thread(survey, id)->feeds))
            continue;
        /* A thread that has ended is sampled no more. */
        const struct sb_held_sample *last = &thread->samples.items[thread->samples.count - 1];
        if (last->until_ns == SB_NEVER && newest_ns - last->at_ns <= idle_ns / 4 &&
            input->now_ns >= thread->returned_ns + LEAST_AWAY_NS)
            list(input, id, thread);
    }
}
