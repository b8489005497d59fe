/* The view of a running job: rows rather than sentences, so that it can be read as it changes. */
#include "report/live.h"

#include "report/text/opening.h"
#include "report/text/text.h"
#include "support/times.h"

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

static void write_waits(struct sb_text *text, size_t limit)
{
    size_t rows = 0;
    size_t told = 0;
    write_heading(text, "Waiting now", !text->result->waiting.count);
    SB_EACH (waiting, text->result->waiting) {
        size_t threads = rows < limit ? sb_wait_speaks_for(text, waiting) : 0;
        if (threads)
            write_wait(text, waiting, threads - 1);
        rows += threads > 0;
        told += threads;
    }
    end_section(text, text->result->waiting.count - told);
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

static void write_stalls(struct sb_text *text, uint64_t last_ns)
{
    struct sb_page *page = &text->page;
    text->entries = sb_make_entries(text->result, false);
    const struct sb_entry *largest = sb_main_entry(&text->entries);
    write_heading(
        text, SB_PHRASE(text, "Largest stalls of the last %s on record", sb_duration(last_ns).text),
        !largest);
    SB_EACH (entry, text->entries.list)
        if (largest && entry->ns > largest->ns / STALL_WORTH_A_ROW && !entry->largest->background &&
            page->line_count + 1 + CAUSES_SHOWN <= page->line_limit)
            write_stall(text, entry);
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
    if (result->faults.count)
        sb_page_gap(&text.page);
    write_waits(&text, rows);
    write_running(&text, rows);
    if (options->last_ns)
        write_stalls(&text, options->last_ns);
    sb_text_free(&text);
}
