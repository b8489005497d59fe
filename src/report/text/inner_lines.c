/* The lines inside a library among which an entry's time divides. */
#include "report/text/text.h"

#include <stdlib.h>

#define LINES_NAMED 3
#define WORTH_NAMING_ONE_IN 20

void sb_write_inner_lines(struct sb_text *text, size_t column, sb_inner_lines lines,
                          uint64_t whole_ns)
{
    size_t most = sb_how_many_to_name(text, lines.count, LINES_NAMED);
    size_t named = 0;
    while (named < most &&
           (text->options.all || lines.items[named].ns >= whole_ns / WORTH_NAMING_ONE_IN))
        named++;
    for (size_t i = 0; i < named; i++) {
        const struct sb_inner_line *line = &lines.items[i];
        if (!i) {
            sb_page_pad(&text->page, column);
            sb_page_add(&text->page, SB_PLAIN, "inside the library: ");
        }
        sb_page_add(&text->page, SB_PLAIN, "%s%s ", i ? ", " : "", sb_duration(line->ns).text);
        sb_page_add(&text->page, SB_PLACE, "%s", sb_inner_line_phrase(&text->phrases, line));
    }
    if (named)
        sb_page_wrap(&text->page, column + 2);
    if (named && sb_main_inner_line(&lines, whole_ns))
        sb_write_source(text, column + 2, lines.items->site);
    free(lines.items);
}

void sb_add_main_inner_line(struct sb_text *text, sb_inner_lines lines, uint64_t whole_ns)
{
    if (lines.count && lines.items->ns >= whole_ns / WORTH_NAMING_ONE_IN) {
        sb_page_add(&text->page, SB_PLAIN, " (%s at ", sb_percent(lines.items->ns, whole_ns).text);
        sb_page_add(&text->page, SB_PLACE, "%s", sb_inner_place(&text->phrases, lines.items->site));
        sb_page_add(&text->page, SB_PLAIN, ")");
    }
    free(lines.items);
}
