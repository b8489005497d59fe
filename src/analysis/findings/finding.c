#include "analysis/findings/finding.h"

#include "support/index.h"
#include "support/text.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

struct sb_finding *sb_add_finding(struct sb_result *result, const char *rule, size_t process)
{
    struct sb_finding *finding = SB_APPEND(result->findings);
    finding->rule = sb_intern(&result->strings, rule);
    finding->process = process;
    finding->process_count = 1;
    return finding;
}

void sb_add_figure(struct sb_finding *finding, const char *name, uint64_t value)
{
    if (finding->figure_count < SB_MAX_FIGURES)
        finding->figures[finding->figure_count++] = (struct sb_named_figure){name, value};
}

void sb_set_saving(struct sb_finding *finding, uint64_t ns, uint64_t low_ns, uint64_t high_ns)
{
    finding->has_saving = true;
    finding->saving_ns = ns;
    finding->saving_low_ns = sb_min(low_ns, ns);
    finding->saving_high_ns = sb_max(high_ns, ns);
}

/* Each of these fixes takes a line's calls away, and with them what the other rules saw there. */
static const struct {
    const char *rule;
    const char *superseded;
} precedence[] = {
    {"round-trip", "pageable-copy avoidable-sync hidden-wait"},
    {"alloc-in-loop", "avoidable-sync"},
    {"autotune-in-loop", "alloc-in-loop avoidable-sync hidden-wait"},
};

static bool supersedes(const struct sb_finding *one, const struct sb_finding *other)
{
    bool shares_line = other->site && (one->site == other->site || one->second_site == other->site);
    /* "Removing it saves nothing" is no news beside the reason why the wait was long. */
    if (other->innocent)
        return !one->innocent && strcmp(one->rule, "hidden-wait") != 0 &&
               ((shares_line &&
                 sb_is_one_of(one->rule, "round-trip alloc-in-loop held-by-thread")) ||
                (one->leads && one->stake_ns > other->stake_ns / 4));
    /* A kernel that waits for one which could not start is not slow by its own doing. */
    if (shares_line && one->leads && strcmp(one->rule, "lazy-loading") == 0)
        return sb_is_one_of(other->rule, "small-launch hidden-wait");
    for (size_t i = 0; shares_line && i < SB_LENGTH(precedence); i++)
        if (strcmp(one->rule, precedence[i].rule) == 0)
            return one->saving_ns > other->saving_ns / 2 &&
                   sb_is_one_of(other->rule, precedence[i].superseded);
    return false;
}

void sb_drop_superseded_findings(struct sb_result *result, size_t first)
{
    struct sb_finding *all = result->findings.items;
    for (size_t i = first; i < result->findings.count;) {
        bool is_superseded = false;
        for (size_t other = first; other < result->findings.count; other++)
            is_superseded |= supersedes(&all[other], &all[i]);
        if (is_superseded)
            memmove(&all[i], &all[i + 1], (--result->findings.count - i) * sizeof *all);
        else
            i++;
    }
}

static int by_saving(const void *left, const void *right)
{
    const struct sb_finding *a = left;
    const struct sb_finding *b = right;
    if (a->saving_ns != b->saving_ns)
        return sb_order(b->saving_ns, a->saving_ns);
    if (a->stake_ns != b->stake_ns)
        return sb_order(b->stake_ns, a->stake_ns);
    if (a->hint != b->hint)
        return a->hint - b->hint;
    if (a->rule != b->rule)
        return strcmp(a->rule, b->rule);
    if (a->process != b->process)
        return sb_order(a->process, b->process);
    return sb_order(a->site ? a->site->line : 0, b->site ? b->site->line : 0);
}

void sb_rank_findings(struct sb_result *result)
{
    SB_SORT(result->findings, by_saving);
    struct sb_index index = {0};
    struct sb_index processes = {0};
    struct sb_finding *kept = result->findings.items;
    size_t count = 0;
    size_t seen = 0;
    SB_EACH (finding, result->findings) {
        size_t number = sb_index_of(&index,
                                    SB_KEY(SB_WORD(finding->rule), SB_WORD(finding->site),
                                           SB_WORD(finding->call), SB_WORD(finding->via),
                                           SB_WORD(finding->subject)),
                                    count);
        bool is_new_process =
            sb_index_of(&processes, SB_KEY(number, finding->process), seen) == seen;
        seen++;
        if (number == count)
            kept[count++] = *finding;
        else if (is_new_process)
            kept[number].process_count += finding->process_count;
    }
    result->findings.count = count;
    sb_index_clear(&index);
    sb_index_clear(&processes);
}
