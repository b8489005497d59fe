#include "support/typed.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define GROUP_DIGITS 3

static size_t blank_bytes(const char *text)
{
    static const char *const wide[] = {"\u00a0", "\u2009", "\u202f"};
    for (size_t i = 0; i < sizeof wide / sizeof *wide; i++)
        if (strncmp(text, wide[i], strlen(wide[i])) == 0)
            return strlen(wide[i]);
    return *text && strchr(" \t\r\n\"'", *text);
}

const char *sb_skip_blanks(const char *text)
{
    for (size_t bytes; (bytes = blank_bytes(text));)
        text += bytes;
    return text;
}

static size_t take_digits(const char **text, double *number)
{
    size_t count = strspn(*text, DIGITS);
    for (size_t i = 0; i < count; i++)
        *number = *number * 10 + (*(*text)++ - '0');
    return count;
}

static bool starts_group(const char *text)
{
    return (*text == ',' || *text == '_') && strspn(text + 1, DIGITS) == GROUP_DIGITS;
}

enum sb_reading sb_take_number(const char **text, double *number)
{
    const char *at = sb_skip_blanks(*text);
    *number = 0;
    size_t digits = take_digits(&at, number);
    bool has_groups = *number > 0 && digits <= GROUP_DIGITS && starts_group(at);
    if (has_groups && *at == ',' && !starts_group(at + 1 + GROUP_DIGITS) &&
        at[1 + GROUP_DIGITS] != '.')
        return SB_READ_AMBIGUOUS;
    while (has_groups && starts_group(at)) {
        at++;
        take_digits(&at, number);
    }
    if (*at == '.' || (*at == ',' && digits && !has_groups && strspn(at + 1, DIGITS))) {
        at++;
        double divisor = 1;
        for (size_t decimals = take_digits(&at, number); decimals; decimals--, digits++)
            divisor *= 10;
        *number /= divisor;
    }
    if (!digits)
        return SB_READ_NOTHING;
    *text = sb_skip_blanks(at);
    return SB_READ_WELL;
}

static bool is_same_word(const char *typed, const char *name, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        if ((typed[i] >= 'A' && typed[i] <= 'Z' ? typed[i] - 'A' + 'a' : typed[i]) != name[i])
            return false;
    return true;
}

static bool is_among(const char *word, size_t bytes, const char *names)
{
    while (*names) {
        size_t name_bytes = strcspn(names, " ");
        if (name_bytes == bytes && is_same_word(word, names, bytes))
            return true;
        names += name_bytes + (names[name_bytes] == ' ');
    }
    return false;
}

static size_t word_bytes(const char *text, const char *ends)
{
    size_t bytes = 0;
    while (!strchr(ends, text[bytes]) && !blank_bytes(text + bytes))
        bytes++;
    return bytes;
}

const struct sb_unit *sb_take_unit(const char **text, const struct sb_unit *units, size_t count)
{
    size_t bytes = word_bytes(*text, DIGITS ".,");
    for (size_t i = 0; i < count; i++) {
        if (is_among(*text, bytes, units[i].names)) {
            *text = sb_skip_blanks(*text + bytes);
            return &units[i];
        }
    }
    return NULL;
}

bool sb_is_typed_as(const char *text, const char *names)
{
    text = sb_skip_blanks(text);
    size_t bytes = word_bytes(text, "");
    return is_among(text, bytes, names) && !*sb_skip_blanks(text + bytes);
}

bool sb_parse_switch(const char *text, bool *is_on)
{
    if (!text || !*sb_skip_blanks(text))
        return true;
    bool says_on = sb_is_typed_as(text, "1 true t yes y on enable enabled");
    bool says_off = sb_is_typed_as(text, "0 false f no n off none never disable disabled");
    if (says_on || says_off)
        *is_on = says_on;
    return says_on || says_off;
}

bool sb_read_switch(const char *variable, bool *is_on)
{
    return sb_parse_switch(getenv(variable), is_on);
}
