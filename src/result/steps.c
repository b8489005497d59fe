#include "result/steps.h"

#include <stdlib.h>
#include <string.h>

bool sb_step_names_line(const char *step, const char *file, uint32_t line)
{
    const char *colon = step && file ? strrchr(step, ':') : NULL;
    char *end = NULL;
    if (!colon || !line || strtoul(colon + 1, &end, 10) != line || *end)
        return false;
    step += strncmp(step, "./", 2) == 0 ? 2 : 0;
    size_t bytes = (size_t)(colon - step);
    size_t file_bytes = strlen(file);
    if (!bytes || bytes > file_bytes)
        return false;
    const char *tail = file + file_bytes - bytes;
    return strncmp(tail, step, bytes) == 0 && (tail == file || tail[-1] == '/');
}

void sb_steps_clear(struct sb_steps *steps)
{
    if (!steps)
        return;
    SB_EACH (step, steps->slow)
        free(step->causes.items);
    SB_EACH (group, steps->slow_groups)
        free(group->causes.items);
    SB_EACH (process, steps->processes)
        free(process->series.items);
    free(steps->warmup.items);
    free(steps->typical.items);
    free(steps->slow.items);
    free(steps->slow_groups.items);
    free(steps->drift.causes.items);
    free(steps->series.items);
    free(steps->processes.items);
    *steps = (struct sb_steps){0};
}
