#include "command_line/secret_values.h"

#include "command_line/secret_names.h"
#include "support/text.h"

#define SPACES " \t\r\n"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define CLOSERS ",;)]}"

struct scan {
    const char *text;
    const char *end;
    enum sb_text_kind kind;
    bool *hidden;
    const char *plain_end; /* up to here an argument is only names, as in --env=HF_TOKEN= */
    bool runs_mysql;
    const char *lexed; /* source: the next two hold for this place */
    char open_quote;
    bool in_comment;
};

struct field {
    const char *name;
    size_t name_bytes;
    enum sb_secrecy secrecy;
    char before; /* the character in front of the name */
    char sign;   /* what gives it its value: one of "=:,(" and space */
    const char *value;
};

static bool is_in(char character, const char *set)
{
    return character && strchr(set, character);
}

bool sb_looks_like_option(const char *word, size_t bytes)
{
    if (bytes < 2 || word[0] != '-')
        return false;
    if (bytes == 2)
        return word[1] == '-' || isalpha((unsigned char)word[1]);
    size_t name_bytes = sb_name_bytes(word);
    return word[1] == '-' && islower((unsigned char)word[2]) &&
           (name_bytes >= bytes || word[name_bytes] == '=');
}

bool sb_is_authorization_scheme(const char *word, size_t bytes)
{
    return sb_is_word_of(word, bytes, "Bearer bearer BEARER Basic basic Token ApiKey");
}

/* A quote may come with the backslashes of the quotes around it. Returns 0 if there is none. */
static size_t quote_bytes(const char *at)
{
    size_t bytes = 0;
    while (bytes < 7 && at[bytes] == '\\')
        bytes++;
    return is_in(at[bytes], "\"'") ? bytes + 1 : 0;
}

static const char *skip_quoted(const char *at)
{
    size_t escapes = quote_bytes(at) - 1;
    char quote = at[escapes];
    for (at += escapes + 1; *at;) {
        size_t found = strspn(at, "\\");
        at += found;
        if (*at && *at++ == quote && (escapes ? found == escapes : found % 2 == 0))
            break;
    }
    return at;
}

static const char *skip_bracketed(const char *at)
{
    size_t depth = 0;
    do {
        depth += is_in(*at, "([{");
        depth -= is_in(*at, ")]}");
        at = quote_bytes(at) ? skip_quoted(at) : at + 1;
    } while (*at && depth);
    return at;
}

/* A quote with nothing after it in its word closes a string that began before the name. */
static bool closes_outer_quote(const char *at)
{
    at += quote_bytes(at);
    at += strspn(at, CLOSERS);
    return !*at || is_in(*at, SPACES);
}

static const char *word_end(const char *start)
{
    const char *at = is_in(*start, "([{") ? skip_bracketed(start) : start;
    if (at > start && is_in(*at, CLOSERS))
        return at;
    while (*at && !is_in(*at, SPACES)) {
        if (!quote_bytes(at)) {
            at += *at == '\\' && at[1] ? 2 : 1;
        } else if (at > start && !quote_bytes(start) && closes_outer_quote(at)) {
            return at;
        } else {
            at = skip_quoted(at);
            if (is_in(*at, CLOSERS "&|"))
                return at;
        }
    }
    while (at > start + 1 && is_in(at[-1], ",;") && *at)
        at--;
    return at;
}

/* Where words were joined, only an option, a setting or a file surely begins another. */
static const char *skip_plain_words(const char *at)
{
    while (*at == ' ') {
        const char *word = at + strspn(at, " ");
        size_t bytes = strcspn(word, " ");
        const char *dot = memrchr(word, '.', bytes);
        if (!bytes || sb_looks_like_option(word, bytes) || strcspn(word, "=/ ") < bytes ||
            (dot && islower((unsigned char)dot[1])))
            break;
        at = word + bytes;
    }
    return at;
}

static const char *first_of(const struct scan *scan, const char *at, const char *stops)
{
    for (; *at && !is_in(*at, stops); at++)
        if (scan->kind == SB_TEXT_JOINED && *at == ' ' &&
            sb_looks_like_option(at + 1, strcspn(at + 1, " ")))
            break;
    return at;
}

static const char *value_end(const struct scan *scan, const struct field *field)
{
    const char *value = field->value;
    if (scan->kind == SB_TEXT_ARGUMENT && field->name < scan->plain_end && field->sign == '=')
        return scan->end;
    if (quote_bytes(value) || is_in(*value, "([{"))
        return word_end(value);
    if (field->sign == ':' && is_in(*value, "|>\r\n")) /* YAML, on the lines below */
        return scan->end;
    char stops[] = {'\n', is_in(field->before, "\"'") ? field->before : scan->open_quote, '\0'};
    bool is_quoted = is_in(field->before, "\"'") && !quote_bytes(field->name + field->name_bytes);
    if (field->sign == '=' && is_in(field->before, "?&"))
        return first_of(scan, value, "&\"'" SPACES);
    if (field->sign == '=' && field->before == ';')
        return first_of(scan, value, ";\n");
    if (field->sign == ':' || is_quoted)
        return first_of(scan, value, stops);
    const char *end = word_end(value);
    if (*end == ' ' && sb_is_authorization_scheme(value, (size_t)(end - value)))
        end = word_end(end + 1);
    /* In --max-tokens 100 train, the last word is no part of the value. */
    bool may_go_on = scan->kind == SB_TEXT_JOINED &&
                     sb_value_is_secret(field->secrecy, value, (size_t)(end - value));
    return may_go_on ? skip_plain_words(end) : end;
}

/* Python's b"", r"" and f"". */
static const char *skip_string_prefix(const char *at)
{
    size_t bytes = is_in(*at, "bfru") ? 1 + is_in(at[1], "bfr") : 0;
    return quote_bytes(at + bytes) ? at + bytes : at;
}

static bool takes_next_word(const struct field *field)
{
    return *field->name == '-' ||
           sb_is_word_of(field->name, field->name_bytes, "Bearer bearer BEARER password passwd") ||
           (field->secrecy == SB_NAME_SECRET && (memchr(field->name, '_', field->name_bytes) ||
                                                 strspn(field->name, UPPER) == field->name_bytes));
}

/* Passes the rest of "name", ["name"] or name[], and the sign. Returns whether a value follows. */
static bool find_value(struct field *field)
{
    const char *name_end = field->name + field->name_bytes;
    const char *at = name_end + (is_in(field->before, "\"'") ? quote_bytes(name_end) : 0);
    bool was_quoted = at > name_end;
    at += sb_starts_with(at, "[]") ? 2 : *at == ']';
    at += sb_starts_with(at, ": str =") ? strlen(": str") : 0;
    const char *sign = at + strspn(at, " \t");
    if (sb_starts_with(sign, "::") || sb_starts_with(sign, "://"))
        return false;
    field->sign = is_in(*sign, "=:,(") ? *sign : ' ';
    field->value = sign;
    if (is_in(*sign, "=:,")) {
        field->value += 1 + (*sign != ',' && sign > name_end && is_in(sign[1], "=>"));
        field->value += strspn(field->value, " \t");
    }
    field->value = skip_string_prefix(field->value);
    switch (field->sign) {
    case '=':
        return true;
    case ':':
        return field->before != '/';
    case ',':
        return was_quoted && quote_bytes(field->value) && field->value[1] != '-';
    case '(':
        return quote_bytes(sign + 1);
    default:
        if (sb_starts_with(sign, "\\\n"))
            field->value = sign + 1 + strspn(sign + 1, SPACES);
        return sign > name_end && (quote_bytes(sign) || takes_next_word(field)) &&
               !sb_looks_like_option(field->value, strcspn(field->value, SPACES));
    }
}

static void lex_source(struct scan *scan, const char *until)
{
    for (; scan->lexed < until && !scan->in_comment; scan->lexed++) {
        const char *at = scan->lexed;
        if (scan->open_quote && *at == '\\' && at[1])
            scan->lexed++;
        else if (scan->open_quote)
            scan->open_quote = *at == scan->open_quote ? '\0' : scan->open_quote;
        else if (is_in(*at, "\"'"))
            scan->open_quote = *at;
        else
            scan->in_comment = sb_starts_with(at, "//") || sb_starts_with(at, "/*") ||
                               (*at == '#' && !sb_starts_with(at, "#define"));
    }
}

/* Rather than code, or a variable that is filled in later. */
static bool is_literal(struct scan *scan, const struct field *field)
{
    const char *value = field->value;
    if (scan->kind == SB_TEXT_SOURCE) {
        lex_source(scan, value);
        if (scan->open_quote)
            return *value != scan->open_quote && !is_in(*value, "{%");
        return scan->in_comment || quote_bytes(value + (*value == '('));
    }
    value += *value == '"';
    if (scan->kind != SB_TEXT_SCRIPT || *value != '$')
        return true;
    value += 1 + (value[1] == '{');
    size_t bytes = strspn(value, UPPER "_");
    return !bytes || (value[bytes] && !is_in(value[bytes], SPACES "\"};"));
}

static void hide(const struct scan *scan, const char *from, const char *to)
{
    memset(scan->hidden + (from - scan->text), true, (size_t)(to - from));
}

/* Returns where to look for the next name. */
static const char *mark_value(struct scan *scan, struct field *field)
{
    const char *name_end = field->name + field->name_bytes;
    if (field->secrecy < SB_NAME_PASSWORD || !find_value(field) || !is_literal(scan, field))
        return name_end;
    const char *from = field->value;
    /* This text has been here before, and nothing more belongs to the value. */
    if (sb_starts_with(from + quote_bytes(from), SB_HIDDEN))
        return from;
    const char *end = value_end(scan, field);
    const char *to = end;
    size_t quote = quote_bytes(from);
    if (quote && (size_t)(to - from) >= 2 * quote && memcmp(from, to - quote, quote) == 0) {
        from += quote;
        to -= quote;
    }
    if (!sb_value_is_secret(field->secrecy, from, (size_t)(to - from)))
        return name_end;
    hide(scan, from, to);
    return end;
}

/* mysql's -pWORD, which -pthread and -p8080 are not; and curl's -u USER:WORD. */
static const char *mark_by_custom(const struct scan *scan, const struct field *field)
{
    const char *name = field->name;
    const char *from = NULL;
    if (sb_starts_with(name, "-p") && (!field->before || is_in(field->before, SPACES))) {
        const char *rest = name + 2 + strspn(name + 2, "abcdefghijklmnopqrstuvwxyz_-");
        if (scan->runs_mysql || (*rest && !is_in(*rest, SPACES "=")))
            from = name + 2;
    } else if (sb_is_word_of(name, field->name_bytes, "-u --user --proxy-user") &&
               is_in(name[field->name_bytes], " =")) {
        const char *user = name + field->name_bytes + 1;
        const char *colon = user + strcspn(user, ":=" SPACES);
        from = *colon == ':' && colon[1] != '/' ? colon + 1 : NULL;
    }
    if (!from || !*from || is_in(*from, SPACES))
        return NULL;
    const char *end =
        scan->kind == SB_TEXT_ARGUMENT && name == scan->text ? scan->end : word_end(from);
    if (!sb_value_is_secret(SB_NAME_PASSWORD, from, (size_t)(end - from)))
        return NULL;
    hide(scan, from, end);
    return end;
}

static size_t plain_bytes(const char *text)
{
    size_t bytes = sb_name_bytes(text);
    while (is_in(text[bytes], "=+~,:@/["))
        bytes += 1 + sb_name_bytes(text + bytes + 1);
    return bytes;
}

void sb_mark_secret_values(const char *text, enum sb_text_kind kind, bool *hidden)
{
    struct scan scan = {.text = text,
                        .end = text + strlen(text),
                        .kind = kind,
                        .hidden = hidden,
                        .plain_end = text + plain_bytes(text),
                        .runs_mysql = strstr(text, "mysql"),
                        .lexed = text};
    for (const char *at = text; *at;) {
        struct field field = {.name = at, .name_bytes = sb_name_bytes(at)};
        if (!field.name_bytes) {
            at++;
            continue;
        }
        field.before = at > text ? at[-1] : '\0';
        field.secrecy = sb_name_secrecy(at, field.name_bytes);
        /* A signed URL calls its parameters what it likes. */
        if (is_in(field.before, "?&") && at[field.name_bytes] == '=' &&
            field.secrecy == SB_NAME_ORDINARY)
            field.secrecy = SB_NAME_DOUBTFUL;
        /* In code, it is nearly always a table's. */
        if (kind == SB_TEXT_SOURCE && sb_is_word_of(at, field.name_bytes, "key"))
            field.secrecy = SB_NAME_DOUBTFUL;
        const char *end = field.secrecy < SB_NAME_PASSWORD && kind != SB_TEXT_SOURCE
                              ? mark_by_custom(&scan, &field)
                              : NULL;
        at = end ? end : mark_value(&scan, &field);
    }
}
