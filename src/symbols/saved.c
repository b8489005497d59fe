/* Keeps the facts read from binaries beside a recording. It keeps no judgement, so --own and --skip
 * still apply. Like the recording, the file is untrusted. */
#include "symbols/saved.h"

#include "support/files/own_file.h"
#include "support/files/regular_file.h"
#include "support/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

enum {
    SAVED_VERSION = 2,
    MAX_FILE_BYTES = 32 << 20,
    MAX_ITEMS_PER_LOCATION = 256,
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
};

/* Addresses are text, as JSON's integers are signed. */
static json_t *address_to_json(uint64_t address)
{
    return json_sprintf("%llx", (unsigned long long)address);
}

/* A template's name can take kilobytes, so a module lists each text once, and gives its number.
 * JSON cannot hold a name that is not UTF-8; it is then left unknown. */
static json_t *text_to_json(json_t *numbers, const char *text)
{
    if (text && !json_object_get(numbers, text))
        json_object_set_new(numbers, text, json_integer((json_int_t)json_object_size(numbers)));
    return text ? json_incref(json_object_get(numbers, text)) : NULL;
}

static json_t *callee_to_json(json_t *numbers, struct sb_callee callee)
{
    return json_pack("{s:o*, s:o}", "name", text_to_json(numbers, callee.name), "start",
                     address_to_json(callee.start));
}

static json_t *location_to_json(json_t *numbers, struct sb_location *location)
{
    json_t *lines = json_array();
    SB_EACH (line, location->lines)
        json_array_append_new(lines, json_pack("{s:o*, s:o*, s:I}", "file",
                                               text_to_json(numbers, line->file), "function",
                                               text_to_json(numbers, line->function), "line",
                                               (json_int_t)line->line));
    json_t *tail_calls = json_array();
    SB_EACH (call, location->tail_calls)
        json_array_append_new(tail_calls, json_pack("{s:o, s:o}", "address",
                                                    address_to_json(call->return_address), "callee",
                                                    callee_to_json(numbers, call->callee)));
    json_t *object = json_pack(
        "{s:o, s:o, s:o*, s:o*, s:o*}", "address", address_to_json(location->address), "start",
        address_to_json(location->start), "symbol", text_to_json(numbers, location->symbol), "unit",
        text_to_json(numbers, location->unit), "runtime_name",
        text_to_json(numbers, location->runtime_name));
    json_t *detail =
        json_pack("{s:b, s:o, s:o, s:o}", "has_stub", location->has_stub, "lines", lines, "callee",
                  callee_to_json(numbers, location->callee), "tail_calls", tail_calls);
    if (location->detailed)
        json_object_set(object, "detail", detail);
    json_decref(detail);
    return object;
}

static json_t *module_to_json(const struct sb_module *module)
{
    char build_id[2 * SB_MAX_BUILD_ID_BYTES + 1] = "";
    for (size_t i = 0; i < module->key.build_id_bytes; i++)
        snprintf(build_id + 2 * i, 3, "%02x", module->key.build_id[i]);
    json_t *locations = json_array();
    json_t *numbers = json_object();
    for (struct sb_location *location = module->locations; location; location = location->hh.next)
        if (location->located)
            json_array_append_new(locations, location_to_json(numbers, location));
    json_t *texts = json_array();
    for (void *each = json_object_iter(numbers); each; each = json_object_iter_next(numbers, each))
        json_array_append_new(texts, json_string(json_object_iter_key(each)));
    json_decref(numbers);
    return json_pack("{s:o*, s:s, s:o, s:o}", "path", json_string(module->key.path), "build_id",
                     build_id, "locations", locations, "texts", texts);
}

/* As json_dumps spells what sb_symbols_save gives it. */
static bool is_ours(int descriptor, const void *unused)
{
    (void)unused;
    char start[2 * PATH_MAX] = "";
    gzFile file = gzdopen(dup(descriptor), "r");
    gzread(file, start, sizeof start - 1);
    gzclose(file);
    const char *version = sb_after(start, "{\"version\":");
    const char *modules = version && *version ? sb_after(version + 1, ",\"modules\":[") : NULL;
    const char *build_id = strstr(start, "\"build_id\":\"");
    return modules && (*modules == ']' || (build_id && strstr(build_id, "\"locations\":[")));
}

static sb_bytes gzip(char *text, size_t bytes)
{
    z_stream stream = {.next_in = (Bytef *)text, .avail_in = (uInt)bytes};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        sb_out_of_memory();
    stream.avail_out = (uInt)deflateBound(&stream, bytes);
    sb_bytes packed = {.items = stream.next_out = sb_allocate(stream.avail_out)};
    deflate(&stream, Z_FINISH);
    packed.count = stream.total_out;
    deflateEnd(&stream);
    return packed;
}

static int replace_file(const char *folder, const json_t *document)
{
    struct sb_own_file file = {folder, SB_SYMBOLS_NAME, is_ours, NULL};
    char *text = json_dumps(document, JSON_COMPACT);
    size_t bytes = text ? strlen(text) : 0;
    sb_bytes packed = text && bytes <= MAX_FILE_BYTES ? gzip(text, bytes) : (sb_bytes){0};
    int result = packed.count ? sb_own_file_save(&file, packed.items, packed.count) : -EFBIG;
    free(packed.items);
    free(text);
    return result;
}

/* What was proved of source files, for when those have been touched or moved. */
static json_t *versions_to_json(const struct sb_versions *versions)
{
    json_t *list = json_array();
    SB_EACH (use, versions->uses)
        if (use->digest.md5)
            json_array_append_new(list, json_pack("{s:s, s:s, s:s}", "file", use->digest.file,
                                                  "witness", use->name, "md5", use->digest.md5));
    return list;
}

static void load_versions(struct sb_symbols *symbols, const json_t *list)
{
    struct sb_string_pool *strings = &symbols->strings;
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (list, index, item) {
        const char *file = NULL, *name = NULL, *md5 = NULL;
        if (json_unpack(item, "{s:s, s:s, s:s}", "file", &file, "witness", &name, "md5", &md5) == 0)
            sb_store_source_use(&symbols->versions, sb_intern(strings, file),
                                sb_intern(strings, name))
                ->digest.md5 = sb_intern(strings, md5);
    }
}

json_t *sb_modules_to_json(const struct sb_symbols *symbols)
{
    bool read_any = symbols->versions.has_news;
    for (const struct sb_module *module = symbols->modules; module; module = module->hh.next)
        read_any |= module->state == SB_MODULE_READABLE;
    if (!read_any)
        return NULL;
    json_t *modules = json_array();
    for (const struct sb_module *module = symbols->modules; module; module = module->hh.next)
        if (module->locations)
            json_array_append_new(modules, module_to_json(module));
    return modules;
}

int sb_symbols_save(const struct sb_symbols *symbols, const char *folder)
{
    json_t *modules = sb_modules_to_json(symbols);
    if (!modules)
        return 0;
    json_t *document = json_pack("{s:i, s:o}", "version", SAVED_VERSION, "modules", modules);
    json_object_set_new(document, "sources", versions_to_json(&symbols->versions));
    int result = replace_file(folder, document);
    json_decref(document);
    return result;
}

static const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static uint64_t address_in(const json_t *object, const char *key)
{
    const char *digits = text_in(object, key);
    return digits ? strtoull(digits, NULL, 16) : 0;
}

struct names {
    struct sb_string_pool *strings;
    const json_t *texts;
};

/* Version 1 has the text itself in place of its number. */
static const char *name_in(struct names names, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_integer(value))
        value = json_array_get(names.texts, (size_t)json_integer_value(value));
    return sb_intern(names.strings, json_string_value(value));
}

static struct sb_callee callee_in(struct names names, const json_t *object)
{
    const json_t *callee = json_object_get(object, "callee");
    return (struct sb_callee){name_in(names, callee, "name"), address_in(callee, "start")};
}

static void load_detail(struct names names, struct sb_location *location, const json_t *detail)
{
    location->detailed = true;
    location->has_stub = json_is_true(json_object_get(detail, "has_stub"));
    location->callee = callee_in(names, detail);
    const json_t *list = json_object_get(detail, "lines");
    const json_t *item = NULL;
    for (size_t i = 0; i < MAX_ITEMS_PER_LOCATION && (item = json_array_get(list, i)); i++)
        *SB_APPEND(location->lines) =
            (struct sb_source_line){name_in(names, item, "file"), name_in(names, item, "function"),
                                    (uint32_t)json_integer_value(json_object_get(item, "line"))};
    list = json_object_get(detail, "tail_calls");
    for (size_t i = 0; i < MAX_ITEMS_PER_LOCATION && (item = json_array_get(list, i)); i++)
        *SB_APPEND(location->tail_calls) =
            (struct sb_tail_call){address_in(item, "address"), callee_in(names, item)};
}

static void load_location(struct sb_module *module, struct names names, const json_t *object)
{
    uint64_t address = address_in(object, "address");
    struct sb_location *location = sb_module_add_location(module, address);
    location = location ? location : sb_module_locate(module, address);
    if (location->detailed && location->located)
        return;
    location->located = true;
    location->start = address_in(object, "start");
    location->symbol = name_in(names, object, "symbol");
    location->unit = name_in(names, object, "unit");
    location->runtime_name = name_in(names, object, "runtime_name");
    const json_t *detail = json_object_get(object, "detail");
    if (detail)
        load_detail(names, location, detail);
}

static void load_module(struct sb_symbols *symbols, const json_t *object)
{
    const char *path = text_in(object, "path");
    const char *digits = text_in(object, "build_id");
    if (!path || !digits)
        return;
    uint8_t build_id[SB_MAX_BUILD_ID_BYTES];
    size_t bytes = 0;
    for (; bytes < sizeof build_id && digits[0] && digits[1]; digits += 2)
        build_id[bytes++] = (uint8_t)strtoul((char[]){digits[0], digits[1], '\0'}, NULL, 16);
    struct sb_module *module =
        sb_module_get(&symbols->modules, &symbols->strings, path, build_id, bytes);
    size_t index = 0;
    json_t *location = NULL;
    json_array_foreach (json_object_get(object, "locations"), index, location)
        load_location(module, (struct names){module->strings, json_object_get(object, "texts")},
                      location);
}

void sb_modules_from_json(struct sb_symbols *symbols, const json_t *modules)
{
    size_t index = 0;
    json_t *module = NULL;
    json_array_foreach (modules, index, module)
        load_module(symbols, module);
}

static size_t read_within_limit(void *buffer, size_t bytes, void *file)
{
    return (size_t)(gztell(file) <= MAX_FILE_BYTES ? gzread(file, buffer, (unsigned)bytes) : -1);
}

static json_t *read_document(int descriptor)
{
    gzFile file = sb_allocated(gzdopen(descriptor, "r"));
    json_t *document = json_load_callback(read_within_limit, file, 0, NULL);
    gzclose(file);
    return document;
}

int sb_symbols_load(struct sb_symbols *symbols, const char *folder)
{
    char *path = sb_own_file_find(&(struct sb_own_file){folder, SB_SYMBOLS_NAME, is_ours, NULL});
    if (!path)
        path =
            sb_own_file_find(&(struct sb_own_file){folder, SB_PLAIN_SYMBOLS_NAME, is_ours, NULL});
    int descriptor = path ? sb_open_regular_file(path) : -ENOENT;
    free(path);
    if (descriptor < 0)
        return descriptor;
    json_t *document = read_document(descriptor);
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    bool known = version >= 1 && version <= SAVED_VERSION;
    sb_modules_from_json(symbols, known ? json_object_get(document, "modules") : NULL);
    load_versions(symbols, known ? json_object_get(document, "sources") : NULL);
    json_decref(document);
    return known ? 0 : -EINVAL;
}
