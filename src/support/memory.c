#include "support/memory.h"

#include <stdbool.h>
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

char *sb_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *sb_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = sb_vformat(format, arguments);
    va_end(arguments);
    return text;
}

FILE *sb_open_memory(char **text, size_t *bytes)
{
    return checked(open_memstream(text, bytes));
}

void sb_close_memory(FILE *memory)
{
    bool failed = ferror(memory);
    if (fclose(memory) != 0 || failed)
        sb_out_of_memory();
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
