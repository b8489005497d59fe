#include "analysis/ranges/selection.h"

#include "result/range_pattern.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

/* A name can be a path itself, and each of its parts has a place. */
#define PLACES_IN_NAME (SB_MAX_RANGE_NAME_BYTES + 1)

/* Beyond this many that no call has come to pass, times are joined. */
#define MAX_TIMES 262144

typedef SB_LIST(uint64_t) place_list;

struct sb_selected_thread {
    place_list *places; /* for each wanted name, those of the open ranges that have it, in order */
    size_t wanted_count;
    /* A thread is inside only while the process is not, so their times add up. */
    bool is_inside;
    uint64_t since_ns;
    uint64_t ns;
    uint64_t activity; /* grows with each entry and each selected call; thread 0's with anyone's */
};

void sb_range_selection_open(struct sb_range_selection *selection, const char *wanted,
                             uint64_t from_ns, uint64_t to_ns)
{
    *selection = (struct sb_range_selection){.from_ns = from_ns, .to_ns = to_ns};
    for (; wanted; wanted = sb_range_path_rest(wanted))
        *SB_APPEND(selection->wanted) = wanted;
    (void)SB_APPEND(selection->threads);
}

static size_t first_after(const place_list *places, uint64_t place)
{
    size_t low = 0;
    for (size_t high = places->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (places->items[middle] <= place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* How many of the wanted names are open once the thread's ranges are added to `found` outer ones.
 */
static size_t count_found(struct sb_range_selection *selection, uint32_t id, size_t found)
{
    const struct sb_selected_thread *thread = SB_ITEM_AT(selection->threads, id);
    for (uint64_t place = 0; thread->wanted_count && found < selection->wanted.count; found++) {
        const place_list *places = &thread->places[found];
        size_t next = first_after(places, place);
        if (next == places->count)
            break;
        place = places->items[next];
    }
    return found;
}

static void note_activity(struct sb_range_selection *selection, uint32_t id)
{
    selection->threads.items[id].activity++;
    selection->threads.items[0].activity++;
}

void sb_range_selection_add_time(struct sb_range_selection *selection, uint64_t from_ns,
                                 uint64_t to_ns)
{
    while (selection->times.count > selection->times_passed) {
        const struct sb_selected_time *last = &selection->times.items[selection->times.count - 1];
        if (last->to_ns < from_ns && selection->times.count < MAX_TIMES)
            break;
        from_ns = sb_min(from_ns, last->from_ns);
        to_ns = sb_max(to_ns, last->to_ns);
        selection->times.count--;
    }
    *SB_APPEND(selection->times) = (struct sb_selected_time){from_ns, to_ns};
}

struct sb_selected_time sb_range_selection_next_time(struct sb_range_selection *selection,
                                                     uint64_t after_ns)
{
    struct sb_selected_time *times = selection->times.items;
    size_t *passed = &selection->times_passed;
    while (*passed < selection->times.count && times[*passed].to_ns <= after_ns)
        ++*passed;
    if (*passed > selection->times.count / 2) {
        selection->times.count -= *passed;
        memmove(times, times + *passed, selection->times.count * sizeof *times);
        *passed = 0;
    }
    return *passed < selection->times.count ? times[*passed]
                                            : (struct sb_selected_time){SB_NEVER, SB_NEVER};
}

static void update(struct sb_range_selection *selection, uint32_t id, uint64_t at_ns)
{
    size_t outer = id ? count_found(selection, 0, 0) : 0;
    bool is_inside = outer < selection->wanted.count &&
                     count_found(selection, id, outer) == selection->wanted.count;
    struct sb_selected_thread *thread = &selection->threads.items[id];
    if (is_inside == thread->is_inside)
        return;
    if (is_inside)
        note_activity(selection, id);
    else
        thread->ns += sb_overlap(thread->since_ns, at_ns, selection->from_ns, selection->to_ns);
    if (is_inside && !selection->inside_count++) {
        sb_range_selection_add_time(selection, at_ns, SB_NEVER);
    } else if (!is_inside && !--selection->inside_count) {
        struct sb_selected_time *last = &selection->times.items[selection->times.count - 1];
        last->to_ns = sb_max(at_ns, last->from_ns);
    }
    thread->is_inside = is_inside;
    thread->since_ns = sb_max(thread->since_ns, at_ns);
}

static void take_change(struct sb_range_selection *selection, uint32_t id, uint64_t at_ns)
{
    update(selection, id, at_ns);
    if (!id)
        SB_EACH (involved, selection->involved)
            update(selection, *involved, at_ns);
}

static bool add_places(struct sb_range_selection *selection, struct sb_selected_thread *thread,
                       const struct sb_open_range *range)
{
    bool is_wanted = false;
    uint64_t place = range->place;
    for (const char *name = range->name; name; name = sb_range_path_rest(name), place++) {
        for (size_t i = 0; i < selection->wanted.count; i++) {
            if (!sb_range_name_matches(selection->wanted.items[i], name))
                continue;
            if (!thread->places)
                thread->places = sb_allocate(selection->wanted.count * sizeof *thread->places);
            *SB_APPEND(thread->places[i]) = place;
            is_wanted = true;
        }
    }
    return is_wanted;
}

void sb_range_selection_begin(struct sb_range_selection *selection, struct sb_open_range *range)
{
    uint32_t id = (uint32_t)range->key.thread;
    struct sb_selected_thread *thread = SB_ITEM_AT(selection->threads, id);
    range->place = selection->last_place += PLACES_IN_NAME;
    range->mark = thread->activity;
    range->is_wanted = *range->name && add_places(selection, thread, range);
    if (!range->is_wanted)
        return;
    if (!thread->wanted_count++ && id)
        *SB_APPEND(selection->involved) = id;
    take_change(selection, id, range->begin_ns);
}

static void remove_places(place_list *places, uint64_t first_place)
{
    size_t from = first_after(places, first_place - 1);
    size_t to = first_after(places, first_place + PLACES_IN_NAME - 1);
    if (from < to)
        memmove(places->items + from, places->items + to,
                (places->count - to) * sizeof *places->items);
    places->count -= to - from;
}

bool sb_range_selection_end(struct sb_range_selection *selection, const struct sb_open_range *range,
                            uint64_t end_ns)
{
    uint32_t id = (uint32_t)range->key.thread;
    struct sb_selected_thread *thread = &selection->threads.items[id];
    bool was_in_play = thread->is_inside || selection->threads.items[0].is_inside ||
                       thread->activity != range->mark;
    if (!range->is_wanted)
        return was_in_play;
    for (size_t i = 0; i < selection->wanted.count; i++)
        remove_places(&thread->places[i], range->place);
    if (!--thread->wanted_count)
        SB_EACH (involved, selection->involved)
            if (*involved == id)
                *involved = selection->involved.items[--selection->involved.count];
    take_change(selection, id, end_ns);
    return was_in_play;
}

bool sb_range_selection_take_call(struct sb_range_selection *selection, uint32_t thread,
                                  uint32_t served)
{
    size_t found = count_found(selection, 0, 0);
    if (served)
        found = count_found(selection, served, found);
    if (count_found(selection, thread, found) < selection->wanted.count)
        return false;
    note_activity(selection, thread);
    note_activity(selection, served);
    return true;
}

uint64_t sb_range_selection_ns(const struct sb_range_selection *selection)
{
    uint64_t longest_ns = 0;
    for (size_t id = 1; id < selection->threads.count; id++)
        longest_ns = sb_max(longest_ns, selection->threads.items[id].ns);
    return selection->threads.items[0].ns + longest_ns;
}

void sb_range_selection_free(struct sb_range_selection *selection)
{
    SB_EACH (thread, selection->threads) {
        for (size_t i = 0; thread->places && i < selection->wanted.count; i++)
            free(thread->places[i].items);
        free(thread->places);
    }
    free(selection->threads.items);
    free(selection->involved.items);
    free(selection->times.items);
    free((void *)selection->wanted.items);
}
