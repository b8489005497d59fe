#include "analysis/partial/encoding.h"
#include "support/index.h"

#include <string.h>

struct encoder {
    sb_bytes *out;
    struct sb_index numbers; /* of the strings and sites so far, by address */
    size_t text_count;
    size_t site_count;
};

static void put_object(struct encoder *encoder, const struct sb_field *table, const void *owner);

enum sb_encoded_form sb_form_of(const struct sb_field *field)
{
    switch (field->type) {
    case SB_FIELD_TYPE_NUMBER:
    case SB_FIELD_TYPE_PROCESS:
        return SB_ENCODED_NUMBER;
    case SB_FIELD_TYPE_TEXT:
        return SB_ENCODED_TEXT;
    case SB_FIELD_TYPE_SITE:
        return SB_ENCODED_SITE;
    case SB_FIELD_TYPE_BYTES:
        return SB_ENCODED_BYTES;
    case SB_FIELD_TYPE_STRUCT:
    case SB_FIELD_TYPE_POINTER:
        return SB_ENCODED_OBJECT;
    default:
        return field->members ? SB_ENCODED_OBJECTS : SB_ENCODED_NUMBERS;
    }
}

static void put_number(struct encoder *encoder, uint64_t number)
{
    uint8_t bytes[10];
    size_t count = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[count++] = (uint8_t)number | 0x80;
    bytes[count++] = (uint8_t)number;
    sb_bytes_append(encoder->out, bytes, count);
}

static void put_bytes(struct encoder *encoder, const void *bytes, size_t count)
{
    put_number(encoder, count);
    if (count)
        sb_bytes_append(encoder->out, bytes, count);
}

/* Returns whether it is met for the first time, and so must be spelt out. */
static bool put_reference(struct encoder *encoder, const void *address, size_t *count)
{
    size_t number = sb_index_of(&encoder->numbers, SB_KEY(SB_WORD(address)), *count);
    put_number(encoder, number);
    bool is_new = number == *count;
    *count += is_new;
    return is_new;
}

static void put_text(struct encoder *encoder, const char *text)
{
    if (put_reference(encoder, text, &encoder->text_count))
        put_bytes(encoder, text, strlen(text));
}

static const void *pointer_at(const char *at)
{
    const void *pointer = NULL;
    memcpy((void *)&pointer, at, sizeof pointer);
    return pointer;
}

static bool is_zero(const char *bytes, size_t count)
{
    return !*bytes && memcmp(bytes, bytes + 1, count - 1) == 0;
}

static size_t count_items(const struct sb_field *field, const char *owner, const char *items)
{
    size_t count = 0;
    switch (field->type) {
    case SB_FIELD_TYPE_ARRAY:
        count = field->bytes / field->item_bytes;
        while (count && is_zero(items + (count - 1) * field->item_bytes, field->item_bytes))
            count--;
        return count;
    case SB_FIELD_TYPE_STACK:
        return sb_number_at(owner + field->depth_offset, sizeof count);
    case SB_FIELD_TYPE_NAMES:
        while (pointer_at(items + count * field->item_bytes))
            count++;
        return count;
    default:
        return sb_number_at(owner + field->offset + offsetof(struct sb_any_list, count),
                            sizeof count);
    }
}

static void put_items(struct encoder *encoder, const struct sb_field *field, const char *owner)
{
    const char *at = owner + field->offset;
    const char *items = field->type == SB_FIELD_TYPE_ARRAY ? at : pointer_at(at);
    size_t count = items ? count_items(field, owner, items) : 0;
    if (field->type == SB_FIELD_TYPE_BYTES) {
        put_bytes(encoder, items, count);
        return;
    }
    put_number(encoder, count);
    for (size_t i = 0; i < count; i++, items += field->item_bytes) {
        if (field->members)
            put_object(encoder, field->members, items);
        else
            put_number(encoder, sb_number_at(items, field->item_bytes));
    }
}

static void put_value(struct encoder *encoder, const struct sb_field *field, const char *owner)
{
    const char *at = owner + field->offset;
    switch (field->type) {
    case SB_FIELD_TYPE_NUMBER:
        put_number(encoder, sb_number_at(at, field->bytes));
        break;
    case SB_FIELD_TYPE_TEXT:
        put_text(encoder, pointer_at(at));
        break;
    case SB_FIELD_TYPE_SITE:
        if (put_reference(encoder, pointer_at(at), &encoder->site_count))
            put_object(encoder, sb_site_fields, pointer_at(at));
        break;
    case SB_FIELD_TYPE_STRUCT:
        put_object(encoder, field->members, at);
        break;
    case SB_FIELD_TYPE_POINTER:
        put_object(encoder, field->members, pointer_at(at));
        break;
    default:
        put_items(encoder, field, owner);
    }
}

static void put_object(struct encoder *encoder, const struct sb_field *table, const void *owner)
{
    for (const struct sb_field *field = table; field->name; field++) {
        /* A struct's padding may hold anything. */
        if (field->type == SB_FIELD_TYPE_PROCESS ||
            (field->type != SB_FIELD_TYPE_STRUCT &&
             is_zero((const char *)owner + field->offset, field->bytes)))
            continue;
        put_number(encoder, sb_form_of(field));
        put_text(encoder, field->name);
        put_value(encoder, field, owner);
    }
    put_number(encoder, 0);
}

void sb_encode(const struct sb_field *table, const void *owner, sb_bytes *out)
{
    struct encoder encoder = {.out = out};
    put_object(&encoder, table, owner);
    sb_index_clear(&encoder.numbers);
}
