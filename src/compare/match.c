/* Within a function, an edit mostly keeps calls in order, so the two lists of calls are aligned as
 * two texts would be. Later rounds pair what was reordered, and then what was renamed. */
#include "compare/match.h"

#include "support/index.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

#define MOST_ALIGNED_PAIRS (4U << 20)

/* What each likeness adds to a pair. One that agrees in its text or its kernel outweighs two that
 * merely share a call's name, and the place among neighbours outweighs the bare line number. */
enum weight {
    SAME_CALL = 10,
    SAME_TEXT = 160,
    MOVED_WITH_CALLS = 100,
    SAME_AWAITED = 60,
    MAYBE_SAME_AWAITED = 30,
    SAME_COUNT = 12,
    SAME_SIZE = 12,
    SAME_RANGE = 12,
    SAME_NEIGHBOUR = 6,
    SAME_POSITION = 5,
    SAME_TIME = 4,
};

enum round {
    IN_ORDER,
    REORDERED,
    REWIRED, /* it now waits for what another call did */
    RENAMED,
};

typedef SB_LIST(struct sb_place *) row;

struct group {
    row before;
    row after;
    enum round round;
};

/* Places in another file or function need more in common than the name of a call. */
static bool can_pair(const struct sb_place *a, const struct sb_place *b)
{
    if (a->name != b->name || (a->directions && b->directions && !(a->directions & b->directions)))
        return false;
    if (a->path == b->path && a->function == b->function)
        return true;
    return (a->text && a->text == b->text) ||
           (a->awaited == b->awaited && (a->awaited || a->entry->count == b->entry->count));
}

/* Both have the same call next to them, as many lines away. Index -1 wraps around, out of range. */
static bool have_like_neighbours(const struct group *group, size_t i, size_t j, size_t step)
{
    if (i + step >= group->before.count || j + step >= group->after.count)
        return false;
    struct sb_place *const *a = group->before.items, *const *b = group->after.items;
    return a[i + step]->name == b[j + step]->name &&
           a[i + step]->position - a[i]->position == b[j + step]->position - b[j]->position;
}

/* Any line may have been sampled in one run alone, so standing in one function is not enough. */
static uint32_t idle_likeness(const struct sb_place *a, const struct sb_place *b)
{
    if (a->name != b->name)
        return 0;
    uint32_t score = a->text && a->text == b->text ? SAME_TEXT : 0;
    score += a->awaited && a->awaited == b->awaited ? SAME_AWAITED : 0;
    if (a->path != b->path || a->function != b->function)
        return score;
    score += a->idle->largest->activity ? SAME_CALL : 0;
    if (b->position == a->moved_positions[0] || b->position == a->moved_positions[1])
        score += MOVED_WITH_CALLS;
    uint64_t a_ns = a->idle->ns, b_ns = b->idle->ns;
    if (sb_main_host_kind(a->idle) == sb_main_host_kind(b->idle) &&
        sb_min(a_ns, b_ns) >= sb_max(a_ns, b_ns) / 2)
        score += SAME_TIME;
    return score;
}

/* 0 if they cannot be one site. */
static uint32_t likeness(const struct group *group, size_t i, size_t j)
{
    const struct sb_place *a = group->before.items[i], *b = group->after.items[j];
    if (a->idle)
        return idle_likeness(a, b);
    bool is_rewired = a->awaited != b->awaited && a->shared_awaited && b->shared_awaited &&
                      (!a->text || a->text != b->text);
    if (!can_pair(a, b) || (is_rewired && group->round < REWIRED))
        return 0;
    uint32_t score = SAME_CALL;
    score += a->text && a->text == b->text ? SAME_TEXT : 0;
    if (a->awaited && a->awaited == b->awaited)
        score += SAME_AWAITED;
    else if (!a->awaited || !b->awaited) /* a sync need not wait in every run */
        score += MAYBE_SAME_AWAITED;
    score += a->entry->count == b->entry->count ? SAME_COUNT : 0;
    score += a->bytes_per_copy && a->bytes_per_copy == b->bytes_per_copy ? SAME_SIZE : 0;
    score += a->range && a->range == b->range ? SAME_RANGE : 0;
    score += a->launch_distance && a->launch_distance == b->launch_distance ? SAME_NEIGHBOUR : 0;
    score += have_like_neighbours(group, i, j, 1) ? SAME_NEIGHBOUR : 0;
    score += have_like_neighbours(group, i, j, SIZE_MAX) ? SAME_NEIGHBOUR : 0;
    score += a->position == b->position ? SAME_POSITION : 0;
    uint64_t a_ns = a->entry->ns, b_ns = b->entry->ns;
    return score + (sb_min(a_ns, b_ns) >= sb_max(a_ns, b_ns) / 2 ? SAME_TIME : 0);
}

static void pair(struct sb_place *a, struct sb_place *b)
{
    a->partner = b;
    b->partner = a;
}

/* best[i][j] is the most that the places from i on and from j on can score, kept in order. */
static void align(const struct group *group)
{
    size_t rows = group->before.count, columns = group->after.count, width = columns + 1;
    uint32_t *best = sb_allocate((rows + 1) * width * sizeof *best);
    for (size_t i = rows; i-- > 0;) {
        for (size_t j = columns; j-- > 0;) {
            uint32_t *cell = &best[i * width + j];
            *cell = (uint32_t)sb_max(likeness(group, i, j) + cell[width + 1],
                                     sb_max(cell[1], cell[width]));
        }
    }
    for (size_t i = 0, j = 0; i < rows && j < columns;) {
        const uint32_t *cell = &best[i * width + j];
        uint32_t score = likeness(group, i, j);
        if (score && *cell == score + cell[width + 1])
            pair(group->before.items[i++], group->after.items[j++]);
        else if (*cell == cell[width])
            i++;
        else
            j++;
    }
    free(best);
}

static int by_position(const void *left, const void *right)
{
    const struct sb_place *a = *(struct sb_place *const *)left;
    const struct sb_place *b = *(struct sb_place *const *)right;
    if (a->path != b->path)
        return strcmp(a->path, b->path);
    return a->position != b->position ? sb_order(a->position, b->position)
                                      : strcmp(a->name, b->name);
}

static void match_group(struct group *group)
{
    SB_SORT(group->before, by_position);
    SB_SORT(group->after, by_position);
    if (group->before.count * group->after.count <= MOST_ALIGNED_PAIRS) {
        align(group);
        return;
    }
    /* Thousands of calls in one function: wait until they are split by name, then go by order. */
    size_t count = group->round == IN_ORDER ? 0 : sb_min(group->before.count, group->after.count);
    for (size_t i = 0; i < count; i++)
        if (likeness(group, i, i))
            pair(group->before.items[i], group->after.items[i]);
}

/* A file or function that only one run has may be one that only the other has, renamed. */
static struct sb_key group_key(const struct sb_place *place, enum round round)
{
    bool any_function = round == RENAMED && !place->shared_function;
    bool any_path = round == RENAMED ? !any_function || !place->shared_path : !place->shared_path;
    return (struct sb_key){{
        any_path ? 0 : SB_WORD(place->path),
        any_function ? 0 : SB_WORD(place->function),
        round == IN_ORDER ? 0 : SB_WORD(place->name),
    }};
}

static void match_round(struct sb_sides *sides, enum round round)
{
    SB_LIST(struct group) groups = {0};
    struct sb_index index = {0};
    const struct sb_side *both[] = {&sides->before, &sides->after};
    for (size_t side = 0; side < SB_LENGTH(both); side++) {
        SB_EACH (place, both[side]->places) {
            if (place->partner)
                continue;
            struct sb_key key = group_key(place, round);
            struct group *group = SB_ITEM_FOR(&index, &key, groups);
            row *members = side ? &group->after : &group->before;
            *SB_APPEND(*members) = place;
        }
    }
    SB_EACH (group, groups) {
        group->round = round;
        match_group(group);
        free(group->before.items);
        free(group->after.items);
    }
    free(groups.items);
    sb_index_clear(&index);
}

static struct sb_sides match(struct sb_sides sides)
{
    /* A round pairs one chain of calls that kept their order, so a shuffle takes several. */
    static const enum round rounds[] = {IN_ORDER, REORDERED, REORDERED, REORDERED,
                                        REWIRED,  REWIRED,   RENAMED,   RENAMED};
    for (size_t i = 0; i < SB_LENGTH(rounds); i++)
        match_round(&sides, rounds[i]);
    return sides;
}

struct sb_sides sb_match_places(const struct sb_result *before, const struct sb_result *after)
{
    return match(sb_describe_places(before, after));
}

struct sb_sides sb_match_idle_places(const struct sb_sides *stalls)
{
    return match(sb_describe_idle_places(stalls));
}
