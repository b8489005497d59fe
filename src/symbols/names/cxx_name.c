#include "symbols/names/cxx_name.h"

#include "support/memory.h"
#include "support/text.h"

#include <stdlib.h>

/* The length of "operator()" or "operator<<" at `at`, else 0. */
static size_t operator_bytes(const char *at)
{
    const char *symbol = sb_after(at, "operator");
    if (!symbol || sb_identifier_bytes(symbol))
        return 0;
    bool paired = sb_starts_with(symbol, "()") || sb_starts_with(symbol, "[]");
    /* No operator has "<" but at its start, so any other begins its template's arguments. */
    size_t bytes = strspn(symbol, "<");
    bytes += strspn(symbol + bytes, ">=!+-*/%&|^~,");
    return (size_t)(symbol - at) + (paired ? 2 : bytes);
}

static const char *skip_brackets(const char *at)
{
    size_t depth = 0;
    do {
        depth += strchr("([{", *at) != NULL;
        depth -= strchr(")]}", *at) != NULL;
        at++;
    } while (*at && depth);
    return at;
}

/* Steps over one word, one bracketed group or one character. The demangler writes comparisons and
 * shifts as (a)<(b), so an angle after a group may be an operator, and is then skipped with it. */
static const char *skip_token(const char *at)
{
    size_t bytes = operator_bytes(at);
    if (bytes || (bytes = sb_identifier_bytes(at)))
        return at + bytes;
    if (!strchr("([{", *at))
        return at + (sb_starts_with(at, "->") ? 2 : 1);
    bool operand = *at == '(';
    at = skip_brackets(at);
    if (operand && (*at == '<' || sb_starts_with(at, ">=") || sb_starts_with(at, ">>(")))
        at += strspn(at, "<>=");
    return at;
}

/* Stops at the comma or closing angle that ends the argument. */
static const char *skip_argument(const char *at)
{
    for (size_t depth = 0; *at && (depth || (*at != ',' && *at != '>')); at = skip_token(at)) {
        depth += *at == '<';
        depth -= *at == '>';
    }
    return at;
}

static const char *skip_template_arguments(const char *at)
{
    do
        at = skip_argument(at + 1);
    while (*at == ',');
    return *at ? at + 1 : at;
}

static bool is_abi_namespace(const char *word, size_t bytes)
{
    if (!sb_starts_with(word + bytes, "::"))
        return false;
    const char *version = sb_after(word, "THRUST_");
    if (version || (version = sb_after(word, "CUB_")) || (version = sb_after(word, "__")) ||
        (version = sb_after(word, "_V_")))
        if (isdigit((unsigned char)*version))
            return true;
    return sb_is_word_of(word, bytes, "__cxx11 _V2") || sb_starts_with(word, "_INTERNAL_") ||
           sb_starts_with(word, "_GLOBAL__N_");
}

/* What follows a space after a parameter list or a type, rather than after a return type. */
static size_t qualifier_bytes(const char *at)
{
    size_t bytes = sb_identifier_bytes(at);
    return sb_is_word_of(at, bytes, "const volatile") ? bytes : strspn(at, "&");
}

struct reading {
    char *plain;
    size_t bytes;
    const char *arguments;
};

/* A plain name is shorter than the whole one, except that "$_" grows to SB_LAMBDA. */
static struct reading begin_reading(const char *name)
{
    return (struct reading){.plain = sb_allocate(strlen(name) * strlen(SB_LAMBDA) / 2 + 1)};
}

static void keep(struct reading *reading, const char *text, size_t bytes)
{
    memcpy(reading->plain + reading->bytes, text, bytes);
    reading->bytes += bytes;
}

static const char *read_group(struct reading *reading, const char *at)
{
    const char *end = skip_brackets(at);
    if (sb_starts_with(at, "{lambda"))
        keep(reading, SB_LAMBDA, strlen(SB_LAMBDA));
    else if (*at == '{')
        keep(reading, at, (size_t)(end - at));
    else if (sb_starts_with(at, "(anonymous namespace)::"))
        end += 2;
    return end;
}

static void read_demangled(struct reading *reading, const char *at)
{
    bool in_conversion = false; /* "operator unsigned int" has spaces of its own */
    while (*at) {
        size_t bytes = operator_bytes(at);
        if (bytes) {
            in_conversion = bytes == strlen("operator");
            keep(reading, at, bytes);
            at += bytes;
        } else if (*at == '<') {
            if (!reading->arguments)
                reading->arguments = at + 1;
            at = skip_template_arguments(at);
        } else if (strchr("([{", *at)) {
            in_conversion = false;
            at = read_group(reading, at);
        } else if (sb_starts_with(at, "$_")) { /* clang's name for a lambda local to a file */
            keep(reading, SB_LAMBDA, strlen(SB_LAMBDA));
            at += 1 + sb_identifier_bytes(at + 1);
        } else if (*at == ' ' && !in_conversion) {
            at++;
            bytes = qualifier_bytes(at);
            if (!bytes && *at && !strchr("<[", *at))
                *reading = (struct reading){.plain = reading->plain};
            at += bytes;
        } else if (is_abi_namespace(at, bytes = sb_identifier_bytes(at))) {
            at += bytes + 2;
        } else {
            bytes += bytes == 0;
            keep(reading, at, bytes);
            at += bytes;
        }
    }
}

/* The demangler refuses nvcc's mangling of extended lambdas, but the function's own name comes
 * before any of that, as a row of counted words. */
static char *leading_words(const char *mangled)
{
    char *words = sb_allocate(2 * strlen(mangled) + 1);
    char *end = words;
    const char *at = mangled + strspn(mangled, "_ZNKL");
    while (isdigit((unsigned char)*at)) {
        char *word = NULL;
        size_t bytes = strtoul(at, &word, 10);
        if (bytes == 0 || strnlen(word, bytes) < bytes)
            break;
        end = mempcpy(end == words ? end : stpcpy(end, "::"), word, bytes);
        at = word + bytes + (word[bytes] == 'L');
    }
    if (end == words)
        strcpy(words, mangled);
    return words;
}

char *sb_plain_name(const char *demangled)
{
    char *words = sb_starts_with(demangled, "_Z") ? leading_words(demangled) : NULL;
    const char *name = words ? words : demangled;
    struct reading reading = begin_reading(name);
    read_demangled(&reading, name);
    if (reading.bytes)
        reading.plain[reading.bytes] = '\0';
    else
        strcpy(reading.plain, name);
    free(words);
    return reading.plain;
}

const char *sb_last_component(const char *plain)
{
    const char *separator = NULL;
    while (!operator_bytes(plain) && (separator = strstr(plain, "::")))
        plain = separator + 2;
    return plain;
}

bool sb_is_in_namespace(const char *plain, const char *namespaces)
{
    size_t bytes = sb_identifier_bytes(plain);
    return sb_starts_with(plain + bytes, "::") && sb_is_word_of(plain, bytes, namespaces);
}

const char *sb_template_arguments(const char *demangled)
{
    struct reading reading = begin_reading(demangled);
    read_demangled(&reading, demangled);
    free(reading.plain);
    return reading.arguments;
}

char *sb_next_template_argument(const char **cursor)
{
    if (!*cursor)
        return NULL;
    const char *start = *cursor + strspn(*cursor, " ");
    const char *end = skip_argument(start);
    *cursor = *end == ',' ? end + 1 : NULL;
    while (end > start && end[-1] == ' ')
        end--;
    return sb_format("%.*s", (int)(end - start), start);
}
