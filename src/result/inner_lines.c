#include "result/inner_lines.h"

#include "support/times.h"
#include "support/units.h"
#include "symbols/names/python_paths.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MOST_LISTED 16
#define MOST_FOLDERS_SHOWN 2
#define WORTH_A_CLAUSE_ONE_IN 20
#define NEGLIGIBLE_ONE_IN 20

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

void sb_add_inner_lines(sb_inner_lines *lines, const sb_inner_lines *more)
{
    SB_EACH (line, *more)
        sb_add_inner_line(lines, *line);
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

const char *sb_inner_place(struct sb_string_pool *pool, const struct sb_site *site)
{
    if (!site->file)
        return site->function ? site->function : "an unknown line";
    const char *package = sb_python_package_path(site->file);
    const char *start = package ? package : site->file;
    size_t folders = 0;
    for (const char *slash = start; (slash = strchr(slash, '/')); slash++)
        folders++;
    if (!package || folders > MOST_FOLDERS_SHOWN)
        for (; folders > 1; folders--)
            start = strchr(start, '/') + 1;
    return sb_intern_format(pool, "%s:%" PRIu32, start, site->line);
}

const char *sb_inner_line_phrase(struct sb_string_pool *pool, const struct sb_inner_line *line)
{
    const char *place = sb_inner_place(pool, line->site);
    return line->via ? sb_intern_format(pool, "in %s at %s", line->via, place)
                     : sb_intern_format(pool, "at %s", place);
}

const char *sb_inner_clause(struct sb_string_pool *pool, const sb_inner_lines *lines,
                            uint64_t whole_ns)
{
    const struct sb_inner_line *line = lines->items;
    if (!lines->count || line->ns < whole_ns / WORTH_A_CLAUSE_ONE_IN)
        return "";
    if (line->ns >= whole_ns - whole_ns / NEGLIGIBLE_ONE_IN)
        return sb_inner_line_phrase(pool, line);
    return sb_intern_format(pool, "%s of it %s", sb_percent(line->ns, whole_ns).text,
                            sb_inner_line_phrase(pool, line));
}
