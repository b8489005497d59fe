/* What a stall's total hides: its first call, its spikes, its odd rank. */
#include "report/text/text.h"

/* A call is a spike if it took this many medians, and this much of the stall or a millisecond. */
#define SPIKE_MEDIANS 5
#define SPIKE_FRACTION 0.05
#define SPIKE_NS 1000000
#define CALLS_FOR_P99 100
#define PARTS_NAMED 3
#define RANGES_NAMED 3
#define SHARES_NAMED 3

/* Of an entry with several CUDA calls, the figures for single calls are its largest's. */
static const char *call_noun(const struct sb_entry *entry)
{
    return entry->stalls.count > 1 ? sb_call_phrase(entry->largest->call, NULL) : "call";
}

static const char *parts_remark(struct sb_text *text, const struct sb_entry *entry)
{
    if (!entry->largest->via)
        return NULL;
    size_t count = entry->stalls.count;
    size_t named = sb_how_many_to_name(text, count, PARTS_NAMED);
    const char *remark = "through ";
    for (size_t i = 0; i < named; i++) {
        const struct sb_stall *stall = entry->stalls.items[i];
        remark = SB_PHRASE(text, "%s%s%s", remark, sb_list_separator(i, named + (named < count)),
                           sb_call_phrase(stall->call, NULL));
        if (text->options.all && count > 1)
            remark = SB_PHRASE(text, "%s (%s)", remark, sb_duration(stall->total_ns).text);
    }
    return named < count ? SB_PHRASE(text, "%s and %zu more", remark, count - named) : remark;
}

static const char *ranges_remark(struct sb_text *text, const struct sb_stall *stall)
{
    if (stall->ranges.count == 0 ||
        (stall->ranges.count == 1 && stall->ranges.items[0].count == stall->count))
        return stall->range ? SB_PHRASE(text, "in range %s", stall->range) : NULL;
    size_t named = sb_how_many_to_name(text, stall->ranges.count, RANGES_NAMED);
    const char *remark = "";
    for (size_t i = 0; i < named; i++) {
        const struct sb_stall_range *range = &stall->ranges.items[i];
        remark = SB_PHRASE(text, "%s%s%s in %s%s", remark,
                           sb_list_separator(i, named + (named < stall->ranges.count)),
                           sb_duration(range->total_ns).text, i || !range->name ? "" : "range ",
                           range->name ? range->name : "no range");
    }
    return named < stall->ranges.count
               ? SB_PHRASE(text, "%s and the rest in %zu more", remark, stall->ranges.count - named)
               : remark;
}

static const char *join(struct sb_text *text, const char *first, const char *second)
{
    return first && second ? SB_PHRASE(text, "%s; %s", first, second) : first ? first : second;
}

static const char *origin_remark(struct sb_text *text, const struct sb_entry *entry)
{
    const struct sb_stall *stall = entry->largest;
    const char *remark = join(text, parts_remark(text, entry), ranges_remark(text, stall));
    if (stall->role)
        remark = join(text, remark, SB_PHRASE(text, "on %s", stall->role));
    if (stall->polls)
        remark =
            join(text, remark, SB_PHRASE(text, "asked %s times", sb_number(stall->polls).text));
    if (stall->background)
        remark = join(text, remark, "in a thread that only polls");
    uint64_t failed = 0;
    SB_EACH (part, entry->stalls)
        failed += (*part)->failed;
    if (failed)
        remark = join(text, remark,
                      SB_PHRASE(text, "%s call%s returned an error", sb_number(failed).text,
                                sb_plural(failed)));
    return remark;
}

static const char *first_call_remark(struct sb_text *text, const struct sb_entry *entry)
{
    const struct sb_stall *stall = entry->largest;
    if (!stall->first_differs)
        return NULL;
    uint64_t startup_ns = 0;
    SB_EACH (share, stall->first.causes)
        startup_ns += share->key.kind == SB_CAUSE_STARTUP ? share->ns : 0;
    const char *startup =
        startup_ns ? SB_PHRASE(text, " (%s of it start-up)", sb_duration(startup_ns).text) : "";
    return SB_PHRASE(text, "the first %s took %s%s, later ones %s each", call_noun(entry),
                     sb_duration(stall->first.ns).text, startup,
                     sb_duration(stall->later_median_ns).text);
}

static const char *when(struct sb_text *text, const struct sb_instance *instance)
{
    const char *time = SB_PHRASE(text, "at %.3f s", (double)instance->at_ns / 1e9);
    return text->result->processes.count > 1
               ? SB_PHRASE(text, "%s in %s", time,
                           sb_process_phrase(&text->phrases, text->result, instance->process))
               : time;
}

/* The worst call, unless that is a first call which has had its own remark. */
static const struct sb_instance *find_spike(const struct sb_stall *stall)
{
    SB_EACH (worst, stall->worst) {
        if (stall->first_differs && worst->process == stall->first.process &&
            worst->at_ns == stall->first.at_ns)
            continue;
        bool matters =
            worst->ns > SPIKE_NS || (double)worst->ns > SPIKE_FRACTION * (double)stall->total_ns;
        return matters && worst->ns / SPIKE_MEDIANS > stall->median_ns ? worst : NULL;
    }
    return NULL;
}

static const char *spike_remark(struct sb_text *text, const struct sb_entry *entry)
{
    const struct sb_stall *stall = entry->largest;
    const struct sb_instance *spike = find_spike(stall);
    if (stall->count < 2 || !(spike || text->options.all))
        return NULL;
    const char *remark =
        SB_PHRASE(text, "median %s %s", call_noun(entry), sb_duration(stall->median_ns).text);
    if (text->options.all || stall->count >= CALLS_FOR_P99)
        remark = SB_PHRASE(text, "%s, p99 %s", remark, sb_duration(stall->p99_ns).text);
    if (text->options.all)
        return SB_PHRASE(text, "%s, worst %s", remark, sb_duration(stall->max_ns).text);
    return SB_PHRASE(text, "%s, %s %s %s", remark,
                     spike == stall->worst.items ? "worst" : "worst later one",
                     sb_duration(spike->ns).text, when(text, spike));
}

static const char *instance_remark(struct sb_text *text, const struct sb_instance *instance)
{
    const char *remark =
        SB_PHRASE(text, "%s %s", sb_duration(instance->ns).text, when(text, instance));
    for (size_t i = 0; i < instance->causes.count && i < SHARES_NAMED; i++) {
        const struct sb_share *share = &instance->causes.items[i];
        remark = SB_PHRASE(text, "%s%s %s %s", remark, i ? "," : ":", sb_duration(share->ns).text,
                           sb_cause_phrase(&text->phrases, &share->key));
    }
    if (instance->causes.count > SHARES_NAMED)
        return SB_PHRASE(text, "%s and %zu more", remark, instance->causes.count - SHARES_NAMED);
    return remark;
}

static const char *spread_remark(struct sb_text *text, const struct sb_stall *stall)
{
    const struct sb_spread *spread = stall->spread;
    if (!spread)
        return NULL;
    bool ranks = false;
    SB_EACH (process, text->result->processes)
        ranks |= process->rank >= 0;
    const char *remark =
        SB_PHRASE(text, "per %s %s to %s, median %s", ranks ? "rank" : "process",
                  sb_duration(spread->min_ns).text, sb_duration(spread->max_ns).text,
                  sb_duration(spread->median_ns).text);
    if (!spread->has_odd_process)
        return remark;
    return SB_PHRASE(text, "%s; %s is the odd one out, with %s", remark,
                     sb_process_phrase(&text->phrases, text->result, spread->odd_process),
                     sb_duration(spread->odd_ns).text);
}

void sb_write_remarks(struct sb_text *text, const struct sb_entry *entry)
{
    const struct sb_stall *stall = entry->largest;
    sb_write_inner_lines(text, SB_STALL_COLUMN, sb_entry_inner_lines(entry), entry->ns);
    sb_write_remark(text, SB_STALL_COLUMN, origin_remark(text, entry));
    sb_write_remark(text, SB_STALL_COLUMN, first_call_remark(text, entry));
    sb_write_remark(text, SB_STALL_COLUMN, spike_remark(text, entry));
    if (text->options.all && stall->count > 1)
        SB_EACH (worst, stall->worst)
            sb_write_remark(text, SB_STALL_COLUMN + 2, instance_remark(text, worst));
    sb_write_remark(text, SB_STALL_COLUMN, spread_remark(text, stall));
}
