/* Small tests on names and paths. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static inline bool sb_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool sb_ends_with(const char *text, const char *suffix)
{
    size_t bytes = strlen(text);
    size_t suffix_bytes = strlen(suffix);
    return bytes >= suffix_bytes && strcmp(text + bytes - suffix_bytes, suffix) == 0;
}

/* What follows the prefix, or NULL if the text does not start with it. */
static inline const char *sb_after(const char *text, const char *prefix)
{
    return sb_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static inline void sb_remove_suffix(char *text, const char *suffix)
{
    if (sb_ends_with(text, suffix) && strlen(text) > strlen(suffix))
        text[strlen(text) - strlen(suffix)] = '\0';
}

static inline size_t sb_identifier_bytes(const char *text)
{
    size_t bytes = 0;
    while (isalnum((unsigned char)text[bytes]) || text[bytes] == '_')
        bytes++;
    return bytes;
}

static inline const char *sb_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Whether the first `bytes` of text are one of the words, which single spaces separate. */
static inline bool sb_is_word_of(const char *text, size_t bytes, const char *words)
{
    while (*words) {
        size_t word_bytes = strcspn(words, " ");
        if (word_bytes == bytes && strncmp(text, words, bytes) == 0)
            return true;
        words += word_bytes + (words[word_bytes] == ' ');
    }
    return false;
}

static inline bool sb_is_one_of(const char *text, const char *words)
{
    return sb_is_word_of(text, strlen(text), words);
}
