#include "analysis/ranks/account.h"

#include <stdlib.h>

struct sb_key sb_extra_cause_key(const struct sb_extra_cause *cause)
{
    return (struct sb_key){{cause->on_host, cause->on_host ? cause->host_kind : cause->kind,
                            cause->activity, SB_WORD(cause->name), SB_WORD(cause->site)}};
}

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
