#include "analysis/findings/ncu_command.h"

#include "command_line/invocation.h"
#include "command_line/launchers.h"
#include "command_line/secrets.h"
#include "command_line/shell.h"
#include "support/text.h"
#include "support/utf8.h"
#include "symbols/names/cxx_name.h"
#include "symbols/names/short_name.h"

#include <stdlib.h>

#define UNKNOWN_COMMAND "${COMMAND:?}"

typedef SB_LIST(const char *) word_list;

struct line {
    FILE *out;
    unsigned secret_count;
    bool needs_newline;
};

/* What ncu matches by default: no namespace, template argument or parameter. */
static const char *function_name(struct sb_result *result, const char *kernel)
{
    if (!strchr(kernel, '('))
        return kernel;
    char *plain = sb_plain_name(kernel);
    const char *name = sb_last_component(plain);
    name = sb_intern_bytes(&result->strings, name, sb_identifier_bytes(name));
    free(plain);
    return name;
}

/* A library's generic kernel is told from its other instances by the functor in its name. */
static const char *functor_name(struct sb_result *result, const char *kernel)
{
    char *short_name = sb_short_kernel_name(kernel);
    const char *functor = strchr(short_name, '(');
    size_t bytes = functor ? sb_identifier_bytes(++functor) : 0;
    functor =
        bytes && functor[bytes] == ')' ? sb_intern_bytes(&result->strings, functor, bytes) : NULL;
    free(short_name);
    return functor;
}

/* The process's mangled names that hold `part`. A graph's string has one on each line. */
static word_list kernels_with(struct sb_result *result, const struct sb_definitions *definitions,
                              const char *part)
{
    word_list found = {0};
    SB_EACH (string, definitions->strings) {
        for (const char *at = *string && strstr(*string, part) ? *string : ""; *at;) {
            size_t bytes = strcspn(at, "\n");
            if (sb_starts_with(at, "_Z") && memmem(at, bytes, part, strlen(part)))
                *SB_APPEND(found) = sb_intern_bytes(&result->strings, at, bytes);
            at += bytes + (at[bytes] == '\n');
        }
    }
    return found;
}

static bool is_only_match(struct sb_result *result, const struct sb_definitions *definitions,
                          const char *mangled, const char *part)
{
    word_list matches = kernels_with(result, definitions, part);
    bool is_only = matches.count;
    SB_EACH (match, matches)
        is_only &= *match == mangled;
    free(matches.items);
    return is_only;
}

/* The shortest filter that no other kernel of the process passes, since -c 1 takes the first that
 * does. ncu simplifies demangled names in its own way, so the mangled one is safer. */
static void add_filter(word_list *options, struct sb_result *result,
                       const struct sb_definitions *definitions, const char *kernel)
{
    const char *name = function_name(result, kernel);
    const char *mangled = NULL;
    bool has_namesake = false;
    word_list kernels = kernels_with(result, definitions, name);
    SB_EACH (each, kernels) {
        const char *demangled = sb_symbols_demangle(result->symbols, *each);
        if (strcmp(demangled, kernel) == 0)
            mangled = *each;
        else
            has_namesake |= strcmp(function_name(result, demangled), name) == 0;
    }
    free(kernels.items);
    if (mangled && has_namesake) {
        const char *functor = functor_name(result, kernel);
        *SB_APPEND(*options) = "--kernel-name-base";
        *SB_APPEND(*options) = "mangled";
        name = functor && is_only_match(result, definitions, mangled, functor)
                   ? sb_intern_format(&result->strings, "regex:%s", functor)
                   : mangled;
    }
    *SB_APPEND(*options) = "-k";
    *SB_APPEND(*options) = name;
}

static void write_word(struct line *line, const char *word)
{
    const char *at = word;
    for (const char *secret; (secret = strstr(at, SB_HIDDEN)); at = secret + strlen(SB_HIDDEN)) {
        if (secret > at)
            line->needs_newline |=
                sb_shell_write(line->out, at, (size_t)(secret - at), sb_printable_bytes);
        fprintf(line->out, "\"${SECRET_%u:?}\"", ++line->secret_count);
    }
    if (*at || at == word)
        line->needs_newline |= sb_shell_write(line->out, at, strlen(at), sb_printable_bytes);
}

/* Whether the words begin with the process's own. A launcher may have looked its program up. */
static bool starts_process(char *const *words, char *const *own)
{
    if (!*words || !*own || strcmp(sb_file_name(*words), sb_file_name(*own)) != 0)
        return false;
    size_t i = 1;
    while (words[i] && own[i] && strcmp(words[i], own[i]) == 0)
        i++;
    return !own[i] && (!words[i] || strcmp(words[i], ":") == 0);
}

/* ncu follows its own descendants only, so it goes behind a launcher that reaches other hosts. */
static size_t place_for_ncu(char *const *words, char *const *own)
{
    size_t launcher = 0;
    while (words[launcher] && !sb_is_cluster_launcher(words[launcher]))
        launcher++;
    if (!words[launcher] || starts_process(words, own))
        return 0;
    for (size_t i = launcher + 1; words[i] && !sb_is_local_launcher(words + i); i++)
        if (starts_process(words + i, own))
            return i;
    size_t launched = sb_launched_index(words + launcher);
    return launched ? launcher + launched : 0;
}

static void remove_wrappers(char **words)
{
    char **kept = words;
    for (; *words; words++) {
        if (strcmp(sb_file_name(*words), "stallblame-exec") != 0)
            *kept++ = *words;
        else if (words[1] && strcmp(words[1], "--") == 0)
            words++;
    }
    *kept = NULL;
}

/* `start` is a folder and then a command, which starts the process whose words are `own`. */
static const char *compose(struct sb_result *result, const word_list *options, char **start,
                           char *const *own)
{
    char **words = start + 1;
    remove_wrappers(words);
    size_t place = place_for_ncu(words, own);
    bool is_known = words[place] && !sb_is_worker(words + place);
    char *text = NULL;
    size_t bytes = 0;
    struct line line = {.out = sb_open_memory(&text, &bytes)};
    if (*start[0] == '/') {
        char *folder = sb_allocated(sb_shell_folder(start[0], sb_printable_bytes));
        fprintf(line.out, "cd %s && ", folder);
        free(folder);
    }
    for (size_t i = 0; i < place; i++) {
        /* Open MPI 5's mpirun becomes this, which alone would not take its options. */
        write_word(&line, strcmp(sb_file_name(words[i]), "prterun") == 0 ? "mpirun" : words[i]);
        fputc(' ', line.out);
    }
    fputs(is_known && starts_process(words + place, own) ? "ncu " : "ncu --target-processes all ",
          line.out);
    SB_EACH (option, *options) {
        line.needs_newline |=
            sb_shell_write(line.out, *option, strlen(*option), sb_printable_bytes);
        fputc(' ', line.out);
    }
    fputs(is_known ? "-c 1" : "-c 1 " UNKNOWN_COMMAND, line.out);
    for (size_t i = place; is_known && words[i]; i++) {
        fputc(' ', line.out);
        write_word(&line, words[i]);
    }
    sb_close_memory(line.out);
    const char *command = sb_intern_format(&result->strings, "%s%s",
                                           line.needs_newline ? SB_SHELL_NEWLINE_SETUP : "", text);
    free(text);
    return command;
}

/* As sb_invocation_decode would give it, with no folder. Spaces are all that it has to go by. */
static char **split_joined(const char *command)
{
    if (!command || sb_joined_was_cut(command))
        return sb_allocated(sb_invocation_decode(""));
    char *hidden = sb_allocated(sb_hide_in_joined(command));
    char *text = sb_format(" %s", hidden);
    size_t bytes = strlen(text);
    for (char *space = text; (space = strchr(space, ' '));)
        *space++ = '\0';
    char **words = sb_allocated(sb_split_words(text, bytes));
    free(text);
    free(hidden);
    return words;
}

const char *sb_ncu_command(struct sb_result *result, const struct sb_definitions *definitions,
                           const char *kernel)
{
    const struct sb_process_record *process = &definitions->process;
    const char *program = sb_string(definitions, process->program_string);
    const char *launcher = sb_string(definitions, process->launcher_string);
    char **own = program ? sb_allocated(sb_invocation_decode(program))
                         : split_joined(sb_string(definitions, process->command_string));
    char **outer = launcher ? sb_allocated(sb_invocation_decode(launcher)) : NULL;
    word_list options = {0};
    add_filter(&options, result, definitions, kernel);
    const char *command = compose(result, &options, outer ? outer : own, own + 1);
    free(options.items);
    free(outer);
    free(own);
    return command;
}

void sb_renew_ncu_command(struct sb_result *result, struct sb_finding *finding)
{
    static const char before_filter[] = ": ncu ", before_program[] = " -c 1 ";
    const char *fix = finding->fix;
    const char *filter = finding->command ? NULL : strstr(fix, before_filter);
    const char *program = filter ? strstr(filter + strlen(before_filter), before_program) : NULL;
    if (!program)
        return;
    const char *rest = strstr(program, ". To time the call alone");
    rest = rest && rest >= program + strlen(before_program) ? rest : program + strlen(program);
    char *filter_words =
        sb_format("%.*s", (int)(program - filter - (ptrdiff_t)strlen(before_filter)),
                  filter + strlen(before_filter));
    program += strlen(before_program);
    char *joined = sb_format("%.*s", (int)(rest - program), program);
    char **own = split_joined(strcmp(joined, "PROGRAM") == 0 ? NULL : joined);
    word_list options = {0};
    for (char *more = filter_words, *word; (word = strsep(&more, " "));)
        *SB_APPEND(options) = word;
    finding->command = compose(result, &options, own, own + 1);
    finding->fix = sb_intern_format(&result->strings, "%.*s%s Profile it with: %s",
                                    (int)(filter - fix), fix, *rest ? rest : ".", finding->command);
    free(options.items);
    free(own);
    free(joined);
    free(filter_words);
}
