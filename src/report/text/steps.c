/* The sentence on the steps, and a row for each kind of slow step. */
#include "report/text/text.h"
#include "result/extra_phrases.h"
#include "support/times.h"

/* A loop that the analysis found is mentioned if it has this many steady steps, and this much of
 * the time in which the program used the GPU. */
#define LEAST_STEPS 8
#define LEAST_NS (20 * SB_MS)
#define LEAST_ONE_IN 10

#define GROUPS_SHOWN 6
/* Slow steps that add less than this part to the steady time are only counted, unless they are
 * this many times as long as the median. */
#define WORTH_A_ROW_ONE_IN 200
#define STRIKING_TIMES 5

static bool is_worth_telling(const struct sb_text *text, const struct sb_steps *steps)
{
    const struct sb_account *account = text->result->processes.items[steps->process].account;
    uint64_t working_ns = account ? account->gpu_busy_ns + account->gpu_idle_ns : 0;
    uint64_t ns = steps->warmup_ns + steps->steady_ns;
    return text->options.all || steps->source != SB_STEPS_BY_CALLS ||
           (steps->count >= steps->warmup_count + LEAST_STEPS &&
            ns >= sb_max(LEAST_NS, working_ns / LEAST_ONE_IN));
}

static void write_sentence(struct sb_text *text, const struct sb_steps *steps)
{
    struct sb_page *page = &text->page;
    uint64_t steady = sb_minus_or_zero(steps->count, steps->warmup_count);
    sb_page_add(page, SB_STRONG, "%s step%s of %s", sb_number(steady).text, sb_plural(steady),
                sb_duration(steps->median_ns).text);
    if (steps->warmup_count)
        sb_page_add(page, SB_PLAIN, ", after %s of warm-up (%s)",
                    sb_number(steps->warmup_count).text, sb_duration(steps->warmup_ns).text);
    if (steps->range)
        sb_page_add(page, SB_PLAIN, ". Each is a range \"%s\"", steps->range);
    else if (steps->site && steps->site->line && !steps->inner)
        sb_page_add(page, SB_PLAIN, ". Each begins %s", sb_at(&text->phrases, steps->site));
    sb_page_add(page, SB_PLAIN, ".");
    sb_page_wrap(page, 0);
}

static bool is_same_place(const struct sb_extra_cause *a, const struct sb_extra_cause *b)
{
    return a->site == b->site && a->activity == b->activity;
}

/* An activity is one thing to the user, whatever it does in turn. */
static void add_causes(struct sb_text *text, const sb_step_causes *causes, uint64_t total_ns)
{
    const struct sb_extra_cause *first = NULL;
    uint64_t ns = 0;
    SB_EACH (cause, *causes) {
        first = first || !(cause->site || sb_group_kernels(cause->name)) ? first : cause;
        if (cause == first || (first && first->activity && is_same_place(first, cause)))
            ns += cause->ns;
    }
    if (!first) {
        sb_page_add(&text->page, SB_PLAIN, "the cause is not on record");
        return;
    }
    struct sb_extra_cause shown = *first;
    if (first->activity && first->activity != SB_HOST_ACTIVITY_COMMUNICATION)
        shown = (struct sb_extra_cause){
            .on_host = true, .host_kind = SB_HOST_UNKNOWN, .activity = first->activity};
    if (ns < total_ns - total_ns / 4)
        sb_page_add(&text->page, SB_PLAIN, "%s ", sb_duration(ns).text);
    sb_page_add(&text->page, SB_CULPRIT, "%s ", sb_extra_cause_subject(&text->phrases, &shown));
    sb_page_add(&text->page, SB_PLACE, "%s",
                first->on_host || shown.on_host
                    ? sb_idle_place(&text->phrases, first->site, first->after)
                    : sb_extra_cause_place(&text->phrases, first));
}

static const char *ordinal_ending(uint64_t number)
{
    static const char *const endings[] = {"th", "st", "nd", "rd"};
    return endings[number % 10 < 4 && number % 100 / 10 != 1 ? number % 10 : 0];
}

static void add_which(struct sb_text *text, const struct sb_slow_group *group)
{
    struct sb_page *page = &text->page;
    if (group->every)
        sb_page_add(page, SB_PLAIN, "every %s%s step", sb_number(group->every).text,
                    ordinal_ending(group->every));
    else if (group->count == 1)
        sb_page_add(page, SB_PLAIN, "step %s", sb_number(group->first_index).text);
    else if (group->count == 2)
        sb_page_add(page, SB_PLAIN, "steps %s and %s", sb_number(group->first_index).text,
                    sb_number(group->last_index).text);
    else
        sb_page_add(page, SB_PLAIN, "%s steps", sb_number(group->count).text);
}

static void write_group(struct sb_text *text, const struct sb_slow_group *group)
{
    sb_start_row(text, SB_STALL_COLUMN, SB_PLAIN, group->extra_ns);
    sb_page_add(&text->page, SB_PLAIN, "extra in ");
    add_which(text, group);
    sb_page_add(&text->page, SB_PLAIN, " (%s%s): ", group->count > 1 ? "up to " : "",
                sb_duration(group->max_ns).text);
    add_causes(text, &group->causes, group->extra_ns);
    if (text->result->steps->processes.count > 1)
        sb_page_add(&text->page, SB_PLAIN, ", in %s",
                    sb_process_phrase(&text->phrases, text->result, group->process));
    sb_page_wrap(&text->page, SB_STALL_COLUMN + 2);
}

static void write_groups(struct sb_text *text, const struct sb_steps *steps)
{
    size_t shown = 0;
    uint64_t others = 0;
    uint64_t others_ns = 0;
    SB_EACH (group, steps->slow_groups) {
        bool is_worth_a_row = group->extra_ns >= steps->steady_ns / WORTH_A_ROW_ONE_IN ||
                              group->max_ns / STRIKING_TIMES >= steps->median_ns || !shown;
        if (text->options.all || (is_worth_a_row && shown < GROUPS_SHOWN)) {
            write_group(text, group);
            shown++;
        } else {
            others += group->count;
            others_ns += group->extra_ns;
        }
    }
    if (!others)
        return;
    sb_start_row(text, SB_STALL_COLUMN, SB_FAINT, others_ns);
    sb_page_add(&text->page, SB_FAINT, "extra in %s more slow step%s", sb_number(others).text,
                sb_plural(others));
    sb_page_clip(&text->page);
}

static void write_drift(struct sb_text *text, const struct sb_step_drift *drift)
{
    bool grew = drift->last_ns > drift->first_ns;
    sb_page_add(&text->page, SB_PLAIN, "Steps %s from %s to %s, by ", grew ? "grew" : "shrank",
                sb_duration(drift->first_ns).text, sb_duration(drift->last_ns).text);
    add_causes(text, &drift->causes,
               grew ? drift->last_ns - drift->first_ns : drift->first_ns - drift->last_ns);
    sb_page_add(&text->page, SB_PLAIN, ".");
    sb_page_wrap(&text->page, 0);
}

void sb_write_steps(struct sb_text *text)
{
    const struct sb_steps *steps = text->result->steps;
    if (!steps || !is_worth_telling(text, steps))
        return;
    write_sentence(text, steps);
    write_groups(text, steps);
    if (steps->has_drift)
        write_drift(text, &steps->drift);
    if (steps->slow_groups.count)
        sb_page_gap(&text->page);
}
