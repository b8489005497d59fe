/* What must be said even before the verdict: a shared GPU, a fault, and what never ended. */
#include "report/text/opening.h"

#include "report/text/phrases.h"
#include "support/times.h"

#include <ctype.h>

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

static void add_gpu(struct sb_text *text, size_t process)
{
    sb_page_add(&text->page, SB_STRONG, "The GPU");
    if (text->result->processes.count > 1)
        sb_page_add(&text->page, SB_STRONG, " of %s", sb_process_phrase(text, process));
}

void sb_add_operation(struct sb_text *text, enum sb_style style, const struct sb_cause_key *key)
{
    sb_page_add(&text->page, SB_CULPRIT, "%s", sb_cause_phrase(text, key));
    if (key->site)
        sb_page_add(&text->page, style, ", %s", sb_launch_phrase(text, key));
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
    struct sb_page *page = &text->page;
    size_t count = fault->in_flight.count;
    add_gpu(text, fault->process);
    sb_page_add(page, SB_STRONG, " faulted with %s ", fault->error);
    if (count > 1)
        sb_page_add(page, SB_STRONG, "while %s operations were in flight, the first being ",
                    sb_number(fault->operations).text);
    else
        sb_page_add(page, SB_STRONG, count ? "in " : "while no recorded work was in flight");
    if (count)
        sb_add_operation(text, SB_STRONG, &fault->in_flight.items->key);
    sb_page_add(page, SB_STRONG, ".");
    sb_page_end_headline(page);
    if (count > 1)
        write_in_flight(text, fault);
    else if (count)
        sb_write_source(text, SB_STALL_COLUMN, fault->in_flight.items->key.site);
    if (fault->call)
        sb_write_remark(text, 0,
                        SB_PHRASE(text, "The first call to return the error was %s %s.",
                                  sb_call_phrase(fault->call, fault->via),
                                  sb_at(text, fault->site)));
}

void sb_write_faults(struct sb_text *text)
{
    size_t count = text->result->faults.count;
    size_t named = sb_how_many_to_name(text, count, FAULTS_NAMED);
    for (size_t i = 0; i < named; i++)
        write_fault(text, &text->result->faults.items[i]);
    write_more(text, count - named, "fault", "seen");
}

static bool same_work(const struct sb_cause_key *a, const struct sb_cause_key *b)
{
    return a->name == b->name && a->site == b->site;
}

static bool wait_alike(const struct sb_waiting *a, const struct sb_waiting *b)
{
    return a->call == b->call && a->site == b->site && a->has_on == b->has_on &&
           (!a->has_on || same_work(&a->on, &b->on));
}

size_t sb_wait_speaks_for(const struct sb_text *text, const struct sb_waiting *waiting)
{
    if (text->options.all)
        return 1;
    size_t count = 0;
    SB_EACH (other, text->result->waiting) {
        if (other < waiting && wait_alike(other, waiting))
            return 0;
        count += wait_alike(other, waiting);
    }
    return count;
}

static bool awaits(const struct sb_waiting *waiting, const struct sb_running *running)
{
    return waiting->has_on && waiting->process == running->process &&
           same_work(&waiting->on, &running->key);
}

/* ", with 3 operations queued behind it", or nothing. */
static const char *queue_phrase(struct sb_text *text, uint64_t queued)
{
    return queued ? SB_PHRASE(text, ", with %s operation%s queued behind it",
                              sb_number(queued).text, sb_plural(queued))
                  : "";
}

static void write_wait(struct sb_text *text, const struct sb_waiting *waiting, size_t others)
{
    struct sb_page *page = &text->page;
    const char *who = sb_thread_phrase(text, waiting->process, waiting->tid);
    sb_page_add(page, SB_STRONG, "%c%s", toupper((unsigned char)who[0]), who + 1);
    if (others)
        sb_page_add(page, SB_STRONG, ", like %zu other%s,", others, sb_plural(others));
    sb_page_add(page, SB_STRONG,
                waiting->polling ? " began to poll with %s %s, %s before the end"
                                 : " was still in %s %s after %s",
                sb_call_phrase(waiting->call, waiting->via), sb_at(text, waiting->site),
                sb_duration(waiting->for_ns).text);
    if (waiting->has_on) {
        sb_page_add(page, SB_STRONG,
                    waiting->polling ? ", and never saw the end of " : ", waiting for ");
        sb_add_operation(text, SB_STRONG, &waiting->on);
    }
    sb_page_add(page, SB_STRONG, ".");
    sb_page_end_headline(page);
}

static void write_wait_details(struct sb_text *text, const struct sb_waiting *waiting)
{
    sb_write_source(text, SB_STALL_COLUMN, waiting->site);
    if (waiting->has_on && waiting->on.site != waiting->site)
        sb_write_source(text, SB_STALL_COLUMN, waiting->on.site);
    SB_EACH (running, text->result->running) {
        if (!awaits(waiting, running))
            continue;
        sb_write_remark(text, SB_STALL_COLUMN,
                        SB_PHRASE(text, "That had run for %s%s.", sb_duration(running->for_ns).text,
                                  queue_phrase(text, running->queued)));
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
        write_wait(text, waiting, threads - 1);
        if (lines++ < text->layout.detailed_causes)
            write_wait_details(text, waiting);
        told += threads;
    }
    write_more(text, text->result->waiting.count - told, "thread", "in a CUDA call");
}

/* Work that a program leaves behind at its exit only gets a hint. */
static bool is_news(const struct sb_result *result, const struct sb_running *running)
{
    SB_EACH (waiting, result->waiting)
        if (awaits(waiting, running))
            return false;
    return !result->processes.items[running->process].ended;
}

static void write_running(struct sb_text *text)
{
    struct sb_page *page = &text->page;
    size_t count = 0;
    SB_EACH (running, text->result->running) {
        if (!is_news(text->result, running) || count++ >= text->layout.waiting)
            continue;
        add_gpu(text, running->process);
        sb_page_add(page, SB_STRONG, " was still in ");
        sb_add_operation(text, SB_STRONG, &running->key);
        sb_page_add(page, SB_STRONG, ", after %s%s.", sb_duration(running->for_ns).text,
                    queue_phrase(text, running->queued));
        sb_page_end_headline(page);
        if (count <= text->layout.detailed_causes)
            sb_write_source(text, SB_STALL_COLUMN, running->key.site);
    }
    write_more(text, sb_minus_or_zero(count, text->layout.waiting), "operation", "running");
}

bool sb_has_unfinished(const struct sb_result *result)
{
    bool any = result->waiting.count || result->faults.count;
    SB_EACH (running, result->running)
        any |= !result->processes.items[running->process].ended;
    return any;
}

void sb_write_unfinished(struct sb_text *text)
{
    sb_write_faults(text);
    write_waits(text);
    write_running(text);
    if (sb_has_unfinished(text->result))
        sb_page_gap(&text->page);
}
