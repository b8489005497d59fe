#include "support/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Noreturn void sb_out_of_memory(void)
{
    fputs("stallblame: out of memory\n", stderr);
    exit(2);
}

static void *checked(void *memory)
{
    if (!memory)
        sb_out_of_memory();
    return memory;
}

void *sb_allocate(size_t bytes)
{
    return checked(calloc(1, bytes ? bytes : 1));
}

char *sb_duplicate(const char *text)
{
    return checked(strdup(text));
}

char *sb_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *sb_make_room(void *items, size_t count, size_t *capacity, size_t item_bytes)
{
    if (count == *capacity) {
        *capacity = count ? 2 * count : 2;
        items = checked(reallocarray(items, *capacity, item_bytes));
    }
    memset((char *)items + count * item_bytes, 0, item_bytes);
    return items;
}

void sb_bytes_append(sb_bytes *bytes, const void *more, size_t count)
{
    if (!count)
        return;
    while (bytes->capacity - bytes->count < count)
        bytes->items = sb_make_room(bytes->items, bytes->capacity, &bytes->capacity, 1);
    memcpy(bytes->items + bytes->count, more, count);
    bytes->count += count;
}
