#include "result/inner_lines.h"

#include "support/times.h"

#include <stdlib.h>
#include <string.h>

#define MOST_LISTED 16

void sb_add_inner_line(sb_inner_lines *lines, struct sb_inner_line line)
{
    if (!line.site || !line.ns)
        return;
    SB_EACH (known, *lines) {
        if (known->site != line.site)
            continue;
        /* A line can call several functions. One that outweighs all before it speaks for it. */
        known->via = line.ns > known->ns ? line.via : known->via;
        known->ns += line.ns;
        return;
    }
    *SB_APPEND(*lines) = line;
}

static int by_time(const void *left, const void *right)
{
    const struct sb_inner_line *a = left, *b = right;
    if (a->ns != b->ns)
        return sb_order(b->ns, a->ns);
    int order = strcmp(a->site->file ? a->site->file : "", b->site->file ? b->site->file : "");
    return order ? order : sb_order(a->site->line, b->site->line);
}

void sb_rank_inner_lines(sb_inner_lines *lines)
{
    SB_SORT(*lines, by_time);
    lines->count = sb_min(lines->count, MOST_LISTED);
}

const struct sb_inner_line *sb_main_inner_line(const sb_inner_lines *lines, uint64_t whole_ns)
{
    return lines->count && lines->items[0].ns >= whole_ns / 2 ? lines->items : NULL;
}
