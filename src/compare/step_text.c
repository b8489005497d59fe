#include "compare/step_text.h"

#include "compare/diff.h"
#include "result/extra_phrases.h"

#define DETAIL_COLUMN 19

static const char *part_phrase(struct sb_text *text, const struct sb_part_change *change)
{
    return sb_extra_cause_phrase(&text->phrases, change->after ? change->after : change->before);
}

/* The largest that goes the way of the verdict, and that has a name or a line. */
static const struct sb_part_change *main_change(const struct sb_step_diff *steps)
{
    SB_EACH (change, steps->changes) {
        const struct sb_extra_cause *part = change->after ? change->after : change->before;
        if (sb_is_gain_or_loss(change->kind) &&
            (change->net_ns > 0) == (steps->verdict == SB_CHANGE_GREW))
            return part->site || part->name ? change : NULL;
    }
    return NULL;
}

void sb_add_step_verdict(struct sb_text *text, const struct sb_step_diff *steps,
                         enum sb_style style)
{
    struct sb_page *page = &text->page;
    struct sb_figure before = sb_duration(steps->before->median_ns);
    struct sb_figure after = sb_duration(steps->after->median_ns);
    if (steps->is_within_spread) {
        sb_page_add(page, style,
                    "The median step went from %s to %s, but the steps of one run differ by more.",
                    before.text, after.text);
        return;
    }
    if (steps->verdict == SB_CHANGE_SAME) {
        sb_page_add(page, style, "The median step is about the same, %s and then %s.", before.text,
                    after.text);
        return;
    }
    sb_page_add(page, style, "The median step %s from %s to %s", sb_change_name(steps->verdict),
                before.text, after.text);
    const struct sb_part_change *change = main_change(steps);
    if (change)
        sb_page_add(page, style, ": %s %s %s", part_phrase(text, change),
                    change->kind == SB_CHANGE_CAME ? "is new and adds"
                    : change->kind == SB_CHANGE_WENT
                        ? "is gone, which saves"
                        : SB_PHRASE(text, "%s by", sb_change_name(change->kind)),
                    sb_duration(sb_magnitude(change->net_ns)).text);
    sb_page_add(page, style, ".");
}

static const char *count_phrase(struct sb_text *text, const struct sb_steps *steps)
{
    const char *slow =
        steps->slow_count ? SB_PHRASE(text, " (%s slow)", sb_number(steps->slow_count).text) : "";
    return SB_PHRASE(text, "%s step%s%s", sb_number(steps->count).text, sb_plural(steps->count),
                     slow);
}

static void write_change(struct sb_text *text, const struct sb_part_change *change)
{
    bool worse = change->kind == SB_CHANGE_GREW || change->kind == SB_CHANGE_CAME;
    struct sb_page *page = &text->page;
    sb_page_add(page, worse ? SB_CULPRIT : SB_STRONG, "  %-6s %8s  ", sb_change_name(change->kind),
                SB_PHRASE(text, "%s%s", change->net_ns < 0 ? "-" : "+",
                          sb_duration(sb_magnitude(change->net_ns)).text));
    sb_page_add(page, SB_PLAIN, "in each step: ");
    sb_page_add(page, SB_PLACE, "%s", part_phrase(text, change));
    sb_page_add(page, SB_PLAIN, ", from %s to %s",
                change->before ? sb_duration(change->before->ns).text : "0",
                change->after ? sb_duration(change->after->ns).text : "0");
    sb_page_wrap(page, DETAIL_COLUMN);
}

size_t sb_write_step_changes(struct sb_text *text, const struct sb_step_diff *steps, size_t limit)
{
    if (!steps->before)
        return 0;
    struct sb_page *page = &text->page;
    if (!steps->lengths_differ) {
        sb_add_step_verdict(text, steps, SB_PLAIN);
        sb_page_wrap(page, 0);
    }
    sb_page_add(page, SB_PLAIN, "A has %s and B %s; the 99th percentile went from %s to %s.",
                count_phrase(text, steps->before), count_phrase(text, steps->after),
                sb_duration(steps->before->p99_ns).text, sb_duration(steps->after->p99_ns).text);
    sb_page_wrap(page, 0);
    /* Between runs of one length, the rows of the totals say the same and more. */
    size_t rows = 0;
    SB_EACH (change, steps->changes)
        if ((text->options.all || (steps->lengths_differ && sb_is_gain_or_loss(change->kind))) &&
            rows++ < limit)
            write_change(text, change);
    sb_page_gap(page);
    return rows > limit ? rows - limit : 0;
}
