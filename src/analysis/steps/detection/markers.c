#include "analysis/steps/detection/markers.h"

#include "result/range_pattern.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

#define MAX_OPEN_RANGES 64
#define MAX_NAME_BYTES 256

/* So few calls between two turns are no pause, however short the turns are. */
#define LOG_LINE_CALLS 4

static const size_t max_markers[SB_MARKER_KIND_COUNT] = {
    [SB_MARKER_CALL] = 65536, [SB_MARKER_TRANSITION] = 16384, [SB_MARKER_RANGE] = 4096};

struct open_range {
    uint64_t handle;
    uint32_t marker;
    uint64_t calls_before;
};

/* Markers are their numbers plus one here, so that zero is none. */
struct sb_marked_thread {
    uint32_t last_call;
    uint32_t open_call;
    SB_LIST(struct open_range) ranges;
};

/* Returns SB_NO_MARKER for a new one if there are too many. */
static uint32_t marker_for(struct sb_markers *markers, const struct sb_key *key,
                           struct sb_marker blank)
{
    size_t number = markers->all.count;
    if (sb_index_find(&markers->index, key, &number))
        return (uint32_t)number;
    if (markers->kind_counts[blank.kind] == max_markers[blank.kind])
        return SB_NO_MARKER;
    markers->kind_counts[blank.kind]++;
    sb_index_of(&markers->index, key, number);
    blank.last_transition = SB_NO_MARKER;
    *SB_APPEND(markers->all) = blank;
    return (uint32_t)number;
}

static void count_gap(struct sb_marker *marker, uint64_t calls, uint64_t at_ns)
{
    if (!marker->gaps)
        marker->gaps = sb_allocate(sizeof *marker->gaps);
    sb_gap_histogram_add(marker->gaps, calls);
    if (calls <= 2 * marker->last_gap + LOG_LINE_CALLS || marker->count == 2) {
        marker->looping_ns += at_ns - marker->last_ns;
        marker->longest_interval_ns = sb_max(marker->longest_interval_ns, at_ns - marker->last_ns);
    }
    marker->last_gap = calls;
    if (calls > marker->pause.calls + marker->pause.calls / 4) {
        marker->pause.calls = calls;
        marker->pause.from_ns = marker->last_ns;
        marker->pause.to_ns = at_ns;
    }
}

static void count_occurrence(struct sb_markers *markers, uint32_t number, uint64_t at_ns)
{
    if (number == SB_NO_MARKER)
        return;
    struct sb_marker *marker = &markers->all.items[number];
    at_ns = sb_max(at_ns, marker->last_ns);
    if (marker->count++)
        count_gap(marker, markers->counts.calls - marker->last.calls, at_ns);
    else
        marker->first = markers->counts;
    marker->last = markers->counts;
    marker->last_ns = at_ns;
    if (marker->first_ns.count < SB_MARKER_TIMES)
        *SB_APPEND(marker->first_ns) = at_ns;
}

static bool is_on_host(enum sb_memory_kind kind)
{
    return kind == SB_MEMORY_PAGEABLE || kind == SB_MEMORY_PINNED;
}

/* `what` tells apart the calls of one path. */
static uint32_t traits_of(const struct sb_call *call, uint64_t *what)
{
    const union sb_call_detail *detail = &call->entry.detail;
    switch (call->action) {
    case SB_ACTION_KERNEL:
        *what = detail->launch.name_string;
        return SB_STEP_LAUNCHES;
    case SB_ACTION_GRAPH:
        *what = detail->subject.name_string;
        return SB_STEP_LAUNCHES;
    case SB_ACTION_COPY:
        *what = is_on_host(detail->copy.destination_kind) ? SB_STEP_WAITS
                : is_on_host(detail->copy.source_kind)    ? SB_STEP_UPLOADS
                                                          : 0;
        return (uint32_t)*what;
    case SB_ACTION_SYNCHRONIZE:
        return SB_STEP_WAITS;
    default:
        return 0;
    }
}

static uint32_t transition_to(struct sb_markers *markers, uint32_t from, uint32_t to)
{
    uint32_t known = markers->all.items[from].last_transition;
    if (known != SB_NO_MARKER && markers->all.items[known].target == to)
        return known;
    const struct sb_marker *target = &markers->all.items[to];
    uint32_t number = marker_for(markers, SB_KEY(SB_MARKER_TRANSITION, from, to),
                                 (struct sb_marker){.kind = SB_MARKER_TRANSITION,
                                                    .traits = target->traits,
                                                    .stack = target->stack,
                                                    .target = to});
    markers->all.items[from].last_transition = number;
    return number;
}

static uint32_t marker_of(struct sb_markers *markers, const struct sb_call *call)
{
    const struct sb_call_record *entry = &call->entry;
    struct sb_input *input = markers->input;
    bool is_work = sb_action_enqueues(call->action) || call->action == SB_ACTION_SYNCHRONIZE;
    if ((!is_work && !input->options->step) || entry->flags & SB_CALL_CAPTURED)
        return SB_NO_MARKER;
    if (!sb_filters_select(input, entry->range, entry->entry_ns, entry->entry_ns)) {
        markers->counts.filtered_out++;
        return SB_NO_MARKER;
    }
    struct sb_call_path *path = SB_ITEM_AT(markers->paths, entry->stack);
    if (!path->is_known)
        *path = sb_read_call_path(input, entry->stack);
    if (path->is_tuning || (!is_work && !(path->traits & SB_STEP_IS_NAMED)))
        return SB_NO_MARKER;

    /* XLA tunes on threads that have no telling frames. */
    const char *range = sb_name_range(input, entry->range).path;
    if (range && sb_starts_with(range, "XlaCompile"))
        return SB_NO_MARKER;

    uint64_t what = 0;
    uint32_t traits = path->traits | traits_of(call, &what);
    /* A library's pool gives a step to any of its threads, but the user's each have their own. */
    uint32_t thread = traits & SB_STEP_IS_OWN ? entry->thread : 0;
    uint32_t context = entry->stream ? input->definitions->streams.items[entry->stream].context : 0;
    return marker_for(markers,
                      SB_KEY(SB_MARKER_CALL, path->hash, entry->api, what, thread, context),
                      (struct sb_marker){.traits = traits, .stack = entry->stack});
}

static void give_ranges_their_stack(struct sb_markers *markers, uint32_t stack)
{
    for (size_t i = markers->range_without_stack - 1; i < markers->all.count; i++)
        if (markers->all.items[i].kind == SB_MARKER_RANGE && !markers->all.items[i].stack)
            markers->all.items[i].stack = stack;
    markers->range_without_stack = 0;
}

struct sb_occurrence sb_markers_take_call(struct sb_markers *markers, const struct sb_call *call)
{
    struct sb_occurrence seen = {marker_of(markers, call), SB_NO_MARKER, call->entry.entry_ns};
    if (seen.marker == SB_NO_MARKER)
        return seen;
    struct sb_marked_thread *thread = SB_ITEM_AT(markers->threads, call->entry.thread);
    if (thread->last_call && thread->last_call != seen.marker + 1)
        seen.transition = transition_to(markers, thread->last_call - 1, seen.marker);
    thread->last_call = thread->open_call = seen.marker + 1;
    if (markers->range_without_stack)
        give_ranges_their_stack(markers, call->entry.stack);
    count_occurrence(markers, seen.marker, seen.at_ns);
    count_occurrence(markers, seen.transition, seen.at_ns);
    markers->counts.calls++;
    markers->counts.launches += !!(markers->all.items[seen.marker].traits & SB_STEP_LAUNCHES);
    return seen;
}

void sb_markers_take_return(struct sb_markers *markers, const struct sb_return_record *returned)
{
    struct sb_marked_thread *thread = SB_ITEM_AT(markers->threads, returned->thread);
    if (thread->open_call)
        markers->all.items[thread->open_call - 1].ended_ns = returned->return_ns;
    thread->open_call = 0;
}

/* "step 17" becomes "step *". Returns the pattern's hash. */
static uint64_t pattern_of(const char *name, char pattern[MAX_NAME_BYTES])
{
    uint64_t hash = 0;
    size_t bytes = 0;
    for (size_t at = 0; name[at] && bytes + 1 < MAX_NAME_BYTES; bytes++) {
        size_t counter_bytes = sb_counter_bytes(name, at);
        pattern[bytes] = (char)(counter_bytes ? '*' : name[at]);
        hash = (hash ^ (unsigned char)pattern[bytes]) * 0x100000001b3ULL;
        at += counter_bytes ? counter_bytes : 1;
    }
    pattern[bytes] = '\0';
    return hash;
}

/* "--step step" is taken to mean "step 17" too. */
static bool is_named(const char *wanted, const char *name, const char *pattern)
{
    size_t bytes = strlen(wanted);
    return (sb_range_name_matches(wanted, name) && !sb_range_path_rest(name) &&
            !sb_range_path_rest(wanted)) ||
           strcmp(wanted, name) == 0 ||
           (strncmp(wanted, pattern, bytes) == 0 &&
            !pattern[bytes + strspn(pattern + bytes, " _-#:=*")]);
}

static uint32_t range_marker(struct sb_markers *markers, const struct sb_range_begin *begin)
{
    const char *wanted = markers->input->options->step;
    char pattern[MAX_NAME_BYTES];
    uint64_t hash = pattern_of(begin->name, pattern);
    /* XLA has a range for each of its modules and operations, with their metadata after ":#". */
    if (wanted ? !is_named(wanted, begin->name, pattern) : strstr(pattern, ":#") != NULL)
        return SB_NO_MARKER;
    uint32_t number = marker_for(
        markers, SB_KEY(SB_MARKER_RANGE, wanted ? 0 : hash, begin->record.thread),
        (struct sb_marker){.kind = SB_MARKER_RANGE, .traits = wanted ? SB_STEP_IS_NAMED : 0});
    if (number == SB_NO_MARKER || markers->all.items[number].range)
        return number;
    markers->all.items[number].range = sb_intern(&markers->input->result->strings, pattern);
    if (!markers->range_without_stack)
        markers->range_without_stack = number + 1;
    return number;
}

struct sb_occurrence sb_markers_begin_range(struct sb_markers *markers,
                                            const struct sb_range_begin *begin)
{
    const struct sb_input *input = markers->input;
    struct sb_occurrence seen = {SB_NO_MARKER, SB_NO_MARKER, begin->record.begin_ns};
    if (seen.at_ns < sb_max(input->from_ns, input->process->start_ns) || seen.at_ns >= input->to_ns)
        return seen;
    /* --range chooses calls, and those then show the steps. */
    if (!*begin->name || (input->options->range && !input->options->step))
        return seen;
    seen.marker = range_marker(markers, begin);
    if (seen.marker == SB_NO_MARKER)
        return seen;
    count_occurrence(markers, seen.marker, seen.at_ns);
    struct sb_marked_thread *thread = SB_ITEM_AT(markers->threads, begin->record.thread);
    if (thread->ranges.count == MAX_OPEN_RANGES)
        memmove(thread->ranges.items, thread->ranges.items + 1,
                --thread->ranges.count * sizeof *thread->ranges.items);
    *SB_APPEND(thread->ranges) =
        (struct open_range){begin->record.handle, seen.marker, markers->counts.calls};
    return seen;
}

void sb_markers_end_range(struct sb_markers *markers, const struct sb_range_end_record *end)
{
    struct sb_marked_thread *thread = SB_ITEM_AT(markers->threads, end->thread);
    for (size_t i = thread->ranges.count; i--;) {
        struct open_range *range = &thread->ranges.items[i];
        if (end->handle && range->handle != end->handle)
            continue;
        struct sb_marker *marker = &markers->all.items[range->marker];
        marker->calls_inside += markers->counts.calls - range->calls_before;
        marker->ended_ns = sb_min(end->end_ns, markers->input->to_ns);
        memmove(range, range + 1, (--thread->ranges.count - i) * sizeof *range);
        if (end->handle)
            return;
    }
}

void sb_markers_free(struct sb_markers *markers)
{
    SB_EACH (marker, markers->all) {
        free(marker->first_ns.items);
        free(marker->gaps);
    }
    SB_EACH (thread, markers->threads)
        free(thread->ranges.items);
    free(markers->all.items);
    free(markers->paths.items);
    free(markers->threads.items);
    sb_index_clear(&markers->index);
}
