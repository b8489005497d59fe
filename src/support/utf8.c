#include "support/utf8.h"

#include "support/memory.h"

#include <stdbool.h>
#include <string.h>
#include <utf8proc.h>

#define REPLACEMENT_CHARACTER "\ufffd"
#define MAX_CHARACTER_BYTES 4

struct character {
    size_t bytes;                /* 1 for an invalid byte */
    utf8proc_int32_t code_point; /* -1 for an invalid byte */
};

static struct character first_of(const char *text)
{
    utf8proc_int32_t code_point = -1;
    utf8proc_ssize_t bytes =
        utf8proc_iterate((const utf8proc_uint8_t *)text,
                         (utf8proc_ssize_t)strnlen(text, MAX_CHARACTER_BYTES), &code_point);
    return (struct character){bytes > 0 ? (size_t)bytes : 1, code_point};
}

static bool is_valid(utf8proc_int32_t code_point)
{
    return code_point >= 0;
}

static bool is_printable(utf8proc_int32_t code_point)
{
    if (!is_valid(code_point))
        return false;
    const utf8proc_property_t *property = utf8proc_get_property(code_point);
    switch (property->bidi_class) {
    case UTF8PROC_BIDI_CLASS_LRE:
    case UTF8PROC_BIDI_CLASS_RLE:
    case UTF8PROC_BIDI_CLASS_LRO:
    case UTF8PROC_BIDI_CLASS_RLO:
    case UTF8PROC_BIDI_CLASS_PDF:
    case UTF8PROC_BIDI_CLASS_LRI:
    case UTF8PROC_BIDI_CLASS_RLI:
    case UTF8PROC_BIDI_CLASS_FSI:
    case UTF8PROC_BIDI_CLASS_PDI:
        return false;
    default:
        return property->category != UTF8PROC_CATEGORY_CC &&
               property->category != UTF8PROC_CATEGORY_ZL &&
               property->category != UTF8PROC_CATEGORY_ZP;
    }
}

static char *copy_keeping(const char *text, bool (*keeps)(utf8proc_int32_t), const char *otherwise)
{
    char *copy = sb_allocate(strlen(text) * strlen(otherwise) + 1);
    for (char *end = copy; *text;) {
        struct character first = first_of(text);
        end = keeps(first.code_point) ? mempcpy(end, text, first.bytes) : stpcpy(end, otherwise);
        text += first.bytes;
    }
    return copy;
}

size_t sb_printable_bytes(const char *text)
{
    struct character first = first_of(text);
    return is_printable(first.code_point) ? first.bytes : 0;
}

char *sb_printable(const char *text)
{
    return copy_keeping(text, is_printable, "?");
}

char *sb_valid_utf8(const char *text)
{
    return copy_keeping(text, is_valid, REPLACEMENT_CHARACTER);
}

unsigned sb_character_columns(const char *text)
{
    return (unsigned)utf8proc_charwidth(first_of(text).code_point);
}

size_t sb_utf8_prefix_bytes(const char *text, size_t most_bytes)
{
    size_t bytes = 0;
    for (size_t next; text[bytes] && (next = bytes + first_of(text + bytes).bytes) <= most_bytes;)
        bytes = next;
    return bytes;
}
