#include "analysis/partial/fields.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are cut to their first bytes");

const struct sb_field sb_site_fields[] = {
    {SB_FIELD(sb_site, file)},        {SB_FIELD(sb_site, function)},
    {SB_FIELD(sb_site, module)},      {SB_FIELD(sb_site, offset)},
    {SB_FIELD(sb_site, line)},        {SB_FIELD(sb_site, python)},
    {SB_FIELD(sb_site, approximate)}, {0},
};

const struct sb_field sb_frame_fields[] = {
    {SB_FIELD(sb_frame, site), .required = true},
    {SB_FIELD(sb_frame, own)},
    {0},
};

const struct sb_field sb_name_fields[] = {
    {.name = "name", .type = SB_FIELD_TYPE_TEXT, .bytes = sizeof(const char *), .required = true},
    {0},
};

static void free_items(const struct sb_field *field, char *items, size_t count)
{
    for (size_t i = 0; field->members && i < count; i++)
        sb_free_fields(field->members, items + i * field->item_bytes);
}

void sb_free_fields(const struct sb_field *table, void *owner)
{
    for (const struct sb_field *field = table; field->name; field++) {
        char *at = (char *)owner + field->offset;
        if (field->type == SB_FIELD_TYPE_STRUCT) {
            sb_free_fields(field->members, at);
        } else if (field->type == SB_FIELD_TYPE_ARRAY) {
            free_items(field, at, field->bytes / field->item_bytes);
        } else if (field->type == SB_FIELD_TYPE_LIST || field->type == SB_FIELD_TYPE_BYTES) {
            struct sb_any_list list;
            memcpy(&list, at, sizeof list);
            free_items(field, list.items, list.items ? list.count : 0);
            free(list.items);
            memset(at, 0, sizeof list);
        }
    }
}
