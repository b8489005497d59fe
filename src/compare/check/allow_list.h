/* The places that `check` lets pass. docs/reference/diff-and-check.md gives the syntax. */
#pragma once

#include "compare/check/rule_set.h"
#include "result/result.h"

struct sb_allowance {
    const char *source; /* the allow-list, and the line in it */
    size_t source_line;
    const char *file; /* the end of a path, or a shell pattern for it */
    const char *function;
    bool has_line;
    uint32_t line;
    sb_rule_set rules;
    bool used;
};

/* All zeros is an empty list. */
struct sb_allow_list {
    SB_LIST(struct sb_allowance) entries;
    struct sb_string_pool strings;
};

/* Adds a file's entries. Returns 0, or a negative errno with a message that names the line. */
int sb_allow_list_read(struct sb_allow_list *list, const char *path, struct sb_error *error);

/* Marks each entry that covers the rule at the site, which may be NULL. */
bool sb_allows(struct sb_allow_list *list, const struct sb_site *site, sb_rule_set rule);

void sb_allow_list_free(struct sb_allow_list *list);

/* What stands for the file in `file:line`: "app+0x1a2b" for a site without lines, and "(run)" for
 * none. The caller frees it. */
char *sb_file_label(const struct sb_site *site);
