/* The tables of ranges, threads and idle time. */
#include "report/text/text.h"
#include "support/times.h"

#include <stdlib.h>

#define KINDS_IN_ROW 3
#define STALLS_IN_RANGE 3

static void write_title(struct sb_text *text, const char *title)
{
    sb_page_add(&text->page, SB_STRONG, "%s", title);
    sb_page_wrap(&text->page, 0);
}

static void write_totals_row(struct sb_text *text, const char *name, uint64_t calls,
                             uint64_t total_ns, const uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT])
{
    sb_start_row(text, SB_STALL_COLUMN, SB_PLAIN, total_ns);
    sb_page_add(&text->page, SB_STRONG, "%s", name);
    sb_page_add(&text->page, SB_PLAIN, ", %s call%s: %s", sb_number(calls).text, sb_plural(calls),
                sb_kinds_phrase(&text->phrases, by_kind_ns,
                                text->options.all ? SB_CAUSE_KIND_COUNT : KINDS_IN_ROW));
    sb_page_wrap(&text->page, SB_STALL_COLUMN + 2);
}

struct range_part {
    const struct sb_entry *entry;
    uint64_t ns;
};

static int compare_parts(const void *left, const void *right)
{
    const struct range_part *a = left, *b = right;
    int order = sb_order(b->ns, a->ns);
    return order ? order : sb_order((uintptr_t)a->entry, (uintptr_t)b->entry);
}

static void write_stalls_in_range(struct sb_text *text, const char *name)
{
    SB_LIST(struct range_part) parts = {0};
    SB_EACH (entry, text->entries.list) {
        uint64_t ns = 0;
        SB_EACH (stall, entry->stalls)
            SB_EACH (range, (*stall)->ranges)
                ns += range->name == name ? range->total_ns : 0;
        if (ns)
            *SB_APPEND(parts) = (struct range_part){entry, ns};
    }
    SB_SORT(parts, compare_parts);
    for (size_t i = 0; i < parts.count && (text->options.all || i < STALLS_IN_RANGE); i++) {
        sb_start_row(text, SB_CAUSE_COLUMN, SB_PLAIN, parts.items[i].ns);
        sb_add_call(text, SB_PLAIN, parts.items[i].entry->largest);
        sb_page_wrap(&text->page, SB_CAUSE_COLUMN + 2);
    }
    free(parts.items);
}

void sb_write_ranges(struct sb_text *text)
{
    if (text->options.grouping != SB_GROUP_BY_RANGE)
        return;
    write_title(text, text->result->ranges.count
                          ? "By NVTX range, each without the ranges inside it:"
                          : "No CUDA call was made inside an NVTX range.");
    SB_EACH (range, text->result->ranges) {
        if ((size_t)(range - text->result->ranges.items) >= text->layout.table_rows) {
            text->left_out.table_rows++;
            continue;
        }
        write_totals_row(text, range->name ? range->name : "(no range)", range->calls,
                         range->total_ns, range->by_kind_ns);
        write_stalls_in_range(text, range->name);
    }
    sb_page_gap(&text->page);
}

void sb_write_threads(struct sb_text *text)
{
    if (!text->options.threads)
        return;
    write_title(text, "By thread:");
    size_t rows = 0;
    for (size_t process = 0; process < text->result->processes.count; process++) {
        SB_EACH (thread, text->result->processes.items[process].threads) {
            if (rows++ >= text->layout.table_rows) {
                text->left_out.table_rows++;
                continue;
            }
            const char *name = SB_PHRASE(
                text, "%s%s", sb_thread_phrase(&text->phrases, text->result, process, thread->tid),
                thread->background ? ", which only polls" : "");
            write_totals_row(text, name, thread->calls, thread->total_ns, thread->by_kind_ns);
        }
    }
    sb_page_gap(&text->page);
}

void sb_write_idle(struct sb_text *text)
{
    const struct sb_result *result = text->result;
    bool is_wanted = result->gpu_starved && !text->idle.list.count;
    size_t limit = text->options.all ? SIZE_MAX : is_wanted ? text->layout.causes : 0;
    if (result->idle.count == 0 || limit == 0)
        return;
    write_title(text, "The GPU was idle:");
    for (size_t i = 0; i < result->idle.count && i < limit; i++) {
        const struct sb_idle *idle = &result->idle.items[i];
        sb_start_row(text, SB_STALL_COLUMN, SB_PLAIN, idle->ns);
        sb_page_add(&text->page, SB_PLAIN, "from %s ", sb_call_phrase(idle->after_call, NULL));
        sb_page_add(&text->page, SB_PLACE, "%s", sb_at(&text->phrases, idle->after));
        sb_page_add(&text->page, SB_PLAIN, " until the work enqueued ");
        sb_page_add(&text->page, SB_PLACE, "%s", sb_at(&text->phrases, idle->until));
        sb_page_add(&text->page, SB_PLAIN, ", %s time%s", sb_number(idle->count).text,
                    sb_plural(idle->count));
        sb_page_wrap(&text->page, SB_STALL_COLUMN + 2);
    }
    sb_page_gap(&text->page);
}
