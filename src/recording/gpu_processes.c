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

static bool parse(char *rest, struct sb_gpu_processes *sample);

static bool is_ours(int descriptor, const void *unused)
{
    (void)unused;
    char start[LINE_BYTES];
    sb_read_start(descriptor, start, sizeof start);
    char *end = strchr(start, '\n');
    if (end)
        end[1] = '\0';
    return parse(start, &(struct sb_gpu_processes){0});
}

static FILE *open_file(const char *folder, int flags, const char *mode)
{
    char *path =
        sb_own_file_find(&(struct sb_own_file){folder, SB_GPU_PROCESSES_NAME, is_ours, NULL});
    int descriptor = path ? open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW) : -1;
    free(path);
    FILE *file = descriptor >= 0 ? fdopen(descriptor, mode) : NULL;
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

void sb_gpu_processes_append(const char *folder, const struct sb_gpu_processes *sample)
{
    char *first = NULL;
    size_t first_bytes = 0;
    FILE *file = open_file(folder, O_WRONLY | O_APPEND, "a");
    file = file ? file : sb_open_memory(&first, &first_bytes);
    fprintf(file, "%s %" PRIu64 " %s %" PRIu32, sample->host, sample->at_ns, sample->uuid,
            sample->count);
    for (uint32_t i = 0; i < sample->count && i < SB_GPU_PROCESSES_MAX_PIDS; i++)
        fprintf(file, " %" PRIu32, sample->pids[i]);
    fputc('\n', file);
    fclose(file);
    if (first)
        sb_own_file_save(&(struct sb_own_file){folder, SB_GPU_PROCESSES_NAME, is_ours, NULL}, first,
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

static bool parse(char *rest, struct sb_gpu_processes *sample)
{
    uint64_t number = 0;
    if (!strchr(rest, '\n') || !take_word(&rest, sample->host, sizeof sample->host) ||
        !take_number(&rest, SB_MAX_TIME_NS, &sample->at_ns) ||
        !take_word(&rest, sample->uuid, sizeof sample->uuid) ||
        !take_number(&rest, UINT32_MAX, &number))
        return false;
    sample->count = (uint32_t)number;
    for (uint32_t i = 0; i < sample->count && i < SB_GPU_PROCESSES_MAX_PIDS; i++) {
        if (!take_number(&rest, UINT32_MAX, &number))
            return false;
        sample->pids[i] = (uint32_t)number;
    }
    return true;
}

void sb_gpu_processes_read(const char *folder,
                           void (*take)(const struct sb_gpu_processes *, void *), void *data)
{
    FILE *file = open_file(folder, O_RDONLY, "r");
    if (!file)
        return;
    struct sb_gpu_processes sample;
    for (char line[LINE_BYTES]; fgets(line, sizeof line, file);)
        if (parse(line, &sample))
            take(&sample, data);
    fclose(file);
}
