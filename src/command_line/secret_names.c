#include "command_line/secret_names.h"

#include "support/text.h"

#include <strings.h>

#define MAX_NAME_BYTES 128
#define MAX_ORDINARY_VALUE_BYTES 512
#define MAX_PORT_DIGITS 5
#define MAX_EXTENSION_BYTES 11
#define LEAST_DOUBTFUL_BYTES 6
#define LONGEST_PLAIN_WORD_BYTES 14

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"

/* These count wherever they stand, even across two words. */
static const char *const fragments[] = {
    "passw",  "passphrase",  "passcode",   "secret",    "credential", "authorization",
    "apikey", "accesskey",   "privatekey", "sessionid", "webhook",    "cookie",
    "bearer", "accesstoken", "apitoken",   "authtoken",
};

/* These count at a word's end, as in hftoken; but not in tokenizer or keypoints. */
static const char *const endings[] = {"token", "key", "pass", "pwd", "auth"};
static const char look_alikes[] = "monkey donkey turkey hockey hotkey bypass compass lowpass "
                                  "highpass bandpass multipass";
static const char whole_words[] = "pw pword psw creds cred sig pat jwt sas psk otp pin";
static const char doubtful_words[] = "tok tokens keys session license licence salt login signature";

/* These turn an ending to its other meaning. */
static const char qualifiers[] =
    "max min num n per no pad eos bos unk sep cls mask stop start end special sort cache partition "
    "public text label input output prompt image metric target forward backward data dataset group";

/* As a name's last word, these say that its value is about a secret. */
static const char attributes[] = "file path dir folder name type size len length count limit env "
                                 "var mode format column py sh json yaml yml txt";

/* These only say in what form the word before them comes, as in --token-value. */
static const char forms[] = "value val string str hex";

static const char hash_words[] = "revision rev commit sha hash checksum digest md id uuid ref";

struct words {
    char joined[MAX_NAME_BYTES + 1]; /* their letters, in lower case */
    const char *last;
    bool last_is_secret;
    bool any_is_doubtful;
    bool is_qualified;
};

size_t sb_name_bytes(const char *text)
{
    size_t bytes = 0;
    while (isalnum((unsigned char)text[bytes]) || (text[bytes] && strchr("_-.", text[bytes])))
        bytes++;
    return bytes;
}

static bool is_upper(char letter)
{
    return letter >= 'A' && letter <= 'Z';
}

static bool is_lower(char letter)
{
    return letter >= 'a' && letter <= 'z';
}

/* wandbKey and APIKey are two words each. */
static bool begins_word(const char *at, const char *end)
{
    return is_upper(*at) && (is_lower(at[-1]) || (at + 1 < end && is_lower(at[1])));
}

static bool is_secret_word(const char *word)
{
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (sb_ends_with(word, endings[i]))
            return !sb_is_one_of(word, look_alikes);
    return sb_is_one_of(word, whole_words);
}

static void read_words(const char *at, const char *end, struct words *words)
{
    char *out = words->joined;
    for (words->last = out; at < end;) {
        if (!is_upper(*at) && !is_lower(*at)) {
            at++;
            continue;
        }
        const char *word = out;
        bool is_qualified = sb_is_one_of(words->last, qualifiers);
        do
            *out++ = (char)(*at++ | ('a' - 'A'));
        while (at < end && (is_upper(*at) || is_lower(*at)) && !begins_word(at, end));
        words->last = word;
        if (sb_is_one_of(word, forms))
            continue;
        words->is_qualified = is_qualified;
        words->last_is_secret = is_secret_word(word);
        words->any_is_doubtful |=
            words->last_is_secret || sb_is_one_of(words->last, doubtful_words);
    }
}

static bool has_fragment(const char *letters)
{
    for (size_t i = 0; i < sizeof fragments / sizeof *fragments; i++)
        if (strstr(letters, fragments[i]))
            return true;
    return false;
}

enum sb_secrecy sb_name_secrecy(const char *name, size_t bytes)
{
    if (sb_is_word_of(name, bytes, "-p -P"))
        return SB_NAME_PASSWORD;
    if (sb_is_word_of(name, bytes, "-k -K"))
        return SB_NAME_DOUBTFUL;
    const char *end = name + bytes;
    struct words words = {0};
    read_words(bytes > MAX_NAME_BYTES ? end - MAX_NAME_BYTES : name, end, &words);
    if (has_fragment(words.joined))
        return words.is_qualified || sb_is_one_of(words.last, attributes) ? SB_NAME_DOUBTFUL
                                                                          : SB_NAME_SECRET;
    if (words.last_is_secret && !words.is_qualified)
        return SB_NAME_SECRET;
    if (words.any_is_doubtful)
        return SB_NAME_DOUBTFUL;
    return sb_is_one_of(words.last, hash_words) ? SB_NAME_OF_HASH : SB_NAME_ORDINARY;
}

static bool has_extension(const char *value)
{
    const char *dot = strrchr(value, '.');
    size_t bytes = dot ? strspn(dot + 1, LOWER) : 0;
    return bytes && bytes <= MAX_EXTENSION_BYTES && !dot[1 + bytes];
}

static bool is_made_of(const char *value, const char *characters)
{
    return !value[strspn(value, characters)];
}

static bool is_switch(const char *value)
{
    static const char *const settings[] = {"", "true", "false", "none", "null"};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        if (strcasecmp(value, settings[i]) == 0)
            return true;
    return false;
}

/* A number, a word, a name, a path, or a tokenizer's <pad> or [PAD]. */
static bool is_ordinary(const char *value)
{
    size_t bytes = strlen(value);
    return bytes < LEAST_DOUBTFUL_BYTES || has_extension(value) || *value == '<' || *value == '[' ||
           (bytes <= LONGEST_PLAIN_WORD_BYTES &&
            (is_made_of(value, DIGITS ".,e+-") || is_made_of(value, LOWER))) ||
           (strpbrk(value, "_/,") &&
            (is_made_of(value, LOWER "_/,") || is_made_of(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")));
}

bool sb_value_is_secret(enum sb_secrecy secrecy, const char *value, size_t bytes)
{
    if (secrecy < SB_NAME_PASSWORD)
        return false;
    if (bytes > MAX_ORDINARY_VALUE_BYTES)
        return true;
    char text[MAX_ORDINARY_VALUE_BYTES + 1];
    *(char *)mempcpy(text, value, bytes) = '\0';
    bool is_path = (*text == '/' && (secrecy != SB_NAME_SECRET || strchr(text + 1, '/'))) ||
                   sb_starts_with(text, "./") || sb_starts_with(text, "../") ||
                   sb_starts_with(text, "~/");
    /* A key in base 64 can begin with a slash, but has no dot. */
    if (is_switch(text) || (is_path && (secrecy != SB_NAME_SECRET || has_extension(text))))
        return false;
    if (secrecy == SB_NAME_PASSWORD)
        return bytes > MAX_PORT_DIGITS || !is_made_of(text, DIGITS ".");
    return secrecy == SB_NAME_SECRET || !is_ordinary(text);
}
