/* The kinds of line that several sections write. */
#include "report/text/text.h"

#include <inttypes.h>

void sb_start_row(struct sb_text *text, size_t column, enum sb_style style, uint64_t ns)
{
    sb_page_add(&text->page, style, "%*s  ", (int)column - 2, sb_duration(ns).text);
    text->page.label_cells = text->page.cells.count;
}

void sb_add_call(struct sb_text *text, enum sb_style style, const struct sb_stall *stall)
{
    sb_page_add(&text->page, style, "%s ", sb_call_phrase(stall->call, stall->via));
    sb_page_add(&text->page, SB_PLACE, "%s", sb_at(&text->phrases, stall->site));
}

void sb_write_source(struct sb_text *text, size_t column, const struct sb_site *site)
{
    const char *line = sb_source_text(&text->sources, text->result, site);
    if (!line)
        return;
    sb_page_pad(&text->page, column);
    sb_page_add(&text->page, SB_FAINT, "%" PRIu32 " | ", site->line);
    text->page.label_cells = text->page.cells.count;
    text->page.is_source = true;
    sb_page_add(&text->page, SB_PLAIN, "%s", line);
    sb_page_clip(&text->page);
}

void sb_write_stack(struct sb_text *text, size_t column, const struct sb_frame *frames,
                    size_t depth)
{
    for (size_t i = 0; text->options.stacks && i < depth; i++) {
        const struct sb_site *site = frames[i].site;
        enum sb_style style = frames[i].own ? SB_PLAIN : SB_FAINT;
        sb_page_pad(&text->page, column);
        sb_page_add(&text->page, style, "%c ", frames[i].own ? '*' : '.');
        if (site->function)
            sb_page_add(&text->page, style, "%s ",
                        sb_function_phrase(&text->phrases, site->function));
        struct sb_site place = *site;
        place.function = NULL;
        if (!site->function || site->line || site->module)
            sb_page_add(&text->page, style, "%s", sb_at(&text->phrases, &place));
        sb_page_wrap(&text->page, column + 4);
    }
}

void sb_write_remark(struct sb_text *text, size_t column, const char *remark)
{
    if (!remark)
        return;
    sb_page_pad(&text->page, column);
    sb_page_add(&text->page, SB_PLAIN, "%s", remark);
    sb_page_wrap(&text->page, column + 2);
}
