#include "result/steps.h"

#include <stdlib.h>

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
    free(steps->typical.items);
    free(steps->slow.items);
    free(steps->slow_groups.items);
    free(steps->drift.causes.items);
    free(steps->series.items);
    free(steps->processes.items);
    *steps = (struct sb_steps){0};
}
