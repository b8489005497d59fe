#include "analysis/verdict/unfinished_sentences.h"

#include "support/times.h"

#include <ctype.h>

#define LEAST_STUCK_NS (100 * SB_MS)
#define TYPICAL_GAPS_TO_BE_STUCK 3

static bool same_work(const struct sb_cause_key *a, const struct sb_cause_key *b)
{
    return a->name == b->name && a->site == b->site;
}

static bool wait_alike(const struct sb_waiting *a, const struct sb_waiting *b)
{
    return a->call == b->call && a->site == b->site && a->inner == b->inner &&
           a->has_on == b->has_on && (!a->has_on || same_work(&a->on, &b->on));
}

size_t sb_like_waits(const struct sb_result *result, const struct sb_waiting *waiting)
{
    size_t count = 0;
    SB_EACH (other, result->waiting) {
        if (other < waiting && wait_alike(other, waiting))
            return 0;
        count += wait_alike(other, waiting);
    }
    return count;
}

bool sb_awaits(const struct sb_waiting *waiting, const struct sb_running *running)
{
    return waiting->has_on && waiting->process == running->process &&
           same_work(&waiting->on, &running->key);
}

const char *sb_queue_phrase(struct sb_string_pool *pool, uint64_t queued)
{
    return queued ? sb_intern_format(pool, ", with %s operation%s queued behind it",
                                     sb_number(queued).text, sb_plural(queued))
                  : "";
}

/* Work that a program leaves behind at its exit only gets a hint. */
bool sb_is_still_running(const struct sb_result *result, const struct sb_running *running)
{
    SB_EACH (waiting, result->waiting)
        if (sb_awaits(waiting, running))
            return false;
    return !result->processes.items[running->process].ended;
}

static void say_gpu(struct sb_draft *draft, size_t process)
{
    sb_draft_say(draft, "The GPU");
    if (draft->result->processes.count > 1)
        sb_draft_say(draft, " of %s", sb_process_phrase(draft->pool, draft->result, process));
}

static void accuse_operation(struct sb_draft *draft, const struct sb_cause_key *key)
{
    sb_draft_accuse(draft, "%s", sb_cause_phrase(draft->pool, key));
    if (key->site)
        sb_draft_say(draft, ", %s", sb_launch_phrase(draft->pool, key));
}

struct sb_sentence sb_fault_sentence(struct sb_string_pool *pool, const struct sb_result *result,
                                     const struct sb_fault *fault)
{
    struct sb_draft draft = {.result = result, .pool = pool};
    size_t count = fault->in_flight.count;
    say_gpu(&draft, fault->process);
    sb_draft_say(&draft, " faulted with %s ", fault->error);
    if (count > 1)
        sb_draft_say(&draft, "while %s operations were in flight, the first being ",
                     sb_number(fault->operations).text);
    else
        sb_draft_say(&draft, count ? "in " : "while no recorded work was in flight");
    if (count)
        accuse_operation(&draft, &fault->in_flight.items->key);
    sb_draft_say(&draft, ".");
    return draft.sentence;
}

static const char *place_of(struct sb_string_pool *pool, const struct sb_site *site,
                            const struct sb_site *inner)
{
    return inner ? sb_intern_format(pool, "%s (at %s)", sb_at(pool, site),
                                    sb_inner_place(pool, inner))
                 : sb_at(pool, site);
}

struct sb_sentence sb_wait_sentence(struct sb_string_pool *pool, const struct sb_result *result,
                                    const struct sb_waiting *waiting, size_t others)
{
    struct sb_draft draft = {.result = result, .pool = pool};
    const char *who = sb_thread_phrase(pool, result, waiting->process, waiting->tid);
    sb_draft_say(&draft, "%c%s", toupper((unsigned char)who[0]), who + 1);
    if (others)
        sb_draft_say(&draft, ", like %zu other%s,", others, sb_plural(others));
    sb_draft_say(&draft,
                 waiting->polling ? " began to poll with %s %s, %s before the end"
                                  : " was still in %s %s after %s",
                 sb_call_phrase(waiting->call, waiting->via),
                 place_of(pool, waiting->site, waiting->inner), sb_duration(waiting->for_ns).text);
    if (waiting->has_on) {
        sb_draft_say(&draft, waiting->polling ? ", and never saw the end of " : ", waiting for ");
        accuse_operation(&draft, &waiting->on);
    }
    sb_draft_say(&draft, ".");
    return draft.sentence;
}

struct sb_sentence sb_running_sentence(struct sb_string_pool *pool, const struct sb_result *result,
                                       const struct sb_running *running)
{
    struct sb_draft draft = {.result = result, .pool = pool};
    say_gpu(&draft, running->process);
    sb_draft_say(&draft, " was still in ");
    accuse_operation(&draft, &running->key);
    sb_draft_say(&draft, ", after %s%s.", sb_duration(running->for_ns).text,
                 sb_queue_phrase(pool, running->queued));
    return draft.sentence;
}

bool sb_is_stuck(const struct sb_result *result, const struct sb_away *away)
{
    SB_EACH (line, result->idle_by_line)
        if (line->site == away->site &&
            line->gaps > TYPICAL_GAPS_TO_BE_STUCK * line->process_count &&
            away->for_ns / TYPICAL_GAPS_TO_BE_STUCK < line->total_ns / line->gaps)
            return false;
    return away->for_ns >= LEAST_STUCK_NS;
}

struct sb_sentence sb_away_sentence(struct sb_string_pool *pool, const struct sb_result *result,
                                    const struct sb_away *away)
{
    static const char *const doings[SB_HOST_KIND_COUNT] = {
        [SB_HOST_COMPUTE] = "computing ",
        [SB_HOST_SLEEP] = "asleep ",
        [SB_HOST_IO] = "waiting for I/O ",
        [SB_HOST_LOCK] = "waiting for another thread or process ",
        [SB_HOST_GIL] = "waiting for the GIL ",
        [SB_HOST_GC] = "collecting garbage ",
        [SB_HOST_DESCHEDULED] = "waiting for a core ",
    };
    struct sb_draft draft = {.result = result, .pool = pool};
    const char *who = sb_thread_phrase(pool, result, away->process, away->tid);
    sb_draft_say(&draft, "%c%s had left the GPU idle for %s, and was still %s",
                 toupper((unsigned char)who[0]), who + 1, sb_duration(away->for_ns).text,
                 doings[away->kind] ? doings[away->kind] : "outside CUDA ");
    const char *place = place_of(pool, away->site, away->inner);
    if (away->is_last_call)
        sb_draft_accuse(&draft, "after the call %s", place);
    else if (away->via)
        sb_draft_accuse(&draft, "in %s %s", away->via, place);
    else
        sb_draft_accuse(&draft, "%s", place);
    sb_draft_say(&draft, ".");
    return draft.sentence;
}
