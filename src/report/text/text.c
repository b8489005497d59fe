/* The text report: tries ever shorter layouts until one fits a screen, then prints that. */
#include "report/text/text.h"

#include <stdlib.h>

#define MOST_NAMED_IN_SENTENCE 32
#define SCREEN_LINES 24
#define TALL_SCREEN_LINES 40
#define LAST_LINES 5 /* kept free for what was left out: a gap, a sentence, a wrapped command */
#define PARAGRAPH_LINES 3

// clang-format off
static const struct sb_layout layouts[] = {
    /* full, brief, causes, detailed, notes, waiting, table rows, findings */
    {3, 6, 5, 3, 4, 6, 16, 3},
    {3, 4, 4, 2, 4, 4, 16, 3},
    {2, 5, 4, 3, 3, 4, 16, 3},
    {2, 4, 3, 2, 3, 4, 16, 3},
    {1, 6, 4, 3, 3, 4, 16, 3},
    {1, 6, 4, 2, 3, 4, 16, 3},
    {1, 5, 3, 1, 3, 3, 16, 3},
    {1, 3, 3, 1, 2, 3, 16, 2},
    {1, 2, 2, 1, 2, 2, 16, 2},
    {1, 1, 2, 1, 2, 2, 16, 2},
    {1, 2, 2, 1, 1, 2, 16, 1},
    {1, 1, 2, 1, 1, 2, 16, 1},
    {1, 0, 2, 1, 1, 2, 16, 1},
};
static const struct sb_layout everything = {
    SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX,
};
// clang-format on

/* Returns the number of lines. With no stream it only counts them. */
static size_t write_report(struct sb_text *text, FILE *out, size_t line_limit)
{
    text->left_out = (struct sb_left_out){0};
    text->page.out = out;
    text->page.line_count = 0;
    text->page.gap_is_due = false;
    text->page.line_limit = line_limit - LAST_LINES;
    /* The first line is the answer, and ranks that share a GPU are none if one is to blame. */
    bool blames_rank = text->result->verdict.kind == SB_VERDICT_RANK || text->result->missing.count;
    if (!blames_rank)
        sb_write_shared_gpus(text);
    sb_write_unfinished(text);
    sb_write_verdict(text);
    sb_write_stragglers(text);
    if (blames_rank)
        sb_write_shared_gpus(text);
    sb_write_steps(text);
    sb_write_totals(text);
    sb_write_stalls(text);
    sb_write_help(text);
    sb_write_ranges(text);
    sb_write_threads(text);
    sb_write_idle(text);
    sb_write_collectives(text);
    sb_write_startup(text);
    sb_write_notes(text);
    text->page.line_limit = SIZE_MAX;
    sb_write_left_out(text);
    return text->page.line_count;
}

/* What the user asked to add does not take room from the stalls. */
static void choose_layout(struct sb_text *text)
{
    struct sb_report_options asked = text->options;
    text->options.stacks = text->options.threads = false;
    if (asked.grouping == SB_GROUP_BY_RANGE)
        text->options.grouping = SB_GROUP_AUTOMATIC;
    for (size_t i = 0; i < SB_LENGTH(layouts); i++) {
        text->layout = layouts[i];
        if (write_report(text, NULL, SIZE_MAX) <= SCREEN_LINES)
            break;
    }
    text->options = asked;
}

void sb_report_text(const struct sb_result *result, const struct sb_report_options *options,
                    FILE *out)
{
    struct sb_text text = {
        .result = result,
        .options = *options,
        .entries = sb_make_entries(result, options->all),
        .idle = sb_make_idle_entries(result),
        .layout = everything,
        .page = {.colour = options->colour,
                 .paragraph_limit = options->all ? SIZE_MAX : PARAGRAPH_LINES},
    };
    if (options->kernels) {
        text.page.out = out;
        text.page.line_limit = SIZE_MAX;
        sb_write_kernels(&text);
        sb_text_free(&text);
        return;
    }
    if (!options->all)
        choose_layout(&text);
    bool extended = options->all || options->stacks || options->threads ||
                    options->grouping == SB_GROUP_BY_RANGE;
    write_report(&text, out, extended ? SIZE_MAX : TALL_SCREEN_LINES);
    sb_text_free(&text);
}

size_t sb_how_many_to_name(const struct sb_text *text, size_t count, size_t default_limit)
{
    size_t limit = text->options.all ? MOST_NAMED_IN_SENTENCE : default_limit;
    return count < limit ? count : limit;
}

void sb_text_free(struct sb_text *text)
{
    free(text->page.cells.items);
    sb_entries_free(&text->entries);
    sb_idle_entries_free(&text->idle);
    sb_source_cache_free(&text->sources);
    sb_string_pool_clear(&text->phrases);
}
