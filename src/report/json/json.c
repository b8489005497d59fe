/* Writes the JSON report, as the tables of shape.h say. docs/reference/json.md describes
 * every field. */
#include "report/json/shape.h"
#include "report/report.h"
#include "support/utf8.h"

#include <stdlib.h>
#include <string.h>

json_t *sb_json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    if (value)
        return value;

    char *mended = sb_valid_utf8(text);
    value = json_string(mended);
    free(mended);
    return value;
}

json_t *sb_json_count(uint64_t count)
{
    return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

json_t *sb_json_rank(const struct sb_process *process)
{
    return process->rank < 0 ? json_null() : json_integer(process->rank);
}

static uint64_t unsigned_at(const void *place, size_t bytes)
{
    return bytes == sizeof(uint64_t)   ? *(const uint64_t *)place
           : bytes == sizeof(uint32_t) ? *(const uint32_t *)place
                                       : *(const uint8_t *)place;
}

static const void *pointer_at(const void *place)
{
    const void *pointer;
    memcpy(&pointer, place, sizeof pointer);
    return pointer;
}

static struct sb_json_list list_at(const void *place)
{
    struct sb_json_list list;
    memcpy(&list, place, sizeof list);
    return list;
}

static json_t *sizes_json(const uint32_t sizes[3])
{
    return json_pack("[III]", (json_int_t)sizes[0], (json_int_t)sizes[1], (json_int_t)sizes[2]);
}

static json_t *names_json(const char *const *names)
{
    if (!names)
        return json_null();
    json_t *array = json_array();
    for (; *names; names++)
        json_array_append_new(array, sb_json_text(*names));
    return array;
}

static json_t *by_kind_json(const uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT])
{
    json_t *object = json_object();
    for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++)
        json_object_set_new(object, sb_cause_kind_name(kind), sb_json_count(by_kind_ns[kind]));
    return object;
}

static json_t *figures_json(const struct sb_finding *finding)
{
    json_t *object = json_object();
    for (size_t i = 0; i < finding->figure_count; i++)
        json_object_set_new(object, finding->figures[i].name,
                            sb_json_count(finding->figures[i].value));
    return object;
}

static bool is_known(const struct sb_json_field *field, const char *owner)
{
    return (!field->flag_end || owner[field->flag_end - 1]) &&
           (!field->is_known || field->is_known(owner));
}

// NOLINTBEGIN(misc-no-recursion): as deep as the tables nest, and none holds itself
static json_t *value_json(const struct sb_result *result, const struct sb_json_field *field,
                          const char *owner);

static json_t *array_json(const struct sb_result *result, const struct sb_json_field *field,
                          const char *items, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array,
                              sb_json_object(result, field->members, items + i * field->bytes));
    return array;
}

static json_t *value_json(const struct sb_result *result, const struct sb_json_field *field,
                          const char *owner)
{
    if (!is_known(field, owner))
        return json_null();
    const void *place = owner + field->offset;
    switch (field->type) {
    case SB_JSON_TEXT:
        return sb_json_text(pointer_at(place));
    case SB_JSON_COUNT:
    case SB_JSON_PROCESS:
        return sb_json_count(unsigned_at(place, field->bytes));
    case SB_JSON_REAL:
        return json_real(*(const double *)place);
    case SB_JSON_FLAG:
        return json_boolean(*(const bool *)place);
    case SB_JSON_SITE:
        return sb_json_object(result, sb_json_site, pointer_at(place));
    case SB_JSON_CHOICE:
        return sb_json_text(field->choice_name(field->get_choice
                                                   ? field->get_choice(owner)
                                                   : (unsigned)unsigned_at(place, field->bytes)));
    case SB_JSON_RANK:
        return *(const int32_t *)place < 0 ? json_null() : json_integer(*(const int32_t *)place);
    case SB_JSON_SIZES:
        return sizes_json(place);
    case SB_JSON_NAMES:
        return names_json(pointer_at(place));
    case SB_JSON_BY_KIND:
        return by_kind_json(place);
    case SB_JSON_FIGURES:
        return figures_json((const void *)owner);
    case SB_JSON_STRUCT:
    case SB_JSON_FLATTENED:
        return sb_json_object(result, field->members, place);
    case SB_JSON_POINTER:
        return sb_json_object(result, field->members, pointer_at(place));
    case SB_JSON_LIST:
        return array_json(result, field, list_at(place).items, list_at(place).count);
    case SB_JSON_STACK:
        if (!pointer_at(place))
            return json_null();
        return array_json(result, field, pointer_at(place),
                          unsigned_at(owner + field->depth_offset, sizeof(size_t)));
    case SB_JSON_DERIVED:
        return field->derive(result, owner);
    }
    return json_null();
}

json_t *sb_json_object(const struct sb_result *result, const struct sb_json_field *table,
                       const void *owner)
{
    if (!owner)
        return json_null();
    if (!*table->name)
        return value_json(result, table, owner);
    json_t *object = json_object();
    for (const struct sb_json_field *field = table; field->name; field++) {
        json_t *value = value_json(result, field, owner);
        if (field->type == SB_JSON_FLATTENED)
            json_object_update(object, value);
        else
            json_object_set(object, field->name, value);
        json_decref(value);
    }
    return object;
}
// NOLINTEND(misc-no-recursion)

static void write_value(FILE *out, json_t *value)
{
    json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    json_decref(value);
}

/* One item at a time, so that memory holds one stall's tree rather than the whole report's. */
static void write_list(FILE *out, const struct sb_result *result, const struct sb_json_field *field)
{
    struct sb_json_list list = list_at((const char *)result + field->offset);
    fputc('[', out);
    for (size_t i = 0; i < list.count; i++) {
        fputs(i ? ",\n  " : "\n  ", out);
        write_value(out, sb_json_object(result, field->members, list.items + i * field->bytes));
    }
    fputc(']', out);
}

void sb_report_json(const struct sb_result *result, const struct sb_report_options *options,
                    FILE *out)
{
    (void)options;
    /* Jansson then never fails for want of memory, which would drop members silently. */
    json_set_alloc_funcs(sb_allocate, free);
    fprintf(out, "{\"schema\": %d", SB_JSON_SCHEMA);
    for (const struct sb_json_field *field = sb_json_result; field->name; field++) {
        fprintf(out, ",\n \"%s\": ", field->name);
        if (field->type == SB_JSON_LIST && is_known(field, (const char *)result))
            write_list(out, result, field);
        else
            write_value(out, value_json(result, field, (const char *)result));
    }
    fputs("}\n", out);
}
