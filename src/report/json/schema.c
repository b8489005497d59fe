/* Writes the JSON Schema of the JSON report, from the tables that the report is written from. */
#include "report/json/shape.h"
#include "report/report.h"

#include <stdlib.h>

static json_t *typed(const char *type)
{
    return json_pack("{ss}", "type", type);
}

static json_t *count_schema(void)
{
    return json_pack("{sssi}", "type", "integer", "minimum", 0);
}

static json_t *array_of(json_t *items)
{
    return json_pack("{ssso}", "type", "array", "items", items);
}

static json_t *closed_object(void)
{
    return json_pack("{sss{}s[]sb}", "type", "object", "properties", "required",
                     "additionalProperties", false);
}

/* Every member is always written, so every one is required. */
static void add_member(json_t *object, const char *name, json_t *schema)
{
    json_object_set_new(json_object_get(object, "properties"), name, schema);
    json_array_append_new(json_object_get(object, "required"), json_string(name));
}

static json_t *or_null(json_t *schema)
{
    json_t *type = json_object_get(schema, "type");
    if (!json_is_string(type))
        return json_pack("{s[oo]}", "anyOf", schema, typed("null"));
    json_object_set_new(schema, "type", json_pack("[Os]", type, "null"));
    return schema;
}

static json_t *choice_schema(const struct sb_json_field *field)
{
    json_t *choices = json_array();
    for (unsigned choice = 0; choice < field->choice_count; choice++)
        json_array_append_new(choices, sb_json_text(field->choice_name(choice)));
    return json_pack("{so}", "enum", choices);
}

static json_t *by_kind_schema(void)
{
    json_t *object = closed_object();
    for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++)
        add_member(object, sb_cause_kind_name(kind), count_schema());
    return object;
}

static enum sb_json_type type_of(const struct sb_json_field *field)
{
    return field->type == SB_JSON_DERIVED ? field->derived_type : field->type;
}

static bool may_be_null(const struct sb_json_field *field)
{
    enum sb_json_type type = type_of(field);
    bool is_pointer = type == SB_JSON_TEXT || type == SB_JSON_SITE || type == SB_JSON_NAMES ||
                      type == SB_JSON_POINTER || type == SB_JSON_STACK;
    return field->flag_end || field->is_known || type == SB_JSON_RANK ||
           (is_pointer && !field->required);
}

// NOLINTBEGIN(misc-no-recursion): as deep as the tables nest, and none holds itself
static json_t *table_schema(const struct sb_json_field *table);

static json_t *value_schema(const struct sb_json_field *field)
{
    switch (type_of(field)) {
    case SB_JSON_TEXT:
        return typed("string");
    case SB_JSON_COUNT:
    case SB_JSON_RANK:
    case SB_JSON_PROCESS:
        return count_schema();
    case SB_JSON_REAL:
        return typed("number");
    case SB_JSON_FLAG:
        return typed("boolean");
    case SB_JSON_SITE:
        return json_pack("{ss}", "$ref", "#/$defs/site");
    case SB_JSON_CHOICE:
        return choice_schema(field);
    case SB_JSON_SIZES:
        return json_pack("{sssosisi}", "type", "array", "items", count_schema(), "minItems", 3,
                         "maxItems", 3);
    case SB_JSON_NAMES:
        return array_of(typed("string"));
    case SB_JSON_BY_KIND:
        return json_pack("{ss}", "$ref", "#/$defs/by_kind_ns");
    case SB_JSON_FIGURES:
        return json_pack("{ssso}", "type", "object", "additionalProperties", count_schema());
    case SB_JSON_STRUCT:
    case SB_JSON_FLATTENED:
    case SB_JSON_POINTER:
        return table_schema(field->members);
    case SB_JSON_LIST:
    case SB_JSON_STACK:
        return array_of(table_schema(field->members));
    case SB_JSON_DERIVED:
        break;
    }
    return json_false();
}

static json_t *field_schema(const struct sb_json_field *field)
{
    return may_be_null(field) ? or_null(value_schema(field)) : value_schema(field);
}

static void add_members(json_t *object, const struct sb_json_field *table)
{
    for (const struct sb_json_field *field = table; field->name; field++) {
        if (field->type == SB_JSON_FLATTENED)
            add_members(object, field->members);
        else
            add_member(object, field->name, field_schema(field));
    }
}

static json_t *table_schema(const struct sb_json_field *table)
{
    if (!*table->name)
        return field_schema(table);
    json_t *object = closed_object();
    add_members(object, table);
    return object;
}
// NOLINTEND(misc-no-recursion)

void sb_report_json_schema(const struct sb_result *result, const struct sb_report_options *options,
                           FILE *out)
{
    (void)result;
    (void)options;
    json_set_alloc_funcs(sb_allocate, free);
    json_t *report = closed_object();
    add_member(report, "schema", json_pack("{si}", "const", SB_JSON_SCHEMA));
    add_members(report, sb_json_result);

    json_t *schema = json_pack("{ssss}", "$schema", "https://json-schema.org/draft/2020-12/schema",
                               "title", "stallblame report");
    json_object_update(schema, report);
    json_object_set_new(
        schema, "$defs",
        json_pack("{soso}", "site", table_schema(sb_json_site), "by_kind_ns", by_kind_schema()));
    json_dumpf(schema, out, JSON_INDENT(2));
    fputc('\n', out);
    json_decref(report);
    json_decref(schema);
}
