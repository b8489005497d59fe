#include "report/json_values.h"

#include "report/terms.h"
#include "report/utf8.h"

#include <stdlib.h>
#include <string.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

json_t *sb_json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    if (value)
        return value;

    char *mended = sb_allocate(strlen(text) * strlen(REPLACEMENT_CHARACTER) + 1);
    for (char *end = mended; *text;) {
        uint32_t code_point;
        size_t length = sb_utf8_decode(text, &code_point);
        end = length ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT_CHARACTER);
        text += length ? length : 1;
    }
    value = json_string(mended);
    free(mended);
    return value;
}

json_t *sb_json_count(uint64_t count)
{
    return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

json_t *sb_json_site(const struct sb_site *site)
{
    if (!site)
        return json_null();
    json_t *object = json_object();
    SB_JSON_TEXT(object, site, file);
    json_object_set_new(object, "line", site->line ? sb_json_count(site->line) : json_null());
    SB_JSON_TEXT(object, site, function);
    SB_JSON_TEXT(object, site, module);
    bool has_offset = site->module || site->offset;
    json_object_set_new(object, "offset", has_offset ? sb_json_count(site->offset) : json_null());
    SB_JSON_FLAG(object, site, python);
    SB_JSON_FLAG(object, site, approximate);
    return object;
}

json_t *sb_json_stack(const struct sb_frame *frames, size_t depth)
{
    if (!frames)
        return json_null();
    json_t *array = json_array();
    for (const struct sb_frame *frame = frames; frame < frames + depth; frame++) {
        json_t *object = json_object();
        SB_JSON_SITE(object, frame, site);
        SB_JSON_FLAG(object, frame, own);
        json_array_append_new(array, object);
    }
    return array;
}

json_t *sb_json_by_kind(const uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT])
{
    json_t *object = json_object();
    for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++)
        json_object_set_new(object, sb_cause_kind_name(kind), sb_json_count(by_kind_ns[kind]));
    return object;
}

json_t *sb_json_cause_key(const struct sb_cause_key *key)
{
    json_t *object = json_object();
    json_object_set_new(object, "kind", json_string(sb_cause_kind_name(key->kind)));
    SB_JSON_TEXT(object, key, name);
    SB_JSON_SITE(object, key, site);
    SB_JSON_TEXT(object, key, library);
    SB_JSON_TEXT(object, key, range);
    return object;
}

json_t *sb_json_copies(const struct sb_copies *copies)
{
    const char *from = sb_memory_side_name(copies->source);
    const char *to = sb_memory_side_name(copies->destination);
    json_t *object = json_object();
    json_object_set_new(object, "direction",
                        from && to ? json_sprintf("%s to %s", from, to) : json_null());
    json_object_set_new(object, "source", sb_json_text(sb_memory_kind_name(copies->source)));
    json_object_set_new(object, "destination",
                        sb_json_text(sb_memory_kind_name(copies->destination)));
    SB_JSON_COUNT(object, copies, bytes);
    SB_JSON_COUNT(object, copies, count);
    SB_JSON_COUNT(object, copies, own_ns);
    SB_JSON_COUNT(object, copies, timed_bytes);
    json_object_set_new(object, "bytes_per_second",
                        copies->own_ns ? json_real(sb_bytes_per_second(copies)) : json_null());
    return object;
}

json_t *sb_json_rank(const struct sb_process *process)
{
    return process->rank < 0 ? json_null() : json_integer(process->rank);
}

json_t *sb_json_process_reference(const struct sb_result *result, size_t process)
{
    const struct sb_process *details = &result->processes.items[process];
    json_t *object = json_object();
    json_object_set_new(object, "process", sb_json_count(process));
    SB_JSON_COUNT(object, details, pid);
    SB_JSON_TEXT(object, details, host);
    json_object_set_new(object, "rank", sb_json_rank(details));
    return object;
}
