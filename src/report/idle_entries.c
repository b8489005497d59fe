#include "report/idle_entries.h"

#include "support/index.h"
#include "support/times.h"

#include <stdlib.h>

static int compare_rows(const void *left, const void *right)
{
    const struct sb_idle_row *a = left, *b = right;
    if (a->cause->ns != b->cause->ns)
        return sb_order(b->cause->ns, a->cause->ns);
    return a->line != b->line ? sb_order(SB_WORD(a->line), SB_WORD(b->line))
                              : sb_order(SB_WORD(a->cause), SB_WORD(b->cause));
}

static int compare_entries(const void *left, const void *right)
{
    const struct sb_idle_entry *a = left, *b = right;
    int order = sb_order(b->ns, a->ns);
    return order ? order : sb_order(SB_WORD(a->largest), SB_WORD(b->largest));
}

struct sb_idle_entries sb_make_idle_entries(const struct sb_result *result)
{
    struct sb_idle_entries entries = {0};
    struct sb_index index = {0};
    SB_EACH (line, result->idle_by_line) {
        if (!line->total_ns)
            continue;
        const struct sb_site *site = line->outer ? line->outer : line->site;
        struct sb_idle_entry *entry = SB_ITEM_FOR(
            &index, SB_KEY(SB_WORD(site), line->activity, SB_WORD(line->after)), entries.list);
        if (!entry->largest || line->total_ns > entry->largest->total_ns)
            entry->largest = line;
        entry->site = site;
        entry->ns += line->total_ns;
        entry->gaps = sb_max(entry->gaps, line->gaps);
        SB_EACH (cause, line->causes) {
            entry->by_kind_ns[cause->kind] += cause->ns;
            entry->steady_ns += cause->steady_ns;
            *SB_APPEND(entry->rows) = (struct sb_idle_row){line, cause};
        }
    }
    sb_index_clear(&index);
    SB_EACH (entry, entries.list)
        SB_SORT(entry->rows, compare_rows);
    SB_SORT(entries.list, compare_entries);
    return entries;
}

void sb_idle_entries_free(struct sb_idle_entries *entries)
{
    SB_EACH (entry, entries->list)
        free(entry->rows.items);
    free(entries->list.items);
}

enum sb_host_kind sb_main_host_kind(const struct sb_idle_entry *entry)
{
    enum sb_host_kind most = SB_HOST_UNKNOWN;
    for (enum sb_host_kind kind = 0; kind < SB_HOST_KIND_COUNT; kind++)
        if (entry->by_kind_ns[kind] > entry->by_kind_ns[most])
            most = kind;
    return most;
}

sb_inner_lines sb_idle_inner_lines(const struct sb_idle_entry *entry)
{
    sb_inner_lines lines = {0};
    SB_EACH (row, entry->rows)
        if (row->cause == row->line->causes.items && row->line->site == entry->site)
            sb_add_inner_lines(&lines, &row->line->inner_lines);
    sb_rank_inner_lines(&lines);
    return lines;
}

bool sb_sum_accounts(const struct sb_result *result, struct sb_account *sum)
{
    *sum = (struct sb_account){0};
    SB_EACH (process, result->processes) {
        const struct sb_account *account = process->account;
        if (!account)
            return false;
        sum->before_ns += account->before_ns;
        sum->startup_ns += account->startup_ns;
        sum->gpu_busy_ns += account->gpu_busy_ns;
        sum->gpu_idle_ns += account->gpu_idle_ns;
        sum->after_ns += account->after_ns;
    }
    return result->processes.count > 0;
}
