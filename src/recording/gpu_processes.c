#include "recording/gpu_processes.h"

#include "recording/format.h"
#include "support/files/own_file.h"
#include "support/memory.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINE_BYTES 1024

static bool parse(char *rest, struct sb_census *census);

static bool is_ours(int descriptor, const void *unused)
{
    (void)unused;
    char start[LINE_BYTES];
    sb_read_start(descriptor, start, sizeof start);
    char *end = strchr(start, '\n');
    if (end)
        end[1] = '\0';
    return parse(start, &(struct sb_census){0});
}

static FILE *open_file(const char *folder, int flags, const char *mode)
{
    char *path = sb_own_file_find(&(struct sb_own_file){folder, SB_CENSUS_NAME, is_ours, NULL});
    int descriptor = path ? open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW) : -1;
    free(path);
    FILE *file = descriptor >= 0 ? fdopen(descriptor, mode) : NULL;
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

void sb_census_append(const char *folder, const struct sb_census *census)
{
    char *first = NULL;
    size_t first_bytes = 0;
    FILE *file = open_file(folder, O_WRONLY | O_APPEND, "a");
    file = file ? file : sb_open_memory(&first, &first_bytes);
    fprintf(file, "%s %" PRIu64 " %s %" PRIu32, census->host, census->at_ns, census->uuid,
            census->count);
    for (uint32_t i = 0; i < census->count && i < SB_CENSUS_MAX_PIDS; i++)
        fprintf(file, " %" PRIu32, census->pids[i]);
    fputc('\n', file);
    fclose(file);
    if (first)
        sb_own_file_save(&(struct sb_own_file){folder, SB_CENSUS_NAME, is_ours, NULL}, first,
                         first_bytes);
    free(first);
}

static bool take_word(char **rest, char *out, size_t out_bytes)
{
    const char *word = strtok_r(*rest, " \n", rest);
    return word && (size_t)snprintf(out, out_bytes, "%s", word) < out_bytes;
}

static bool take_number(char **rest, uint64_t limit, uint64_t *out)
{
    const char *word = strtok_r(*rest, " \n", rest);
    char *end = NULL;
    if (!word || !isdigit((unsigned char)*word))
        return false;
    *out = strtoull(word, &end, 10);
    return !*end && *out <= limit;
}

static bool parse(char *rest, struct sb_census *census)
{
    uint64_t number = 0;
    if (!strchr(rest, '\n') || !take_word(&rest, census->host, sizeof census->host) ||
        !take_number(&rest, SB_MAX_TIME_NS, &census->at_ns) ||
        !take_word(&rest, census->uuid, sizeof census->uuid) ||
        !take_number(&rest, UINT32_MAX, &number))
        return false;
    census->count = (uint32_t)number;
    for (uint32_t i = 0; i < census->count && i < SB_CENSUS_MAX_PIDS; i++) {
        if (!take_number(&rest, UINT32_MAX, &number))
            return false;
        census->pids[i] = (uint32_t)number;
    }
    return true;
}

void sb_census_read(const char *folder, void (*take)(const struct sb_census *, void *), void *data)
{
    FILE *file = open_file(folder, O_RDONLY, "r");
    if (!file)
        return;
    struct sb_census census;
    for (char line[LINE_BYTES]; fgets(line, sizeof line, file);)
        if (parse(line, &census))
            take(&census, data);
    fclose(file);
}
