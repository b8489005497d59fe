#include "result/ranks.h"

#include <stdlib.h>

void sb_missing_free(struct sb_missing *missing)
{
    SB_EACH (variant, missing->mismatch)
        free(variant->ranks.items);
    free(missing->mismatch.items);
    free(missing->arrived.items);
    free(missing->absent.items);
}

void sb_rank_waits_clear(struct sb_rank_waits *waits)
{
    if (!waits)
        return;
    free(waits->rows.items);
    free(waits->columns.items);
    free(waits->cells.items);
    *waits = (struct sb_rank_waits){0};
}
