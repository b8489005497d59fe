#include "analysis/verdict/rank_sentences.h"

#include "result/extra_phrases.h"
#include "support/times.h"

#include <ctype.h>
#include <stdlib.h>

#define RUNS_NAMED 4
#define SHORTEST_RANGE 4

/* Stragglers are the verdict if they cost this part of the time; or the smaller part, unless all
 * ranks lose more to their hosts or their calls. */
#define LEADS_ONE_IN 4
#define MAY_LEAD_ONE_IN 12
#define LEAST_OF_RUN_ONE_IN 100

static size_t run_length(const int32_t *ranks, size_t count)
{
    size_t length = 1;
    while (length < count && (int64_t)ranks[length] == (int64_t)ranks[length - 1] + 1)
        length++;
    return length < SHORTEST_RANGE ? 1 : length;
}

const char *sb_ranks_phrase(struct sb_string_pool *pool, const int32_t *ranks, size_t count)
{
    size_t runs = 0;
    for (size_t i = 0; i < count; i += run_length(ranks + i, count - i))
        runs++;
    if (!count || runs > RUNS_NAMED || ranks[0] < 0 || ranks[count - 1] < 0)
        return count == 1 ? "a rank" : sb_intern_format(pool, "%s ranks", sb_number(count).text);
    const char *phrase = count == 1 ? "rank " : "ranks ";
    for (size_t i = 0, run = 0; i < count; run++) {
        size_t length = run_length(ranks + i, count - i);
        phrase = sb_intern_format(pool, "%s%s%d", phrase, sb_list_separator(run, runs), ranks[i]);
        i += length;
        if (length > 1)
            phrase = sb_intern_format(pool, "%s-%d", phrase, ranks[i - 1]);
    }
    return phrase;
}

static const char *capitalised(struct sb_string_pool *pool, const char *phrase)
{
    return sb_intern_format(pool, "%c%s", toupper((unsigned char)phrase[0]), phrase + 1);
}

static int by_rank(const void *left, const void *right)
{
    return sb_order(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool have_one_cause(const struct sb_straggler *a, const struct sb_straggler *b)
{
    if (!a->causes.count || !b->causes.count || a->lateness != b->lateness)
        return false;
    const struct sb_extra_cause *x = a->causes.items;
    const struct sb_extra_cause *y = b->causes.items;
    bool are_collections =
        x->on_host && y->on_host && x->host_kind == SB_HOST_GC && y->host_kind == SB_HOST_GC;
    return are_collections ||
           (x->on_host == y->on_host && x->site == y->site && (x->on_host || x->name == y->name));
}

/* The stragglers that the verdict's first sentence speaks for. */
struct culprits {
    sb_ranks ranks;
    uint64_t cost_ns;
};

static struct culprits like_first(const struct sb_result *result)
{
    const struct sb_straggler *first = result->stragglers.items;
    struct culprits culprits = {0};
    SB_EACH (straggler, result->stragglers) {
        if (straggler != first && !have_one_cause(first, straggler))
            continue;
        *SB_APPEND(culprits.ranks) = straggler->rank;
        culprits.cost_ns += straggler->cost_ns;
    }
    SB_SORT(culprits.ranks, by_rank);
    culprits.cost_ns = first->lateness == SB_LATE_IN_TURN
                           ? sb_clamp(first->all_cost_ns, first->cost_ns, culprits.cost_ns)
                           : first->cost_ns;
    return culprits;
}

static const char *reason_clause(struct sb_string_pool *pool, const struct sb_straggler *straggler,
                                 bool are_several)
{
    const struct sb_extra_cause *cause = straggler->causes.items;
    if (!straggler->causes.count || (!cause->site && !cause->name))
        return "";
    const char *what = sb_extra_cause_phrase(pool, cause);
    const char *chiefly = cause->ns < straggler->cost_ns / 3 * 2 ? "chiefly " : "";
    switch (straggler->reason) {
    case SB_REASON_MORE_WORK:
        return sb_intern_format(pool, ": %s more work than the others, %sin %s",
                                are_several ? "they had" : "it had", chiefly, what);
    case SB_REASON_SLOW_KERNEL:
        return sb_intern_format(pool, ": %s%s ran longer there than on the others", chiefly, what);
    case SB_REASON_SLOW_GPU:
        return sb_intern_format(pool, ": %s slower at all the same kernels",
                                are_several ? "their GPUs are" : "its GPU is");
    default:
        return sb_intern_format(pool, ": %s%s", chiefly, what);
    }
}

static bool leads(const struct sb_result *result, uint64_t cost_ns)
{
    const struct sb_straggler *first = result->stragglers.items;
    enum sb_verdict_kind kind = result->verdict.kind;
    bool has_rival = kind == SB_VERDICT_HOST || kind == SB_VERDICT_CALLS;
    /* What the host's verdict names may be the straggler's own line. */
    SB_EACH (cause, first->causes)
        has_rival &= !cause->site || cause->site != result->verdict.site;
    return cost_ns >= first->span_ns / (has_rival ? LEADS_ONE_IN : MAY_LEAD_ONE_IN) &&
           cost_ns >= result->processes.items[first->process].covered_ns / LEAST_OF_RUN_ONE_IN;
}

void sb_tell_stragglers(struct sb_result *result)
{
    if (!result->stragglers.count)
        return;
    const struct sb_straggler *first = result->stragglers.items;
    struct culprits culprits = like_first(result);
    struct sb_draft draft = {.result = result, .pool = &result->strings};
    if (leads(result, culprits.cost_ns)) {
        const char *who = sb_ranks_phrase(draft.pool, culprits.ranks.items, culprits.ranks.count);
        if (sb_has_unfinished(result))
            sb_draft_say(&draft, "Before that, ");
        sb_draft_accuse(&draft, "%s",
                        sb_has_unfinished(result) ? who : capitalised(draft.pool, who));
        sb_draft_say(&draft, " %s the job up for %s, %s of the time%s.",
                     first->lateness == SB_LATE_IN_TURN ? "took turns to hold" : "held",
                     sb_duration(culprits.cost_ns).text,
                     sb_percent(sb_min(culprits.cost_ns, first->span_ns), first->span_ns).text,
                     reason_clause(draft.pool, first, culprits.ranks.count > 1));
        SB_EACH (finding, result->findings)
            finding->leads = false;
        const struct sb_site *site = first->causes.count ? first->causes.items->site : NULL;
        result->verdict = (struct sb_verdict){.kind = SB_VERDICT_RANK,
                                              .text = draft.sentence.text,
                                              .site = site ? site : first->site,
                                              .sentences = {draft.sentence},
                                              .sentence_count = 1};
    }
    free(culprits.ranks.items);
}

size_t sb_absent_alike(const struct sb_missing *missing, const struct sb_absent_rank *first)
{
    const struct sb_absent_rank *end = missing->absent.items + missing->absent.count;
    const struct sb_absent_rank *next = first + 1;
    while (next < end && next->state == first->state && next->where.site == first->where.site)
        next++;
    return (size_t)(next - first);
}

static const char *place_phrase(struct sb_string_pool *pool, const struct sb_extra_cause *where)
{
    if (!where->site)
        return "outside CUDA";
    const char *at = sb_at(pool, where->site);
    if (where->host_kind == SB_HOST_DRIVER)
        return sb_intern_format(pool, "in %s %s", where->name ? where->name : "a CUDA call", at);
    if (where->host_kind == SB_HOST_UNKNOWN && !where->activity)
        return sb_intern_format(pool, "last seen %s", at);
    bool is_noun = where->activity || where->host_kind == SB_HOST_GC;
    return sb_intern_format(pool, "%s%s", is_noun ? "in " : "", sb_extra_cause_phrase(pool, where));
}

static const char *absent_ranks(struct sb_string_pool *pool, const struct sb_absent_rank *first,
                                size_t count)
{
    sb_ranks ranks = {0};
    for (size_t i = 0; i < count; i++)
        *SB_APPEND(ranks) = first[i].rank;
    SB_SORT(ranks, by_rank);
    const char *phrase = sb_ranks_phrase(pool, ranks.items, count);
    free(ranks.items);
    return phrase;
}

static const char *state_phrase(struct sb_string_pool *pool, const struct sb_absent_rank *absent,
                                size_t count)
{
    const struct sb_extra_cause *where = &absent->where;
    const char *was = count == 1 ? "was" : "were";
    const char *last_seen =
        where->site ? sb_intern_format(pool, ", last seen %s", sb_at(pool, where->site)) : "";
    switch (absent->state) {
    case SB_ABSENT_ON_GPU:
        return sb_intern_format(pool, "%s still running %s", was,
                                sb_extra_cause_phrase(pool, where));
    case SB_ABSENT_IN_COLLECTIVE:
        return sb_intern_format(pool, "%s waiting in another %s %s", was,
                                where->name ? where->name : "collective", sb_at(pool, where->site));
    case SB_ABSENT_EXITED:
        return sb_intern_format(pool, "had exited%s", last_seen);
    case SB_ABSENT_DIED:
        return sb_intern_format(pool, "had died or stopped%s", last_seen);
    case SB_ABSENT_UNRECORDED:
        return count == 1 ? "is not on record here" : "are not on record here";
    default:
        return sb_intern_format(pool, "%s %s", was, place_phrase(pool, where));
    }
}

const char *sb_absent_phrase(struct sb_string_pool *pool, const struct sb_missing *missing,
                             const struct sb_absent_rank *first)
{
    size_t count = sb_absent_alike(missing, first);
    return sb_intern_format(pool, "%s %s", absent_ranks(pool, first, count),
                            state_phrase(pool, first, count));
}

const char *sb_variant_phrase(struct sb_string_pool *pool, const struct sb_call_variant *variant)
{
    /* Rounded sizes that differ may read alike. */
    const char *size = variant->bytes
                           ? sb_intern_format(pool, " of %s bytes", sb_number(variant->bytes).text)
                           : "";
    const char *root =
        variant->root < 0 ? "" : sb_intern_format(pool, " with root %d", variant->root);
    return sb_intern_format(pool, "%s called %s%s%s %s",
                            sb_ranks_phrase(pool, variant->ranks.items, variant->ranks.count),
                            variant->name, size, root, sb_at(pool, variant->site));
}

bool sb_missing_is_telling(const struct sb_missing *missing)
{
    bool is_telling = missing->mismatch.count > 1;
    SB_EACH (absent, missing->absent)
        is_telling |= absent->state != SB_ABSENT_UNRECORDED;
    return is_telling;
}

static void say_mismatch(struct sb_draft *draft, const struct sb_missing *missing)
{
    sb_draft_say(draft, "The ranks disagree on operation %s: ", sb_number(missing->sequence).text);
    sb_draft_accuse(draft, "%s", sb_variant_phrase(draft->pool, &missing->mismatch.items[1]));
    sb_draft_say(draft, ", but %s.", sb_variant_phrase(draft->pool, missing->mismatch.items));
    if (missing->finished)
        sb_draft_say(draft, " It finished, but its data cannot be right.");
}

struct sb_sentence sb_missing_sentence(struct sb_string_pool *pool, const struct sb_result *result,
                                       const struct sb_missing *missing)
{
    struct sb_draft draft = {.result = result, .pool = pool};
    if (missing->mismatch.count > 1) {
        say_mismatch(&draft, missing);
        return draft.sentence;
    }
    sb_draft_say(
        &draft, "%s waited %s in %s %s%s",
        capitalised(pool, sb_ranks_phrase(pool, missing->arrived.items, missing->arrived.count)),
        sb_duration(missing->for_ns).text, missing->name, sb_at(pool, missing->site),
        missing->aborted ? ", and gave up" : "");
    if (missing->absent.count) {
        const struct sb_absent_rank *first = missing->absent.items;
        size_t count = sb_absent_alike(missing, first);
        const char *who = absent_ranks(pool, first, count);
        if (first->state == SB_ABSENT_UNRECORDED) {
            sb_draft_say(&draft, "; %s", sb_absent_phrase(pool, missing, first));
        } else {
            sb_draft_say(&draft, ": ");
            sb_draft_accuse(&draft, "%s never joined, and %s", who,
                            state_phrase(pool, first, count));
        }
    }
    sb_draft_say(&draft, ".");
    return draft.sentence;
}

bool sb_tell_missing(struct sb_result *result)
{
    const struct sb_missing *missing = result->missing.items;
    if (!result->missing.count || !sb_missing_is_telling(missing))
        return false;
    const struct sb_site *site = missing->mismatch.count > 1 ? missing->mismatch.items[1].site
                                                             : missing->absent.items->where.site;
    result->verdict.kind = sb_has_unfinished(result) ? SB_VERDICT_HANG : SB_VERDICT_RANK;
    result->verdict.text = sb_missing_sentence(&result->strings, result, missing).text;
    result->verdict.site = site ? site : missing->site;
    return true;
}
