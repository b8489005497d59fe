#include "analysis/partial/encoding.h"

#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 16

/* An empty object takes one byte, and may stand for a large struct. */
#define MAX_LIST_BYTES (1ULL << 30)

#define MATCH_BITS 10

/* A name that was looked up in a table. */
struct match {
    const struct sb_field *table;
    const char *name;
    const struct sb_field *field; /* NULL if it has none */
};

struct decoder {
    const uint8_t *at;
    const uint8_t *end;
    struct sb_decoding into;
    SB_LIST(const char *) texts;
    SB_LIST(const struct sb_site *) sites;
    uint64_t list_bytes;
    unsigned depth;
    bool has_failed;
    struct match matches[1U << MATCH_BITS];
};

static const struct sb_field no_fields[] = {{0}};

static void take_object(struct decoder *decoder, const struct sb_field *table, char *owner);
static void take_whole(struct decoder *decoder, const struct sb_field *table, char *owner);

/* From here on every number is 0, which ends every object. */
static void fail(struct decoder *decoder)
{
    decoder->has_failed = true;
    decoder->at = decoder->end;
}

static uint64_t take_number(struct decoder *decoder)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && decoder->at < decoder->end; shift += 7) {
        uint8_t byte = *decoder->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    fail(decoder);
    return 0;
}

/* Of things that take a byte or more each. */
static size_t take_count(struct decoder *decoder)
{
    uint64_t count = take_number(decoder);
    if (count > (size_t)(decoder->end - decoder->at))
        fail(decoder);
    return decoder->has_failed ? 0 : count;
}

static const char *take_text(struct decoder *decoder)
{
    uint64_t number = take_number(decoder);
    if (number < decoder->texts.count)
        return decoder->texts.items[number];
    size_t bytes = take_count(decoder);
    if (number > decoder->texts.count || memchr(decoder->at, '\0', bytes))
        fail(decoder);
    if (decoder->has_failed)
        return "";
    const char *text = sb_intern_bytes(decoder->into.strings, (const char *)decoder->at, bytes);
    decoder->at += bytes;
    return *SB_APPEND(decoder->texts) = text;
}

static const struct sb_site *take_site(struct decoder *decoder)
{
    uint64_t number = take_number(decoder);
    if (number < decoder->sites.count)
        return decoder->sites.items[number];
    struct sb_site site = {0};
    take_object(decoder, sb_site_fields, (char *)&site);
    if (number != decoder->sites.count || !decoder->into.symbols) {
        fail(decoder);
        return NULL;
    }
    return *SB_APPEND(decoder->sites) = sb_symbols_site(decoder->into.symbols, site);
}

static void skip_value(struct decoder *decoder, uint64_t form)
{
    bool has_count = form == SB_ENCODED_OBJECTS || form == SB_ENCODED_NUMBERS;
    for (size_t count = has_count ? take_count(decoder) : 1; count; count--) {
        if (form == SB_ENCODED_NUMBER || form == SB_ENCODED_NUMBERS) {
            take_number(decoder);
        } else if (form == SB_ENCODED_OBJECT || form == SB_ENCODED_OBJECTS) {
            take_object(decoder, no_fields, NULL);
        } else if (form == SB_ENCODED_TEXT) {
            take_text(decoder);
        } else if (form == SB_ENCODED_SITE) {
            take_site(decoder);
        } else if (form == SB_ENCODED_BYTES) {
            size_t bytes = take_count(decoder);
            decoder->at += bytes;
        } else {
            fail(decoder);
        }
    }
}

static void take_items(struct decoder *decoder, const struct sb_field *field, char *items,
                       size_t count)
{
    for (size_t i = 0; i < count; i++, items += field->item_bytes) {
        if (field->members)
            take_whole(decoder, field->members, items);
        else
            sb_put_number(items, field->item_bytes, take_number(decoder));
    }
}

/* It has room for one more, which is zeros. */
static struct sb_any_list take_list(struct decoder *decoder, const struct sb_field *field,
                                    size_t count)
{
    decoder->list_bytes += count * field->item_bytes;
    if (decoder->list_bytes > MAX_LIST_BYTES) {
        fail(decoder);
        count = 0;
    }
    struct sb_any_list list = {sb_allocate((count + 1) * field->item_bytes), count, count + 1};
    take_items(decoder, field, list.items, count);
    return list;
}

/* Ranks have the same stacks and geometries, so a job keeps each once. */
static const void *take_interned(struct decoder *decoder, const struct sb_field *field, char *owner)
{
    size_t count = field->type == SB_FIELD_TYPE_POINTER ? 1 : take_count(decoder);
    struct sb_any_list list = take_list(decoder, field, count);
    if (field->type == SB_FIELD_TYPE_STACK)
        sb_put_number(owner + field->depth_offset, sizeof list.count, list.count);
    const void *interned =
        sb_intern_bytes(decoder->into.strings, list.items, list.capacity * field->item_bytes);
    free(list.items);
    return interned;
}

static void take_value(struct decoder *decoder, const struct sb_field *field, char *owner)
{
    char *at = owner + field->offset;
    union {
        uint64_t number;
        const void *pointer;
        struct sb_any_list list;
        sb_bytes bytes;
    } value = {.list = {0}};
    size_t count = 0;
    switch (field->type) {
    case SB_FIELD_TYPE_NUMBER:
    case SB_FIELD_TYPE_PROCESS:
        value.number = take_number(decoder);
        if (field->limit && value.number >= field->limit) {
            fail(decoder);
            return;
        }
        break;
    case SB_FIELD_TYPE_TEXT:
        value.pointer = take_text(decoder);
        break;
    case SB_FIELD_TYPE_SITE:
        value.pointer = take_site(decoder);
        break;
    case SB_FIELD_TYPE_BYTES:
        count = take_count(decoder);
        value.bytes = (sb_bytes){memcpy(sb_allocate(count + 1), decoder->at, count), count, count};
        decoder->at += count;
        break;
    case SB_FIELD_TYPE_STRUCT:
        take_object(decoder, field->members, at);
        return;
    case SB_FIELD_TYPE_ARRAY:
        count = take_count(decoder);
        if (count > field->bytes / field->item_bytes)
            fail(decoder);
        else
            take_items(decoder, field, at, count);
        return;
    case SB_FIELD_TYPE_LIST:
        value.list = take_list(decoder, field, take_count(decoder));
        break;
    default:
        value.pointer = take_interned(decoder, field, owner);
    }
    memcpy(at, &value, field->bytes);
}

static const struct sb_field *find_field(struct decoder *decoder, const struct sb_field *table,
                                         const char *name)
{
    uint64_t hash = ((uintptr_t)table * 31 + (uintptr_t)name) * 0x9e3779b97f4a7c15ULL;
    struct match *match = &decoder->matches[hash >> (64 - MATCH_BITS)];
    if (match->table == table && match->name == name)
        return match->field;
    const struct sb_field *field = table;
    while (field->name && strcmp(field->name, name) != 0)
        field++;
    *match = (struct match){table, name, field->name ? field : NULL};
    return match->field;
}

/* For a struct that was left out as much as for one that was read. */
static void complete_object(struct decoder *decoder, const struct sb_field *table, char *owner)
{
    for (const struct sb_field *field = table; field->name; field++) {
        char *at = owner + field->offset;
        if (field->type == SB_FIELD_TYPE_PROCESS)
            sb_put_number(at, field->bytes, decoder->into.process);
        else if (field->type == SB_FIELD_TYPE_STRUCT)
            complete_object(decoder, field->members, at);
        else if (field->required && !sb_number_at(at, sizeof(void *)))
            fail(decoder);
    }
}

static void take_object(struct decoder *decoder, const struct sb_field *table, char *owner)
{
    if (++decoder->depth > MAX_DEPTH)
        fail(decoder);
    for (uint64_t form; (form = take_number(decoder));) {
        const struct sb_field *field = find_field(decoder, table, take_text(decoder));
        if (field && form == sb_form_of(field))
            take_value(decoder, field, owner);
        else
            skip_value(decoder, form);
    }
    decoder->depth--;
}

static void take_whole(struct decoder *decoder, const struct sb_field *table, char *owner)
{
    take_object(decoder, table, owner);
    complete_object(decoder, table, owner);
}

bool sb_decode(const struct sb_field *table, void *owner, const uint8_t *bytes, size_t count,
               struct sb_decoding into)
{
    struct decoder decoder = {.at = bytes, .end = bytes + count, .into = into};
    take_whole(&decoder, table, owner);
    free((void *)decoder.texts.items);
    free((void *)decoder.sites.items);
    return !decoder.has_failed && decoder.at == decoder.end;
}
