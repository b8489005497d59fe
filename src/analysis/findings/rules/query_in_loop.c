/* query-in-loop: the driver is asked one slow question again and again. */
#include "analysis/findings/host_gain.h"
#include "analysis/findings/line.h"
#include "analysis/findings/rule_call.h"

#include <stdlib.h>

#define LEAST_REPEATS 16
#define LEAST_COST_NS SB_MS

/* A question that the driver answers from memory is not worth a change. */
#define LEAST_COST_EACH_NS (2 * SB_US)

#define MAX_QUESTIONS 65536

struct tally {
    struct sb_line line;
    uint64_t repeats; /* of the call as the user wrote it, which may ask many questions */
    uint64_t ns;
    struct sb_host_gain gain;
    bool answer_changes;
};

struct state {
    struct sb_index index;
    SB_LIST(struct tally) tallies;
    struct sb_index questions;
    size_t question_count;
};

static bool was_asked(struct state *state, const struct sb_call_record *entry)
{
    const struct sb_key *key = SB_KEY(entry->stack, entry->api, entry->detail.subject.handle);
    size_t number = 0;
    if (sb_index_find(&state->questions, key, &number))
        return true;
    if (state->question_count < MAX_QUESTIONS)
        sb_index_of(&state->questions, key, state->question_count++);
    return false;
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *call)
{
    struct state *state = data;
    if (call->call->action != SB_ACTION_QUERY || !sb_call_counts(call) ||
        !call->origin->is_direct || !was_asked(state, &call->call->entry))
        return;
    struct tally *tally = SB_ITEM_FOR(&state->index, SB_LINE_KEY(call), state->tallies);
    sb_line_see(&tally->line, call, sb_own_ns(call));
    tally->repeats += !call->continues;
    tally->ns += sb_own_ns(call);
    if (tally->ns >= tally->repeats * LEAST_COST_EACH_NS)
        sb_shorten_call(env, &tally->gain, sb_own_ns(call));
    tally->answer_changes |= call->call->traits & SB_TRAIT_ANSWER_CHANGES;
}

static void judge(struct sb_rule_env *env, const struct tally *tally)
{
    struct sb_result *result = env->input->result;
    if (tally->repeats < LEAST_REPEATS ||
        tally->ns < sb_max(LEAST_COST_NS, tally->repeats * LEAST_COST_EACH_NS))
        return;
    struct sb_finding *finding = sb_add_finding_at(env, &tally->line, tally->ns);
    finding->evidence =
        SB_SAY(result, "%s asks the driver the same question %s times, at %s each.",
               sb_say_line(result, &tally->line), sb_number(tally->repeats + 1).text,
               sb_duration(tally->ns / tally->repeats).text);
    finding->fix = sb_intern(&result->strings,
                             tally->answer_changes
                                 ? "If an older answer will do, ask once, or only now and then."
                                 : "Ask once, outside the loop, and keep the answer.");
    sb_set_saving(finding, tally->ns, tally->ns, tally->ns);
    sb_add_figure(finding, "repeats", tally->repeats);
    sb_discount_saving(env, &tally->gain, finding);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    SB_EACH (tally, state->tallies)
        judge(env, tally);
    free(state->tallies.items);
    sb_index_clear(&state->index);
    sb_index_clear(&state->questions);
}

const struct sb_rule sb_rule_query_in_loop = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .end_process = end_process,
};
