#include "analysis/partial/merge_fields.h"

#include "support/index.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#define MAX_KEY_WORDS 16

struct key {
    size_t count;
    uint64_t words[MAX_KEY_WORDS];
};

struct sb_merge_place {
    UT_hash_handle hh;
    size_t number;
    uint64_t words[];
};

static void add_keys(struct key *key, const struct sb_field *table, const char *item, bool all)
{
    for (const struct sb_field *field = table; field->name; field++) {
        if (!all && field->merge != SB_MERGE_KEY)
            continue;
        if (field->type == SB_FIELD_TYPE_STRUCT)
            add_keys(key, field->members, item + field->offset, true);
        else if (key->count < MAX_KEY_WORDS && field->bytes <= sizeof *key->words)
            key->words[key->count++] = sb_number_at(item + field->offset, field->bytes);
    }
}

static size_t find_in(struct sb_merge_owner *owner, const void *list, const struct sb_field *table,
                      const void *item, size_t next)
{
    struct key key = {2, {SB_WORD(owner->place), SB_WORD(list)}};
    add_keys(&key, table, item, false);
    size_t bytes = key.count * sizeof *key.words;
    struct sb_merge_place *place = NULL;
    HASH_FIND(hh, owner->index->places, key.words, bytes, place);
    if (!place) {
        place = sb_allocate(sizeof *place + bytes);
        place->number = next;
        memcpy(place->words, key.words, bytes);
        HASH_ADD_KEYPTR(hh, owner->index->places, place->words, bytes, place);
    }
    owner->place = place;
    return place->number;
}

size_t sb_merge_find(struct sb_merge_owner *owner, const struct sb_field *table, const void *item,
                     size_t next)
{
    return find_in(owner, table, table, item, next);
}

static bool has_keys(const struct sb_field *table)
{
    for (; table && table->name; table++)
        if (table->merge == SB_MERGE_KEY)
            return true;
    return false;
}

static char *append(struct sb_any_list *list, size_t item_bytes)
{
    list->items = sb_make_room(list->items, list->count, &list->capacity, item_bytes);
    return list->items + list->count++ * item_bytes;
}

static void merge_list(struct sb_merge_owner owner, const struct sb_field *field, char *into,
                       const char *from)
{
    struct sb_any_list sums, items;
    memcpy(&sums, into, sizeof sums);
    memcpy(&items, from, sizeof items);
    size_t bytes = field->item_bytes;
    bool is_keyed = has_keys(field->members);
    for (size_t i = 0; i < items.count; i++) {
        char *item = items.items + i * bytes;
        if (is_keyed) {
            struct sb_merge_owner inner = owner;
            size_t number = find_in(&inner, field, field->members, item, sums.count);
            char *sum = number == sums.count ? append(&sums, bytes) : sums.items + number * bytes;
            sb_merge_fields(inner, field->members, sum, item);
        } else {
            memcpy(append(&sums, bytes), item, bytes);
            memset(item, 0, bytes);
        }
    }
    memcpy(into, &sums, sizeof sums);
}

static void merge_number(enum sb_merge merge, char *into, const char *from, size_t bytes)
{
    uint64_t known = sb_number_at(into, bytes), other = sb_number_at(from, bytes);
    if (merge == SB_MERGE_SUM)
        sb_put_number(into, bytes, known + other);
    else if (merge == SB_MERGE_MAX || !known)
        sb_put_number(into, bytes, sb_max(known, other));
}

static void merge_array(struct sb_merge_owner owner, const struct sb_field *field, char *into,
                        char *from)
{
    for (size_t at = 0; at < field->bytes; at += field->item_bytes) {
        if (field->members)
            sb_merge_fields(owner, field->members, into + at, from + at);
        else
            merge_number(field->merge, into + at, from + at, field->item_bytes);
    }
}

void sb_merge_fields(struct sb_merge_owner owner, const struct sb_field *table, void *into,
                     void *from)
{
    for (const struct sb_field *field = table; field->name; field++) {
        char *known = (char *)into + field->offset, *other = (char *)from + field->offset;
        if (field->merge == SB_MERGE_BY_CODE)
            continue;
        if (field->type == SB_FIELD_TYPE_STACK && !sb_number_at(known, field->bytes))
            memcpy((char *)into + field->depth_offset, (char *)from + field->depth_offset,
                   sizeof(size_t));
        if (field->type == SB_FIELD_TYPE_STRUCT)
            sb_merge_fields(owner, field->members, known, other);
        else if (field->type == SB_FIELD_TYPE_LIST)
            merge_list(owner, field, known, other);
        else if (field->type == SB_FIELD_TYPE_ARRAY)
            merge_array(owner, field, known, other);
        else
            merge_number(field->merge, known, other, field->bytes);
    }
}

void sb_merge_index_free(struct sb_merge_index *index)
{
    struct sb_merge_place *place = index->places;
    HASH_CLEAR(hh, index->places);
    while (place) {
        struct sb_merge_place *next = place->hh.next;
        free(place);
        place = next;
    }
}
