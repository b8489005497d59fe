#include "analysis/timeline/range_tracker.h"

#include "analysis/ranges/selection.h"
#include "result/range_pattern.h"

#include <stdlib.h>
#include <string.h>

/* Deeper than this, a thread has most likely not popped its ranges, and each label is shown once.
 */
#define MAX_TRUE_DEPTH 32
#define MAX_OPEN_LABELS 256

/* One time that a range was open. A format 1 recording has none. */
struct range_run {
    uint32_t thread;  /* 0 for a started range, which encloses every thread */
    uint32_t domain;  /* a thread's ranges nest within each; 0 is the default one */
    const char *name; /* as the program gave it; not interned */
    uint64_t begin_ns;
    uint64_t end_ns;
    bool has_ended;   /* otherwise end_ns is the recording's */
    bool is_selected; /* the filters leave some of it */
};

struct open_label {
    const char *label;
    size_t count;
};

/* Thread 0 is the process. */
struct thread {
    SB_LIST(struct open_label) labels; /* of its open ranges, oldest first */
    bool has_called;
    bool is_worker;
    uint64_t selected_ns; /* by its calls alone */
    uint64_t selected_until_ns;
};

/* Format 1's range, whose parents are in the definitions. */
struct defined_range {
    const char *label;
    const char *still_wanted;
};

struct sb_ranges {
    struct sb_input *input;
    struct sb_open_ranges open;
    struct sb_range_selection selection;
    SB_LIST(struct thread) threads;
    uint64_t generation; /* of the labels that the open ranges have */
    bool has_records;
    bool is_ending;
    /* A framework's worker, such as PyTorch's backward thread, works for this thread, and so is
     * taken to be in its ranges: in format 1, those of its latest call. */
    uint32_t served;
    uint32_t served_range;
    SB_LIST(struct defined_range) defined;
};

static struct thread *thread_of(struct sb_ranges *ranges, uint64_t id)
{
    return SB_ITEM_AT(ranges->threads, id);
}

static struct open_label *find_label(struct thread *thread, const char *label)
{
    SB_EACH (open, thread->labels)
        if (open->label == label)
            return open;
    return NULL;
}

static void open_label(struct sb_ranges *ranges, struct sb_open_range *range, const char *label)
{
    struct thread *thread = thread_of(ranges, range->key.thread);
    if (thread->labels.count >= MAX_OPEN_LABELS && !find_label(thread, label))
        label = sb_intern(&ranges->input->result->strings, SB_ANY_NAME);
    struct open_label *open = find_label(thread, label);
    open = open ? open : SB_APPEND(thread->labels);
    *open = (struct open_label){label, open->count + 1};
    range->label = label;
}

static void close_label(struct thread *thread, const char *label)
{
    struct open_label *open = find_label(thread, label);
    if (--open->count)
        return;
    size_t later = --thread->labels.count - (size_t)(open - thread->labels.items);
    memmove(open, open + 1, later * sizeof *open);
}

static void relabel(struct sb_ranges *ranges)
{
    ranges->generation = ranges->input->names.labels.generation;
    SB_EACH (thread, ranges->threads)
        thread->labels.count = 0;
    for (struct sb_open_range *range = ranges->open.table; range; range = range->hh.next)
        if (range->label)
            open_label(ranges, range,
                       sb_range_label_now(&ranges->input->names.labels, range->label));
}

static void tell_observer(struct sb_ranges *ranges, const struct range_run *run)
{
    const struct sb_observer *observer = ranges->input->options->observer;
    if (!observer || !observer->take_range || !run->is_selected)
        return;
    struct sb_seen_range seen = {
        .is_started = !run->thread,
        .thread = sb_seen_thread_of(ranges->input, run->thread),
        .domain = run->domain,
        .name = run->name,
        .begin_ns = sb_max(run->begin_ns, ranges->input->from_ns),
        .end_ns = sb_min(run->end_ns, ranges->input->to_ns),
        .whole_ns = run->end_ns - run->begin_ns,
        .has_ended = run->has_ended,
    };
    observer->take_range(observer->data, &seen);
}

static void take_out(void *data, const struct sb_open_range *range, uint64_t end_ns)
{
    struct sb_ranges *ranges = data;
    struct range_run run = {
        .thread = (uint32_t)range->key.thread,
        .domain = range->key.thread ? sb_range_domain(range->key.handle) : 0,
        .name = range->name,
        .begin_ns = sb_max(range->begin_ns, ranges->input->definitions->process.start_ns),
        .has_ended = end_ns,
    };
    run.end_ns = sb_max(end_ns ? end_ns : ranges->input->now_ns, run.begin_ns);
    bool is_in_play = !ranges->input->options->range ||
                      sb_range_selection_end(&ranges->selection, range, run.end_ns);
    run.is_selected =
        is_in_play && run.end_ns >= ranges->input->from_ns && run.begin_ns < ranges->input->to_ns;
    if (!range->label)
        return;
    close_label(thread_of(ranges, run.thread), range->label);
    if (run.has_ended || ranges->is_ending)
        tell_observer(ranges, &run);
}

struct sb_ranges *sb_ranges_begin(struct sb_input *input)
{
    struct sb_ranges *ranges = sb_allocate(sizeof *ranges);
    ranges->input = input;
    const char *wanted = ranges->input->options->range;
    ranges->open = (struct sb_open_ranges){.take_out = take_out, .data = ranges};
    /* A forked process has ranges that are older than itself. */
    sb_range_selection_open(&ranges->selection, wanted,
                            sb_max(ranges->input->from_ns, ranges->input->process->start_ns),
                            ranges->input->to_ns);
    *SB_APPEND(ranges->defined) = (struct defined_range){.still_wanted = wanted};
    return ranges;
}

static bool has_open_ranges(struct sb_ranges *ranges, uint32_t thread)
{
    return thread && thread_of(ranges, thread)->labels.count;
}

static void take_begin(struct sb_ranges *ranges, const struct sb_range_begin *begin)
{
    struct sb_open_range *range = sb_open_ranges_begin(&ranges->open, begin);
    ranges->has_records = true;
    if (ranges->input->options->range)
        sb_range_selection_begin(&ranges->selection, range);
    if (!*range->name)
        return;
    open_label(ranges, range, sb_range_labels_add(&ranges->input->names.labels, range->name));
    if (ranges->generation != ranges->input->names.labels.generation)
        relabel(ranges);

    /* It need not make a call of its own in the range that it hands work over in. */
    uint32_t id = begin->record.thread;
    const struct thread *thread = thread_of(ranges, id);
    bool is_main = ranges->input->definitions->threads.items[id].tid ==
                   ranges->input->definitions->process.pid;
    if (id && (thread->has_called || is_main) && !thread->is_worker &&
        !has_open_ranges(ranges, ranges->served))
        ranges->served = id;
}

void sb_ranges_take_record(struct sb_ranges *ranges, const union sb_record *record)
{
    if (record->header.type == SB_RECORD_RANGE_BEGIN)
        take_begin(ranges, &record->range_begin);
    else
        sb_open_ranges_end(&ranges->open, &record->range_end);
}

static void list_open(struct sb_ranges *ranges, uint32_t id, struct sb_label_list *list)
{
    struct sb_string_pool *strings = &ranges->input->result->strings;
    const struct sb_thread_ranges *open = SB_ITEM_AT(ranges->open.threads, id);
    if (!id || open->count > MAX_TRUE_DEPTH) {
        const struct thread *thread = thread_of(ranges, id);
        SB_EACH (label, thread->labels)
            sb_label_list_add(list, label->label, strings);
        return;
    }
    for (const struct sb_open_range *range = open->oldest; range; range = range->next)
        if (range->label)
            sb_label_list_add(list, range->label, strings);
}

/* This and the next list the ranges around a call, and return whether --range selects it. */
static bool list_by_records(struct sb_ranges *ranges, const struct sb_call_record *entry,
                            struct sb_label_list *list)
{
    bool is_worker = sb_name_origin(ranges->input, entry->stack).role;
    thread_of(ranges, entry->thread)->is_worker = is_worker;
    if (!is_worker && has_open_ranges(ranges, entry->thread))
        ranges->served = entry->thread;
    uint32_t served = is_worker && ranges->served != entry->thread ? ranges->served : 0;
    list_open(ranges, 0, list);
    if (served)
        list_open(ranges, served, list);
    list_open(ranges, entry->thread, list);
    return ranges->input->options->range &&
           sb_range_selection_take_call(&ranges->selection, entry->thread, served);
}

static bool list_by_definitions(struct sb_ranges *ranges, uint32_t range,
                                struct sb_label_list *list)
{
    const struct sb_range_record *records = ranges->input->definitions->ranges.items;
    /* A parent is defined before its children. */
    while (ranges->defined.count <= range) {
        const struct sb_range_record *record = &records[ranges->defined.count];
        const char *name = sb_string(ranges->input->definitions, record->name_string);
        const char *wanted = ranges->defined.items[record->parent].still_wanted;
        *SB_APPEND(ranges->defined) = (struct defined_range){
            name ? sb_range_labels_add(&ranges->input->names.labels, name) : NULL,
            sb_range_still_wanted(wanted, name)};
    }
    const char *innermost_first[SB_MAX_PATH_LABELS];
    size_t depth = 0;
    for (uint32_t id = range; id && depth < SB_MAX_PATH_LABELS; id = records[id].parent)
        innermost_first[depth++] = ranges->defined.items[id].label;
    while (depth--)
        if (innermost_first[depth])
            sb_label_list_add(
                list, sb_range_label_now(&ranges->input->names.labels, innermost_first[depth]),
                &ranges->input->result->strings);
    return ranges->input->options->range && !ranges->defined.items[range].still_wanted;
}

static uint32_t defined_range_of(struct sb_ranges *ranges, const struct sb_call_record *entry)
{
    if (entry->range || entry->thread == ranges->served) {
        ranges->served = entry->thread;
        ranges->served_range = entry->range;
    } else if (ranges->served_range && sb_name_origin(ranges->input, entry->stack).role) {
        return ranges->served_range;
    }
    return entry->range;
}

void sb_ranges_place_call(struct sb_ranges *ranges, struct sb_call *call)
{
    struct sb_call_record *entry = &call->entry;
    struct sb_label_list list;
    list.count = 0;
    bool is_selected = false;
    thread_of(ranges, entry->thread)->has_called = true;
    if (ranges->has_records)
        is_selected = list_by_records(ranges, entry, &list);
    else if ((call->defined_range = defined_range_of(ranges, entry)))
        is_selected = list_by_definitions(ranges, call->defined_range, &list);
    entry->range = sb_name_range_of_call(ranges->input, &list, is_selected, entry);
}

/* Format 1 shows a range only from its first call to its last, each time that it is entered. And a
 * call counts whole, even if a started range ends in the middle of it. */
void sb_ranges_take_return(struct sb_ranges *ranges, const struct sb_call *call)
{
    const struct sb_call_record *entry = &call->entry;
    if (!ranges->input->options->range || (!ranges->has_records && entry->thread != ranges->served))
        return;
    struct thread *thread = thread_of(ranges, entry->thread);
    uint64_t return_ns = call->exit.return_ns;
    bool is_selected = sb_filters_select(ranges->input, entry->range, entry->entry_ns, return_ns);
    uint64_t from_ns = thread->selected_until_ns ? thread->selected_until_ns : entry->entry_ns;
    thread->selected_until_ns = is_selected && !ranges->has_records ? return_ns : 0;
    if (!is_selected)
        return;
    thread->selected_ns +=
        sb_overlap(from_ns, return_ns, ranges->input->from_ns, ranges->input->to_ns);
    if (!ranges->selection.inside_count)
        sb_range_selection_add_time(&ranges->selection, from_ns, return_ns);
}

uint32_t sb_ranges_around(struct sb_ranges *ranges, uint32_t thread, uint32_t stack)
{
    struct sb_call_record entry = {.thread = thread, .stack = stack};
    struct sb_label_list list;
    list.count = 0;
    bool is_selected = ranges->has_records && list_by_records(ranges, &entry, &list);
    return sb_name_range_of_call(ranges->input, &list, is_selected, &entry);
}

struct sb_interval sb_ranges_next_inside(struct sb_ranges *ranges, uint64_t after_ns)
{
    struct sb_selected_time time = sb_range_selection_next_time(&ranges->selection, after_ns);
    return (struct sb_interval){time.from_ns, time.to_ns};
}

uint64_t sb_ranges_end(struct sb_ranges *ranges)
{
    ranges->is_ending = true;
    sb_open_ranges_clear(&ranges->open);
    uint64_t ns = sb_min(sb_range_selection_ns(&ranges->selection),
                         sb_overlap(ranges->input->process->start_ns, ranges->input->now_ns,
                                    ranges->input->from_ns, ranges->input->to_ns));
    SB_EACH (thread, ranges->threads) {
        ns = sb_max(ns, thread->selected_ns);
        free(thread->labels.items);
    }
    sb_range_selection_free(&ranges->selection);
    free(ranges->threads.items);
    free(ranges->defined.items);
    free(ranges);
    return ns;
}
