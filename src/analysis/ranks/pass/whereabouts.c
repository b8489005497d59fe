#include "analysis/ranks/pass/whereabouts.h"

#include "analysis/idle/stretches.h"

static void stay_until(struct sb_whereabouts *whereabouts, uint64_t at_ns)
{
    whereabouts->stay.ns += sb_max(sb_minus_or_zero(at_ns, whereabouts->seen_ns), 1);
    whereabouts->seen_ns = at_ns;
    if (whereabouts->stay.ns > whereabouts->longest_stay.ns)
        whereabouts->longest_stay = whereabouts->stay;
}

static void take_sample(struct sb_whereabouts *whereabouts, struct sb_input *input,
                        const struct sb_host_sample_record *sample)
{
    enum sb_host_kind kind = sb_sample_kind(sample, &whereabouts->sample);
    whereabouts->sample = *sample;
    if (kind == SB_HOST_DRIVER || sample->at_ns < whereabouts->seen_ns ||
        (sample->flags & SB_SAMPLE_TORN && !sample->stack))
        return;
    bool has_place = sb_stack_is_telling(input, sample->stack, whereabouts->call_stack);
    struct sb_origin origin =
        sb_name_origin(input, has_place ? sample->stack : whereabouts->call_stack);
    whereabouts->stay = (struct sb_extra_cause){
        .on_host = true,
        .host_kind = kind,
        .activity = sb_name_origin(input, sample->stack).activity,
        .name = has_place ? origin.via : NULL,
        .site = origin.site,
        .ns = origin.site == whereabouts->stay.site ? whereabouts->stay.ns : 0,
    };
    stay_until(whereabouts, sample->at_ns);
}

static void take_call(struct sb_whereabouts *whereabouts, struct sb_input *input,
                      const struct sb_call_record *call)
{
    bool feeds = sb_action_enqueues(input->definitions->apis.items[call->api].action) &&
                 !sb_name_origin(input, call->stack).role;
    if (feeds || !whereabouts->thread)
        whereabouts->thread = call->thread;
    if (call->thread != whereabouts->thread)
        return;
    whereabouts->call_stack = call->stack;
    whereabouts->stay.ns = 0;
    whereabouts->seen_ns = call->entry_ns;
}

void sb_whereabouts_take_record(struct sb_whereabouts *whereabouts, struct sb_input *input,
                                const union sb_record *record)
{
    enum sb_record_type type = record->header.type;
    if (type == SB_RECORD_CALL)
        take_call(whereabouts, input, &record->call);
    else if (type == SB_RECORD_RETURN && record->returned.thread == whereabouts->thread)
        whereabouts->seen_ns = record->returned.return_ns;
    else if (type == SB_RECORD_NCCL_ENTRY && record->nccl.kind < SB_NCCL_DESTROY)
        whereabouts->longest_stay.ns = 0;
    if (type != SB_RECORD_HOST_SAMPLE)
        return;
    /* The records may begin after the last call. */
    if (!whereabouts->thread && input->definitions->threads.items[record->sample.thread].tid ==
                                    input->definitions->process.pid) {
        whereabouts->thread = record->sample.thread;
        whereabouts->seen_ns = record->sample.at_ns;
    }
    if (record->sample.thread == whereabouts->thread)
        take_sample(whereabouts, input, &record->sample);
}

struct sb_extra_cause sb_last_whereabouts(struct sb_whereabouts *whereabouts,
                                          struct sb_input *input)
{
    const struct sb_result *result = input->result;
    for (size_t i = result->waiting.count; i--;) {
        const struct sb_waiting *waiting = &result->waiting.items[i];
        if (waiting->process != input->process_index)
            break;
        if (!waiting->polling || !whereabouts->stay.ns)
            return (struct sb_extra_cause){.on_host = true,
                                           .host_kind = SB_HOST_DRIVER,
                                           .name = waiting->via ? waiting->via : waiting->call,
                                           .site = waiting->site,
                                           .ns = sb_max(waiting->for_ns, 1)};
    }
    if (!whereabouts->stay.ns)
        whereabouts->stay = (struct sb_extra_cause){
            .on_host = true,
            .host_kind = SB_HOST_UNKNOWN,
            .site = whereabouts->call_stack ? sb_name_origin(input, whereabouts->call_stack).site
                                            : NULL};
    stay_until(whereabouts, input->now_ns);
    return whereabouts->stay;
}
