#include "compare/check/allow_list.h"

#include "support/files/text_file.h"
#include "symbols/names/short_name.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FILE_BYTES (4U << 20)
#define CALL_SUFFIX "()"
#define QUOTES "\"'`"

/* What editors, chat programs and web pages put in, unseen. */
static const struct {
    const char *bytes;
    const char *replacement;
} invisibles[] = {
    {"\r\n", "\n"},  {"\r", "\n"},    {"\t", " "},     {"\f", " "},     {"\u00a0", " "},
    {"\u2007", " "}, {"\u2009", " "}, {"\u202f", " "}, {"\u3000", " "}, {"\u200b", ""},
    {"\u200e", ""},  {"\u2060", ""},  {"\ufeff", ""},
};

/* Lines that were copied from a CI log, or through grep, can have these. */
static size_t colour_code_bytes(const char *text)
{
    if (text[0] != '\033' || text[1] != '[')
        return 0;
    size_t bytes = 2 + strspn(text + 2, "0123456789;");
    return text[bytes] == 'm' || text[bytes] == 'K' ? bytes + 1 : 0;
}

static void make_plain(char *text)
{
    char *end = text;
    while (*text) {
        if (colour_code_bytes(text)) {
            text += colour_code_bytes(text);
            continue;
        }
        size_t i = 0;
        while (i < SB_LENGTH(invisibles) &&
               strncmp(text, invisibles[i].bytes, strlen(invisibles[i].bytes)) != 0)
            i++;
        if (i == SB_LENGTH(invisibles)) {
            *end++ = *text++;
            continue;
        }
        text += strlen(invisibles[i].bytes);
        end = mempcpy(end, invisibles[i].replacement, strlen(invisibles[i].replacement));
    }
    *end = '\0';
}

static char *trim(char *text, const char *padding)
{
    text += strspn(text, padding);
    for (char *end = text + strlen(text); end > text && strchr(padding, end[-1]);)
        *--end = '\0';
    return text;
}

/* Takes LINE, FUNCTION() or * from after a colon. Returns what follows it, or NULL. */
static char *take_position(struct sb_allow_list *list, char *text, struct sb_allowance *entry)
{
    text += strspn(text, " ");
    char *end = text + 1;
    char *suffix = memmem(text, strcspn(text, " /\\#"), CALL_SUFFIX, strlen(CALL_SUFFIX));
    unsigned long long line = 0;
    bool has_line = isdigit((unsigned char)*text);
    if (has_line)
        line = strtoull(text, &end, 10);
    else if (suffix && suffix > text)
        end = suffix + strlen(CALL_SUFFIX);
    else if (*text != '*')
        return NULL;
    if (line > UINT32_MAX || !strchr(": #" QUOTES, *end))
        return NULL;
    entry->has_line = has_line;
    entry->line = (uint32_t)line;
    if (!has_line && suffix)
        entry->function = sb_intern_bytes(&list->strings, text, (size_t)(suffix - text));
    return end + strspn(end, QUOTES);
}

static const char *take_file(struct sb_allow_list *list, char *text)
{
    for (char *slash = text; (slash = strchr(slash, '\\'));)
        *slash = '/';
    text = trim(text, " " QUOTES);
    while (strncmp(text, "./", strlen("./")) == 0)
        text += strlen("./");
    return sb_intern(&list->strings, text);
}

/* The "[rule]" that ends a line of check's own output. */
static sb_rule_set tag_in(const char *text)
{
    for (; (text = strchr(text, '[')); text++) {
        size_t bytes = strcspn(text + 1, "[]");
        sb_rule_set rule = sb_rule_named(text + 1, bytes);
        if (rule && text[1 + bytes] == ']')
            return rule;
    }
    return 0;
}

static int take_rules(char *text, sb_rule_set *rules, struct sb_error *error)
{
    text += strspn(text, " ");
    *rules = *text == ':' ? tag_in(text) : 0;
    if (*rules)
        return 0;
    if (strstr(text, "[incomplete]"))
        return sb_fail(error, EINVAL, "no entry allows an incomplete run; --allow-incomplete does");
    text[strcspn(text, "#")] = '\0';
    int status = sb_parse_rules(trim(text, ": []"), rules, error);
    *rules = *rules ? *rules : SB_ALL_RULES;
    return status;
}

static int take_entry(struct sb_allow_list *list, char *text, struct sb_allowance *entry,
                      struct sb_error *error)
{
    const char *comment = strstr(text, " #");
    for (char *colon = text; (colon = strchr(colon, ':')) && (!comment || colon < comment);
         colon++) {
        char *rest = take_position(list, colon + 1, entry);
        if (!rest)
            continue;
        *colon = '\0';
        entry->file = take_file(list, text);
        if (!*entry->file)
            return sb_fail(error, EINVAL, "no file stands before the colon; * means any");
        return take_rules(rest, &entry->rules, error);
    }
    return sb_fail(error, EINVAL,
                   "expected FILE:LINE, FILE:FUNCTION() or FILE:*, then any rules, not '%.120s'",
                   text);
}

int sb_allow_list_read(struct sb_allow_list *list, const char *path, struct sb_error *error)
{
    char *text = NULL;
    int status = sb_read_text_file(path, MAX_FILE_BYTES, &text, error);
    if (status)
        return status;
    make_plain(text);
    char *rest = text;
    for (size_t number = 1; rest && !status; number++) {
        char *line = trim(strsep(&rest, "\n"), " ");
        if (!*line || *line == '#')
            continue;
        struct sb_allowance *entry = SB_APPEND(list->entries);
        *entry = (struct sb_allowance){.source = path, .source_line = number};
        struct sb_error problem;
        if (take_entry(list, line, entry, &problem) < 0)
            status = sb_fail(error, EINVAL, "%s:%zu: %s", path, number, problem.message);
    }
    free(text);
    return status;
}

char *sb_file_label(const struct sb_site *site)
{
    if (site && site->file)
        return sb_duplicate(site->file);
    if (site && site->module)
        return sb_format("%s+0x%" PRIx64, basename(site->module), site->offset);
    return sb_duplicate(site ? "(unknown)" : "(run)");
}

/* Whole names from the path's end, so that the list works in any checkout. */
static bool path_ends_in(const char *path, const char *pattern)
{
    for (const char *end = path; end; end = strchr(end, '/'), end = end ? end + 1 : NULL)
        if (strcmp(end, pattern) == 0 || fnmatch(pattern, end, 0) == 0)
            return true;
    return false;
}

/* "step" stands for "Solver::step()" and "Solver.step" too. */
static bool is_function(const struct sb_site *site, const char *wanted)
{
    if (!site || !site->function)
        return false;
    char *name = sb_short_function_name(site->function);
    size_t bytes = strlen(name), wanted_bytes = strlen(wanted);
    if (bytes >= strlen(CALL_SUFFIX) && !strcmp(name + bytes - strlen(CALL_SUFFIX), CALL_SUFFIX))
        bytes -= strlen(CALL_SUFFIX);
    size_t start = bytes - wanted_bytes;
    bool same = bytes >= wanted_bytes && strncmp(name + start, wanted, wanted_bytes) == 0 &&
                (start == 0 || strchr(":.", name[start - 1]));
    free(name);
    return same;
}

static bool covers(const struct sb_allowance *entry, const struct sb_site *site, const char *label)
{
    if (entry->has_line && entry->line != (site ? site->line : 0))
        return false;
    return (path_ends_in(label, entry->file) ||
            (site && site->module && path_ends_in(site->module, entry->file))) &&
           (!entry->function || is_function(site, entry->function));
}

bool sb_allows(struct sb_allow_list *list, const struct sb_site *site, sb_rule_set rule)
{
    char *label = sb_file_label(site);
    bool allowed = false;
    SB_EACH (entry, list->entries)
        if (entry->rules & rule && covers(entry, site, label))
            allowed = entry->used = true;
    free(label);
    return allowed;
}

void sb_allow_list_free(struct sb_allow_list *list)
{
    free(list->entries.items);
    sb_string_pool_clear(&list->strings);
}
