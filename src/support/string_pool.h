/* Keeps one copy of each string, so that equal strings are equal pointers. */
#pragma once

#include <stddef.h>

/* All zeros is an empty pool. */
struct sb_string_pool {
    struct sb_pooled_string *table;
};

/* The copy lives until the pool is cleared. NULL stays NULL. */
const char *sb_intern(struct sb_string_pool *pool, const char *text);
const char *sb_intern_bytes(struct sb_string_pool *pool, const char *text, size_t bytes);
const char *sb_intern_and_free(struct sb_string_pool *pool, char *text);
const char *sb_intern_format(struct sb_string_pool *pool, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void sb_string_pool_clear(struct sb_string_pool *pool);
