/* The view of a running job: rows rather than sentences, so that it can be read as it changes. */
#include "report/live.h"

#include "report/text/opening.h"
#include "report/text/ranking.h"
#include "support/times.h"

#include <stdlib.h>

#define FEWEST_COLUMNS 40
#define CAUSES_SHOWN 2
#define STALL_WORTH_A_ROW 1000 /* one part in this many of the largest */
#define SHARE_WORTH_A_ROW 20   /* one part in this many */

static void write_heading(struct sb_text *text, const char *heading, bool is_empty)
{
    sb_page_add(&text->page, SB_STRONG, "%s", heading);
    if (is_empty)
        sb_page_add(&text->page, SB_PLAIN, ": none");
    sb_page_clip(&text->page);
}

static void end_section(struct sb_text *text, size_t left_out)
{
    if (left_out)
        sb_write_remark(text, SB_STALL_COLUMN, SB_PHRASE(text, "and %zu more", left_out));
    sb_page_gap(&text->page);
}

static void write_wait(struct sb_text *text, const struct sb_waiting *waiting, size_t others)
{
    struct sb_page *page = &text->page;
    sb_start_row(text, SB_STALL_COLUMN, SB_STRONG, waiting->for_ns);
    sb_page_add(page, SB_PLAIN, "%s",
                sb_thread_phrase(&text->phrases, text->result, waiting->process, waiting->tid));
    if (others)
        sb_page_add(page, SB_PLAIN, " and %zu other%s", others, sb_plural(others));
    sb_page_add(page, SB_PLAIN, " %s %s ", waiting->polling ? "since first polling with" : "in",
                sb_call_phrase(waiting->call, waiting->via));
    sb_page_add(page, SB_PLACE, "%s", sb_at(&text->phrases, waiting->site));
    sb_page_clip(page);
    if (!waiting->has_on)
        return;
    sb_page_add(page, SB_PLAIN, "%*sfor ", SB_STALL_COLUMN, "");
    sb_add_operation(text, SB_PLAIN, &waiting->on);
    sb_page_clip(page);
}

static void write_away(struct sb_text *text, const struct sb_away *away, size_t others)
{
    struct sb_page *page = &text->page;
    sb_start_row(text, SB_STALL_COLUMN, SB_STRONG, away->for_ns);
    sb_page_add(page, SB_PLAIN, "%s",
                sb_thread_phrase(&text->phrases, text->result, away->process, away->tid));
    if (others)
        sb_page_add(page, SB_PLAIN, " and %zu other%s", others, sb_plural(others));
    sb_page_add(page, SB_PLAIN, " outside CUDA %s", away->is_last_call ? "since its call " : "");
    sb_page_add(page, SB_PLACE, "%s", sb_at(&text->phrases, away->site));
    sb_page_clip(page);
    sb_page_add(page, SB_CULPRIT, "%*s%s", SB_STALL_COLUMN, "",
                sb_host_doing_phrase(&text->phrases, away->activity, away->kind, away->via));
    sb_page_add(page, SB_PLAIN, ", with the GPU idle");
    sb_page_clip(page);
}

/* A rank outside CUDA may be what all the others wait for, so they do not take its row. */
static size_t write_all_away(struct sb_text *text, size_t limit)
{
    size_t rows = 0;
    size_t told = 0;
    SB_EACH (away, text->result->away) {
        size_t threads = rows < limit ? sb_away_speaks_for(text, away) : 0;
        if (threads)
            write_away(text, away, threads - 1);
        rows += threads > 0;
        told += threads;
    }
    return told;
}

static void write_waits(struct sb_text *text, size_t limit)
{
    size_t rows = 0;
    size_t told = 0;
    size_t count = text->result->waiting.count + text->result->away.count;
    write_heading(text, "Waiting now", !count);
    SB_EACH (waiting, text->result->waiting) {
        size_t threads = rows < limit ? sb_wait_speaks_for(text, waiting) : 0;
        if (threads)
            write_wait(text, waiting, threads - 1);
        rows += threads > 0;
        told += threads;
    }
    told += write_all_away(text, sb_max(limit - rows, 1));
    end_section(text, count - told);
}

static void write_running(struct sb_text *text, size_t limit)
{
    size_t count = text->result->running.count;
    write_heading(text, "On the GPU now", !count);
    for (size_t i = 0; i < count && i < limit; i++) {
        const struct sb_running *running = &text->result->running.items[i];
        sb_start_row(text, SB_STALL_COLUMN, SB_STRONG, running->for_ns);
        if (text->result->processes.count > 1)
            sb_page_add(&text->page, SB_PLAIN,
                        "%s: ", sb_process_phrase(&text->phrases, text->result, running->process));
        sb_add_operation(text, SB_PLAIN, &running->key);
        if (running->queued)
            sb_page_add(&text->page, SB_PLAIN, "; %s queued", sb_number(running->queued).text);
        sb_page_clip(&text->page);
    }
    end_section(text, sb_minus_or_zero(count, limit));
}

static void write_stall(struct sb_text *text, const struct sb_entry *entry)
{
    struct sb_page *page = &text->page;
    const struct sb_stall *stall = entry->largest;
    sb_start_row(text, SB_STALL_COLUMN, SB_STRONG, entry->ns);
    sb_add_call(text, SB_PLAIN, stall);
    sb_page_add(page, SB_PLAIN, ", %s call%s", sb_number(entry->count).text,
                sb_plural(entry->count));
    sb_page_clip(page);
    size_t shown = 0;
    SB_EACH (cause, stall->causes) {
        struct sb_cause_key key = sb_key_in_entry(entry, cause);
        if (!sb_cause_is_awaited(key.kind) || cause->ns < entry->ns / SHARE_WORTH_A_ROW ||
            shown++ >= CAUSES_SHOWN)
            continue;
        sb_start_row(text, SB_CAUSE_COLUMN, SB_PLAIN, cause->ns);
        sb_add_operation(text, SB_PLAIN, &key);
        sb_page_clip(page);
    }
}

static void write_account(struct sb_text *text)
{
    struct sb_account sum;
    if (!sb_sum_accounts(text->result, &sum) || !(sum.gpu_busy_ns + sum.gpu_idle_ns))
        return;
    sb_page_add(&text->page, SB_PLAIN, "Lately%s: %s",
                text->result->processes.count > 1 ? ", summed over the processes" : "",
                sb_account_phrase(&text->phrases, &sum, false));
    sb_page_clip(&text->page);
}

/* The steps are those of the time that the result covers. */
static void write_step_time(struct sb_text *text)
{
    const struct sb_steps *steps = text->result->steps;
    if (!steps || !steps->last_ns)
        return;
    struct sb_page *page = &text->page;
    sb_page_add(page, SB_STRONG, "Last step: %s", sb_duration(steps->last_ns).text);
    uint64_t steady = sb_minus_or_zero(steps->count, steps->warmup_count);
    if (steady > 1)
        sb_page_add(page, SB_PLAIN, "; of the last %s, median %s, 99th percentile %s",
                    sb_number(steady).text, sb_duration(steps->median_ns).text,
                    sb_duration(steps->p99_ns).text);
    if (steps->slow_count)
        sb_page_add(page, SB_CULPRIT, ", %s slow", sb_number(steps->slow_count).text);
    sb_page_clip(page);
}

static void write_stalls(struct sb_text *text, uint64_t last_ns)
{
    struct sb_page *page = &text->page;
    text->entries = sb_make_entries(text->result, false);
    text->idle = sb_make_idle_entries(text->result);
    sb_ranking ranking = sb_rank_entries(text);
    uint64_t largest_ns = 0;
    SB_EACH (item, ranking)
        if (item->idle || sb_is_stall(item->stall))
            largest_ns = sb_max(largest_ns, item->ns);
    write_step_time(text);
    write_account(text);
    write_heading(text,
                  SB_PHRASE(text, "Largest stalls%s of the last %s on record",
                            text->idle.list.count ? " and idle time" : "",
                            sb_duration(last_ns).text),
                  !largest_ns);
    SB_EACH (item, ranking) {
        if (item->ns <= largest_ns / STALL_WORTH_A_ROW ||
            page->line_count + 1 + CAUSES_SHOWN > page->line_limit)
            continue;
        if (item->idle) {
            sb_add_brief_idle(text, item->idle, SB_PLAIN);
            sb_page_clip(page);
        } else if (sb_is_stall(item->stall)) {
            write_stall(text, item->stall);
        }
    }
    free(ranking.items);
}

void sb_report_live(const struct sb_result *result, const struct sb_live_options *options,
                    FILE *out)
{
    struct sb_text text = {
        .result = result,
        .page = {.out = out,
                 .colour = options->colour,
                 .columns = options->columns ? sb_max(options->columns, FEWEST_COLUMNS) : 0,
                 .line_limit = options->lines,
                 .paragraph_limit = SIZE_MAX},
    };
    /* A wait takes two lines, and the stalls should keep a third of the screen. */
    size_t rows = sb_max(options->lines / 7, 1);
    sb_write_faults(&text);
    text.layout.waiting = rows;
    text.layout.detailed_causes = 1;
    sb_write_missing(&text);
    if (result->faults.count || result->missing.count)
        sb_page_gap(&text.page);
    write_waits(&text, rows);
    write_running(&text, rows);
    if (options->last_ns)
        write_stalls(&text, options->last_ns);
    sb_text_free(&text);
}
