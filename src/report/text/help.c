/* The findings, as `help:` lines. */
#include "report/text/text.h"
#include "result/call_table.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_WEIGHT_NS 500000

/* A finding is small unless it weighs this part of its process's time. Start-up's are weighed
 * against all of that, and the others against its working time. */
#define LEAST_ONE_IN 20
#define LEAST_FOR_HINTS_ONE_IN 200

/* Findings that have one fix, told as one. */
struct help {
    const struct sb_finding *first;
    const struct sb_finding *second;
    size_t count;
    uint64_t saving_ns;
    uint64_t per_step_ns;
    uint64_t low_ns;
    uint64_t high_ns;
    uint64_t weight_ns;
    bool is_needed; /* it is shown however small it is */
};

static bool is_rule(const struct sb_finding *finding, const char *rule)
{
    return strcmp(finding->rule, rule) == 0;
}

/* Of findings with no predicted saving, those that name a change come before one that only says
 * where to look. */
static uint64_t weight_ns(const struct sb_finding *finding)
{
    if (is_rule(finding, "shared-gpu") || (finding->leads && !finding->has_saving))
        return finding->stake_ns;
    if (finding->has_saving && !finding->innocent)
        return finding->saving_ns;
    if (finding->innocent)
        return finding->stake_ns / 5;
    if (is_rule(finding, "hidden-wait"))
        return finding->stake_ns / 4;
    return finding->stake_ns / (finding->hint ? 3 : 2);
}

/* The time in CUDA calls after start-up; but in a program that hardly waits, a tenth of its own. */
static uint64_t working_ns(const struct sb_process *process)
{
    uint64_t startup_ns = 0;
    uint64_t stalled_ns = 0;
    SB_EACH (thread, process->threads) {
        uint64_t own_startup_ns = thread->by_kind_ns[SB_CAUSE_STARTUP];
        startup_ns = sb_max(startup_ns, own_startup_ns);
        if (!thread->background)
            stalled_ns = sb_max(stalled_ns, sb_minus_or_zero(thread->total_ns, own_startup_ns));
    }
    return sb_max(stalled_ns, sb_minus_or_zero(process->covered_ns, startup_ns) / 10);
}

static bool is_small(const struct sb_result *result, const struct help *help)
{
    const struct sb_finding *finding = help->first;
    const struct sb_process *process = &result->processes.items[finding->process];
    bool is_predicted = finding->has_saving && !finding->innocent;
    uint64_t ns = is_predicted ? help->saving_ns : finding->stake_ns;
    if (help->is_needed)
        return false;
    /* Nobody suspects a copy of being a needless sync, and hidden-wait speaks for it. */
    if (finding->innocent && sb_call_traits(finding->call) & SB_TRAIT_COPIES)
        return true;
    /* That such a kernel takes no time is the news. */
    if (is_rule(finding, "kernel-no-stores"))
        return false;
    if (is_rule(finding, "kernel-fp64"))
        return ns < working_ns(process) / LEAST_FOR_HINTS_ONE_IN;
    bool is_startup = is_rule(finding, "slow-setup") && is_predicted;
    /* Beside a GPU that waits for the host, a part of the time in calls may be next to nothing. */
    if (result->verdict.kind == SB_VERDICT_HOST && result->verdict.site && process->account &&
        ns < (process->account->gpu_busy_ns + process->account->gpu_idle_ns) / LEAST_ONE_IN &&
        finding != result->findings.items)
        return true;
    return ns < LEAST_WEIGHT_NS ||
           ns < (is_startup ? process->covered_ns : working_ns(process)) / LEAST_ONE_IN;
}

static int by_weight(const void *left, const void *right)
{
    const struct help *a = left;
    const struct help *b = right;
    int order = sb_order(b->weight_ns, a->weight_ns);
    return order ? order : sb_order((uintptr_t)a->first, (uintptr_t)b->first);
}

/* Syncs' savings do not add up, as removing one changes what the next one waits for. */
static bool adds_up(const struct sb_finding *a, const struct sb_finding *b)
{
    return a->rule == b->rule && a->fix == b->fix && a->process == b->process && a->has_saving &&
           b->has_saving && !is_rule(a, "avoidable-sync");
}

static void write_saving(struct sb_text *text, const struct help *help)
{
    struct sb_page *page = &text->page;
    const struct sb_finding *finding = help->first;
    if (!finding->has_saving || finding->innocent || !help->high_ns)
        return;
    bool is_bound = !help->low_ns && help->saving_ns == help->high_ns;
    bool is_range = !is_bound && help->high_ns - help->low_ns > help->saving_ns / 2;
    if (is_bound)
        sb_page_add(page, SB_STRONG, " Saves up to %s", sb_duration(help->high_ns).text);
    else if (is_range)
        sb_page_add(page, SB_STRONG, " Saves %s to %s",
                    help->low_ns ? sb_duration(help->low_ns).text : "0",
                    sb_duration(help->high_ns).text);
    else
        sb_page_add(page, SB_STRONG, " Saves about %s", sb_duration(help->saving_ns).text);
    sb_page_add(page, SB_STRONG, "%s", finding->process_count > 1 ? " a process" : "");
    if (help->per_step_ns && !is_range)
        sb_page_add(page, SB_STRONG, ", or %s a step", sb_duration(help->per_step_ns).text);
    sb_page_add(page, SB_STRONG, ".");
}

static void write_help(struct sb_text *text, const struct help *help)
{
    struct sb_page *page = &text->page;
    const struct sb_finding *finding = help->first;
    sb_page_add(page, SB_STRONG, finding->hint ? "help (a hint): " : "help: ");
    bool is_verdict = finding == sb_leading_finding(text->result) && !text->options.all;
    sb_page_add(page, SB_PLAIN, "%s", is_verdict ? "" : finding->evidence);
    if (help->count == 2)
        sb_page_add(page, SB_PLAIN, " Likewise %s.", sb_at(&text->phrases, help->second->site));
    else if (help->count > 2)
        sb_page_add(page, SB_PLAIN, " Likewise at %zu more lines.", help->count - 1);
    const char *command = finding->command ? strstr(finding->fix, finding->command) : NULL;
    sb_page_add(page, SB_PLAIN, "%s%.*s", is_verdict && help->count == 1 ? "" : " ",
                command ? (int)(command - finding->fix) : -1, finding->fix);
    write_saving(text, help);
    /* Advice that is cut short misleads. */
    size_t limit = page->paragraph_limit;
    page->paragraph_limit = limit == SIZE_MAX ? limit : limit + 2;
    sb_page_wrap(page, 2);
    page->paragraph_limit = limit;
    if (command)
        sb_page_end_command(page, SB_PLAIN, SB_PHRASE(text, "    %s", command));
}

typedef SB_LIST(struct help) help_list;

static void put_before(help_list *all, const struct sb_finding *finding, uint64_t weight_ns,
                       bool is_needed)
{
    SB_EACH (help, *all) {
        if (finding && (help->first == finding || adds_up(help->first, finding))) {
            help->weight_ns = sb_max(help->weight_ns, weight_ns + 1);
            help->is_needed |= is_needed;
        }
    }
}

/* The verdict's fix comes first, and a fix at a call before the news that the call only waits. */
static void order_help(const struct sb_result *result, help_list *all)
{
    SB_EACH (help, *all)
        if (is_rule(help->first, "hidden-wait"))
            put_before(all, sb_saving_at_same_call(result, help->first), help->weight_ns,
                       !is_small(result, help));
    put_before(all, sb_leading_finding(result), SB_MAX_TIME_NS, true);
    SB_SORT(*all, by_weight);
}

void sb_write_help(struct sb_text *text)
{
    help_list all = {0};
    SB_EACH (finding, text->result->findings) {
        size_t i = text->options.all || !finding->has_saving ? all.count : 0;
        while (i < all.count && !adds_up(all.items[i].first, finding))
            i++;
        if (i == all.count)
            SB_APPEND(all)->first = finding;
        struct help *help = &all.items[i];
        if (++help->count == 2)
            help->second = finding;
        help->saving_ns += finding->saving_ns;
        help->per_step_ns += finding->saving_per_step_ns;
        help->low_ns += finding->saving_low_ns;
        help->high_ns += finding->saving_high_ns;
        help->weight_ns += weight_ns(finding);
    }
    order_help(text->result, &all);

    size_t written = 0;
    SB_EACH (help, all) {
        if (!text->options.all &&
            (written == text->layout.findings || is_small(text->result, help))) {
            text->left_out.findings += help->count;
            continue;
        }
        if (!written++)
            sb_page_gap(&text->page);
        write_help(text, help);
    }
    if (written)
        sb_page_gap(&text->page);
    free(all.items);
}
