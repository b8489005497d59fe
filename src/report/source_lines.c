#include "report/source_lines.h"

#include "command_line/secrets.h"
#include "support/text.h"
#include "support/utf8.h"

#include <stdlib.h>

#define MAX_LINE_BYTES 400
/* Enough beyond that to know a secret that begins within it. */
#define MAX_SCANNED_BYTES 8192
#define BYTE_ORDER_MARK "\ufeff"

static const struct sb_source_digest *digest_of(const struct sb_result *result, const char *file)
{
    SB_EACH (digest, result->sources)
        if (strcmp(digest->file, file) == 0)
            return digest;
    return NULL;
}

/* Where it was proved, where it ran, or in a checkout that is now the current folder. */
static struct sb_source_file find_file(const struct sb_source_digest *digest)
{
    struct sb_string_pool strings = {0};
    sb_paths paths = {0};
    if (digest->path)
        *SB_APPEND(paths) = digest->path;
    *SB_APPEND(paths) = digest->file;
    sb_add_moved_paths(&paths, &strings, ".", digest->file);
    struct sb_source_file file = {0};
    SB_EACH (path, paths) {
        if (sb_source_file_read(*path, &file) && strcmp(file.md5, digest->md5) == 0)
            break;
        free(file.text);
        file.text = NULL;
    }
    free(paths.items);
    sb_string_pool_clear(&strings);
    return file;
}

static char *quote_line(const struct sb_source_file *file, uint32_t wanted)
{
    const char *at = file->text;
    at += sb_starts_with(at, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (uint32_t line = 1; line < wanted && at < file->text + file->bytes; line++)
        sb_source_file_next_line(file, &at);
    const char *start = at += strspn(at, " \t");
    size_t bytes = sb_source_file_next_line(file, &at);
    if (!bytes)
        return NULL;
    char *line =
        sb_format("%.*s", bytes < MAX_SCANNED_BYTES ? (int)bytes : MAX_SCANNED_BYTES, start);
    for (char *tab = line; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    char *text = sb_allocated(sb_hide_in_source(line));
    text[sb_utf8_prefix_bytes(text, MAX_LINE_BYTES)] = '\0';
    free(line);
    return text;
}

const char *sb_source_text(struct sb_source_cache *cache, const struct sb_result *result,
                           const struct sb_site *site)
{
    if (!site || !site->file || !site->line)
        return NULL;
    SB_EACH (known, cache->known)
        if (known->site == site)
            return known->text;
    const struct sb_source_digest *digest = digest_of(result, site->file);
    if (digest && digest != cache->last_sought) {
        free(cache->last_file.text);
        cache->last_sought = digest;
        cache->last_file = find_file(digest);
    }
    char *text = digest && cache->last_file.text ? quote_line(&cache->last_file, site->line) : NULL;
    *SB_APPEND(cache->known) = (struct sb_cached_line){site, text};
    return text;
}

void sb_source_cache_free(struct sb_source_cache *cache)
{
    SB_EACH (known, cache->known)
        free(known->text);
    free(cache->known.items);
    free(cache->last_file.text);
}
