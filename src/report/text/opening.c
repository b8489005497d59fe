/* The report's first lines: a shared GPU, a fault, what never ended, and the verdict. */
#include "report/text/opening.h"

#include "analysis/verdict/rank_sentences.h"
#include "analysis/verdict/unfinished_sentences.h"
#include "report/text/text.h"
#include "support/times.h"

#define SHARERS_NAMED 4
#define FAULTS_NAMED 2

void sb_write_shared_gpus(struct sb_text *text)
{
    const struct sb_result *result = text->result;
    if (result->shared_gpus.count == 0)
        return;
    const struct sb_shared_gpu *gpu = &result->shared_gpus.items[0];
    struct sb_page *page = &text->page;
    size_t count = gpu->processes.count;
    bool ranks = true;
    SB_EACH (process, gpu->processes)
        ranks &= result->processes.items[*process].rank >= 0;

    if (count > SHARERS_NAMED) {
        sb_page_add(page, SB_WARNING, "%zu %s", count, ranks ? "ranks" : "processes");
    } else {
        sb_page_add(page, SB_WARNING, ranks ? "Ranks " : "Processes ");
        for (size_t i = 0; i < count; i++) {
            const struct sb_process *process = &result->processes.items[gpu->processes.items[i]];
            sb_page_add(page, SB_WARNING, "%s%u", sb_list_separator(i, count),
                        ranks ? (unsigned)process->rank : process->pid);
        }
    }
    sb_page_add(page, SB_WARNING, " share one GPU");
    if (gpu->host)
        sb_page_add(page, SB_WARNING, " on %s", gpu->host);
    sb_page_add(page, SB_WARNING, ", which slows every kernel");
    size_t others = result->shared_gpus.count - 1;
    if (others)
        sb_page_add(page, SB_WARNING, "; %zu more GPU%s shared too", others,
                    others == 1 ? " is" : "s are");
    sb_page_add(page, SB_WARNING, ".");
    sb_page_end_headline(page);
}

void sb_add_operation(struct sb_text *text, enum sb_style style, const struct sb_cause_key *key)
{
    sb_page_add(&text->page, SB_CULPRIT, "%s", sb_cause_phrase(&text->phrases, key));
    if (key->site)
        sb_page_add(&text->page, style, ", %s", sb_launch_phrase(&text->phrases, key));
}

void sb_write_sentence(struct sb_text *text, struct sb_sentence sentence)
{
    const char *culprit = sentence.text + sentence.culprit_start;
    sb_page_add(&text->page, SB_STRONG, "%.*s", (int)sentence.culprit_start, sentence.text);
    sb_page_add(&text->page, SB_CULPRIT, "%.*s", (int)sentence.culprit_bytes, culprit);
    sb_page_add(&text->page, SB_STRONG, "%s", culprit + sentence.culprit_bytes);
    sb_page_end_headline(&text->page);
}

static void write_more(struct sb_text *text, uint64_t count, const char *noun, const char *state)
{
    if (!count)
        return;
    sb_page_add(&text->page, SB_PLAIN, "%s more %s%s %s.", sb_number(count).text, noun,
                count == 1 ? " was" : "s were", state);
    sb_page_wrap(&text->page, 0);
}

static void write_in_flight(struct sb_text *text, const struct sb_fault *fault)
{
    uint64_t told = 0;
    for (size_t i = 0; i < fault->in_flight.count && i <= text->layout.waiting; i++) {
        const struct sb_in_flight *item = &fault->in_flight.items[i];
        sb_page_add(&text->page, SB_PLAIN, "%*s  ", SB_STALL_COLUMN - 2,
                    item->first_in_line ? "running" : "queued");
        sb_add_operation(text, SB_PLAIN, &item->key);
        if (item->count > 1)
            sb_page_add(&text->page, SB_PLAIN, ", %s times", sb_number(item->count).text);
        sb_page_wrap(&text->page, SB_STALL_COLUMN + 2);
        if (i < text->layout.detailed_causes)
            sb_write_source(text, SB_STALL_COLUMN, item->key.site);
        told += item->count;
    }
    write_more(text, sb_minus_or_zero(fault->operations, told), "operation", "in flight");
    sb_write_remark(text, 0,
                    "That is as of the last poll, so any may be the cause. CUDA_LAUNCH_BLOCKING=1 "
                    "leaves only one.");
}

static void write_fault(struct sb_text *text, const struct sb_fault *fault)
{
    size_t count = fault->in_flight.count;
    sb_write_sentence(text, sb_fault_sentence(&text->phrases, text->result, fault));
    if (count > 1)
        write_in_flight(text, fault);
    else if (count)
        sb_write_source(text, SB_STALL_COLUMN, fault->in_flight.items->key.site);
    if (fault->call)
        sb_write_remark(text, 0,
                        SB_PHRASE(text, "The first call to return the error was %s %s.",
                                  sb_call_phrase(fault->call, fault->via),
                                  sb_at(&text->phrases, fault->site)));
}

void sb_write_faults(struct sb_text *text)
{
    size_t count = text->result->faults.count;
    size_t named = sb_how_many_to_name(text, count, FAULTS_NAMED);
    for (size_t i = 0; i < named; i++)
        write_fault(text, &text->result->faults.items[i]);
    write_more(text, count - named, "fault", "seen");
}

size_t sb_wait_speaks_for(const struct sb_text *text, const struct sb_waiting *waiting)
{
    return text->options.all ? 1 : sb_like_waits(text->result, waiting);
}

static void write_wait_details(struct sb_text *text, const struct sb_waiting *waiting)
{
    sb_write_source(text, SB_STALL_COLUMN, waiting->site);
    if (waiting->has_on && waiting->on.site != waiting->site)
        sb_write_source(text, SB_STALL_COLUMN, waiting->on.site);
    SB_EACH (running, text->result->running) {
        if (!sb_awaits(waiting, running))
            continue;
        sb_write_remark(text, SB_STALL_COLUMN,
                        SB_PHRASE(text, "That had run for %s%s.", sb_duration(running->for_ns).text,
                                  sb_queue_phrase(&text->phrases, running->queued)));
        break;
    }
}

static void write_waits(struct sb_text *text)
{
    size_t lines = 0;
    size_t told = 0;
    SB_EACH (waiting, text->result->waiting) {
        size_t threads = lines < text->layout.waiting ? sb_wait_speaks_for(text, waiting) : 0;
        if (!threads)
            continue;
        sb_write_sentence(text,
                          sb_wait_sentence(&text->phrases, text->result, waiting, threads - 1));
        if (lines++ < text->layout.detailed_causes)
            write_wait_details(text, waiting);
        told += threads;
    }
    write_more(text, text->result->waiting.count - told, "thread", "in a CUDA call");
}

size_t sb_away_speaks_for(const struct sb_text *text, const struct sb_away *away)
{
    if (text->options.all)
        return 1;
    size_t count = 0;
    SB_EACH (other, text->result->away) {
        bool is_alike = other->site == away->site && other->kind == away->kind;
        if (is_alike && other < away)
            return 0;
        count += is_alike;
    }
    return count;
}

/* Returns whether there was any. */
static bool write_stuck(struct sb_text *text)
{
    size_t lines = 0;
    size_t untold = 0;
    SB_EACH (away, text->result->away) {
        size_t threads = sb_is_stuck(text->result, away) ? sb_away_speaks_for(text, away) : 0;
        if (!threads || lines >= text->layout.waiting) {
            untold += threads;
            continue;
        }
        sb_write_sentence(text, sb_away_sentence(&text->phrases, text->result, away));
        if (lines++ < text->layout.detailed_causes)
            sb_write_source(text, SB_STALL_COLUMN, away->site);
        write_more(text, threads - 1, "thread", "at that line");
    }
    write_more(text, untold, "thread", "outside CUDA");
    return lines;
}

static void write_running(struct sb_text *text)
{
    size_t count = 0;
    SB_EACH (running, text->result->running) {
        if (!sb_is_still_running(text->result, running) || count++ >= text->layout.waiting)
            continue;
        sb_write_sentence(text, sb_running_sentence(&text->phrases, text->result, running));
        if (count <= text->layout.detailed_causes)
            sb_write_source(text, SB_STALL_COLUMN, running->key.site);
    }
    write_more(text, sb_minus_or_zero(count, text->layout.waiting), "operation", "running");
}

void sb_write_unfinished(struct sb_text *text)
{
    sb_write_faults(text);
    sb_write_missing(text);
    /* The waits on each rank only follow from that. */
    const struct sb_missing *missing = text->result->missing.items;
    if (text->result->missing.count && sb_missing_is_telling(missing) && !missing->finished &&
        !text->options.all) {
        sb_page_gap(&text->page);
        return;
    }
    write_waits(text);
    write_running(text);
    if (write_stuck(text) || sb_has_unfinished(text->result) || text->result->missing.count)
        sb_page_gap(&text->page);
}

void sb_write_verdict(struct sb_text *text)
{
    const struct sb_verdict *verdict = &text->result->verdict;
    for (size_t i = 0; i < verdict->sentence_count; i++)
        sb_write_sentence(text, verdict->sentences[i]);
    if (verdict->sentence_count)
        sb_page_gap(&text->page);
}
