/* avoidable-sync: waiting here leaves the GPU idle afterwards. Or it does not, and is innocent. */
#include "analysis/findings/copy_rates.h"
#include "analysis/findings/host_gain.h"
#include "analysis/findings/line.h"
#include "analysis/findings/replay/replay.h"
#include "analysis/findings/rule_call.h"
#include "analysis/findings/sync_remedy.h"
#include "support/text.h"
#include "support/units.h"
#include "symbols/site_phrase.h"

#include <stdlib.h>
#include <string.h>

#define SITE_SCENARIOS 16
_Static_assert(SB_NATIVE_SCENARIO + 2 + SITE_SCENARIOS + 2 * SB_HOST_GAIN_SCENARIOS == SB_SCENARIOS,
               "the replay has a scenario for all that ask");

#define LEAST_NS SB_MS /* of a wait, and of a saving */

/* Nobody suspects a free, or a sync that waited for less of the run than this. */
#define LEAST_SUSPECTED_PERCENT 1

/* Of the site's wait. A saving that is likely below the first, but may be above the second, is
 * too unsure to be reported as either. */
#define LEAST_SAVING_PERCENT 2
#define MOST_INNOCENT_PERCENT 5

/* Where the GPU would still stand idle for this many times the wait, the sync is beside the point.
 */
#define DWARFING_IDLE_FACTOR 3

enum remedy_known {
    NOT_ASKED,
    HAS_NONE,
    MAY_HAVE_ONE
};

struct place {
    const struct sb_site *site;
    const char *call;
    const char *via;
    bool is_direct;
};

/* All the calls at one site. */
struct sync {
    struct place place; /* these four describe its longest wait */
    const char *range;
    uint32_t thread;
    uint64_t longest_ns;
    size_t scenario; /* 0 if it has none */
    uint64_t waits;
    uint64_t waited_ns;
    uint64_t replayed_ns;  /* the part of that since it was given a scenario */
    uint64_t called_ns;    /* all the time in its calls since then */
    uint64_t timing_waits; /* those after which the thread asked for the time between events */
    bool copies_in;
    bool copies_out;
    bool frees;
    /* The call that takes over most of the wait, by a running majority vote. */
    struct place heir;
    uint64_t heir_margin_ns;
    uint64_t moved_ns;
    /* The GPU's clocks in its scenario, as of its last wait. */
    uint64_t gpu_done_ns;
    uint64_t gpu_idle_ns;
    /* Its waits but the first; of those, the ones that end a turn in which the GPU would be mostly
     * idle without them too; and of these, the ones that such idle time dwarfs. */
    uint64_t later_ns;
    uint64_t host_limited_ns;
    uint64_t dwarfed_ns;
};

struct state {
    struct sb_index index;
    SB_LIST(struct sync) syncs;
    size_t replayed[SITE_SCENARIOS]; /* the syncs that have a scenario */
    size_t replayed_count;
    size_t all_sites_scenario;  /* in this one no sync waits */
    SB_LIST(size_t) last_waits; /* by thread: one more than the sync, until it enqueues again */
    SB_LIST(enum remedy_known) remedies; /* by stack */
};

static struct place place_of(const struct sb_rule_call *taken)
{
    return (struct place){taken->origin->site, taken->name, taken->origin->via,
                          taken->origin->is_direct};
}

static struct sync *replayed(struct state *state, size_t number)
{
    return &state->syncs.items[state->replayed[number]];
}

static struct sync *replayed_at(struct state *state, const struct sb_site *site)
{
    for (size_t i = 0; i < state->replayed_count; i++)
        if (replayed(state, i)->place.site == site)
            return replayed(state, i);
    return NULL;
}

/* Once the scenarios are all taken, a site must have waited twice as long as the least of theirs.
 */
static void admit(struct state *state, struct sb_replay *replay, struct sync *sync)
{
    if (!state->all_sites_scenario)
        state->all_sites_scenario = sb_replay_add_scenario(replay);
    size_t least = 0;
    if (state->replayed_count < SITE_SCENARIOS) {
        least = state->replayed_count++;
        sync->scenario = sb_replay_add_scenario(replay);
    } else {
        for (size_t i = 1; i < SITE_SCENARIOS; i++)
            if (replayed(state, i)->waited_ns < replayed(state, least)->waited_ns)
                least = i;
        if (sync->waited_ns / 2 < replayed(state, least)->waited_ns)
            return;
        sync->scenario = replayed(state, least)->scenario;
        replayed(state, least)->scenario = 0;
        sb_replay_restart_scenario(replay, sync->scenario);
    }
    state->replayed[least] = (size_t)(sync - state->syncs.items);
    sync->replayed_ns = sync->called_ns = sync->moved_ns = sync->heir_margin_ns = 0;
    sync->gpu_done_ns = 0;
}

/* Each turn is judged alone, so that an import or a pause elsewhere in the run changes nothing. */
static void judge_turn(struct sync *sync, const struct sb_replay *replay, uint64_t waited_ns)
{
    uint64_t done_ns = replay->gpu_done.ns[sync->scenario][SB_END_TIMES_LIKELY];
    uint64_t idle_ns = replay->gpu_idle.ns[sync->scenario][SB_END_TIMES_LIKELY];
    if (sync->gpu_done_ns) {
        uint64_t turn_idle_ns = idle_ns - sync->gpu_idle_ns;
        bool is_host_limited = turn_idle_ns > (done_ns - sync->gpu_done_ns) / 2;
        sync->later_ns += waited_ns;
        sync->host_limited_ns += is_host_limited ? waited_ns : 0;
        if (is_host_limited && turn_idle_ns >= DWARFING_IDLE_FACTOR * waited_ns)
            sync->dwarfed_ns += waited_ns;
    }
    sync->gpu_done_ns = done_ns;
    sync->gpu_idle_ns = idle_ns;
}

/* A wait for the line's own small copy is the copy's cost, which other rules deal with. */
static uint64_t wait_for_earlier_work(const struct sb_rule_call *taken)
{
    uint64_t ns = taken->awaited_ns;
    for (size_t i = 0; ns && i < taken->part_count; i++) {
        const struct sb_part *part = &taken->parts[i];
        if (part->key.kind == SB_CAUSE_COPY && part->key.site == taken->origin->site &&
            part->copy.bytes <= SB_SMALL_COPY_BYTES)
            ns -= part->ns;
    }
    return taken->call->wait == SB_WAIT_SURE ? ns : 0;
}

static struct sync *count_wait(struct state *state, struct sb_replay *replay,
                               const struct sb_rule_call *taken, uint64_t ns)
{
    struct sync *sync =
        SB_ITEM_FOR(&state->index, SB_KEY(SB_WORD(taken->origin->site)), state->syncs);
    if (ns > sync->longest_ns) {
        sync->place = place_of(taken);
        sync->range = taken->range;
        sync->thread = taken->call->entry.thread;
        sync->longest_ns = ns;
    }
    sync->waits++;
    sync->waited_ns += ns;
    if (!sync->scenario)
        admit(state, replay, sync);
    if (sync->scenario) {
        sync->replayed_ns += ns;
        judge_turn(sync, replay, ns);
    }
    return sync;
}

static void defer(struct state *state, struct sb_replay *replay, const struct sb_rule_call *taken)
{
    const struct sb_call *call = taken->call;
    uint64_t ns = wait_for_earlier_work(taken);
    struct sync *sync =
        ns ? count_wait(state, replay, taken, ns) : replayed_at(state, taken->origin->site);
    if (ns)
        *SB_ITEM_AT(state->last_waits, call->entry.thread) =
            (size_t)(sync - state->syncs.items) + 1;
    if (state->all_sites_scenario && !(sync && sync->timing_waits))
        replay->change.deferring |= 1U << state->all_sites_scenario;
    if (!sync || !sync->scenario)
        return;
    replay->change.deferring |= 1U << sync->scenario;
    sync->called_ns += sb_call_ns(call);
    sync->frees |= ns && call->action == SB_ACTION_FREE;
    if (call->action == SB_ACTION_COPY) {
        sync->copies_in |= sb_is_host_memory(call->entry.detail.copy.source_kind);
        sync->copies_out |= sb_is_host_memory(call->entry.detail.copy.destination_kind);
    }
}

static void vote_for_heir(struct sync *sync, const struct sb_rule_call *taken, uint64_t ns)
{
    sync->moved_ns += ns;
    if (sync->heir.site == taken->origin->site) {
        sync->heir_margin_ns += ns;
    } else if (ns > sync->heir_margin_ns) {
        sync->heir = place_of(taken);
        sync->heir_margin_ns = ns - sync->heir_margin_ns;
    } else {
        sync->heir_margin_ns -= ns;
    }
}

static bool may_have_remedy(struct state *state, const struct sb_rule_call *taken)
{
    enum remedy_known *known = SB_ITEM_AT(state->remedies, taken->call->entry.stack);
    if (*known == NOT_ASKED)
        *known = sb_sync_may_have_remedy(taken->origin->via, taken->origin->is_direct)
                     ? MAY_HAVE_ONE
                     : HAS_NONE;
    return *known == MAY_HAVE_ONE;
}

/* The time between two events can be had only once both have passed. */
static void note_timing(struct state *state, const struct sb_call *call)
{
    size_t *last = SB_ITEM_AT(state->last_waits, call->entry.thread);
    if (*last && call->action == SB_ACTION_EVENT_ELAPSED)
        state->syncs.items[*last - 1].timing_waits++;
    if (call->action == SB_ACTION_EVENT_ELAPSED || call->action == SB_ACTION_KERNEL ||
        call->action == SB_ACTION_GRAPH || call->action == SB_ACTION_EVENT_RECORD)
        *last = 0;
}

static void take_call(void *data, struct sb_rule_env *env, const struct sb_rule_call *taken)
{
    const struct sb_call *call = taken->call;
    note_timing(data, call);
    bool is_sync = call->action == SB_ACTION_SYNCHRONIZE || call->action == SB_ACTION_COPY ||
                   call->traits & SB_TRAIT_FREES_AND_WAITS ||
                   (call->action == SB_ACTION_POLL && !call->is_turn &&
                    env->tracker->threads.items[call->entry.thread].does_more_than_poll);
    if (is_sync && sb_call_counts(taken) && may_have_remedy(data, taken))
        defer(data, env->replay, taken);
}

static void take_replayed_wait(void *data, struct sb_rule_env *env,
                               const struct sb_rule_call *taken)
{
    struct state *state = data;
    const uint64_t *longer_ns = env->replay->longer_ns;
    if (!env->tracker->threads.items[taken->call->entry.thread].does_more_than_poll)
        return;
    for (size_t i = 0; i < state->replayed_count; i++) {
        struct sync *sync = replayed(state, i);
        if (longer_ns[sync->scenario] > longer_ns[SB_NATIVE_SCENARIO])
            vote_for_heir(sync, taken, longer_ns[sync->scenario] - longer_ns[SB_NATIVE_SCENARIO]);
    }
}

static const char *remedy(const struct sync *sync)
{
    return sb_sync_remedy(&(struct sb_sync_use){
        .call = sync->place.call,
        .via = sync->place.via,
        .is_direct = sync->place.is_direct,
        .is_python = sync->place.site->python,
        .copies_in = sync->copies_in,
        .copies_out = sync->copies_out,
        .frees = sync->frees,
    });
}

static const char *label(struct sb_rule_env *env, struct place place)
{
    char *where = sb_site_phrase(place.site);
    const char *text = sb_intern_format(&env->input->result->strings, "%s %s",
                                        place.via ? place.via : place.call, where);
    free(where);
    return text;
}

static bool only_moves(const struct sync *sync)
{
    return sync->moved_ns >= sync->waited_ns / 2;
}

static const char *acquittal(struct sb_rule_env *env, const struct sync *sync)
{
    struct sb_string_pool *strings = &env->input->result->strings;
    const char *change = sync->copies_in || sync->copies_out ? "deferring" : "removing";
    const char *reason = !only_moves(sync) ? "the GPU would finish no sooner"
                                           : sb_intern_format(strings, "the wait would move to %s",
                                                              label(env, sync->heir));
    return sb_intern_format(strings, "It is innocent: %s it saves nothing, as %s.", change, reason);
}

/* Waits from before the site had a scenario are taken to be like the later ones. */
static struct sb_saving saving_of(const struct sb_rule_env *env, const struct sync *sync)
{
    struct sb_saving saving = sb_replay_saving(env->replay, sync->scenario);
    /* More than the calls took would rest on nothing but the estimate of our overhead. */
    saving = (struct sb_saving){sb_min(saving.ns, sync->called_ns),
                                sb_min(saving.low_ns, sync->called_ns),
                                sb_min(saving.high_ns, sync->called_ns)};
    uint64_t missed_ns = sync->waited_ns - sync->replayed_ns;
    saving.high_ns += missed_ns;
    if (saving.ns < sync->replayed_ns)
        missed_ns = (uint64_t)((double)missed_ns * (double)saving.ns / (double)sync->replayed_ns);
    saving.ns += missed_ns;
    return saving;
}

/* What the sites save together beyond what each does alone: two in one loop hide each other. */
static uint64_t hidden_saving_ns(struct state *state, const struct sb_rule_env *env,
                                 uint64_t together_ns)
{
    for (size_t i = 0; i < state->replayed_count; i++)
        together_ns = sb_minus_or_zero(together_ns, saving_of(env, replayed(state, i)).ns);
    return together_ns;
}

/* An acquittal must also hold if the host needs no result at its end. And the replay does not know
 * what one thread's wait holds up in another, unless the wait only moves. */
static bool is_surely_innocent(const struct sb_rule_env *env, const struct sync *sync,
                               struct sb_saving saving)
{
    size_t working_threads = 0;
    SB_EACH (thread, env->tracker->threads)
        working_threads += thread->does_more_than_poll;
    uint64_t most_ns = sb_max(
        saving.high_ns, sb_replay_saving_by_exit(env->replay, sync->scenario, env->input->now_ns));
    return most_ns < sync->waited_ns / 100 * MOST_INNOCENT_PERCENT &&
           (only_moves(sync) || working_threads == 1);
}

/* A run that goes on well after a worker's last call may not have been waiting for that worker. */
static void doubt_a_workers_saving(struct sb_rule_env *env, const struct sync *sync,
                                   struct sb_finding *finding)
{
    const struct sb_definitions *all = env->input->definitions;
    uint64_t after_ns =
        sb_minus_or_zero(env->input->now_ns, env->replay->threads.items[sync->thread].returned_ns);
    if (all->threads.items[sync->thread].tid == all->process.pid ||
        after_ns < finding->saving_ns / 2)
        return;
    finding->saving_low_ns = 0;
    finding->fix = SB_SAY(env->input->result,
                          "%s The run gains only if it waits for this thread, which it outlasted "
                          "by %s.",
                          finding->fix, sb_duration(after_ns).text);
}

/* Whether the host is the bottleneck with the sync or without it, so that the fix lies there. */
static bool is_beside_the_point(const struct sb_rule_env *env, const struct sync *sync,
                                uint64_t saving_ns)
{
    if (sync->dwarfed_ns > sync->later_ns / 2)
        return true;
    if (sync->host_limited_ns <= sync->later_ns / 2)
        return false;
    SB_EACH (finding, env->input->result->findings)
        if (finding->process == env->input->process_index && finding->saving_ns > saving_ns &&
            sb_is_one_of(finding->rule, "input-bound host-bound gil-contention cpu-starved"))
            return true;
    return false;
}

static void report(struct state *state, struct sb_rule_env *env, const struct sync *sync)
{
    uint64_t together_ns = sb_replay_saving(env->replay, state->all_sites_scenario).ns;
    struct sb_string_pool *strings = &env->input->result->strings;
    struct sb_saving saving = saving_of(env, sync);
    uint64_t percent_ns = sync->waited_ns / 100;
    bool innocent = saving.ns < LEAST_SAVING_PERCENT * percent_ns;
    bool is_suspected = !sync->frees && sync->waited_ns >= env->input->process->covered_ns / 100 *
                                                               LEAST_SUSPECTED_PERCENT;
    if (sync->timing_waits * 2 >= sync->waits || !remedy(sync) ||
        (innocent && !sync->place.is_direct))
        return;
    if (innocent ? !is_surely_innocent(env, sync, saving) || !is_suspected : saving.ns < LEAST_NS)
        return;
    if (!innocent && is_beside_the_point(env, sync, saving.ns))
        return;
    saving = sb_replay_narrow(env->replay, saving);

    struct sb_finding *finding =
        sb_add_finding(env->input->result, env->rule, env->input->process_index);
    finding->site = sync->place.site;
    finding->call = sync->place.call;
    finding->via = sync->place.via;
    finding->range = sync->range;
    finding->stake_ns = sync->waited_ns;
    finding->innocent = innocent;
    sb_set_saving(finding, saving.ns, saving.low_ns, saving.high_ns);
    sb_add_figure(finding, "waits", sync->waits);
    sb_add_figure(finding, "waited_ns", sync->waited_ns);
    sb_add_figure(finding, "all_syncs_saving_ns", together_ns);
    finding->evidence = sb_intern_format(
        strings, "%s waited %s for earlier work%s.", label(env, sync->place),
        sb_duration(sync->waited_ns).text,
        innocent ? "" : ", and the GPU then stood idle until the host gave it more");
    finding->fix = innocent ? acquittal(env, sync) : sb_intern(strings, remedy(sync));
    if (!innocent)
        doubt_a_workers_saving(env, sync, finding);
    if (hidden_saving_ns(state, env, together_ns) >
        sb_max(saving.high_ns, MOST_INNOCENT_PERCENT * percent_ns))
        finding->fix = sb_intern_format(
            strings, "%s Deferring every sync at once would save %s, if none is needed.",
            finding->fix, sb_duration(together_ns).text);
}

static void end_process(void *data, struct sb_rule_env *env)
{
    struct state *state = data;
    for (size_t i = 0; i < state->replayed_count; i++)
        if (replayed(state, i)->waited_ns >= LEAST_NS)
            report(state, env, replayed(state, i));
    sb_index_clear(&state->index);
    free(state->syncs.items);
    free(state->last_waits.items);
    free(state->remedies.items);
}

const struct sb_rule sb_rule_avoidable_sync = {
    .state_bytes = sizeof(struct state),
    .take_call = take_call,
    .take_replayed_wait = take_replayed_wait,
    .end_process_last = end_process,
};
