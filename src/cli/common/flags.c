#include "cli/common/flags.h"

#include "support/files/paths.h"
#include "support/memory.h"
#include "support/spelling.h"
#include "support/text.h"
#include "support/typed.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A number and its unit. */
#define WORDS_PER_PART 2

/* Like the rest of getopt's state, this is one for the process. */
static const struct option *known_flags;

int sb_next_flag(int argc, char **argv, const char *letters, const struct option *flags)
{
    known_flags = flags;
    return getopt_long(argc, argv, letters, flags, NULL);
}

static const char *likely_flag(const char *word)
{
    const char *name = word + strspn(word, "-");
    struct sb_guess guess = sb_guess_for(name, strcspn(name, "="));
    for (const struct option *flag = known_flags; flag->name; flag++)
        sb_guess_consider(&guess, flag->name);
    return guess.name;
}

/* getopt_long names a flag that it knows only if that was given a value in vain. */
static const char *known_flag(int value)
{
    for (const struct option *flag = known_flags; flag->name; flag++)
        if (flag->val == value && flag->has_arg == no_argument)
            return flag->name;
    return NULL;
}

/* getopt_long takes any unique beginning of a flag. Returns false if this begins fewer than two. */
static bool find_two_that_begin(const char *word, const char *names[2])
{
    size_t found = 0;
    size_t bytes = sb_starts_with(word, "--") ? strcspn(word + 2, "=") : 0;
    for (const struct option *flag = known_flags; bytes && flag->name && found < 2; flag++)
        if (strncmp(flag->name, word + 2, bytes) == 0)
            names[found++] = flag->name;
    return found == 2;
}

/* It may be the program's option, with a secret for its value. */
static int name_bytes(const char *word)
{
    return (int)strcspn(word, "=");
}

int sb_explain_bad_option(int flag, char **argv, struct sb_error *error)
{
    const char *word = argv[optind - 1];
    if (flag == ':')
        return sb_fail(error, EINVAL, "%s needs a value", word);
    if (known_flag(optopt))
        return sb_fail(error, EINVAL, "--%s takes no value", known_flag(optopt));
    const char *names[2];
    if (!optopt && find_two_that_begin(word, names))
        return sb_fail(error, EINVAL, "ambiguous option '%.*s'; did you mean '--%s' or '--%s'?",
                       name_bytes(word), word, names[0], names[1]);

    /* At a bad letter that others follow, as in -cupti, getopt has not yet left the word. */
    const char *next = argv[optind];
    if (optopt && next && next[0] == '-' && next[1] == optopt)
        word = next;
    const char *likely = likely_flag(word);
    if (likely && (!optopt || word == next))
        return sb_fail(error, EINVAL, "unknown option '%.*s'; did you mean '--%s'?",
                       name_bytes(word), word, likely);
    char letter[] = {'-', (char)optopt, '\0'};
    return sb_fail(error, EINVAL, "unknown option '%.*s'; see 'stallblame %s --help'",
                   name_bytes(word), optopt ? letter : word, argv[0]);
}

static bool could_be_an_operand(const char *word)
{
    char *program = sb_find_program(word);
    bool could = program || access(word, F_OK) == 0;
    free(program);
    return could;
}

/* Returns how many of the words make a valid value with *value, which then has them; or 0. */
static int extend(char **value, char *const *words, bool (*is_valid)(const char *text))
{
    char *longer = sb_duplicate(*value);
    for (int count = 0; count < WORDS_PER_PART && words[count]; count++) {
        /* In `--hang-after 5 m`, a program named m is what was meant. */
        if (!*sb_skip_blanks(words[count]) ||
            (is_valid(*value) && could_be_an_operand(words[count])))
            break;
        char *shorter = longer;
        longer = sb_format("%s %s", shorter, words[count]);
        free(shorter);
        if (is_valid(longer)) {
            free(*value);
            *value = longer;
            return count + 1;
        }
    }
    free(longer);
    return 0;
}

const char *sb_whole_value(char **argv, bool (*is_valid)(const char *text))
{
    static char *value;
    free(value);
    value = sb_duplicate(optarg);
    for (int taken; *optarg && (taken = extend(&value, argv + optind, is_valid));)
        optind += taken;
    return value;
}

int sb_explain_comma(const char *flag, const char *text, struct sb_error *error)
{
    return sb_fail(
        error, EDOM,
        "in %s %s, the comma may mark decimals or thousands; use a point, or leave it out", flag,
        text);
}
