#include "result/range_pattern.h"

#include "recording/format.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

/* At a name's start, shorter words of hexadecimal digits are more likely words, such as "fc1". */
#define SHORTEST_LEADING_ID 6
#define SHORTEST_LEADING_ID_WITH_A_DIGIT 4

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '*';
}

static size_t uuid_bytes(const char *word)
{
    static const char form[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    size_t at = 0;
    for (; form[at]; at++)
        if (form[at] == '-' ? word[at] != '-' : !isxdigit((unsigned char)word[at]))
            return 0;
    return is_in_word(word[at]) ? 0 : at;
}

static size_t id_bytes(const char *word, bool leads)
{
    size_t prefix_bytes = word[0] == '0' && word[1] == 'x' ? 2 : 0;
    size_t bytes = prefix_bytes + strspn(word + prefix_bytes, HEX_DIGITS);
    bool has_digit = strcspn(word, DIGITS) < bytes;
    size_t shortest = has_digit ? SHORTEST_LEADING_ID_WITH_A_DIGIT : SHORTEST_LEADING_ID;
    return is_in_word(word[bytes]) || (leads && !prefix_bytes && bytes < shortest) ? 0 : bytes;
}

size_t sb_counter_bytes(const char *name, size_t at)
{
    const char *text = name + at;
    if (!isxdigit((unsigned char)*text))
        return *text == '*';
    size_t bytes = 0;
    if (!at || !is_in_word(text[-1]))
        bytes = uuid_bytes(text) ? uuid_bytes(text) : id_bytes(text, !at || text[-1] == '/');
    return bytes ? bytes : strspn(text, DIGITS);
}

static bool is_end(char character)
{
    return !character || character == '/';
}

bool sb_range_name_matches(const char *wanted, const char *name)
{
    size_t at = 0;
    for (; !is_end(*wanted); wanted++) {
        if (wanted[0] == '*' && wanted[1] == '*' && is_end(wanted[2]))
            return true;
        size_t bytes = *wanted == '*' ? sb_counter_bytes(name, at) : name[at] == *wanted;
        if (!bytes) /* the rest of a name that long was not recorded */
            return at == SB_MAX_RANGE_NAME_BYTES && is_end(name[at]);
        at += bytes;
    }
    return is_end(name[at]);
}

const char *sb_range_path_rest(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

const char *sb_range_still_wanted(const char *wanted, const char *path)
{
    for (; wanted && path; path = sb_range_path_rest(path))
        if (sb_range_name_matches(wanted, path))
            wanted = sb_range_path_rest(wanted);
    return wanted;
}

bool sb_range_path_may_have(const char *path, const char *wanted)
{
    /* A rolled-up name can stand for several ranges, one inside the other. */
    for (; path; path = sb_range_path_rest(path))
        while (wanted &&
               (sb_range_name_matches(wanted, path) || sb_range_name_matches(path, wanted))) {
            wanted = sb_range_path_rest(wanted);
            if (!memchr(path, '*', strcspn(path, "/")))
                break;
        }
    return !wanted;
}
