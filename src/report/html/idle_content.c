/* The GPU's idle time on the page: the account, the lines, their stacks and the longest gaps. */
#include "report/html/content.h"
#include "report/json/shape.h"
#include "support/times.h"

static const char *kind_class(struct sb_html *html, enum sb_host_kind kind)
{
    return SB_PHRASE(&html->text, "host-%s", sb_host_kind_name(kind));
}

static const char *part_class(struct sb_html *html, const struct sb_account_part *part)
{
    return SB_PHRASE(&html->text, "account-%s", part->id);
}

json_t *sb_html_idle_names(struct sb_html *html)
{
    json_t *names = json_object();
    for (enum sb_host_kind kind = 0; kind < SB_HOST_KIND_COUNT; kind++)
        json_object_set_new(names, kind_class(html, kind), json_string(sb_host_kind_words(kind)));
    struct sb_account_part parts[SB_ACCOUNT_PARTS];
    sb_split_account(&(struct sb_account){0}, parts);
    for (size_t i = 0; i < SB_ACCOUNT_PARTS; i++)
        json_object_set_new(names, part_class(html, &parts[i]), json_string(parts[i].words));
    return names;
}

json_t *sb_html_account(struct sb_html *html, const struct sb_process *process)
{
    if (!process || !process->account || !process->covered_ns)
        return json_null();
    struct sb_account_part parts[SB_ACCOUNT_PARTS];
    sb_split_account(process->account, parts);
    json_t *account = json_array();
    for (size_t i = 0; i < SB_ACCOUNT_PARTS; i++)
        if (parts[i].ns)
            json_array_append_new(account, json_pack("[so]", part_class(html, &parts[i]),
                                                     sb_json_count(parts[i].ns)));
    return account;
}

static json_t *kinds_json(struct sb_html *html, const uint64_t by_kind_ns[SB_HOST_KIND_COUNT])
{
    json_t *kinds = json_array();
    for (enum sb_host_kind kind = 0; kind < SB_HOST_KIND_COUNT; kind++)
        if (by_kind_ns[kind])
            json_array_append_new(
                kinds, json_pack("[so]", kind_class(html, kind), sb_json_count(by_kind_ns[kind])));
    return kinds;
}

static json_t *entry_json(struct sb_html *html, const struct sb_idle_entry *entry)
{
    struct sb_text *text = &html->text;
    const struct sb_idle_row *row = entry->rows.count ? entry->rows.items : NULL;
    const char *cause = row ? SB_PHRASE(text, "%s%s", sb_host_kind_words(row->cause->kind),
                                        sb_idle_row_detail(&text->phrases, row))
                            : NULL;
    sb_write_idle_sources(text, entry);
    json_t *source = sb_html_take_paragraphs(html);

    /* The rows come without stacks, which the flame graph has. */
    struct sb_layout layout = text->layout;
    size_t causes_left_out = text->left_out.causes;
    text->layout.causes = text->layout.detailed_causes = html->limits.causes;
    text->options.stacks = false;
    sb_write_idle_rows(text, entry);
    text->options.stacks = true;
    text->layout = layout;
    html->left_out.causes += text->left_out.causes - causes_left_out;
    json_t *rows = sb_html_take_paragraphs(html);

    // clang-format off
    return json_pack("{so so so so so so so so so so}",
        "activity", sb_html_string(html, sb_host_activity_name(entry->largest->activity)),
        "place", sb_html_string(html, sb_idle_place(&text->phrases, entry->site, entry->largest->after)),
        "ns", sb_json_count(entry->ns),
        "gaps", sb_json_count(entry->gaps),
        "kinds", kinds_json(html, entry->by_kind_ns),
        "share", sb_html_string(html, row ? sb_percent(row->cause->ns, entry->ns).text : NULL),
        "cause", sb_html_string(html, cause),
        "source", source,
        "rows", rows,
        "stack", sb_html_stack(html, entry->largest->stack, entry->largest->stack_depth));
    // clang-format on
}

json_t *sb_html_idle_lines(struct sb_html *html)
{
    struct sb_text *text = &html->text;
    json_t *entries = json_array();
    SB_EACH (entry, text->idle.list) {
        if (json_array_size(entries) < html->limits.paragraphs) {
            json_array_append_new(entries, entry_json(html, entry));
        } else {
            text->left_out.idle_lines++;
            text->left_out.idle_ns += entry->ns;
        }
    }
    return entries;
}

static void add_frame(struct sb_html *html, json_t *frames, const struct sb_site *site, bool own)
{
    struct sb_string_pool *pool = &html->text.phrases;
    const char *label = sb_at(pool, site);
    if (site && site->function)
        label =
            SB_PHRASE(&html->text, "%s%s%s", sb_function_phrase(pool, site->function),
                      site->file && site->line ? " " : "", site->file && site->line ? label : "");
    json_array_append_new(frames, json_pack("[ob]", sb_html_string(html, label), own));
}

/* [label, own] for each, outermost first. */
static json_t *frames_json(struct sb_html *html, const struct sb_idle_line *line)
{
    json_t *frames = json_array();
    if (line->after) {
        const char *place = sb_idle_place(&html->text.phrases, line->site, line->after);
        json_array_append_new(frames, json_pack("[ob]", sb_html_string(html, place), true));
    } else if (line->stack_depth) {
        for (size_t i =
                 sb_html_limit(line->stack_depth, html->limits.frames, &html->left_out.frames);
             i--;)
            add_frame(html, frames, line->stack[i].site, line->stack[i].own);
    } else {
        if (line->outer)
            add_frame(html, frames, line->outer, true);
        add_frame(html, frames, line->site, true);
    }
    return frames;
}

json_t *sb_html_idle_stacks(struct sb_html *html)
{
    const struct sb_result *result = html->text.result;
    json_t *stacks = json_array();
    size_t shown = sb_html_limit(result->idle_by_line.count, html->limits.paragraphs,
                                 &html->left_out.idle_stacks);
    for (size_t i = 0; i < shown; i++) {
        const struct sb_idle_line *line = &result->idle_by_line.items[i];
        uint64_t by_kind_ns[SB_HOST_KIND_COUNT] = {0};
        SB_EACH (cause, line->causes)
            by_kind_ns[cause->kind] += cause->ns;
        json_array_append_new(stacks, json_pack("{so so}", "frames", frames_json(html, line),
                                                "kinds", kinds_json(html, by_kind_ns)));
    }
    return stacks;
}

static json_t *stretch_json(struct sb_html *html, const struct sb_long_gap *gap,
                            const struct sb_gap_stretch *stretch)
{
    struct sb_string_pool *pool = &html->text.phrases;
    const char *label =
        SB_PHRASE(&html->text, "%s%s %s", stretch->mixed ? "among others, " : "",
                  sb_host_doing_phrase(pool, stretch->activity, stretch->kind, NULL),
                  sb_idle_place(pool, stretch->site, stretch->after));
    if (stretch->holder)
        label = SB_PHRASE(&html->text, "%s, held %s", label, sb_at(pool, stretch->holder));
    // clang-format off
    return json_pack("{so ss so so so}",
        "thread", sb_html_string(html, sb_thread_phrase(pool, html->text.result, gap->process, stretch->tid)),
        "kind", kind_class(html, stretch->kind),
        "label", sb_html_string(html, label),
        "startNs", sb_json_count(sb_minus_or_zero(stretch->at_ns, gap->at_ns)),
        "ns", sb_json_count(stretch->ns));
    // clang-format on
}

json_t *sb_html_gaps(struct sb_html *html)
{
    const struct sb_result *result = html->text.result;
    json_t *gaps = json_array();
    for (size_t i = 0; i < result->longest_gaps.count && i < html->limits.causes; i++) {
        const struct sb_long_gap *gap = &result->longest_gaps.items[i];
        size_t shown = sb_html_limit(gap->stretches.count, html->limits.operations,
                                     &html->left_out.operations);
        json_t *stretches = json_array();
        for (size_t j = 0; j < shown; j++)
            json_array_append_new(stretches, stretch_json(html, gap, &gap->stretches.items[j]));
        json_array_append_new(gaps, json_pack("{so so so}", "atNs", sb_json_count(gap->at_ns), "ns",
                                              sb_json_count(gap->ns), "stretches", stretches));
    }
    return gaps;
}
