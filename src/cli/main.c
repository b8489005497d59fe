#include "analysis/workers.h"
#include "cli/commands.h"
#include "cli/common/messages.h"
#include "cli/run/given_command.h"
#include "support/files/paths.h"
#include "support/memory.h"
#include "support/spelling.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const struct subcommand {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary; /* NULL for those that only stallblame's own parts call */
} subcommands[] = {
    {"run", sb_run_command, "record a program and its children, then report"},
    {"report", sb_report_command, "report on a recording, finished or live"},
    {"gather", sb_gather_command, "report on a job whose hosts recorded to their own disks"},
    {"diff", sb_diff_command, "say what changed between two runs"},
    {"check", sb_check_command, "fail on a finding, a budget or a new blocking call, for CI"},
    {"top", sb_top_command, "show what a running job waits for"},
    {"doctor", sb_doctor_command, "check that this machine, and a program, can be recorded"},
    {"driver-probe", sb_probe_command, NULL},
    {"at-exit", sb_at_exit_command, NULL},
    {"gather-host", sb_gather_host_command, NULL},
    {"retain", sb_retain_command, NULL},
    {"shim-path", sb_shim_path_command, NULL},
};

static void print_help(void)
{
    puts("Usage: stallblame COMMAND [ARGUMENT...]\n"
         "       stallblame PROGRAM [ARGUMENT...]    short for: stallblame run -- PROGRAM\n"
         "\n"
         "Says what each slow CUDA call was waiting for, and which line launched that.\n"
         "\n"
         "Commands:");
    for (size_t i = 0; i < SB_LENGTH(subcommands); i++)
        if (subcommands[i].summary)
            printf("  %-8s %s\n", subcommands[i].name, subcommands[i].summary);
    puts("\n"
         "Examples:\n"
         "  stallblame ./nbody 10000\n"
         "  stallblame run -o rec -- python train.py\n"
         "  stallblame report --all rec\n"
         "  STALLBLAME_OUTPUT=rec mpirun -n 4 stallblame-exec ./solver\n"
         "\n"
         "'stallblame COMMAND --help' lists a command's options; --version prints the version.");
}

static const struct subcommand *find_subcommand(const char *name)
{
    for (size_t i = 0; i < SB_LENGTH(subcommands); i++)
        if (strcmp(name, subcommands[i].name) == 0)
            return &subcommands[i];
    return NULL;
}

static bool is_a_program(const char *word)
{
    char *path = sb_find_program(word);
    bool found = path != NULL;
    free(path);
    return found || strchr(word, '/');
}

static int refuse_command(const char *word)
{
    struct stat file;
    if (stat(word, &file) == 0 && S_ISREG(file.st_mode) && (file.st_mode & S_IXUSR))
        return sb_refuse("unknown command '%s'; did you mean './%s'?", word, word);
    struct sb_guess guess = sb_guess_for(word, strlen(word));
    for (size_t i = 0; i < SB_LENGTH(subcommands); i++)
        if (subcommands[i].summary)
            sb_guess_consider(&guess, subcommands[i].name);
    sb_guess_consider(&guess, "help");
    sb_guess_consider(&guess, "--version");
    if (guess.name)
        return sb_refuse("unknown command '%s'; did you mean '%s'?", word, guess.name);
    return sb_refuse(
        "unknown command '%s', and no such program is on PATH; see 'stallblame --help'",
        sb_shown_word(word).text);
}

/* It is the one flag that `run`, which gets all the others, cannot guess. */
static bool is_nearly_version(const char *flag)
{
    const char *name = flag + strspn(flag, "-");
    struct sb_guess guess = sb_guess_for(name, strlen(name));
    sb_guess_consider(&guess, "version");
    return guess.name || strcasecmp(flag, "-v") == 0;
}

static int help(char *command)
{
    const struct subcommand *subcommand = command ? find_subcommand(command) : NULL;
    if (subcommand && subcommand->summary)
        return subcommand->main(2, (char *[]){command, "--help", NULL});
    print_help();
    return SB_EXIT_DONE;
}

int main(int argc, char **argv)
{
    /* Whole lines, so that a report is not shredded by other processes' output. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (argc < 2)
        return sb_refuse("no command given; try 'stallblame PROGRAM' or --help");
    const char *word = argv[1];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        return help(argv[2]);
    if (strcmp(word, "--version") == 0) {
        puts("stallblame " SB_VERSION);
        return SB_EXIT_DONE;
    }
    const struct subcommand *subcommand = find_subcommand(word);
    if ((!subcommand || subcommand->summary) && !sb_worker_limit(&(size_t){0}))
        return sb_refuse(SB_WORKERS_VARIABLE " needs a number of 1 or more, not '%s'",
                         getenv(SB_WORKERS_VARIABLE));
    if (subcommand)
        return subcommand->main(argc - 1, argv + 1);
    if (word[0] == '-' && is_nearly_version(word))
        return sb_refuse("unknown option '%s'; did you mean '--version'?", word);
    if (word[0] != '-' && !is_a_program(word))
        return refuse_command(word);
    argv[0] = "run";
    return sb_run_command(argc, argv);
}
