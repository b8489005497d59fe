#include "command_line/secret_shapes.h"

#include "command_line/secret_names.h"
#include "support/text.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define HEX DIGITS "abcdefABCDEF"
#define ALPHANUMERIC DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define LEAST_ISSUED_BYTES 6
#define LEAST_MIXED_BYTES 10
#define LEAST_UNBROKEN_BYTES 16
#define LEAST_RANDOM_BYTES 20
#define LEAST_BASE64_BYTES 24
#define LEAST_HEX_BYTES 32
#define UUID_BYTES 36
#define LONGEST_USER_BYTES 16

/* No ordinary word begins with one of the first kind; hf_transfer and sk-learn do the second. */
static const char *const sure_prefixes[] = {
    "ghp_",   "gho_",     "ghs_",      "ghu_",      "ghr_",  "github_pat_", "glpat-",
    "xoxb-",  "xoxp-",    "xoxa-",     "xoxs-",     "xapp-", "sk-ant-",     "sk-proj-",
    "sk-or-", "sk_live_", "sk_test_",  "rk_live_",  "AKIA",  "AIza",        "ya29.",
    "eyJ",    "nvapi-",   "wandb_v1_", "dckr_pat_", "hvs.",
};
static const char *const likely_prefixes[] = {"hf_",   "api_org_", "sk-",  "xai-", "gsk_", "r8_",
                                              "pplx-", "pypi-",    "npm_", "ASIA", "dapi"};

struct marks {
    const char *text;
    bool *hidden;
};

struct mixture {
    size_t upper;
    size_t lower;
    size_t digits;
    size_t changes; /* between those three, other than at the start of a Capitalised word */
    size_t longest_run;
};

static void hide(struct marks marks, const char *from, const char *to)
{
    memset(marks.hidden + (from - marks.text), true, (size_t)(to - from));
}

static struct mixture mixture_of(const char *text, size_t bytes)
{
    struct mixture mixture = {0};
    const size_t *last = NULL;
    for (size_t i = 0, run = 0; i < bytes; i++) {
        unsigned char byte = (unsigned char)text[i];
        size_t *kind = isupper(byte)   ? &mixture.upper
                       : islower(byte) ? &mixture.lower
                       : isdigit(byte) ? &mixture.digits
                                       : NULL;
        run = kind ? run + 1 : 0;
        mixture.longest_run = run > mixture.longest_run ? run : mixture.longest_run;
        if (kind)
            ++*kind;
        mixture.changes +=
            kind && last && kind != last && !(last == &mixture.upper && kind == &mixture.lower);
        last = kind;
    }
    return mixture;
}

static const char *after_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*text == *prefixes[i] && sb_starts_with(text, prefixes[i]))
            return text + strlen(prefixes[i]);
    return NULL;
}

/* The end of a token that starts here with its issuer's prefix, or NULL. */
static const char *issued_token_end(const char *at)
{
    const char *rest = after_any(at, sure_prefixes, sizeof sure_prefixes / sizeof *sure_prefixes);
    if (rest) {
        size_t bytes = strspn(rest, ALPHANUMERIC "_-.+/=");
        return bytes >= LEAST_ISSUED_BYTES ? rest + bytes : NULL;
    }
    rest = after_any(at, likely_prefixes, sizeof likely_prefixes / sizeof *likely_prefixes);
    if (!rest)
        return NULL;
    /* The bound keeps a text of nothing but prefixes from taking quadratic time. */
    size_t bytes = 0;
    while (bytes < 4 * LEAST_UNBROKEN_BYTES && rest[bytes] &&
           strchr(ALPHANUMERIC "_-", rest[bytes]))
        bytes++;
    struct mixture mixture = mixture_of(rest, bytes);
    bool is_token = mixture.longest_run >= LEAST_UNBROKEN_BYTES ||
                    (mixture.longest_run >= LEAST_MIXED_BYTES && mixture.digits) ||
                    (bytes >= LEAST_MIXED_BYTES && mixture.upper > 1) ||
                    (bytes >= LEAST_UNBROKEN_BYTES && sb_starts_with(at, "sk-"));
    return is_token ? rest + strspn(rest, ALPHANUMERIC "_-") : NULL;
}

static void mark_issued_tokens(struct marks marks)
{
    for (const char *at = marks.text; *at;) {
        bool may_start = at == marks.text || !(isalnum((unsigned char)at[-1]) || at[-1] == '_');
        const char *end = may_start ? issued_token_end(at) : NULL;
        if (end)
            hide(marks, at, end);
        at = end ? end : at + 1;
    }
}

static void mark_private_keys(struct marks marks)
{
    for (const char *at = marks.text; (at = strstr(at, "PRIVATE KEY-----"));) {
        at += strlen("PRIVATE KEY-----");
        const char *end = strstr(at, "-----END");
        end = end ? end : at + strlen(at);
        hide(marks, at, end);
        at = end + strspn(end, "-ABCDEFGHIJKLMNOPQRSTUVWXYZ ");
    }
}

static bool is_port(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    return digits && (!text[digits] || strchr("/?#,;\"'" SPACES, text[digits]));
}

/* People leave @, / and # in a password as they are, so it goes up to the last @ before `end`. */
static void mark_user_info(struct marks marks, const char *user, const char *end, bool is_url)
{
    const char *last_at = memrchr(user, '@', (size_t)(end - user));
    if (!last_at)
        return;
    const char *colon = user + strcspn(user, ":/?[" SPACES);
    if (colon < last_at && *colon == ':' && !is_port(colon + 1)) {
        bool is_token = colon - user > LONGEST_USER_BYTES || colon + 1 == last_at ||
                        sb_starts_with(colon, ":x-oauth-basic@");
        if (is_url || !sb_starts_with(last_at, "@sha256:"))
            hide(marks, is_token && !memchr(user, '@', (size_t)(colon - user)) ? user : colon + 1,
                 last_at);
    } else if (is_url && !sb_starts_with(user, "git@")) {
        const char *first_at = memchr(user, '@', (size_t)(colon - user));
        hide(marks, user, first_at ? first_at : user);
    }
}

/* The word's end; or if it stops within a password, which may have spaces, the next @. */
static const char *url_end(const char *user, const char *next_url)
{
    const char *end = user;
    while (end < next_url && !strchr(SPACES, *end))
        end++;
    const char *colon = user + strcspn(user, ":/?[" SPACES);
    if (*colon != ':' || is_port(colon + 1) || memchr(user, '@', (size_t)(end - user)))
        return end;
    const char *at = memchr(end, '@', (size_t)(next_url - end));
    return at ? at + 1 : end;
}

static void mark_urls(struct marks marks)
{
    const char *text_end = marks.text + strlen(marks.text);
    for (const char *at = strstr(marks.text, "://"), *next; at; at = next) {
        const char *user = at + strlen("://");
        next = strstr(user, "://");
        mark_user_info(marks, user, url_end(user, next ? next : text_end), true);
    }
}

/* user:password@host, as Go's and Oracle's drivers and many proxies take it. */
static void mark_bare_logins(struct marks marks)
{
    for (const char *at = marks.text; *at; at += strspn(at, SPACES)) {
        const char *end = at + strcspn(at, SPACES);
        const char *colon = memchr(at, ':', (size_t)(end - at));
        const char *user = colon;
        while (user && user > at && strchr(ALPHANUMERIC "_.", user[-1]))
            user--;
        if (user != colon && !memmem(at, (size_t)(end - at), "://", strlen("://")))
            mark_user_info(marks, user, end, false);
        at = end;
    }
}

static bool is_uuid(const char *text)
{
    static const size_t groups[] = {8, 4, 4, 4};
    for (size_t i = 0; i < sizeof groups / sizeof *groups; text += groups[i++] + 1)
        if (strspn(text, HEX) != groups[i] || text[groups[i]] != '-')
            return false;
    return strspn(text, HEX) == 12;
}

/* A run with + / _ or - in it, where a path or a model's name has many more, and few capitals. */
static bool is_base64(const char *text, size_t bytes)
{
    struct mixture mixture = mixture_of(text, bytes);
    size_t others = bytes - mixture.upper - mixture.lower - mixture.digits;
    return bytes >= LEAST_BASE64_BYTES && others * 7 <= bytes && mixture.upper * 5 >= bytes &&
           mixture.lower * 5 >= bytes && mixture.changes * 6 >= bytes;
}

static void mark_random_words(struct marks marks, const char *at, const char *end, bool is_hash)
{
    for (size_t bytes; at < end; at += bytes + 1) {
        bytes = strspn(at, ALPHANUMERIC);
        bool is_device = at - marks.text >= 4 && sb_is_word_of(at - 4, 4, "GPU- MIG-");
        if (is_uuid(at)) {
            bytes = UUID_BYTES;
            hide(marks, at, is_hash || is_device ? at : at + bytes);
        } else if (strspn(at, HEX) == bytes) {
            hide(marks, at, is_hash || bytes < LEAST_HEX_BYTES ? at : at + bytes);
        } else if (bytes >= LEAST_RANDOM_BYTES && mixture_of(at, bytes).changes * 5 >= bytes) {
            hide(marks, at, at + bytes);
        }
    }
}

/* A field is what lies between spaces, quotes and the signs that give a name its value. */
static void mark_random_fields(struct marks marks, bool is_hash)
{
    static const char breaks[] = SPACES "\"'=:,;?&()";
    for (const char *field = marks.text; *field; field += strspn(field, breaks)) {
        const char *end = field + strcspn(field, breaks);
        size_t field_bytes = (size_t)(end - field);
        /* Caches and runs have folders with such names. In a URL it may be a webhook's key. */
        bool is_path =
            memchr(field, '/', field_bytes) && !sb_starts_with(field, "//") && !is_port(field);
        for (const char *at = field; at < end;) {
            size_t bytes = strspn(at, ALPHANUMERIC "+/_-");
            if (is_base64(at, bytes) && !(is_path && bytes < field_bytes))
                hide(marks, at, at + bytes);
            else if (!is_path)
                mark_random_words(marks, at, at + bytes, is_hash);
            at += bytes + 1;
        }
        is_hash = sb_name_secrecy(field, field_bytes) == SB_NAME_OF_HASH;
        field = end;
    }
}

void sb_mark_secret_shapes(const char *text, bool is_hash, bool *hidden)
{
    struct marks marks = {text, hidden};
    mark_issued_tokens(marks);
    mark_private_keys(marks);
    mark_urls(marks);
    mark_bare_logins(marks);
    mark_random_fields(marks, is_hash);
}
