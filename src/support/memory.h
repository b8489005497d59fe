/* Allocation for the command. Running out of memory ends it with a message and exit code 2, as
 * there is no smaller answer to give. The shim must not use this. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

_Noreturn void sb_out_of_memory(void);

#define uthash_fatal(message) sb_out_of_memory()

/* For what code that the shim shares has allocated, which is NULL if memory ran out. */
static inline void *sb_allocated(void *block)
{
    if (!block)
        sb_out_of_memory();
    return block;
}

void *sb_allocate(size_t bytes) __attribute__((returns_nonnull)); /* zeroed */
char *sb_duplicate(const char *text) __attribute__((returns_nonnull));
char *sb_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *sb_vformat(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));

/* A stream into memory. *text and *bytes hold once it is closed, and the caller frees *text. */
FILE *sb_open_memory(char **text, size_t *bytes) __attribute__((returns_nonnull));
void sb_close_memory(FILE *memory);

/* Returns items, moved if need be so that it has room for one more, which is zeroed. */
void *sb_make_room(void *items, size_t count, size_t *capacity, size_t item_bytes)
    __attribute__((returns_nonnull));

/* A growing array. All zeros is an empty one, and free(list.items) ends it. */
#define SB_LIST(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Adds a zeroed item and yields its address, which holds until the next append. */
#define SB_APPEND(list)                                                                            \
    ((list).items =                                                                                \
         sb_make_room((list).items, (list).count, &(list).capacity, sizeof *(list).items),         \
     &(list).items[(list).count++])

#define SB_EACH(item, list)                                                                        \
    for (__typeof__(&*(list).items) item = (list).items;                                           \
         (item) && (item) < (list).items + (list).count; (item)++)

#define SB_SORT(list, compare)                                                                     \
    ((list).count ? qsort((list).items, (list).count, sizeof *(list).items, compare) : (void)0)

typedef SB_LIST(uint8_t) sb_bytes;

void sb_bytes_append(sb_bytes *bytes, const void *more, size_t count);

#define SB_LENGTH(array) (sizeof(array) / sizeof *(array))

/* Yields the address of a list's item by number, appending zeroed ones up to it. */
#define SB_ITEM_AT(list, number)                                                                   \
    __extension__({                                                                                \
        while ((list).count <= (number))                                                           \
            (void)SB_APPEND(list);                                                                 \
        &(list).items[number];                                                                     \
    })
