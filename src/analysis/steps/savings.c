#include "analysis/steps/savings.h"

#include "support/index.h"
#include "support/text.h"
#include "support/times.h"

#include <stdlib.h>

#define LEAST_STEADY_STEPS 8

struct line_time {
    uint64_t ns;
    uint64_t steady_ns;
};

struct line_times {
    struct sb_index index;
    SB_LIST(struct line_time) all;
};

static struct line_time *time_at(struct line_times *times, const struct sb_site *site)
{
    return SB_ITEM_FOR(&times->index, SB_KEY(SB_WORD(site)), times->all);
}

static void add(struct line_times *times, const struct sb_site *site, uint64_t ns,
                uint64_t steady_ns)
{
    struct line_time *time = time_at(times, site);
    time->ns += ns;
    time->steady_ns += steady_ns;
}

static struct line_times times_by_line(const struct sb_result *result)
{
    struct line_times times = {0};
    SB_EACH (stall, result->stalls)
        add(&times, stall->site, stall->total_ns - stall->by_kind_ns[SB_CAUSE_STARTUP],
            stall->steady_ns);
    SB_EACH (line, result->idle_by_line) {
        SB_EACH (cause, line->causes) {
            add(&times, line->site, cause->ns, cause->steady_ns);
            if (line->outer)
                add(&times, line->outer, cause->ns, cause->steady_ns);
            if (cause->site)
                add(&times, cause->site, cause->ns, cause->steady_ns);
        }
    }
    return times;
}

void sb_set_savings_per_step(struct sb_result *result)
{
    if (!result->steps)
        return;
    struct line_times times = times_by_line(result);
    SB_EACH (finding, result->findings) {
        /* A line of the set-up has a saving too, but none in any step. */
        const struct line_time *time = time_at(&times, finding->site);
        if (!finding->has_saving || sb_is_one_of(finding->rule, "slow-setup lazy-loading") ||
            !time->steady_ns ||
            (time->steady_ns < time->ns / 2 && time->steady_ns < finding->saving_ns / 2))
            continue;
        SB_EACH (steps, result->steps->processes) {
            uint64_t count = steps->count - steps->warmup_count;
            if (steps->process == finding->process && count >= LEAST_STEADY_STEPS &&
                finding->saving_ns <= steps->steady_ns)
                finding->saving_per_step_ns = finding->saving_ns / count;
        }
    }
    free(times.all.items);
    sb_index_clear(&times.index);
}
