/* What must be said even before the verdict: a shared GPU, and calls that never returned. */
#include "report/text/phrases.h"

#include <ctype.h>

#define SHARERS_NAMED 4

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

/* In a hung job most ranks stand at one line, and the few that do not are the news. */
static bool wait_alike(const struct sb_waiting *a, const struct sb_waiting *b)
{
    return a->call == b->call && a->site == b->site && a->has_on == b->has_on &&
           (!a->has_on || (a->on.name == b->on.name && a->on.site == b->on.site));
}

static void write_wait(struct sb_text *text, const struct sb_waiting *waiting, size_t others)
{
    struct sb_page *page = &text->page;
    const char *who = sb_thread_phrase(text, waiting->process, waiting->tid);
    sb_page_add(page, SB_STRONG, "%c%s", toupper((unsigned char)who[0]), who + 1);
    if (others)
        sb_page_add(page, SB_STRONG, ", like %zu other%s,", others, sb_plural(others));
    sb_page_add(page, SB_STRONG, " was still in %s %s after %s",
                sb_call_phrase(waiting->call, waiting->via), sb_at(text, waiting->site),
                sb_duration(waiting->for_ns).text);
    if (waiting->has_on) {
        sb_page_add(page, SB_STRONG, ", waiting for ");
        sb_page_add(page, SB_CULPRIT, "%s", sb_cause_phrase(text, &waiting->on));
        if (waiting->on.site)
            sb_page_add(page, SB_STRONG, ", %s", sb_launch_phrase(text, &waiting->on));
    }
    sb_page_add(page, SB_STRONG, ".");
    sb_page_end_headline(page);
}

void sb_write_waiting(struct sb_text *text)
{
    const struct sb_waiting *all = text->result->waiting.items;
    size_t count = text->result->waiting.count;
    size_t lines = 0;
    size_t told = 0;
    for (size_t i = 0; i < count && lines < text->layout.waiting; i++) {
        size_t first = 0;
        while (!wait_alike(&all[first], &all[i]))
            first++;
        if (first < i && !text->options.all)
            continue;
        size_t others = 0;
        for (size_t later = i + 1; later < count && !text->options.all; later++)
            others += wait_alike(&all[i], &all[later]);
        write_wait(text, &all[i], others);
        if (lines++ < text->layout.detailed_causes) {
            sb_write_source(text, SB_STALL_COLUMN, all[i].site);
            if (all[i].has_on && all[i].on.site != all[i].site)
                sb_write_source(text, SB_STALL_COLUMN, all[i].on.site);
        }
        told += 1 + others;
    }
    if (told < count) {
        sb_page_add(&text->page, SB_PLAIN, "%zu more thread%s in a CUDA call.", count - told,
                    count - told == 1 ? " was" : "s were");
        sb_page_wrap(&text->page, 0);
    }
    if (count)
        sb_page_gap(&text->page);
}
