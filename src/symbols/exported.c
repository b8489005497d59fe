/* Carries what one process learnt about binaries and sources to the process that makes the report.
 */
#include "symbols/saved.h"

#include <stdlib.h>

static json_t *uses_to_json(struct sb_symbols *symbols)
{
    sb_source_digests proved = {0};
    sb_symbols_sources(symbols, &proved);
    free(proved.items);
    json_t *list = json_array();
    SB_EACH (use, symbols->versions.uses)
        if (use->has_site)
            json_array_append_new(list, json_pack("{s:s, s:s, s:s*, s:s*, s:s*, s:I, s:I}", "file",
                                                  use->digest.file, "witness", use->name, "md5",
                                                  use->digest.md5, "path", use->digest.path, "host",
                                                  use->host, "changed_unix_ns",
                                                  (json_int_t)use->stamp.changed_unix_ns, "bytes",
                                                  (json_int_t)use->stamp.bytes));
    return list;
}

const char *sb_symbols_export(struct sb_symbols *symbols, bool with_modules)
{
    json_t *notes = json_array();
    SB_EACH (note, symbols->notes)
        json_array_append_new(notes, json_string(*note));
    json_t *document = json_pack("{s:o, s:o}", "sources", uses_to_json(symbols), "notes", notes);
    if (with_modules)
        json_object_set_new(document, "modules", sb_modules_to_json(symbols));
    char *text = sb_allocated(json_dumps(document, JSON_COMPACT));
    json_decref(document);
    return sb_intern_and_free(&symbols->strings, text);
}

static const char *text_in(struct sb_symbols *symbols, const json_t *object, const char *key)
{
    return sb_intern(&symbols->strings, json_string_value(json_object_get(object, key)));
}

static void import_use(struct sb_symbols *symbols, const json_t *object)
{
    const char *file = text_in(symbols, object, "file");
    const char *witness = text_in(symbols, object, "witness");
    const char *md5 = text_in(symbols, object, "md5");
    if (!file || !witness)
        return;
    struct sb_source_use *use = sb_store_source_use(&symbols->versions, file, witness);
    if (!use->has_site) {
        use->has_site = true;
        use->host = text_in(symbols, object, "host");
        use->stamp.changed_unix_ns =
            (uint64_t)json_integer_value(json_object_get(object, "changed_unix_ns"));
        use->stamp.bytes = (uint64_t)json_integer_value(json_object_get(object, "bytes"));
    }
    if (!md5 || (use->digest.md5 && use->digest.md5 != md5))
        return;
    symbols->versions.has_news |= !use->digest.md5;
    use->digest.md5 = md5;
    if (!use->digest.path)
        use->digest.path = text_in(symbols, object, "path");
}

static void import_note(struct sb_symbols *symbols, const json_t *note)
{
    const char *text = sb_intern(&symbols->strings, json_string_value(note));
    SB_EACH (known, symbols->notes)
        if (*known == text)
            return;
    if (text)
        *SB_APPEND(symbols->notes) = text;
}

void sb_symbols_import(struct sb_symbols *symbols, const char *exported)
{
    json_t *document = json_loads(exported, 0, NULL);
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (json_object_get(document, "sources"), index, item)
        import_use(symbols, item);
    json_array_foreach (json_object_get(document, "notes"), index, item)
        import_note(symbols, item);
    const json_t *modules = json_object_get(document, "modules");
    sb_modules_from_json(symbols, modules);
    symbols->versions.has_news |= modules != NULL;
    json_decref(document);
}
