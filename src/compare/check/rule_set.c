#include "compare/check/rule_set.h"

#include "support/memory.h"
#include "support/spelling.h"
#include "support/times.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#define SEPARATORS ",; \t\r\n\"'"
#define LONGEST_NAME 40

/* In the order of their bits. */
static const char *const names[] = {
    "budget", "max-stall", "new-sync", "idle-budget", "median-step", "p99-step",
#define RULE(stem, name) name,
#include "analysis/findings/rules.def"
#undef RULE
};

_Static_assert(SB_LENGTH(names) <= 64, "a set has a bit for each rule");

static bool is_spelt(const char *typed, size_t bytes, const char *name)
{
    size_t same = 0;
    while (same < bytes && name[same] &&
           (typed[same] == '_' ? '-' : tolower((unsigned char)typed[same])) == name[same])
        same++;
    return same == bytes && !name[same];
}

sb_rule_set sb_rule_named(const char *name, size_t bytes)
{
    for (size_t i = 0; i < SB_LENGTH(names); i++)
        if (is_spelt(name, bytes, names[i]))
            return (sb_rule_set)1 << i;
    return 0;
}

const char *sb_rule_name(sb_rule_set set)
{
    for (size_t i = 0; i < SB_LENGTH(names); i++)
        if (set >> i & 1)
            return names[i];
    return NULL;
}

static int refuse_rule(const char *word, size_t bytes, struct sb_error *error)
{
    struct sb_guess guess = sb_guess_for(word, bytes);
    for (size_t i = 0; i < SB_LENGTH(names); i++)
        sb_guess_consider(&guess, names[i]);
    if (guess.name)
        return sb_fail(error, EINVAL, "unknown rule '%.*s'; did you mean '%s'?", (int)bytes, word,
                       guess.name);
    return sb_fail(error, EINVAL, "unknown rule '%.*s'; 'stallblame check --help' lists them",
                   (int)bytes, word);
}

int sb_parse_rules(const char *list, sb_rule_set *set, struct sb_error *error)
{
    for (list += strspn(list, SEPARATORS); *list; list += strspn(list, SEPARATORS)) {
        size_t bytes = strcspn(list, SEPARATORS);
        sb_rule_set rule = sb_rule_named(list, bytes);
        if (!rule)
            return refuse_rule(list, sb_min(bytes, LONGEST_NAME), error);
        *set |= rule;
        list += bytes;
    }
    return 0;
}
