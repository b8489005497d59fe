#include "analysis/idle/habits.h"

#include <stdlib.h>

#define MAX_HABITS 65536
#define MAX_WAYS 16

/* On each side of an interlude, and how many of all those must be from others like it. */
#define NEARBY_SAMPLES 8
#define FEWEST_NEARBY 4
#define SHORTEST_FOR_NEARBY_NS (250 * SB_US)
#define GOLDEN_TURN 40503

struct way {
    struct sb_look look;
    double weight;
    double owed_ns;
};

struct sb_habit {
    SB_LIST(struct way) ways;
    double weight;
    uint16_t turn;
};

/* Lengths of one class agree to within a factor of four. A rare pause between the same two calls
 * thus says nothing about the usual gap. */
static uint64_t length_class(const struct sb_interlude *interlude)
{
    return (uint64_t)(64 - __builtin_clzll((interlude->to_ns - interlude->from_ns) | 1)) / 2;
}

static struct sb_key key_of(struct sb_input *input, const struct sb_interlude *interlude)
{
    struct sb_origin before = sb_name_origin(input, interlude->stack_before);
    struct sb_origin after = sb_name_origin(input, interlude->stack_after);
    return *SB_KEY(SB_WORD(before.site), SB_WORD(before.inner), SB_WORD(after.site),
                   SB_WORD(after.inner), length_class(interlude));
}

static bool is_alike(struct sb_input *input, const struct sb_look *a, const struct sb_look *b)
{
    if (a->kind != b->kind || a->holder_stack != b->holder_stack)
        return false;
    struct sb_origin one = sb_name_origin(input, a->stack);
    struct sb_origin other = sb_name_origin(input, b->stack);
    return one.site == other.site && one.inner == other.inner && one.activity == other.activity;
}

static void add_way(struct sb_habit *habit, struct sb_input *input, const struct sb_look *look,
                    double weight)
{
    struct way *found = NULL;
    struct way *least = habit->ways.items;
    SB_EACH (way, habit->ways) {
        found = is_alike(input, &way->look, look) ? way : found;
        least = way->weight < least->weight ? way : least;
    }
    if (!found) {
        found = habit->ways.count < MAX_WAYS ? SB_APPEND(habit->ways) : least;
        habit->weight -= found->weight;
        *found = (struct way){.look = *look};
    }
    found->weight += weight;
    habit->weight += weight;
    found->look.descheduled +=
        (look->descheduled - found->look.descheduled) * (float)(weight / found->weight);
}

void sb_learn_habit(struct sb_habits *habits, struct sb_input *input,
                    const struct sb_interlude *interlude, struct sb_held_sample *samples,
                    size_t count)
{
    size_t idle_count = 0;
    for (size_t i = 0; i < count; i++)
        idle_count += !samples[i].gpu_busy;
    struct sb_key key = key_of(input, interlude);
    size_t number = 0;
    if (!idle_count ||
        (habits->all.count == MAX_HABITS && !sb_index_find(&habits->index, &key, &number)))
        return;
    struct sb_habit *habit = SB_ITEM_FOR(&habits->index, &key, habits->all);
    for (size_t i = 0; i < count; i++) {
        if (samples[i].gpu_busy)
            continue;
        add_way(habit, input, &samples[i].look, 1 / (double)idle_count);
        samples[i].habit = (uint32_t)(habit - habits->all.items) + 1;
    }
}

/* A program's phases may do different things between the same two lines, and be sampled at
 * different rates. So where samples often hit such an interlude, those around it speak for it. */
static bool recall_nearby(struct sb_habit *habit, uint32_t number,
                          const struct sb_sampled_thread *thread, uint64_t at_ns,
                          struct sb_look *look)
{
    const struct sb_held_sample *alike[2 * NEARBY_SAMPLES];
    size_t count = 0;
    size_t middle = sb_first_sample_from(thread, at_ns);
    size_t end = sb_min(middle + NEARBY_SAMPLES, thread->samples.count);
    for (size_t i = sb_minus_or_zero(middle, NEARBY_SAMPLES); i < end; i++)
        if (thread->samples.items[i].habit == number + 1)
            alike[count++] = &thread->samples.items[i];
    if (count < FEWEST_NEARBY)
        return false;
    habit->turn += GOLDEN_TURN;
    *look = alike[habit->turn * count >> 16]->look;
    return true;
}

bool sb_recall_habit(struct sb_habits *habits, struct sb_input *input,
                     const struct sb_sampled_thread *thread, const struct sb_interlude *interlude,
                     uint64_t ns, struct sb_look *look)
{
    struct sb_key key = key_of(input, interlude);
    size_t number = 0;
    if (!sb_index_find(&habits->index, &key, &number))
        return false;
    struct sb_habit *habit = &habits->all.items[number];
    if (interlude->to_ns - interlude->from_ns >= SHORTEST_FOR_NEARBY_NS &&
        recall_nearby(habit, (uint32_t)number, thread, interlude->from_ns, look))
        return true;
    struct way *chosen = habit->ways.items;
    SB_EACH (way, habit->ways)
        way->owed_ns += (double)ns * way->weight / habit->weight;
    SB_EACH (way, habit->ways)
        chosen = way->owed_ns > chosen->owed_ns ? way : chosen;
    chosen->owed_ns -= (double)ns;
    *look = chosen->look;
    return true;
}

void sb_habits_free(struct sb_habits *habits)
{
    SB_EACH (habit, habits->all)
        free(habit->ways.items);
    free(habits->all.items);
    sb_index_clear(&habits->index);
}
