#include "analysis/idle/longest_gaps.h"

#include "support/times.h"

#include <stdlib.h>
#include <string.h>

#define GAPS_KEPT 5
#define MOST_STRETCHES 32

static bool are_alike(const struct sb_gap_stretch *a, const struct sb_gap_stretch *b)
{
    return a->tid == b->tid && a->site == b->site && a->after == b->after &&
           a->holder == b->holder && a->activity == b->activity && a->kind == b->kind;
}

/* Joins the two neighbours that are shortest together, which changes the picture least. */
static void make_room(struct sb_long_gap *gap)
{
    struct sb_gap_stretch *items = gap->stretches.items;
    size_t count = gap->stretches.count;
    size_t best = 0;
    for (size_t i = 1; i + 1 < count; i++)
        if (items[i].ns + items[i + 1].ns < items[best].ns + items[best + 1].ns)
            best = i;
    const struct sb_gap_stretch *first = &items[best], *second = first + 1;
    struct sb_gap_stretch joined = first->lead_ns >= second->lead_ns ? *first : *second;
    uint64_t lesser_ns = sb_min(first->lead_ns, second->lead_ns);
    joined.lead_ns =
        are_alike(first, second) ? joined.lead_ns + lesser_ns : joined.lead_ns - lesser_ns;
    joined.at_ns = first->at_ns;
    joined.ns = first->ns + second->ns;
    joined.mixed = first->mixed || second->mixed || !are_alike(first, second);
    items[best] = joined;
    memmove(&items[best + 1], &items[best + 2], (count - best - 2) * sizeof *items);
    gap->stretches.count--;
}

void sb_add_to_gap(const struct sb_input *input, struct sb_long_gap *gap,
                   const struct sb_host_stretch *stretch)
{
    struct sb_gap_stretch next = {
        .tid = input->definitions->threads.items[stretch->thread].tid,
        .at_ns = sb_minus_or_zero(stretch->from_ns, input->process->start_ns),
        .ns = stretch->to_ns - stretch->from_ns,
        .lead_ns = stretch->to_ns - stretch->from_ns,
        .site = stretch->site,
        .after = stretch->after,
        .holder = stretch->holder,
        .activity = stretch->activity,
        .kind = stretch->kind,
    };
    if (!gap->stretches.count || next.at_ns != gap->at_ns + gap->ns) {
        sb_end_gap(input->result, gap);
        *gap = (struct sb_long_gap){.process = input->process_index, .at_ns = next.at_ns};
    }
    gap->ns += next.ns;
    size_t count = gap->stretches.count;
    if (count && are_alike(&gap->stretches.items[count - 1], &next)) {
        gap->stretches.items[count - 1].ns += next.ns;
        gap->stretches.items[count - 1].lead_ns += next.ns;
        return;
    }
    if (count == MOST_STRETCHES)
        make_room(gap);
    *SB_APPEND(gap->stretches) = next;
}

void sb_end_gap(struct sb_result *result, struct sb_long_gap *gap)
{
    struct sb_long_gap shortest = *gap;
    SB_EACH (kept, result->longest_gaps) {
        if (gap->ns <= kept->ns)
            continue;
        struct sb_long_gap displaced = *kept;
        *kept = shortest;
        shortest = displaced;
    }
    if (shortest.ns && result->longest_gaps.count < GAPS_KEPT)
        *SB_APPEND(result->longest_gaps) = shortest;
    else
        free(shortest.stretches.items);
    *gap = (struct sb_long_gap){0};
}
