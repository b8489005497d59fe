#include "support/string_pool.h"

#include "support/memory.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct sb_pooled_string {
    UT_hash_handle hh;
    char text[];
};

const char *sb_intern_bytes(struct sb_string_pool *pool, const char *text, size_t bytes)
{
    struct sb_pooled_string *entry = NULL;
    HASH_FIND(hh, pool->table, text, bytes, entry);
    if (!entry) {
        entry = sb_allocate(sizeof *entry + bytes + 1);
        memcpy(entry->text, text, bytes);
        HASH_ADD_KEYPTR(hh, pool->table, entry->text, bytes, entry);
    }
    return entry->text;
}

const char *sb_intern(struct sb_string_pool *pool, const char *text)
{
    return text ? sb_intern_bytes(pool, text, strlen(text)) : NULL;
}

const char *sb_intern_and_free(struct sb_string_pool *pool, char *text)
{
    const char *pooled = sb_intern(pool, text);
    free(text);
    return pooled;
}

const char *sb_intern_format(struct sb_string_pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = sb_vformat(format, arguments);
    va_end(arguments);
    return sb_intern_and_free(pool, text);
}

void sb_string_pool_clear(struct sb_string_pool *pool)
{
    struct sb_pooled_string *entry = pool->table;
    HASH_CLEAR(hh, pool->table);
    while (entry) {
        struct sb_pooled_string *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}
