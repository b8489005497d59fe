#include "analysis/idle/lines.h"

#include "support/times.h"

#include <stdlib.h>

/* One stack's time of one kind. */
struct sb_idle_tally {
    struct sb_host_stretch what;
    size_t line;
    uint64_t ns;
};

struct sb_line_tally {
    uint64_t gaps;
    uint64_t last_gap;
    bool is_merged;
};

static struct sb_key line_key(const struct sb_host_stretch *stretch)
{
    return *SB_KEY(SB_WORD(stretch->site), SB_WORD(stretch->after), SB_WORD(stretch->outer),
                   stretch->activity);
}

void sb_tally_idle(struct sb_idle_tallies *tallies, const struct sb_host_stretch *stretch,
                   uint64_t gap)
{
    struct sb_idle_tally *tally =
        SB_ITEM_FOR(&tallies->index,
                    SB_KEY(SB_WORD(stretch->site), SB_WORD(stretch->after),
                           SB_WORD(stretch->holder), stretch->stack, stretch->kind),
                    tallies->all);
    if (!tally->what.site) {
        struct sb_key key = line_key(stretch);
        const struct sb_line_tally *line = SB_ITEM_FOR(&tallies->line_index, &key, tallies->lines);
        tally->what = *stretch;
        tally->line = (size_t)(line - tallies->lines.items);
    }
    struct sb_line_tally *line = &tallies->lines.items[tally->line];
    line->gaps += line->last_gap != gap;
    line->last_gap = gap;
    tally->ns += stretch->idle_ns;
    tallies->total_ns += stretch->idle_ns;
}

static void add_cause(struct sb_idle_line *line, const struct sb_host_stretch *what, uint64_t ns)
{
    line->total_ns += ns;
    SB_EACH (cause, line->causes) {
        if (cause->kind == what->kind && cause->site == what->holder) {
            cause->ns += ns;
            return;
        }
    }
    *SB_APPEND(line->causes) =
        (struct sb_idle_cause){.kind = what->kind, .ns = ns, .site = what->holder};
}

static void merge(const struct sb_idle_tally *tally, struct sb_line_tally *counts, uint64_t ns,
                  struct sb_idle_lines *lines, struct sb_input *input)
{
    const struct sb_host_stretch *what = &tally->what;
    struct sb_key key = line_key(what);
    struct sb_idle_line *line = SB_ITEM_FOR(&lines->index, &key, input->result->idle_by_line);
    size_t number = (size_t)(line - input->result->idle_by_line.items);
    uint64_t *typical_ns = SB_ITEM_AT(lines->typical_ns, number);
    if (ns > *typical_ns) {
        *typical_ns = ns;
        line->site = what->site;
        line->after = what->after;
        line->outer = what->outer;
        line->activity = what->activity;
        line->via = what->via;
        if (what->stack)
            sb_name_stack(input, what->stack, &line->stack, &line->stack_depth);
    }
    if (!counts->is_merged) {
        counts->is_merged = true;
        line->gaps += counts->gaps;
        line->process_count++;
    }
    add_cause(line, what, ns);
    sb_add_inner_line(&line->inner_lines, (struct sb_inner_line){what->inner, what->inner_via, ns});
}

void sb_merge_idle_tallies(struct sb_idle_tallies *tallies, uint64_t total_ns,
                           struct sb_idle_lines *lines, struct sb_input *input)
{
    uint64_t left_ns = tallies->total_ns;
    SB_EACH (tally, tallies->all) {
        uint64_t ns = sb_scale(tally->ns, total_ns, left_ns);
        left_ns -= tally->ns;
        total_ns -= ns;
        if (ns)
            merge(tally, &tallies->lines.items[tally->line], ns, lines, input);
    }
    free(tallies->all.items);
    free(tallies->lines.items);
    sb_index_clear(&tallies->index);
    sb_index_clear(&tallies->line_index);
}

static int by_cause(const void *left, const void *right)
{
    const struct sb_idle_cause *a = left, *b = right;
    return a->ns != b->ns ? sb_order(b->ns, a->ns) : sb_order(a->kind, b->kind);
}

static int by_line(const void *left, const void *right)
{
    const struct sb_idle_line *a = left, *b = right;
    return a->total_ns != b->total_ns ? sb_order(b->total_ns, a->total_ns)
                                      : sb_order(a->site->line, b->site->line);
}

static int by_absence(const void *left, const void *right)
{
    const struct sb_away *a = left, *b = right;
    return a->for_ns != b->for_ns ? sb_order(b->for_ns, a->for_ns)
                                  : sb_order(a->process, b->process);
}

void sb_rank_idle_lines(struct sb_result *result)
{
    if (!result->has_idle_by_line) {
        SB_EACH (line, result->idle_by_line) {
            free(line->causes.items);
            free(line->inner_lines.items);
        }
        result->idle_by_line.count = 0;
    }
    SB_EACH (line, result->idle_by_line) {
        SB_SORT(line->causes, by_cause);
        sb_rank_inner_lines(&line->inner_lines);
    }
    SB_SORT(result->idle_by_line, by_line);
    SB_SORT(result->away, by_absence);
}

void sb_idle_lines_free(struct sb_idle_lines *lines)
{
    free(lines->typical_ns.items);
    sb_index_clear(&lines->index);
}
