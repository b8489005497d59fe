#include "analysis/ranks/account.h"

#include <stdlib.h>

void sb_rank_accounts_free(sb_rank_accounts *accounts)
{
    SB_EACH (account, *accounts) {
        SB_EACH (series, account->series) {
            free(series->buckets.list.items);
            free(series->recent.list.items);
            free(series->calls.items);
            free(series->entries.items);
        }
        free(account->series.items);
        free(account->causes.items);
    }
    free(accounts->items);
    *accounts = (sb_rank_accounts){0};
}
