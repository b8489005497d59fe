#include "command_line/invocation.h"

#include "command_line/secrets.h"
#include "recording/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LENGTH_DIGITS 5
#define ELLIPSIS "..."

/* Appends the words for as long as they fit, and returns whether all did. */
static bool append_words(char *text, size_t room_bytes, char *const *words, bool with_lengths)
{
    size_t bytes = strlen(text);
    for (size_t i = 0; words[i]; i++) {
        char *word = sb_hide_in_argument(words, i);
        if (!word)
            return false;
        char *end = text + bytes;
        int added = with_lengths ? snprintf(end, room_bytes - bytes, "%zu:%s", strlen(word), word)
                                 : snprintf(end, room_bytes - bytes, "%s%s", i ? " " : "", word);
        free(word);
        bytes += (size_t)added;
        if (added < 0 || bytes >= room_bytes) {
            *end = '\0';
            return false;
        }
    }
    return true;
}

char *sb_invocation_encode(const char *folder, char *const *words)
{
    char *text = malloc(SB_MAX_STRING_BYTES + 1);
    if (!text)
        return NULL;
    snprintf(text, SB_MAX_STRING_BYTES, "%zu:%s", strlen(folder), folder);
    size_t folder_bytes = strlen(text);
    if (!append_words(text, SB_MAX_STRING_BYTES + 1, words, true))
        text[folder_bytes] = '\0';
    return text;
}

char *sb_invocation_join(char *const *words)
{
    char *text = calloc(SB_MAX_STRING_BYTES + 1, 1);
    if (text && !append_words(text, SB_MAX_STRING_BYTES - strlen(ELLIPSIS), words, false))
        strcat(text, " " ELLIPSIS);
    return text;
}

char **sb_split_words(const char *text, size_t bytes)
{
    size_t count = 0;
    for (size_t i = 0; i < bytes; i++)
        count += !i || !text[i - 1];
    char **words = calloc((count + 1) * sizeof *words + bytes + 1, 1);
    if (!words)
        return NULL;
    char *word = memcpy(words + count + 1, text, bytes);
    for (size_t i = 0; i < count; word += strlen(word) + 1)
        words[i++] = word;
    return words;
}

char **sb_invocation_decode(const char *text)
{
    const char *end = text + strlen(text);
    char *plain = malloc((size_t)(end - text) + 1);
    if (!plain)
        return NULL;
    size_t bytes = 0;
    while (text < end) {
        size_t digits = strspn(text, "0123456789");
        size_t length = strtoul(text, NULL, 10);
        if (!digits || digits > MAX_LENGTH_DIGITS || text[digits] != ':' ||
            length > (size_t)(end - text) - digits - 1)
            break;
        text += digits + 1;
        *(char *)mempcpy(plain + bytes, text, length) = '\0';
        bytes += length + 1;
        text += length;
    }
    char **words = text == end && bytes ? sb_split_words(plain, bytes) : sb_split_words("", 1);
    free(plain);
    return words;
}

size_t sb_word_count(char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}
