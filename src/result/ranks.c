#include "result/result.h"

#include <stdlib.h>

static void free_missing(struct sb_missing *missing)
{
    SB_EACH (variant, missing->mismatch)
        free(variant->ranks.items);
    free(missing->mismatch.items);
    free(missing->arrived.items);
    free(missing->absent.items);
}

void sb_ranks_free(struct sb_result *result)
{
    SB_EACH (collective, result->collectives)
        free(collective->ranks.items);
    free(result->collectives.items);
    SB_EACH (straggler, result->stragglers)
        free(straggler->causes.items);
    free(result->stragglers.items);
    SB_EACH (missing, result->missing)
        free_missing(missing);
    free(result->missing.items);
    if (result->rank_waits) {
        free(result->rank_waits->rows.items);
        free(result->rank_waits->columns.items);
        free(result->rank_waits->cells.items);
    }
}
