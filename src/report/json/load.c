#include "report/json/load.h"

#include "report/json/shape.h"
#include "support/files/text_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* An empty object takes three bytes of text and hundreds of memory. */
#define MAX_RESULT_BYTES (1U << 30)

struct loader {
    struct sb_result *result;
    size_t result_bytes;
    const char *problem;
    const char *place; /* ".stalls[3].count"; built as a failure unwinds */
};

static bool refuse(struct loader *loader, const char *problem)
{
    loader->problem = problem;
    return false;
}

static bool failed_in_member(struct loader *loader, const char *name)
{
    loader->place = sb_intern_format(&loader->result->strings, ".%s%s", name, loader->place);
    return false;
}

static bool failed_in_item(struct loader *loader, size_t index)
{
    loader->place = sb_intern_format(&loader->result->strings, "[%zu]%s", index, loader->place);
    return false;
}

static bool is_absent(const json_t *value)
{
    return !value || json_is_null(value);
}

static void store_pointer(void *place, const void *pointer)
{
    memcpy(place, &pointer, sizeof pointer);
}

static void store_unsigned(void *place, size_t bytes, uint64_t number)
{
    if (bytes == sizeof(uint64_t))
        *(uint64_t *)place = number;
    else if (bytes == sizeof(uint32_t))
        *(uint32_t *)place = (uint32_t)number;
    else
        *(uint8_t *)place = (uint8_t)number;
}

static void *owned_by_result(struct loader *loader, size_t bytes)
{
    return *SB_APPEND(loader->result->allocations) = sb_allocate(bytes);
}

/* Tools that keep numbers as doubles, such as jq, may have rewritten 2000000000 as 2e+09. */
static bool load_count(struct loader *loader, const json_t *value, void *place, size_t bytes)
{
    double real = json_number_value(value);
    if (!json_is_number(value) || real < 0)
        return refuse(loader, "must be a number, 0 or more");
    if (real > (bytes == sizeof(uint64_t) ? 0x1p63 : UINT32_MAX))
        return refuse(loader, "is too large");
    store_unsigned(place, bytes,
                   json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)real);
    return true;
}

static bool load_text(struct loader *loader, const json_t *value, void *place)
{
    store_pointer(place, sb_intern(&loader->result->strings, json_string_value(value)));
    return json_is_string(value) || refuse(loader, "must be a string");
}

static bool load_choice(struct loader *loader, const struct sb_json_field *field,
                        const json_t *value, char *owner)
{
    if (!json_is_string(value))
        return refuse(loader, "must be a string");
    for (unsigned choice = 0; choice < field->choice_count; choice++) {
        const char *name = field->choice_name(choice);
        if (name && strcmp(name, json_string_value(value)) == 0) {
            if (field->set_choice)
                field->set_choice(owner, choice);
            else
                store_unsigned(owner + field->offset, field->bytes, choice);
            return true;
        }
    }
    return refuse(loader, sb_intern_format(&loader->result->strings,
                                           "is \"%.60s\", which this version does not know",
                                           json_string_value(value)));
}

static bool load_process(struct loader *loader, const json_t *value, size_t *index)
{
    return load_count(loader, value, index, sizeof *index) &&
           (*index < loader->result->processes.count ||
            refuse(loader, "is not an index into .processes"));
}

static bool load_sizes(struct loader *loader, const json_t *value, uint32_t sizes[3])
{
    if (json_array_size(value) != 3)
        return refuse(loader, "must be a list of three numbers");
    for (size_t i = 0; i < 3; i++)
        if (!load_count(loader, json_array_get(value, i), &sizes[i], sizeof *sizes))
            return failed_in_item(loader, i);
    return true;
}

static bool load_names(struct loader *loader, const json_t *value, void *place)
{
    if (!json_is_array(value))
        return refuse(loader, "must be a list");
    const char **names = owned_by_result(loader, (json_array_size(value) + 1) * sizeof *names);
    store_pointer(place, names);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!load_text(loader, json_array_get(value, i), &names[i]))
            return failed_in_item(loader, i);
    return true;
}

static bool load_by_kind(struct loader *loader, const json_t *value, uint64_t *by_kind_ns)
{
    if (!json_is_object(value))
        return refuse(loader, "must be an object");
    for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++) {
        const json_t *ns = json_object_get(value, sb_cause_kind_name(kind));
        if (!is_absent(ns) && !load_count(loader, ns, &by_kind_ns[kind], sizeof *by_kind_ns))
            return failed_in_member(loader, sb_cause_kind_name(kind));
    }
    return true;
}

static bool load_figures(struct loader *loader, const json_t *value, struct sb_finding *finding)
{
    if (!json_is_object(value))
        return refuse(loader, "must be an object");
    const char *name = NULL;
    const json_t *number = NULL;
    json_object_foreach ((json_t *)value, name, number) {
        if (finding->figure_count == SB_MAX_FIGURES)
            break;
        struct sb_named_figure *figure = &finding->figures[finding->figure_count++];
        figure->name = sb_intern(&loader->result->strings, name);
        if (!load_count(loader, number, &figure->value, sizeof figure->value))
            return failed_in_member(loader, name);
    }
    return true;
}

// NOLINTBEGIN(misc-no-recursion): as deep as the tables nest, whatever the file holds
static bool load_object(struct loader *loader, const struct sb_json_field *table,
                        const json_t *object, void *owner);

static bool load_site(struct loader *loader, const json_t *value, void *place)
{
    struct sb_site site = {0};
    if (!load_object(loader, sb_json_site, value, &site))
        return false;
    store_pointer(place, sb_symbols_site(loader->result->symbols, site));
    return true;
}

/* The items belong to the result before they are filled, so that a failure leaks nothing. */
static bool load_array(struct loader *loader, const struct sb_json_field *field,
                       const json_t *value, char *owner)
{
    if (!json_is_array(value))
        return refuse(loader, "must be a list");
    size_t count = json_array_size(value);
    loader->result_bytes += count * field->bytes;
    if (loader->result_bytes > MAX_RESULT_BYTES)
        return refuse(loader, "has too many items");
    char *items = NULL;
    if (field->type == SB_JSON_STACK) {
        items = owned_by_result(loader, count * field->bytes);
        store_pointer(owner + field->offset, items);
        store_unsigned(owner + field->depth_offset, sizeof count, count);
    } else if (count) {
        items = sb_allocate(count * field->bytes);
        struct sb_json_list list = {items, count, count};
        memcpy(owner + field->offset, &list, sizeof list);
    }
    for (size_t i = 0; i < count; i++)
        if (!load_object(loader, field->members, json_array_get(value, i),
                         items + i * field->bytes))
            return failed_in_item(loader, i);
    return true;
}

static bool load_pointer(struct loader *loader, const struct sb_json_field *field,
                         const json_t *value, void *place)
{
    void *target = owned_by_result(loader, field->bytes);
    store_pointer(place, target);
    return load_object(loader, field->members, value, target);
}

static bool load_value(struct loader *loader, const struct sb_json_field *field,
                       const json_t *value, char *owner)
{
    void *place = owner + field->offset;
    switch (field->type) {
    case SB_JSON_TEXT:
        return load_text(loader, value, place);
    case SB_JSON_COUNT:
    case SB_JSON_RANK:
        return load_count(loader, value, place, field->bytes);
    case SB_JSON_REAL:
        *(double *)place = json_number_value(value);
        return json_is_number(value) || refuse(loader, "must be a number");
    case SB_JSON_FLAG:
        *(bool *)place = json_is_true(value);
        return json_is_boolean(value) || refuse(loader, "must be true or false");
    case SB_JSON_SITE:
        return load_site(loader, value, place);
    case SB_JSON_CHOICE:
        return load_choice(loader, field, value, owner);
    case SB_JSON_PROCESS:
        return load_process(loader, value, place);
    case SB_JSON_SIZES:
        return load_sizes(loader, value, place);
    case SB_JSON_NAMES:
        return load_names(loader, value, place);
    case SB_JSON_BY_KIND:
        return load_by_kind(loader, value, place);
    case SB_JSON_FIGURES:
        return load_figures(loader, value, (void *)owner);
    case SB_JSON_STRUCT:
    case SB_JSON_FLATTENED:
        return load_object(loader, field->members, value, place);
    case SB_JSON_POINTER:
        return load_pointer(loader, field, value, place);
    case SB_JSON_LIST:
    case SB_JSON_STACK:
        return load_array(loader, field, value, owner);
    case SB_JSON_DERIVED:
        break;
    }
    return true;
}

static bool load_member(struct loader *loader, const struct sb_json_field *field,
                        const json_t *value, char *owner)
{
    if (is_absent(value)) {
        if (field->type == SB_JSON_RANK)
            store_unsigned(owner + field->offset, field->bytes, UINT32_MAX);
        return !field->required || refuse(loader, "is missing");
    }
    if (field->flag_end)
        owner[field->flag_end - 1] = true;
    return load_value(loader, field, value, owner);
}

static bool load_object(struct loader *loader, const struct sb_json_field *table,
                        const json_t *object, void *owner)
{
    if (!*table->name)
        return load_value(loader, table, object, owner);
    if (!json_is_object(object))
        return refuse(loader, "must be an object");
    for (const struct sb_json_field *field = table; field->name; field++) {
        if (field->type == SB_JSON_FLATTENED) {
            if (!load_value(loader, field, object, owner))
                return false;
        } else if (!load_member(loader, field, json_object_get(object, field->name), owner)) {
            return failed_in_member(loader, field->name);
        }
    }
    return true;
}
// NOLINTEND(misc-no-recursion)

static int load_report(const json_t *root, const char *path, struct sb_result *result,
                       struct sb_error *error)
{
    const json_t *schema = json_object_get(root, "schema");
    if (!json_is_number(schema))
        return sb_fail(error, EINVAL,
                       "%s is JSON, but no stallblame report: it has no \"schema\" number", path);
    if (json_number_value(schema) != SB_JSON_SCHEMA)
        return sb_fail(error, EINVAL, "%s has schema %g, and this stallblame reads only schema %d",
                       path, json_number_value(schema), SB_JSON_SCHEMA);
    struct loader loader = {.result = result, .place = ""};
    if (!load_object(&loader, sb_json_result, root, result))
        return sb_fail(error, EINVAL, "%s: %s %s", path, loader.place, loader.problem);
    return sb_json_complete(result, path, error);
}

static int parse(char *text, const char *path, json_t **root, struct sb_error *error)
{
    json_error_t problem;
    json_set_alloc_funcs(sb_allocate, free);
    *root = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
    char first = text[strspn(text, " \t\r\n")];
    free(text);
    if (*root)
        return 0;
    if (first != '{')
        return sb_fail(error, EINVAL,
                       "%s is %s; give a recording's folder, or the output of 'stallblame report "
                       "--format json'",
                       path, first ? "not a JSON report" : "empty");
    return sb_fail(error, EINVAL, "%s:%d: broken JSON: %s", path, problem.line, problem.text);
}

int sb_json_load_text(char *text, const char *path, struct sb_result **out, struct sb_error *error)
{
    json_t *root = NULL;
    int status = parse(text, path, &root, error);
    if (status)
        return status;
    struct sb_result *result = sb_allocate(sizeof *result);
    result->symbols = sb_symbols_open(&(struct sb_symbol_options){0});
    status = load_report(root, path, result, error);
    json_decref(root);
    if (status)
        sb_result_free(result);
    else
        *out = result;
    return status;
}

int sb_json_load(const char *path, struct sb_result **out, struct sb_error *error)
{
    char *text = NULL;
    int status = sb_read_text_file(path, SB_MAX_REPORT_BYTES, &text, error);
    return status ? status : sb_json_load_text(text, path, out, error);
}
