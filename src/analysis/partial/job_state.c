#include "analysis/partial/job_state.h"

#include <stdlib.h>

struct sb_job_state sb_job_state_begin(struct sb_symbols *symbols)
{
    struct sb_result *result = sb_allocate(sizeof *result);
    result->symbols = symbols;
    return (struct sb_job_state){.tallies.result = result};
}

void sb_job_state_free(struct sb_job_state *state)
{
    struct sb_result *result = state->tallies.result;
    sb_job_free(&state->job);
    free(state->nominees.list.items);
    sb_tallies_free(&state->tallies);
    if (result)
        result->symbols = NULL;
    sb_result_free(result);
    *state = (struct sb_job_state){0};
}
