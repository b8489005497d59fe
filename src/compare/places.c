#include "compare/places.h"

#include "report/source_lines.h"
#include "result/terms.h"
#include "support/index.h"
#include "support/times.h"
#include "symbols/names/short_name.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each read scans a file. Places are largest first, so those that matter get their text. */
#define MOST_SOURCE_LINES 2000

typedef SB_LIST(const char *) paths;

static unsigned side_number(enum sb_memory_kind kind)
{
    static const char *const sides[] = {"host", "device", "managed"};
    const char *side = sb_memory_side_name(kind);
    for (unsigned i = 0; side && i < SB_LENGTH(sides); i++)
        if (strcmp(side, sides[i]) == 0)
            return i + 1;
    return 0;
}

unsigned sb_direction_of(const struct sb_copies *copies)
{
    unsigned from = side_number(copies->source), to = side_number(copies->destination);
    return from && to ? 4 * from + to : 0;
}

const struct sb_cause *sb_main_awaited(const struct sb_entry *entry)
{
    const struct sb_cause *largest = NULL;
    SB_EACH (stall, entry->stalls)
        SB_EACH (cause, (*stall)->causes)
            if (sb_cause_is_awaited(sb_key_in_entry(entry, cause).kind) &&
                (!largest || cause->ns > largest->ns))
                largest = cause;
    return largest;
}

uint64_t sb_run_ns(const struct sb_process *process)
{
    uint64_t startup_ns = 0; /* threads that start CUDA at once wait for the same thing */
    SB_EACH (thread, process->threads)
        startup_ns = sb_max(startup_ns, thread->by_kind_ns[SB_CAUSE_STARTUP]);
    return sb_minus_or_zero(process->covered_ns, startup_ns);
}

static struct sb_place place_at(const struct sb_site *site, struct sb_string_pool *strings)
{
    static const struct sb_site nowhere;
    site = site ? site : &nowhere;
    const char *path = site->file ? site->file : site->module;
    char *function = site->function ? sb_short_function_name(site->function) : NULL;
    struct sb_place place = {
        .site = site,
        .path = sb_intern(strings, path ? path : ""),
        .function = sb_intern(strings, function ? function : ""),
        .position = site->line ? site->line : site->offset,
    };
    free(function);
    return place;
}

static struct sb_place describe(const struct sb_entry *entry, struct sb_string_pool *strings)
{
    const struct sb_stall *stall = entry->largest;
    const struct sb_site *site = stall->site;
    struct sb_copies copies = sb_entry_copies(entry);
    struct sb_place place = place_at(site, strings);
    place.entry = entry;
    place.name = sb_intern(strings, stall->via ? stall->via : stall->call);
    place.range = sb_intern(strings, stall->range);
    place.bytes_per_copy = copies.count ? copies.bytes / copies.count : 0;
    SB_EACH (each, entry->copies)
        place.directions |= sb_direction_of(each) ? 1U << sb_direction_of(each) : 0;
    const struct sb_cause *awaited = sb_main_awaited(entry);
    if (awaited)
        place.awaited = sb_intern(strings, awaited->key.name);
    if (awaited && awaited->key.site && awaited->key.site->file == site->file)
        place.launch_distance = (uint64_t)site->line - awaited->key.site->line;
    return place;
}

static void describe_stalls(struct sb_side *side, struct sb_string_pool *strings)
{
    side->entries = sb_make_entries(side->result, false);
    SB_EACH (entry, side->entries.list)
        if (!entry->largest->background)
            *SB_APPEND(side->places) = describe(entry, strings);
}

static void describe_idle(struct sb_side *side, struct sb_string_pool *strings)
{
    side->idle = sb_make_idle_entries(side->result);
    SB_EACH (entry, side->idle.list) {
        const struct sb_idle_line *line = entry->largest;
        struct sb_place place = place_at(entry->site, strings);
        place.idle = entry;
        place.name = sb_intern(strings, line->activity ? sb_host_activity_name(line->activity)
                                        : line->after  ? "between calls"
                                                       : "");
        place.awaited = line->outer ? NULL : sb_intern(strings, line->via);
        *SB_APPEND(side->places) = place;
    }
}

static paths paths_of(const struct sb_side *side)
{
    paths all = {0};
    struct sb_index index = {0};
    SB_EACH (place, side->places)
        *SB_ITEM_FOR(&index, SB_KEY(SB_WORD(place->path)), all) = place->path;
    sb_index_clear(&index);
    return all;
}

/* The path from its `depth`th name from the end on; NULL if it has fewer. */
static const char *ending(const char *path, size_t depth)
{
    const char *start = path + strlen(path);
    for (; start > path; start--)
        if (start[-1] == '/' && --depth == 0)
            return start;
    return depth == 1 ? path : NULL;
}

/* Pairs the files that are still alone and end in the same `depth` names, and strikes them out. */
static void pair_by_suffix(paths *before, paths *after, size_t depth, struct sb_index *new_names,
                           struct sb_string_pool *strings)
{
    struct sb_index by_ending = {0};
    for (size_t i = 0; i < after->count; i++) {
        const char *end =
            after->items[i] && depth ? ending(after->items[i], depth) : after->items[i];
        if (end)
            sb_index_of(&by_ending, SB_KEY(SB_WORD(sb_intern(strings, end))), i);
    }
    SB_EACH (path, *before) {
        const char *end = *path && depth ? ending(*path, depth) : *path;
        size_t i = 0;
        if (!end || !sb_index_find(&by_ending, SB_KEY(SB_WORD(sb_intern(strings, end))), &i) ||
            !after->items[i])
            continue;
        sb_index_of(new_names, SB_KEY(SB_WORD(*path)), i);
        *path = after->items[i] = NULL;
    }
    sb_index_clear(&by_ending);
}

/* Equal paths first, then those with the longest common ending, down to the bare file name. */
static void rename_files(struct sb_sides *sides, paths *before, paths *after)
{
    enum {
        DEEPEST_ENDING = 12
    };
    paths names = {0};
    SB_EACH (path, *after)
        *SB_APPEND(names) = *path;
    struct sb_index new_names = {0};
    pair_by_suffix(before, after, 0, &new_names, &sides->strings);
    for (size_t depth = DEEPEST_ENDING; depth > 0; depth--)
        pair_by_suffix(before, after, depth, &new_names, &sides->strings);
    SB_EACH (place, sides->before.places) {
        size_t i = 0;
        if (names.items && sb_index_find(&new_names, SB_KEY(SB_WORD(place->path)), &i))
            place->path = names.items[i];
    }
    sb_index_clear(&new_names);
    free(names.items);
}

static void mark_shared(struct sb_side *side, const struct sb_side *other)
{
    enum {
        PATH,
        FUNCTION,
        AWAITED
    };
    struct sb_index index = {0};
    size_t unused = 0;
    SB_EACH (place, other->places) {
        sb_index_of(&index, SB_KEY(PATH, SB_WORD(place->path)), 0);
        sb_index_of(&index, SB_KEY(FUNCTION, SB_WORD(place->function)), 0);
        sb_index_of(&index, SB_KEY(AWAITED, SB_WORD(place->awaited)), 0);
    }
    SB_EACH (place, side->places) {
        place->shared_path = sb_index_find(&index, SB_KEY(PATH, SB_WORD(place->path)), &unused);
        place->shared_function =
            sb_index_find(&index, SB_KEY(FUNCTION, SB_WORD(place->function)), &unused);
        place->shared_awaited =
            place->awaited &&
            sb_index_find(&index, SB_KEY(AWAITED, SB_WORD(place->awaited)), &unused);
    }
    sb_index_clear(&index);
}

/* A file that both runs name has been edited in between, if anything moved, and no longer holds
 * the earlier run's lines. So the earlier run gets text only from a checkout of its own. */
static void read_texts(struct sb_side *side, bool is_earlier, struct sb_string_pool *strings)
{
    struct sb_source_cache lines = {0};
    SB_EACH (place, side->places) {
        const struct sb_site *site = place->site;
        if (!site->file || lines.known.count == MOST_SOURCE_LINES ||
            (is_earlier && place->shared_path && strcmp(site->file, place->path) == 0))
            continue;
        if (access(site->file, F_OK) == 0)
            place->text = sb_intern(strings, sb_source_text(&lines, side->result, site));
    }
    sb_source_cache_free(&lines);
}

static void relate(struct sb_sides *sides)
{
    paths before_paths = paths_of(&sides->before);
    paths after_paths = paths_of(&sides->after);
    rename_files(sides, &before_paths, &after_paths);
    free(before_paths.items);
    free(after_paths.items);
    mark_shared(&sides->before, &sides->after);
    mark_shared(&sides->after, &sides->before);
    read_texts(&sides->before, true, &sides->strings);
    read_texts(&sides->after, false, &sides->strings);
}

struct sb_sides sb_describe_places(const struct sb_result *before, const struct sb_result *after)
{
    struct sb_sides sides = {.before.result = before, .after.result = after};
    describe_stalls(&sides.before, &sides.strings);
    describe_stalls(&sides.after, &sides.strings);
    relate(&sides);
    return sides;
}

static void follow_calls(struct sb_place *place, const struct sb_side *stalls)
{
    const struct sb_place *nearest[2] = {NULL, NULL}; /* above it, and below it */
    SB_EACH (call, stalls->places) {
        if (!call->partner || call->site->file != place->site->file ||
            call->site->module != place->site->module)
            continue;
        bool is_below = call->position > place->position;
        const struct sb_place **best = &nearest[is_below];
        if (!*best || (call->position < (*best)->position) == is_below)
            *best = call;
    }
    for (size_t i = 0; i < SB_LENGTH(nearest); i++)
        place->moved_positions[i] =
            place->position +
            (nearest[i] ? nearest[i]->partner->position - nearest[i]->position : 0);
}

struct sb_sides sb_describe_idle_places(const struct sb_sides *stalls)
{
    struct sb_sides sides = {.before.result = stalls->before.result,
                             .after.result = stalls->after.result};
    describe_idle(&sides.before, &sides.strings);
    describe_idle(&sides.after, &sides.strings);
    relate(&sides);
    SB_EACH (place, sides.before.places)
        follow_calls(place, &stalls->before);
    return sides;
}

void sb_sides_free(struct sb_sides *sides)
{
    sb_entries_free(&sides->before.entries);
    sb_entries_free(&sides->after.entries);
    sb_idle_entries_free(&sides->before.idle);
    sb_idle_entries_free(&sides->after.idle);
    free(sides->before.places.items);
    free(sides->after.places.items);
    sb_string_pool_clear(&sides->strings);
}
