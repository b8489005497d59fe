/* A line of the user's that a rule is watching, and the words in which to talk about it. */
#pragma once

#include "analysis/findings/rule.h"
#include "support/units.h"

/* The terms that the line is written in. */
enum sb_dialect {
    SB_DIALECT_RUNTIME,
    SB_DIALECT_DRIVER,
    SB_DIALECT_THRUST,
    SB_DIALECT_PYTORCH,
    SB_DIALECT_CUPY,
    SB_DIALECT_PYTHON, /* through some other package */
    SB_DIALECT_COUNT
};

/* All zeros is a line that has not been seen yet. */
struct sb_line {
    const struct sb_site *site;
    const char *call;
    const char *via;
    bool is_direct; /* see sb_origin */
    uint32_t stack;
    const char *range;
    uint64_t range_lead;
};

/* Notes a call made there. The range with most weight, in time or in calls, becomes the line's. */
void sb_line_see(struct sb_line *line, const struct sb_rule_call *call, uint64_t weight);
void sb_line_see_range(struct sb_line *line, const char *range, uint64_t weight);

#define SB_LINE_KEY(call) SB_KEY(SB_WORD((call)->origin->site), SB_WORD((call)->name))

enum sb_dialect sb_line_dialect(struct sb_rule_env *env, const struct sb_line *line);

/* Whether a Python frame of the stack is in a file whose path holds `path`, and, unless `functions`
 * is NULL, in a function or method with one of those names, which single spaces separate. */
bool sb_stack_passes(const struct sb_rule_env *env, uint32_t stack, const char *path,
                     const char *functions);

/* Picks from an array by dialect. Where it has no entry, the runtime's stands in. */
const char *sb_in_dialect(struct sb_rule_env *env, const struct sb_line *line,
                          const char *const by_dialect[SB_DIALECT_COUNT]);

/* Adds a finding of the current process, with the line's site, call and range. */
struct sb_finding *sb_add_finding_at(struct sb_rule_env *env, const struct sb_line *line,
                                     uint64_t stake_ns);

/* The line of a call or an operation that the rule did not see being made. */
struct sb_line sb_line_at(struct sb_rule_env *env, struct sb_host_place place);

/* Whether this much time is most of what the process's most stalled thread waited after start-up,
 * so that a finding about it may lead the report. For the end of a process. */
bool sb_explains_most_stalls(const struct sb_rule_env *env, uint64_t ns);

/* Each returns interned text. */
#define SB_SAY(result, ...) sb_intern_format(&(result)->strings, __VA_ARGS__)
const char *sb_say_at(struct sb_result *result, const struct sb_site *site);   /* "at a.cu:3" */
const char *sb_say_line(struct sb_result *result, const struct sb_line *line); /* "f at a.cu:3" */
