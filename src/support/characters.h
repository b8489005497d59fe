/* Reads UTF-8, whatever the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the character that starts the text, or 0 if its bytes are not valid UTF-8. */
static inline size_t sb_utf8_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t least_for_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        *code_point = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = value >= 0xd800 && value <= 0xdfff;
    if (value < least_for_length[length] || value > 0x10ffff || surrogate)
        return 0;
    *code_point = value;
    return length;
}

/* False for what a terminal acts on: control characters, and marks that reorder text. */
static inline bool sb_is_printable(uint32_t code_point)
{
    bool control = code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);
    bool reorders = (code_point >= 0x2028 && code_point <= 0x202e) ||
                    (code_point >= 0x2066 && code_point <= 0x2069);
    return !control && !reorders;
}
