/* How the result's structs appear in the JSON report. The writer, the loader and the schema
 * follow these tables, so a new field is one row in json_result.c or json_stall.c. */
#pragma once

#include "result/result.h"

#include <jansson.h>
#include <stddef.h>

#define SB_JSON_SCHEMA 1

enum sb_json_type {
    SB_JSON_TEXT,
    SB_JSON_COUNT,
    SB_JSON_REAL,
    SB_JSON_FLAG,
    SB_JSON_SITE,
    SB_JSON_CHOICE,    /* an enum or bool, by name */
    SB_JSON_RANK,      /* -1 is null */
    SB_JSON_PROCESS,   /* an index into the result's processes */
    SB_JSON_SIZES,     /* x, y and z */
    SB_JSON_NAMES,     /* strings, ended by NULL */
    SB_JSON_BY_KIND,   /* a time for each kind of cause */
    SB_JSON_FIGURES,   /* a finding's, by name */
    SB_JSON_STRUCT,    /* an object of its own */
    SB_JSON_FLATTENED, /* a struct whose members join those of its owner */
    SB_JSON_POINTER,   /* to a struct in the result's allocations */
    SB_JSON_LIST,
    SB_JSON_STACK,
    SB_JSON_DERIVED, /* follows from other fields, so it is written and never read */
};

struct sb_json_field {
    const char *name; /* NULL ends a table; "" makes a list's items bare values */
    enum sb_json_type type;
    bool required; /* else null or absent loads as zero */
    size_t offset;
    size_t bytes; /* of the field, or of what it lists or points to */
    const struct sb_json_field *members;
    const char *(*choice_name)(unsigned value); /* NULL is null */
    unsigned choice_count;
    unsigned (*get_choice)(const void *owner); /* with the next, if it is no single field */
    void (*set_choice)(void *owner, unsigned choice);
    size_t depth_offset;
    size_t flag_end;                     /* see SB_JSON_IF */
    bool (*is_known)(const void *owner); /* if it says no, the value is null */
    json_t *(*derive)(const struct sb_result *result, const void *owner);
    enum sb_json_type derived_type; /* for the schema */
};

/* Every SB_LIST has this layout. */
struct sb_json_list {
    char *items;
    size_t count;
    size_t capacity;
};

/* Each macro gives the start of a row, and names the member as the struct names its field. */
#define SB_JSON_MEMBER(owner, field) (((struct owner *)0)->field)
#define SB_JSON_AT(owner, field) .name = #field, .offset = offsetof(struct owner, field)
#define SB_JSON_AS(json_type, owner, field)                                                        \
    SB_JSON_AT(owner, field), .type = (json_type),                                                 \
                              .bytes = sizeof(__typeof__(SB_JSON_MEMBER(owner, field)))

// clang-format off
#define SB_JSON_FIELD(owner, field)                                                                \
    SB_JSON_AS(_Generic(SB_JSON_MEMBER(owner, field),                                              \
                        const char *: SB_JSON_TEXT,                                                \
                        uint32_t: SB_JSON_COUNT,                                                   \
                        uint64_t: SB_JSON_COUNT,                                                   \
                        double: SB_JSON_REAL,                                                      \
                        bool: SB_JSON_FLAG,                                                        \
                        const struct sb_site *: SB_JSON_SITE), owner, field)
#define SB_JSON_LIST_OF(owner, field, table)                                                       \
    SB_JSON_AT(owner, field), .type = SB_JSON_LIST, .members = (table),                            \
    .bytes = sizeof *SB_JSON_MEMBER(owner, field).items
#define SB_JSON_POINTER_TO(owner, field, table)                                                    \
    SB_JSON_AT(owner, field), .type = SB_JSON_POINTER, .members = (table),                         \
    .bytes = sizeof *SB_JSON_MEMBER(owner, field)
#define SB_JSON_STACK_OF(owner)                                                                    \
    SB_JSON_AT(owner, stack), .type = SB_JSON_STACK, .members = sb_json_frame,                     \
    .bytes = sizeof(struct sb_frame), .depth_offset = offsetof(struct owner, stack_depth)
#define SB_JSON_CHOICE_OF(owner, field, namer, count)                                              \
    SB_JSON_AS(SB_JSON_CHOICE, owner, field), .choice_name = (namer), .choice_count = (count)
#define SB_JSON_ORIGIN_KIND(owner)                                                                 \
    SB_JSON_CHOICE_OF(owner, origin_kind, sb_json_origin_kind, SB_ORIGIN_KIND_COUNT)
#define SB_JSON_DERIVE(member, json_type, function)                                                \
    .name = (member), .type = SB_JSON_DERIVED, .derived_type = (json_type), .derive = (function)

/* The process's index, with its pid, host and rank beside it. */
#define SB_JSON_PROCESS_REFERENCE(owner)                                                           \
    SB_JSON_AS(SB_JSON_FLATTENED, owner, process), .members = sb_json_process_reference
// clang-format on

/* The value is null unless this bool of its owner is set; loading a value sets it. */
#define SB_JSON_IF(owner, flag) .flag_end = offsetof(struct owner, flag) + sizeof(bool)

extern const struct sb_json_field sb_json_result[];
extern const struct sb_json_field sb_json_stall[];
extern const struct sb_json_field sb_json_steps[];
extern const struct sb_json_field sb_json_extra_cause[];
extern const struct sb_json_field sb_json_collective[];
extern const struct sb_json_field sb_json_straggler[];
extern const struct sb_json_field sb_json_missing[];
extern const struct sb_json_field sb_json_rank_waits[];
extern const struct sb_json_field sb_json_account[];
extern const struct sb_json_field sb_json_cause_key[];
extern const struct sb_json_field sb_json_kernel[];
extern const struct sb_json_field sb_json_kernel_summary[];
extern const struct sb_json_field sb_json_inner_line[];
extern const struct sb_json_field sb_json_site[];
extern const struct sb_json_field sb_json_frame[];
extern const struct sb_json_field sb_json_process_reference[];

const char *sb_json_origin_kind(unsigned kind);

/* Each returns a new reference. */
json_t *sb_json_object(const struct sb_result *result, const struct sb_json_field *table,
                       const void *owner);
json_t *sb_json_text(const char *text); /* NULL gives null; an invalid byte becomes U+FFFD */
json_t *sb_json_count(uint64_t count);
json_t *sb_json_rank(const struct sb_process *process);
