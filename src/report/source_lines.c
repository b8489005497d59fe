#include "report/source_lines.h"
#include "support/regular_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_READ_BYTES (8 << 20)
#define MAX_LINE_BYTES 400

static bool is_other_file_ending_in(const struct sb_site *site, const char *file, const char *tail)
{
    if (!site || !site->file || strcmp(site->file, file) == 0)
        return false;
    size_t length = strlen(site->file), tail_length = strlen(tail);
    return length > tail_length && site->file[length - tail_length - 1] == '/' &&
           strcmp(site->file + length - tail_length, tail) == 0;
}

static bool another_file_ends_in(const struct sb_result *result, const char *file, const char *tail)
{
    SB_EACH (stall, result->stalls) {
        if (is_other_file_ending_in(stall->site, file, tail))
            return true;
        SB_EACH (cause, stall->causes)
            if (is_other_file_ending_in(cause->key.site, file, tail))
                return true;
    }
    return false;
}

/* For a program built elsewhere: the one ending of its path that names a file from here. No line is
 * better than another file's line. */
static const char *moved_path(const struct sb_result *result, const char *file)
{
    const char *found = NULL;
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (slash[1] == '/' || !sb_is_regular_file(slash + 1))
            continue;
        if (found)
            return NULL;
        found = slash + 1;
    }
    return found && !another_file_ends_in(result, file, found) ? found : NULL;
}

static char *scan_for_line(FILE *file, off_t byte_limit, uint32_t wanted)
{
    char text[MAX_LINE_BYTES + 1];
    size_t length = 0;
    uint32_t line = 1;
    for (int byte; line <= wanted && byte_limit-- > 0 && (byte = getc_unlocked(file)) != EOF;) {
        bool blank = byte == ' ' || byte == '\t' || byte == '\r';
        if (byte == '\n')
            line++;
        else if (line == wanted && length < MAX_LINE_BYTES && (length > 0 || !blank))
            text[length++] = (char)(blank ? ' ' : byte);
    }
    text[length] = '\0';
    return text[0] ? sb_duplicate(text) : NULL;
}

/* Some files of /proc never end, so this reads no more than the stated size. */
static char *read_line(const char *path, uint32_t line)
{
    int fd = sb_open_regular_file(path);
    if (fd < 0)
        return NULL;
    struct stat status;
    FILE *file = fstat(fd, &status) == 0 ? fdopen(fd, "r") : NULL;
    if (!file) {
        close(fd);
        return NULL;
    }
    char *text = scan_for_line(
        file, status.st_size < MAX_READ_BYTES ? status.st_size : MAX_READ_BYTES, line);
    fclose(file);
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
    bool missing = access(site->file, F_OK) < 0;
    const char *path = missing ? moved_path(result, site->file) : site->file;
    char *text = path ? read_line(path, site->line) : NULL;
    *SB_APPEND(cache->known) = (struct sb_cached_line){site, text};
    return text;
}

void sb_source_cache_free(struct sb_source_cache *cache)
{
    SB_EACH (known, cache->known)
        free(known->text);
    free(cache->known.items);
}
