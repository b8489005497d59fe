#include "support/utf8.h"

#include "support/memory.h"

#include <string.h>

char *sb_printable(const char *text)
{
    char *copy = sb_allocate(strlen(text) + 1);
    char *end = copy;
    while (*text) {
        uint32_t code_point = 0;
        size_t length = sb_utf8_decode(text, &code_point);
        if (length && sb_is_printable(code_point))
            end = mempcpy(end, text, length);
        else
            *end++ = '?';
        text += length ? length : 1;
    }
    return copy;
}
