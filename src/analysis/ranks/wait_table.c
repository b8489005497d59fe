/* Lays the ranks' waits out by rank and by step. */
#include "analysis/ranks/ranks.h"
#include "support/times.h"

#include <stdlib.h>

#define MAX_ROWS 64
#define MAX_COLUMNS 128

/* `count` steps or operations from `first` on, and when one rank went through them. */
struct stretch {
    uint64_t first;
    uint64_t count;
    uint64_t from_at_ns;
    uint64_t end_at_ns;
};

struct line {
    uint32_t rank;
    int32_t reported;
    SB_LIST(struct stretch) stretches;
};

struct table {
    const struct sb_job_ranks *job;
    struct sb_rank_waits *out;
    SB_LIST(struct line) lines;
    uint64_t first;
    uint64_t end;
    uint64_t width;
    uint64_t *lead_ns; /* of each cell's waited_for over the rest, as in a majority vote */
};

static void take_steps(struct line *line, const struct sb_process_steps *steps)
{
    SB_EACH (point, steps->series)
        *SB_APPEND(line->stretches) = (struct stretch){point->index, point->count, point->at_ns,
                                                       point->at_ns + point->total_ns};
}

/* Of the communicator with most members, and then most operations. */
static void take_operations(struct line *line, const struct sb_rank_account *account)
{
    const struct sb_series *best = NULL;
    SB_EACH (series, account->series) {
        uint32_t size = sb_nccl_has_peer(series->kind) ? 1 : series->size;
        uint32_t best_size = !best ? 0 : sb_nccl_has_peer(best->kind) ? 1 : best->size;
        if (series->buckets.list.count > 1 &&
            (size > best_size || (best && size == best_size && series->entered > best->entered)))
            best = series;
    }
    for (size_t i = 0; best && i < best->buckets.list.count; i++) {
        const struct sb_bucket *bucket = &best->buckets.list.items[i];
        if (bucket->count)
            *SB_APPEND(line->stretches) = (struct stretch){
                sb_minus_or_zero((best->buckets.first + i) << best->buckets.shift, 1),
                bucket->count, sb_minus_or_zero(bucket->end_at_ns, bucket->period_ns),
                bucket->end_at_ns};
    }
}

static int by_rank(const void *left, const void *right)
{
    const struct line *a = left;
    const struct line *b = right;
    return a->reported != b->reported ? sb_compare_ranks(&a->reported, &b->reported)
                                      : sb_order(a->rank, b->rank);
}

static void find_lines(struct table *table)
{
    const struct sb_result *result = table->job->result;
    const struct sb_process_steps **steps = sb_allocate(result->processes.count * sizeof(void *));
    for (size_t i = 0; result->steps && i < result->steps->processes.count; i++)
        steps[result->steps->processes.items[i].process] = &result->steps->processes.items[i];
    table->out->by_steps = true;
    for (uint32_t i = 0; i < table->job->ranks.count; i++) {
        const struct sb_job_rank *rank = &table->job->ranks.items[i];
        bool has_operations = false;
        SB_EACH (series, rank->account->series)
            has_operations |= series->buckets.list.count > 1;
        if (!has_operations)
            continue;
        *SB_APPEND(table->lines) = (struct line){.rank = i, .reported = rank->rank};
        const struct sb_process_steps *own = steps[rank->account->process];
        /* Ranks whose loops differ, as a pipeline's stages do, have no steps in common. */
        table->out->by_steps &=
            own && own->count + 1 >= result->steps->count && own->count <= result->steps->count + 1;
    }
    SB_SORT(table->lines, by_rank);
    table->first = SB_NEVER;
    SB_EACH (line, table->lines) {
        const struct sb_rank_account *account = table->job->ranks.items[line->rank].account;
        if (table->out->by_steps)
            take_steps(line, steps[account->process]);
        else
            take_operations(line, account);
        SB_EACH (stretch, line->stretches) {
            table->first = sb_min(table->first, stretch->first);
            table->end = sb_max(table->end, stretch->first + stretch->count);
        }
    }
    free((void *)steps);
}

/* The first of the line's stretches that is not over before a time; NULL if there is none. */
static const struct stretch *stretch_at(const struct line *line, uint64_t at_ns)
{
    size_t low = 0;
    for (size_t high = line->stretches.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (line->stretches.items[middle].end_at_ns < at_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low < line->stretches.count ? &line->stretches.items[low] : NULL;
}

static size_t column_at(const struct table *table, const struct line *line, uint64_t at_ns)
{
    const struct stretch *stretch = stretch_at(line, at_ns);
    if (!stretch)
        return table->out->columns.count - 1;
    uint64_t part = sb_scale(sb_minus_or_zero(at_ns, stretch->from_at_ns), stretch->count,
                             stretch->end_at_ns - stretch->from_at_ns + 1);
    return sb_min((stretch->first + part - table->first) / table->width,
                  table->out->columns.count - 1);
}

static void add_to_cell(struct table *table, size_t number, uint64_t ns, int32_t culprit)
{
    struct sb_wait_cell *cell = &table->out->cells.items[number];
    cell->wait_ns += ns;
    if (culprit == cell->waited_for) {
        table->lead_ns[number] += ns;
    } else if (ns > table->lead_ns[number]) {
        cell->waited_for = culprit;
        table->lead_ns[number] = ns - table->lead_ns[number];
    } else {
        table->lead_ns[number] -= ns;
    }
}

/* A wait lies at its round's end, unless the round is a wide bucket. */
static void add_line(struct table *table, const struct sb_chains *chains, const struct line *line,
                     size_t row)
{
    SB_EACH (wait, chains->waits[line->rank]) {
        const struct sb_waited_round *round = &chains->rounds.items[wait->round];
        bool is_wide = table->job->groups.items[round->group].members.items->series->buckets.shift;
        size_t last =
            column_at(table, line, wait->end_at_ns - sb_min(wait->ns / 2, wait->end_at_ns));
        size_t first = is_wide ? sb_min(column_at(table, line, wait->from_at_ns + 1), last) : last;
        int32_t culprit =
            round->culprit == SB_NO_RANK ? -1 : table->job->ranks.items[round->culprit].rank;
        for (size_t column = first; column <= last; column++)
            add_to_cell(table, row * table->out->columns.count + column,
                        wait->ns / (last - first + 1), culprit);
    }
}

static void make_columns(struct table *table)
{
    table->width = (table->end - table->first - 1) / MAX_COLUMNS + 1;
    for (uint64_t first = table->first;
         table->out->columns.count < MAX_COLUMNS && first < table->end; first += table->width) {
        struct sb_wait_column column = {first, sb_min(table->width, table->end - first), 0};
        SB_EACH (stretch, table->lines.items->stretches)
            column.ns += sb_scale(stretch->end_at_ns - stretch->from_at_ns,
                                  sb_overlap(first, first + column.count, stretch->first,
                                             stretch->first + stretch->count),
                                  stretch->count);
        *SB_APPEND(table->out->columns) = column;
    }
}

static void fill(struct table *table, const struct sb_chains *chains)
{
    struct sb_rank_waits *out = table->out;
    make_columns(table);
    size_t height = (table->lines.count - 1) / MAX_ROWS + 1;
    table->lead_ns = sb_allocate(MAX_ROWS * out->columns.count * sizeof *table->lead_ns);
    for (size_t first = 0; first < table->lines.count; first += height) {
        size_t end = sb_min(first + height, table->lines.count);
        for (size_t i = 0; i < out->columns.count; i++)
            SB_APPEND(out->cells)->waited_for = -1;
        for (size_t i = first; i < end; i++)
            add_line(table, chains, &table->lines.items[i], out->rows.count);
        for (size_t i = out->cells.count - out->columns.count; i < out->cells.count; i++)
            out->cells.items[i].wait_ns /= sb_max(end - first, 1);
        *SB_APPEND(out->rows) = (struct sb_wait_row){table->lines.items[first].reported,
                                                     table->lines.items[end - 1].reported};
    }
    free(table->lead_ns);
}

void sb_tabulate_waits(const struct sb_job_ranks *job, const struct sb_chains *chains)
{
    struct table table = {job, .out = sb_allocate(sizeof *table.out)};
    *SB_APPEND(job->result->allocations) = table.out;
    find_lines(&table);
    if (table.lines.count > 1 && table.end > table.first) {
        fill(&table, chains);
        job->result->rank_waits = table.out;
    }
    SB_EACH (line, table.lines)
        free(line->stretches.items);
    free(table.lines.items);
}
