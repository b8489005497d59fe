/* report --kernels: the GPU's time by kernel, line, module and operator. */
#include "report/text/text.h"
#include "support/times.h"

#include <string.h>

#define ROWS_ON_A_PAGE 30 /* shared by the tables that there are */
#define MOST_ROWS 12
#define WORTH_A_ROW_ONE_IN 200

#define FIGURE_COLUMNS 10
#define SHARE_COLUMNS 7
#define NAME_COLUMN (3 * FIGURE_COLUMNS + SHARE_COLUMNS + 2)

enum table {
    BY_KERNEL,
    BY_LINE,
    BY_MODULE,
    BY_OPERATOR,
    TABLE_COUNT
};

static const sb_kernel_groups *groups_of(const struct sb_kernel_summary *summary, enum table table)
{
    const sb_kernel_groups *all[TABLE_COUNT] = {&summary->by_kernel, &summary->by_line,
                                                &summary->by_module, &summary->by_operator};
    return all[table];
}

static const char *time_phrase(struct sb_text *text, uint64_t ns, bool estimated)
{
    return SB_PHRASE(text, "%s%s", estimated ? "~" : "", sb_duration(ns).text);
}

/* A group does not say whether it is a graph, but the list of kernels does. */
static const char *work_phrase(struct sb_text *text, const char *name)
{
    SB_EACH (kernel, text->result->kernels)
        if (kernel->name == name && kernel->kind == SB_CAUSE_GRAPH)
            return sb_cause_phrase(&text->phrases,
                                   &(struct sb_cause_key){.kind = SB_CAUSE_GRAPH, .name = name});
    return sb_kernel_phrase(&text->phrases, name);
}

static void write_headline(struct sb_text *text, const struct sb_kernel_summary *summary)
{
    const struct sb_kernel_group *first = summary->by_kernel.items;
    size_t processes = text->result->processes.count;
    sb_page_add(&text->page, SB_STRONG, "%s kernel%s ran for %s%s%s",
                sb_number(summary->count).text, sb_plural(summary->count),
                summary->estimated ? "about " : "", sb_duration(summary->total_ns).text,
                processes > 1 ? SB_PHRASE(text, " in %s processes", sb_number(processes).text)
                              : "");
    sb_page_add(&text->page, SB_STRONG, "; %s%s of that was ", first->estimated ? "about " : "",
                sb_percent(first->total_ns, summary->total_ns).text);
    sb_page_add(&text->page, SB_CULPRIT, "%s", work_phrase(text, first->name));
    sb_page_add(&text->page, SB_STRONG, ".");
    sb_page_end_headline(&text->page);
    sb_page_gap(&text->page);
}

static void add_figures(struct sb_text *text, enum sb_style style, const char *const figures[4])
{
    sb_page_add(&text->page, style, "%*s%*s%*s%*s  ", FIGURE_COLUMNS - 1, figures[0], SHARE_COLUMNS,
                figures[1], FIGURE_COLUMNS + 1, figures[2], FIGURE_COLUMNS, figures[3]);
}

static void write_title(struct sb_text *text, enum table table)
{
    static const char *const titles[TABLE_COUNT] = {"kernel", "line",
                                                    "module, with those within it", "operator"};
    add_figures(text, SB_FAINT,
                (const char *[]){"time", "share", "runs", table == BY_MODULE ? "self" : "mean"});
    sb_page_add(&text->page, SB_STRONG, "by %s", titles[table]);
    sb_page_clip(&text->page);
}

static const char *line_phrase(struct sb_text *text, const struct sb_site *site)
{
    const char *place = sb_at(&text->phrases, site);
    return strchr(place, ' ') + 1;
}

static const char *place_of(struct sb_text *text, const struct sb_kernel_group *group)
{
    if (!group->site && sb_group_kernels(group->name))
        return "several lines";
    return group->inner ? sb_inner_place(&text->phrases, group->inner)
                        : line_phrase(text, group->site);
}

/* Its main line tells apart kernels whose short names are the same. */
static void add_kernel(struct sb_text *text, const struct sb_kernel_group *group)
{
    sb_page_add(&text->page, SB_PLAIN, "%s", work_phrase(text, group->name));
    const char *place = place_of(text, group);
    if (text->options.all || sb_page_column(&text->page) + strlen(place) + 2 <= SB_PAGE_COLUMNS)
        sb_page_add(&text->page, SB_FAINT, "  %s", place);
}

static void add_line(struct sb_text *text, const struct sb_kernel_group *group)
{
    const struct sb_site *site = group->inner ? group->inner : group->site;
    const char *source = sb_source_text(&text->sources, text->result, site);
    sb_page_add(&text->page, SB_PLACE, "%s", place_of(text, group));
    if (group->inner && text->options.all)
        sb_page_add(&text->page, SB_PLAIN, " under %s", line_phrase(text, group->site));
    if (source)
        sb_page_add(&text->page, SB_PLAIN, "  %s", source);
    else if (group->inner && site->function)
        sb_page_add(&text->page, SB_PLAIN, " in %s",
                    sb_function_phrase(&text->phrases, site->function));
    else
        sb_page_add(&text->page, SB_PLAIN, ", chiefly %s", work_phrase(text, group->name));
}

static void write_row(struct sb_text *text, enum table table, const struct sb_kernel_group *group)
{
    uint64_t last_ns =
        table == BY_MODULE ? group->self_ns : group->total_ns / sb_max(group->count, 1);
    add_figures(text, SB_PLAIN,
                (const char *[]){
                    time_phrase(text, group->total_ns, group->estimated),
                    sb_percent(group->total_ns, text->result->kernel_summary->total_ns).text,
                    sb_number(group->count).text,
                    last_ns ? sb_duration(last_ns).text : "",
                });
    if (table == BY_LINE)
        add_line(text, group);
    else if (table == BY_KERNEL)
        add_kernel(text, group);
    else
        sb_page_add(&text->page, SB_PLAIN, "%s", group->name ? group->name : "(unknown)");
    if (text->options.all && table != BY_LINE)
        sb_page_wrap(&text->page, NAME_COLUMN + 2);
    else
        sb_page_clip(&text->page);
}

/* Returns whether a row was an estimate. */
static bool write_table(struct sb_text *text, enum table table, size_t most_rows)
{
    const struct sb_kernel_summary *summary = text->result->kernel_summary;
    const sb_kernel_groups *groups = groups_of(summary, table);
    bool has_estimate = false;
    write_title(text, table);
    for (size_t i = 0; i < groups->count; i++) {
        const struct sb_kernel_group *group = &groups->items[i];
        bool is_small = i && group->total_ns < summary->total_ns / WORTH_A_ROW_ONE_IN;
        if (!text->options.all && (i >= most_rows || is_small)) {
            text->left_out.table_rows += groups->count - i;
            break;
        }
        has_estimate |= group->estimated;
        write_row(text, table, group);
    }
    sb_page_gap(&text->page);
    return has_estimate;
}

static bool is_wanted(const struct sb_text *text, enum table table)
{
    enum sb_grouping grouping = text->options.grouping;
    return groups_of(text->result->kernel_summary, table)->count &&
           (grouping != SB_GROUP_BY_KERNEL || table == BY_KERNEL) &&
           (grouping != SB_GROUP_BY_LINE || table == BY_LINE);
}

static void write_footnotes(struct sb_text *text, bool has_estimate)
{
    const struct sb_kernel_summary *summary = text->result->kernel_summary;
    bool has_graph = false;
    SB_EACH (kernel, text->result->kernels)
        has_graph |= kernel->kind == SB_CAUSE_GRAPH;
    if (has_estimate)
        sb_page_add(&text->page, SB_PLAIN,
                    "A time with ~ may be off by more than 5%%%s. Record with --cupti to measure "
                    "each kernel. ",
                    has_graph ? ", and a graph counts as one kernel" : "");
    if (summary->copies_ns > summary->total_ns / WORTH_A_ROW_ONE_IN)
        sb_page_add(&text->page, SB_PLAIN, "Copies and memsets took another %s. ",
                    sb_duration(summary->copies_ns).text);
    if (text->left_out.table_rows)
        sb_page_add(&text->page, SB_PLAIN, "Add --all for %s more row%s.",
                    sb_number(text->left_out.table_rows).text,
                    sb_plural(text->left_out.table_rows));
    if (text->page.cells.count)
        sb_page_wrap(&text->page, 0);
}

static void write_tables(struct sb_text *text)
{
    size_t table_count = 0;
    for (enum table table = 0; table < TABLE_COUNT; table++)
        table_count += is_wanted(text, table);
    size_t most_rows = ROWS_ON_A_PAGE / sb_max(table_count, 1);
    bool has_estimate = false;
    for (enum table table = 0; table < TABLE_COUNT; table++)
        if (is_wanted(text, table))
            has_estimate |= write_table(text, table,
                                        table_count > 1 ? sb_min(most_rows, MOST_ROWS) : most_rows);
    write_footnotes(text, has_estimate);
}

void sb_write_kernels(struct sb_text *text)
{
    const struct sb_kernel_summary *summary = text->result->kernel_summary;
    if (summary && summary->by_kernel.count) {
        write_headline(text, summary);
        write_tables(text);
    } else {
        sb_page_add(&text->page, SB_STRONG,
                    summary ? "No kernel ran in the time that this report covers."
                            : "This report was saved by a version that kept no table of kernels.");
        sb_page_end_headline(&text->page);
    }
    /* The hints are about stalls, but what is missing from the recording is missing here too. */
    SB_EACH (note, text->result->notes) {
        if (note->level != SB_LEVEL_WARNING)
            continue;
        sb_page_add(&text->page, SB_WARNING, "warning: ");
        sb_page_add(&text->page, SB_PLAIN, "%s", note->text);
        sb_page_wrap(&text->page, 2);
    }
}
