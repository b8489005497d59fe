#include "analysis/ranges/labels.h"

#include "recording/format.h"
#include "result/range_pattern.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

/* Enough for the layers of most models. */
#define MAX_VALUES_APART 48

/* Counters that each stay apart can still combine without end. */
#define MAX_LABELS_OF_FAMILY 2048
#define MANY_LABELS 32768
#define MAX_LABELS_OF_FAMILY_AMONG_MANY 8

/* Names can also differ in their words, as when they hold a file's name or a prompt. */
#define MAX_FAMILIES_OF_STEM 256
#define MAX_FAMILIES 2048
#define STEM_ENDS " -_=#/"

struct counter {
    bool is_rolled_up;
    SB_LIST(uint64_t) values; /* their hashes */
};

/* The families that have the same first word. */
struct sb_name_stem {
    UT_hash_handle hh;
    size_t family_count;
    bool is_rolled_up;
    char text[];
};

/* The names that differ only by their counters. */
struct sb_name_family {
    UT_hash_handle hh;
    SB_LIST(struct counter) counters;
    uint64_t generation; /* the set's, when it last changed */
    size_t label_count;  /* since then */
    char pattern[];
};

struct sb_label_state {
    const char *now;
    uint64_t now_generation;
    bool is_counted;
    uint64_t counted_generation; /* its family's */
};

struct parsed {
    char name[SB_MAX_RANGE_NAME_BYTES + 1];
    char pattern[SB_MAX_RANGE_NAME_BYTES + 1]; /* with "*" for each counter */
    size_t stem_bytes;
    struct {
        uint16_t at;
        uint16_t bytes;
    } counters[SB_MAX_RANGE_NAME_BYTES];
    size_t counter_count;
    struct sb_name_stem *stem;
    struct sb_name_family *family;
};

static void parse(const struct sb_range_labels *labels, const char *name, struct parsed *out)
{
    *(char *)mempcpy(out->name, name, strnlen(name, SB_MAX_RANGE_NAME_BYTES)) = '\0';
    size_t pattern_bytes = out->counter_count = 0;
    for (size_t at = 0; out->name[at];) {
        size_t bytes = sb_counter_bytes(out->name, at);
        out->pattern[pattern_bytes++] = bytes ? '*' : out->name[at];
        if (bytes) {
            out->counters[out->counter_count].at = (uint16_t)at;
            out->counters[out->counter_count++].bytes = (uint16_t)bytes;
        }
        at += bytes ? bytes : 1;
    }
    out->pattern[pattern_bytes] = '\0';
    out->stem_bytes = strcspn(out->pattern, STEM_ENDS "*");
    out->stem_bytes += out->pattern[out->stem_bytes] && out->pattern[out->stem_bytes] != '*';
    HASH_FIND(hh, labels->stems, out->pattern, out->stem_bytes, out->stem);
    HASH_FIND(hh, labels->families, out->pattern, pattern_bytes, out->family);
}

static const char *label_of(const struct sb_range_labels *labels, const struct parsed *parsed)
{
    if (!parsed->family || parsed->stem->is_rolled_up)
        return sb_intern_format(labels->strings, "%.*s" SB_ANY_NAME,
                                parsed->stem ? (int)parsed->stem_bytes : 0, parsed->pattern);
    char label[SB_MAX_RANGE_NAME_BYTES + 1];
    char *end = label;
    size_t from = 0;
    for (size_t i = 0; i < parsed->counter_count; i++) {
        if (!parsed->family->counters.items[i].is_rolled_up)
            continue;
        end = mempcpy(end, parsed->name + from, parsed->counters[i].at - from);
        *end++ = '*';
        from = (size_t)parsed->counters[i].at + parsed->counters[i].bytes;
    }
    end = stpcpy(end, parsed->name + from);
    return sb_intern_bytes(labels->strings, label, (size_t)(end - label));
}

static bool is_given_in_full(const char *wanted, const char *name)
{
    size_t bytes = strlen(name);
    for (; wanted && !strchr(name, '*'); wanted = sb_range_path_rest(wanted))
        if (strncmp(wanted, name, bytes) == 0 &&
            (!wanted[bytes] || wanted[bytes] == '/' || bytes == SB_MAX_RANGE_NAME_BYTES))
            return true;
    return false;
}

static void add_stem(struct sb_range_labels *labels, struct parsed *parsed)
{
    parsed->stem = sb_allocate(sizeof *parsed->stem + parsed->stem_bytes);
    memcpy(parsed->stem->text, parsed->pattern, parsed->stem_bytes);
    HASH_ADD_KEYPTR(hh, labels->stems, parsed->stem->text, parsed->stem_bytes, parsed->stem);
}

static void add_family(struct sb_range_labels *labels, struct parsed *parsed)
{
    size_t bytes = strlen(parsed->pattern);
    struct sb_name_family *family = parsed->family = sb_allocate(sizeof *family + bytes);
    memcpy(family->pattern, parsed->pattern, bytes);
    HASH_ADD_KEYPTR(hh, labels->families, family->pattern, bytes, family);
    while (family->counters.count < parsed->counter_count)
        (void)SB_APPEND(family->counters);
    parsed->stem->family_count++;
}

static void make_family(struct sb_range_labels *labels, struct parsed *parsed)
{
    bool has_room =
        HASH_COUNT(labels->families) < MAX_FAMILIES && HASH_COUNT(labels->stems) < MAX_FAMILIES;
    if (!parsed->stem && has_room)
        add_stem(labels, parsed);
    if (!parsed->stem || parsed->stem->is_rolled_up)
        return;
    if (has_room && parsed->stem->family_count < MAX_FAMILIES_OF_STEM &&
        strcmp(parsed->name + parsed->stem_bytes, SB_ANY_NAME) != 0) {
        add_family(labels, parsed);
    } else {
        parsed->stem->is_rolled_up = true;
        labels->generation++;
    }
}

static void roll_up(struct sb_range_labels *labels, struct sb_name_family *family,
                    struct counter *counter)
{
    free(counter->values.items);
    *counter = (struct counter){.is_rolled_up = true};
    family->generation = ++labels->generation;
    family->label_count = 0;
}

/* Returns false if it is one value too many. */
static bool add_value(struct counter *counter, const char *text, size_t bytes, size_t most_values)
{
    uint64_t hash = 0xcbf29ce484222325ULL;
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3ULL;
    SB_EACH (value, counter->values)
        if (*value == hash)
            return true;
    *SB_APPEND(counter->values) = hash;
    return *text != '*' && counter->values.count <= most_values;
}

static struct sb_label_state *state_of(struct sb_range_labels *labels, const char *label)
{
    return SB_ITEM_FOR(&labels->index, SB_KEY(SB_WORD(label)), labels->states);
}

/* Returns false if the family has too many labels with this one. */
static bool count_label(struct sb_range_labels *labels, struct sb_name_family *family,
                        const char *label)
{
    struct sb_label_state *state = state_of(labels, label);
    if (state->is_counted && state->counted_generation == family->generation)
        return true;
    state->is_counted = true;
    state->counted_generation = family->generation;
    return ++family->label_count <= (labels->states.count < MANY_LABELS
                                         ? MAX_LABELS_OF_FAMILY
                                         : MAX_LABELS_OF_FAMILY_AMONG_MANY);
}

const char *sb_range_labels_add(struct sb_range_labels *labels, const char *name)
{
    if (is_given_in_full(labels->wanted, name))
        return sb_intern(labels->strings, name);
    struct parsed parsed;
    parse(labels, name, &parsed);
    if (!parsed.family)
        make_family(labels, &parsed);
    struct sb_name_family *family = parsed.family;
    if (!family || parsed.stem->is_rolled_up)
        return label_of(labels, &parsed);

    struct counter *most_varied = NULL;
    size_t most_values = labels->is_crowded ? 1 : MAX_VALUES_APART;
    for (size_t i = 0; i < parsed.counter_count; i++) {
        struct counter *counter = &family->counters.items[i];
        if (!counter->is_rolled_up && !add_value(counter, parsed.name + parsed.counters[i].at,
                                                 parsed.counters[i].bytes, most_values))
            roll_up(labels, family, counter);
        if (counter->values.count > (most_varied ? most_varied->values.count : 1))
            most_varied = counter;
    }
    const char *label = label_of(labels, &parsed);
    if (!most_varied || count_label(labels, family, label))
        return label;
    roll_up(labels, family, most_varied);
    return label_of(labels, &parsed);
}

const char *sb_range_label_now(struct sb_range_labels *labels, const char *label)
{
    struct sb_label_state *state = state_of(labels, label);
    if (!state->now || state->now_generation != labels->generation) {
        struct parsed parsed;
        parse(labels, label, &parsed);
        state->now = is_given_in_full(labels->wanted, label) ? label : label_of(labels, &parsed);
        state->now_generation = labels->generation;
    }
    return state->now;
}

void sb_range_labels_free(struct sb_range_labels *labels)
{
    struct sb_name_family *family = labels->families;
    struct sb_name_stem *stem = labels->stems;
    HASH_CLEAR(hh, labels->families);
    HASH_CLEAR(hh, labels->stems);
    for (struct sb_name_family *next; family; family = next) {
        next = family->hh.next;
        SB_EACH (counter, family->counters)
            free(counter->values.items);
        free(family->counters.items);
        free(family);
    }
    for (struct sb_name_stem *next; stem; stem = next) {
        next = stem->hh.next;
        free(stem);
    }
    free(labels->states.items);
    sb_index_clear(&labels->index);
}
