#include "command_line/secrets.h"

#include "command_line/launchers.h"
#include "command_line/secret_names.h"
#include "command_line/secret_shapes.h"
#include "command_line/secret_values.h"
#include "support/text.h"

#include <stdlib.h>

/* Format 1 kept this much of a command. */
#define CUT_COMMAND_BYTES 1023
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* How far back an option can be that takes several values, or a program that gives -p a meaning. */
#define MAX_WORDS_BACK 64

static bool begins_secret(const bool *hidden, size_t index)
{
    return hidden[index] && (!index || !hidden[index - 1]);
}

static char *replace_hidden(const char *text, const bool *hidden)
{
    size_t bytes = 1;
    for (size_t i = 0; text[i]; i++)
        bytes += begins_secret(hidden, i) ? strlen(SB_HIDDEN) : !hidden[i];
    char *copy = malloc(bytes);
    if (!copy)
        return NULL;
    char *end = copy;
    for (size_t i = 0; text[i]; i++) {
        if (begins_secret(hidden, i))
            end = stpcpy(end, SB_HIDDEN);
        else if (!hidden[i])
            *end++ = text[i];
    }
    *end = '\0';
    return copy;
}

/* All from `secret` on is hidden, whatever it holds. */
static char *hide(const char *text, enum sb_text_kind kind, bool is_hash, const char *secret)
{
    bool *hidden = calloc(strlen(text) + 1, sizeof *hidden);
    if (!hidden)
        return NULL;
    if (secret)
        memset(hidden + (secret - text), true, strlen(secret));
    sb_mark_secret_shapes(text, is_hash, hidden);
    sb_mark_secret_values(text, kind, hidden);
    char *copy = replace_hidden(text, hidden);
    free(hidden);
    return copy;
}

/* Of a word that is only a name: an option, or the TOKEN of `config set TOKEN value`. */
static enum sb_secrecy secrecy_of_word(const char *word)
{
    word += strspn(word, "+");
    size_t bytes = sb_name_bytes(word);
    if (word[bytes] && !sb_is_one_of(word + bytes, ": ="))
        return SB_NAME_ORDINARY;
    return sb_name_secrecy(word, bytes);
}

/* The index of the nearest word before `index` that runs one of the programs, or `index`. */
static size_t find_program(char *const *words, size_t index, const char *programs)
{
    for (size_t back = 1; back <= index && back <= MAX_WORDS_BACK; back++)
        if (sb_is_one_of(sb_file_name(words[index - back]), programs))
            return index - back;
    return index;
}

static bool is_partition(char *const *words, size_t index)
{
    size_t slurm = find_program(words, index, "srun salloc sbatch");
    return slurm < index && slurm + sb_launched_index(words + slurm) > index;
}

/* --api-keys A B C */
static bool continues_list(char *const *words, size_t index)
{
    for (size_t back = 1; back <= index && back <= MAX_WORDS_BACK; back++) {
        const char *word = words[index - back];
        if (*word == '-')
            return secrecy_of_word(word) == SB_NAME_SECRET &&
                   (sb_ends_with(word, "s") || sb_ends_with(word, "api-key"));
    }
    return false;
}

static enum sb_secrecy announced_secrecy(char *const *words, size_t index)
{
    if (!index || sb_looks_like_option(words[index], strlen(words[index])))
        return SB_NAME_ORDINARY;
    const char *previous = words[index - 1];
    if (index > 1 && sb_is_authorization_scheme(previous, strlen(previous)) &&
        secrecy_of_word(words[index - 2]) == SB_NAME_SECRET)
        return SB_NAME_SECRET;
    enum sb_secrecy secrecy = secrecy_of_word(previous);
    if (secrecy == SB_NAME_PASSWORD && is_partition(words, index))
        return SB_NAME_ORDINARY;
    return secrecy == SB_NAME_ORDINARY && continues_list(words, index) ? SB_NAME_DOUBTFUL : secrecy;
}

/* sh -c, bash -lc, python -c and sbatch --wrap. */
static bool announces_script(const char *word)
{
    return (word[0] == '-' && word[1] != '-' && strlen(word) <= strlen("-euxc") &&
            sb_ends_with(word, "c")) ||
           strcmp(word, "--wrap") == 0;
}

char *sb_hide_in_argument(char *const *words, size_t index)
{
    const char *word = words[index];
    const char *previous = index ? words[index - 1] : "";
    enum sb_secrecy secrecy = announced_secrecy(words, index);
    const char *colon = strchr(word, ':');
    const char *secret = NULL;
    if (sb_value_is_secret(secrecy, word, strlen(word)))
        secret = word;
    else if (sb_is_one_of(previous, "-u --user --proxy-user") && colon && colon[1] != '/')
        secret = colon + 1;
    else if (sb_starts_with(word, "-p") &&
             find_program(words, index, "mysql mysqldump mariadb sshpass") < index)
        secret = word + strlen("-p");
    bool is_script = announces_script(previous) && strpbrk(word, " \n");
    return hide(word, is_script ? SB_TEXT_SCRIPT : SB_TEXT_ARGUMENT, secrecy == SB_NAME_OF_HASH,
                secret);
}

/* In a JSON report, each byte that was not UTF-8 has become three. */
bool sb_joined_was_cut(const char *command)
{
    size_t most_bytes = strlen(command);
    size_t least_bytes = most_bytes;
    for (const char *at = command; (at = strstr(at, REPLACEMENT_CHARACTER)); at++)
        least_bytes -= strlen(REPLACEMENT_CHARACTER) - 1;
    return least_bytes <= CUT_COMMAND_BYTES && CUT_COMMAND_BYTES <= most_bytes;
}

char *sb_hide_in_joined(const char *command)
{
    const char *space = strrchr(command, ' ');
    const char *last_word = space ? space + 1 : command;
    return hide(command, SB_TEXT_JOINED, false, sb_joined_was_cut(command) ? last_word : NULL);
}

char *sb_hide_in_source(const char *line)
{
    return hide(line, SB_TEXT_SOURCE, false, NULL);
}
