#include "analysis/steps/steady_times.h"

#include <stdlib.h>

struct sums {
    struct sb_index index;
    SB_LIST(uint64_t) ns;
};

static struct sb_key stall_key(const char *call, const struct sb_site *site, const char *via)
{
    return *SB_KEY(UINT64_MAX, SB_WORD(call), SB_WORD(site), SB_WORD(via));
}

/* `shown` is the line of the GIL's holder, or else the idle line itself. */
static struct sb_key idle_key(const struct sb_idle_line *line, enum sb_host_kind kind,
                              const struct sb_site *shown)
{
    return *SB_KEY(line->activity, kind, SB_WORD(line->site), SB_WORD(line->after),
                   SB_WORD(line->outer), SB_WORD(shown));
}

static struct sb_key key_of(const struct sb_step_cause *cause)
{
    if (cause->is_stall)
        return stall_key(cause->shown.name, cause->line, cause->via);
    struct sb_idle_line line = {.site = cause->line,
                                .after = cause->shown.after,
                                .outer = cause->outer,
                                .activity = cause->shown.activity};
    return idle_key(&line, cause->shown.host_kind, cause->shown.site);
}

static uint64_t *sum_for(struct sums *sums, struct sb_key key)
{
    return SB_ITEM_FOR(&sums->index, &key, sums->ns);
}

void sb_give_steady_times(const sb_cause_table *causes, const struct sb_breakdown *steady,
                          struct sb_result *result)
{
    struct sums sums = {0};
    SB_EACH (time, steady->times)
        if (causes->items[time->cause].line)
            *sum_for(&sums, key_of(&causes->items[time->cause])) += time->ns;
    SB_EACH (stall, result->stalls)
        stall->steady_ns = sb_min(*sum_for(&sums, stall_key(stall->call, stall->site, stall->via)),
                                  stall->total_ns);
    SB_EACH (line, result->idle_by_line) {
        SB_EACH (cause, line->causes) {
            struct sb_key key = idle_key(line, cause->kind, cause->site ? cause->site : line->site);
            cause->steady_ns = sb_min(*sum_for(&sums, key), cause->ns);
        }
    }
    free(sums.ns.items);
    sb_index_clear(&sums.index);
}
