/* The account of the whole run, and the sentence that sets the stalls against it. */
#include "report/text/text.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

#define KINDS_IN_SENTENCE 3
#define MINOR_KIND_FRACTION 0.05

struct candidate {
    size_t process;
    const struct sb_thread_totals *thread;
};

/* Start-up would favour whichever thread happened to come first. */
static uint64_t stalled_ns(const struct sb_thread_totals *thread)
{
    return thread->total_ns - thread->by_kind_ns[SB_CAUSE_STARTUP];
}

const struct sb_thread_totals *sb_busiest_thread(const struct sb_process *process)
{
    const struct sb_thread_totals *busiest = NULL;
    SB_EACH (thread, process->threads)
        if (!thread->background && thread->calls &&
            (!busiest || stalled_ns(thread) > stalled_ns(busiest)))
            busiest = thread;
    return busiest;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = sb_order(stalled_ns(b->thread), stalled_ns(a->thread));
    return order ? order : sb_order(a->process, b->process);
}

/* A kind that hardly counts is not worth a second line. */
static void add_kinds(struct sb_text *text, const struct sb_thread_totals *thread)
{
    size_t limit = text->options.all ? SB_CAUSE_KIND_COUNT : KINDS_IN_SENTENCE;
    const char *words =
        SB_PHRASE(text, " waited %s.", sb_kinds_phrase(&text->phrases, thread->by_kind_ns, limit));
    if (!text->options.all && sb_page_column(&text->page) + strlen(words) > SB_PAGE_COLUMNS) {
        uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT] = {0};
        for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++)
            if ((double)thread->by_kind_ns[kind] > MINOR_KIND_FRACTION * (double)stalled_ns(thread))
                by_kind_ns[kind] = thread->by_kind_ns[kind];
        words = SB_PHRASE(text, " waited %s.", sb_kinds_phrase(&text->phrases, by_kind_ns, limit));
    }
    sb_page_add(&text->page, SB_PLAIN, "%s", words);
}

/* The totals must be about the thread that the verdict is about. */
static const struct sb_thread_totals *thread_to_tell(const struct sb_entry *main_entry,
                                                     const struct sb_result *result, size_t process)
{
    const struct sb_stall_thread *most = NULL;
    for (size_t i = 0; main_entry && i < main_entry->largest->threads.count; i++) {
        const struct sb_stall_thread *thread = &main_entry->largest->threads.items[i];
        if (thread->process == process && (!most || thread->total_ns > most->total_ns))
            most = thread;
    }
    SB_EACH (thread, result->processes.items[process].threads)
        if (most && thread->tid == most->tid && !thread->background && thread->calls)
            return thread;
    return sb_busiest_thread(&result->processes.items[process]);
}

struct sb_typical sb_typical_thread(const struct sb_text *text)
{
    const struct sb_result *result = text->result;
    const struct sb_entry *main_entry = sb_main_entry(&text->entries);
    bool job = false;
    SB_EACH (process, result->processes)
        job |= process->rank >= 0;
    SB_LIST(struct candidate) candidates = {0};
    SB_EACH (process, result->processes) {
        const struct sb_thread_totals *thread =
            thread_to_tell(main_entry, result, (size_t)(process - result->processes.items));
        if (thread && (!job || process->rank >= 0))
            *SB_APPEND(candidates) =
                (struct candidate){(size_t)(process - result->processes.items), thread};
    }
    if (candidates.count == 0)
        return (struct sb_typical){0};
    SB_SORT(candidates, compare_candidates);

    /* Ranks do like work, so the middle one stands for them. Other processes need not. */
    struct candidate chosen = candidates.items[job ? (candidates.count - 1) / 2 : 0];
    free(candidates.items);
    return (struct sb_typical){chosen.process, chosen.thread, candidates.count, job};
}

static void write_account(struct sb_text *text, const struct sb_typical *chosen)
{
    const struct sb_process *process = &text->result->processes.items[chosen->process];
    bool is_part = process->covered_ns < process->wall_ns;
    const char *whose = is_part ? "the chosen" : "the run's";
    if (chosen->candidates > 1)
        whose = SB_PHRASE(text, "%s's%s",
                          sb_process_phrase(&text->phrases, text->result, chosen->process),
                          is_part ? " chosen" : "");
    sb_page_add(&text->page, SB_PLAIN, "Of %s %s: %s.", whose,
                sb_duration(process->covered_ns).text,
                sb_account_phrase(&text->phrases, process->account, text->options.all));
    sb_page_wrap(&text->page, 0);
}

void sb_write_totals(struct sb_text *text)
{
    struct sb_typical chosen = sb_typical_thread(text);
    if (!chosen.thread)
        return;
    const struct sb_process *process = &text->result->processes.items[chosen.process];
    struct sb_page *page = &text->page;
    if (process->account && process->covered_ns) {
        write_account(text, &chosen);
        sb_page_add(page, SB_PLAIN, "In that time, ");
    } else {
        sb_page_add(page, SB_PLAIN, "Of %s%s, ",
                    process->covered_ns < process->wall_ns ? "the chosen " : "",
                    sb_duration(process->covered_ns).text);
    }
    if (chosen.candidates > 1)
        sb_page_add(page, SB_PLAIN, "%s, the %s of %s,",
                    sb_process_phrase(&text->phrases, text->result, chosen.process),
                    chosen.job ? "median" : "most stalled", sb_number(chosen.candidates).text);
    else
        sb_page_add(
            page, SB_PLAIN, "%s",
            sb_thread_phrase(&text->phrases, text->result, chosen.process, chosen.thread->tid));
    add_kinds(text, chosen.thread);
    if (chosen.candidates > 1)
        sb_page_add(page, SB_PLAIN, " The times below are sums over all %s.",
                    chosen.job ? "ranks" : "processes");
    sb_page_wrap(page, 0);
    sb_page_gap(page);
}
