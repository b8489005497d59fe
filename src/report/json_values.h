/* The JSON forms of the values that many parts of a result hold. Each returns a new reference. */
#pragma once

#include "analysis/result.h"

#include <jansson.h>

/* NULL gives null; an invalid byte becomes U+FFFD. */
json_t *sb_json_text(const char *text);
json_t *sb_json_count(uint64_t count);
json_t *sb_json_site(const struct sb_site *site);
json_t *sb_json_stack(const struct sb_frame *frames, size_t depth);
json_t *sb_json_by_kind(const uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT]);
json_t *sb_json_cause_key(const struct sb_cause_key *key);
json_t *sb_json_copies(const struct sb_copies *copies);
json_t *sb_json_rank(const struct sb_process *process);

/* The process's index, with its pid, host and rank beside it. */
json_t *sb_json_process_reference(const struct sb_result *result, size_t process);

/* Sets a member under the name of the struct's field, which keeps the two the same. */
#define SB_JSON_TEXT(object, from, field)                                                          \
    json_object_set_new(object, #field, sb_json_text((from)->field))
#define SB_JSON_COUNT(object, from, field)                                                         \
    json_object_set_new(object, #field, sb_json_count((from)->field))
#define SB_JSON_FLAG(object, from, field)                                                          \
    json_object_set_new(object, #field, json_boolean((from)->field))
#define SB_JSON_SITE(object, from, field)                                                          \
    json_object_set_new(object, #field, sb_json_site((from)->field))

/* Likewise for a list: `value` is evaluated once for each `item`. */
#define SB_JSON_LIST(object, from, field, item, value)                                             \
    do {                                                                                           \
        json_t *array = json_array();                                                              \
        SB_EACH (item, (from)->field)                                                              \
            json_array_append_new(array, value);                                                   \
        json_object_set_new(object, #field, array);                                                \
    } while (0)
