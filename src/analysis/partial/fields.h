/* Tables that describe what a process's pass leaves behind. Saving, loading and merging follow
 * them, so a new field is one row. A field without a row is lost whenever processes are merged. */
#pragma once

#include "symbols/symbols.h"

#include <stddef.h>
#include <string.h>

enum sb_field_type {
    SB_FIELD_TYPE_NUMBER, /* of any kind, by its bits */
    SB_FIELD_TYPE_TEXT,
    SB_FIELD_TYPE_SITE,
    SB_FIELD_TYPE_PROCESS, /* not saved, as a partial has one process */
    SB_FIELD_TYPE_BYTES,
    SB_FIELD_TYPE_STRUCT,
    SB_FIELD_TYPE_LIST,
    SB_FIELD_TYPE_ARRAY,
    /* What these three point to is interned when it is loaded, so it holds no list. */
    SB_FIELD_TYPE_POINTER,
    SB_FIELD_TYPE_STACK, /* frames, with their count at depth_offset */
    SB_FIELD_TYPE_NAMES, /* strings, ended by NULL */
};

/* How a field of two processes becomes one. */
enum sb_merge {
    /* The first that is not zero, which for a flag is "any". A list's items are matched by their
     * keys if they have any, and are appended otherwise. */
    SB_MERGE_PLAIN,
    SB_MERGE_KEY, /* of a struct: all its fields are */
    SB_MERGE_SUM,
    SB_MERGE_MAX,
    SB_MERGE_BY_CODE, /* the tables leave it to a function in merge.c or stalls.c */
};

struct sb_field {
    const char *name; /* as it is saved, so that other versions can read it; NULL ends a table */
    enum sb_field_type type;
    enum sb_merge merge;
    bool required; /* a pointer that is never NULL */
    size_t offset;
    size_t bytes;
    size_t item_bytes;
    const struct sb_field *members; /* NULL where the items are numbers */
    uint64_t limit;                 /* if not 0, a number is below it */
    size_t depth_offset;
};

/* Every SB_LIST has this layout. */
struct sb_any_list {
    char *items;
    size_t count;
    size_t capacity;
};

/* Each macro gives the start of a row. */
// clang-format off
#define SB_MEMBER(owner, field) (((struct owner *)0)->field)
#define SB_FIELD_AS(field_type, owner, field)                                                      \
    .name = #field, .type = (field_type), .offset = offsetof(struct owner, field),                 \
    .bytes = sizeof(__typeof__(SB_MEMBER(owner, field)))
#define SB_FIELD(owner, field)                                                                     \
    SB_FIELD_AS(_Generic(SB_MEMBER(owner, field),                                                  \
                         const char *: SB_FIELD_TYPE_TEXT,                                         \
                         const struct sb_site *: SB_FIELD_TYPE_SITE,                               \
                         bool: SB_FIELD_TYPE_NUMBER,                                               \
                         uint8_t: SB_FIELD_TYPE_NUMBER,                                            \
                         uint16_t: SB_FIELD_TYPE_NUMBER,                                           \
                         uint32_t: SB_FIELD_TYPE_NUMBER,                                           \
                         uint64_t: SB_FIELD_TYPE_NUMBER,                                           \
                         int32_t: SB_FIELD_TYPE_NUMBER,                                            \
                         int64_t: SB_FIELD_TYPE_NUMBER,                                            \
                         float: SB_FIELD_TYPE_NUMBER,                                              \
                         double: SB_FIELD_TYPE_NUMBER), owner, field),                             \
    .limit = _Generic(SB_MEMBER(owner, field), bool: 2, default: 0)
#define SB_FIELD_BELOW(owner, field, count) /* for enums, and counts of an array's items */        \
    SB_FIELD_AS(SB_FIELD_TYPE_NUMBER, owner, field), .limit = (count)
#define SB_FIELD_PROCESS(owner) SB_FIELD_AS(SB_FIELD_TYPE_PROCESS, owner, process)
#define SB_FIELD_STRUCT(owner, field, table)                                                       \
    SB_FIELD_AS(SB_FIELD_TYPE_STRUCT, owner, field), .members = (table)
#define SB_FIELD_LIST(owner, field, table)                                                         \
    SB_FIELD_AS(SB_FIELD_TYPE_LIST, owner, field), .members = (table),                             \
    .item_bytes = sizeof(__typeof__(*SB_MEMBER(owner, field).items))
#define SB_FIELD_ARRAY(owner, field, table)                                                        \
    SB_FIELD_AS(SB_FIELD_TYPE_ARRAY, owner, field), .members = (table),                            \
    .item_bytes = sizeof(__typeof__(*SB_MEMBER(owner, field)))
#define SB_FIELD_POINTER(owner, field, table)                                                      \
    SB_FIELD_AS(SB_FIELD_TYPE_POINTER, owner, field), .members = (table),                          \
    .item_bytes = sizeof *SB_MEMBER(owner, field)
#define SB_FIELD_STACK(owner)                                                                      \
    SB_FIELD_AS(SB_FIELD_TYPE_STACK, owner, stack), .members = sb_frame_fields,                    \
    .item_bytes = sizeof(struct sb_frame), .depth_offset = offsetof(struct owner, stack_depth)
#define SB_FIELD_NAMES(owner, field)                                                               \
    SB_FIELD_AS(SB_FIELD_TYPE_NAMES, owner, field), .members = sb_name_fields,                     \
    .item_bytes = sizeof(const char *)

#define SB_FIELD_KEY(owner, field) SB_FIELD(owner, field), .merge = SB_MERGE_KEY
#define SB_FIELD_SUM(owner, field) SB_FIELD(owner, field), .merge = SB_MERGE_SUM
#define SB_FIELD_MAX(owner, field) SB_FIELD(owner, field), .merge = SB_MERGE_MAX
// clang-format on

extern const struct sb_field sb_site_fields[];
extern const struct sb_field sb_frame_fields[];
extern const struct sb_field sb_name_fields[]; /* for a list of strings */

/* The usual size needs no call. */
static inline uint64_t sb_number_at(const void *at, size_t bytes)
{
    uint64_t number = 0;
    if (bytes == sizeof number)
        memcpy(&number, at, sizeof number);
    else
        memcpy(&number, at, bytes);
    return number;
}

static inline void sb_put_number(void *at, size_t bytes, uint64_t number)
{
    if (bytes == sizeof number)
        memcpy(at, &number, sizeof number);
    else
        memcpy(at, &number, bytes);
}

/* Frees the lists that the table names, at any depth. */
void sb_free_fields(const struct sb_field *table, void *owner);
