/* The HTML report: the page's own files, with its content as JSON, in one file of bounded size. */
#include "report/html/content.h"
#include "support/utf8.h"

#include <stdlib.h>
#include <string.h>

#define MAX_CONTENT_BYTES 4500000 /* leaves room under 5 MB for the rest */
#define MAX_PLAIN_BYTES 20000
#define ESCAPED_BRACKET "\\u003c"

static const unsigned char page_html[] = {
#include "page.html.inc"
    0,
};
static const unsigned char page_css[] = {
#include "page.css.inc"
    0,
};
static const unsigned char page_script[] = {
#include "parts.js.inc"

#include "timeline.js.inc"

#include "stalls.js.inc"

#include "idle.js.inc"

#include "steps.js.inc"

#include "kernels.js.inc"

#include "ranks.js.inc"

#include "page.js.inc"
    0,
};

/* Tried in turn until the content fits. The last row does, whatever the names hold. */
// clang-format off
static const struct sb_html_limits limits[] = {
    /* stall bytes, causes, frames, operations, processes, paragraphs, blocks of steps */
    {3000000, 20, 64, 32, 1024, 200, 80000},
    {500000, 12, 48, 32, 256, 100, 60000},
    {100000, 8, 24, 32, 64, 40, 20000},
    {20000, 4, 8, 16, 16, 12, 2000},
    {1, 1, 1, 4, 1, 2, 0},
};
// clang-format on

/* Only a '<' can end the element that holds the JSON, and there it is always inside a string. */
static size_t escaped_length(const char *json)
{
    size_t length = 0;
    for (; *json; json++)
        length += *json == '<' ? strlen(ESCAPED_BRACKET) : 1;
    return length;
}

static void write_content(const struct sb_result *result, const struct sb_report_options *options,
                          FILE *out)
{
    json_set_alloc_funcs(sb_allocate, free);
    char *json = NULL;
    for (size_t i = 0; i < SB_LENGTH(limits); i++) {
        free(json);
        json_t *content = sb_html_content(result, options, limits[i]);
        json = json_dumps(content, JSON_COMPACT);
        json_decref(content);
        if (escaped_length(json) <= MAX_CONTENT_BYTES)
            break;
    }
    for (const char *next = json; *next; next++) {
        if (*next == '<')
            fputs(ESCAPED_BRACKET, out);
        else
            fputc(*next, out);
    }
    free(json);
}

/* For viewers that run no script, and for pasting. */
static void write_plain_report(const struct sb_result *result, FILE *out)
{
    char *text = NULL;
    size_t length = 0;
    FILE *memory = sb_open_memory(&text, &length);
    sb_report_text(result, &(struct sb_report_options){0}, memory);
    sb_close_memory(memory);
    size_t shown = sb_utf8_prefix_bytes(text, MAX_PLAIN_BYTES);
    for (size_t i = 0; i < shown; i++) {
        if (text[i] == '<' || text[i] == '&')
            fputs(text[i] == '<' ? "&lt;" : "&amp;", out);
        else
            fputc(text[i], out);
    }
    fputs(shown < length ? "..." : "", out);
    free(text);
}

/* Writes the page up to a slot, and returns what follows that. */
static const char *write_until(const char *page, const char *slot, FILE *out)
{
    const char *found = strstr(page, slot);
    fwrite(page, 1, (size_t)(found - page), out);
    return found + strlen(slot);
}

void sb_report_html(const struct sb_result *result, const struct sb_report_options *options,
                    FILE *out)
{
    const char *rest = write_until((const char *)page_html, "/*STYLE*/", out);
    fputs((const char *)page_css, out);
    rest = write_until(rest, "<!--TEXT-->", out);
    write_plain_report(result, out);
    rest = write_until(rest, "/*CONTENT*/", out);
    write_content(result, options, out);
    rest = write_until(rest, "/*SCRIPT*/", out);
    fputs((const char *)page_script, out);
    fputs(rest, out);
}
