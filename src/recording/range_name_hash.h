/* A hash that NVTX ranges share if their names differ only by counters. */
#pragma once

#include <ctype.h>
#include <stddef.h>
#include <stdint.h>

/* It stops at a terminator. */
static inline uint32_t sb_range_name_hash(const char *name, size_t most_bytes)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < most_bytes && name[i]; i++)
        if (!isxdigit((unsigned char)name[i]))
            hash = (hash ^ (unsigned char)name[i]) * 0x01000193U;
    return hash ^ hash >> 16;
}
