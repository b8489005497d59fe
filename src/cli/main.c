#include "cli/commands.h"
#include "cli/messages.h"
#include "support/memory.h"

#include <stdio.h>
#include <string.h>

static const struct subcommand {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary; /* NULL for those that only stallblame's own parts call */
} subcommands[] = {
    {"run", sb_run_command, "record a program and its children, then report"},
    {"report", sb_report_command, "report on a recording, finished or live"},
    {"diff", sb_diff_command, "say what changed between two runs"},
    {"check", sb_check_command, "fail on a finding, a budget or a new blocking call, for CI"},
    {"top", sb_top_command, "show what a running job waits for"},
    {"doctor", sb_doctor_command, "check that this machine, and a program, can be recorded"},
    {"driver-probe", sb_probe_command, NULL},
    {"at-exit", sb_at_exit_command, NULL},
    {"shim-path", sb_shim_path_command, NULL},
};

static void print_help(void)
{
    puts("Usage: stallblame COMMAND [ARGUMENT...]\n"
         "\n"
         "Says what each slow CUDA call was waiting for, and which line launched that.\n"
         "\n"
         "Commands:");
    for (size_t i = 0; i < SB_LENGTH(subcommands); i++)
        if (subcommands[i].summary)
            printf("  %-8s %s\n", subcommands[i].name, subcommands[i].summary);
    puts("\n"
         "Examples:\n"
         "  stallblame run -- ./nbody 10000\n"
         "  stallblame run -o rec -- python train.py\n"
         "  stallblame report --all rec\n"
         "  STALLBLAME_OUTPUT=rec mpirun -n 4 stallblame-exec ./solver\n"
         "\n"
         "'stallblame COMMAND --help' lists a command's options; --version prints the version.");
}

int main(int argc, char **argv)
{
    /* Whole lines, so that a report is not shredded by other processes' output. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (argc < 2)
        return sb_refuse("no command given; try 'stallblame run -- PROGRAM' or --help");
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help();
        return SB_EXIT_DONE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("stallblame " SB_VERSION);
        return SB_EXIT_DONE;
    }
    for (size_t i = 0; i < SB_LENGTH(subcommands); i++)
        if (strcmp(argv[1], subcommands[i].name) == 0)
            return subcommands[i].main(argc - 1, argv + 1);
    return sb_refuse("unknown %s '%s'; see 'stallblame --help'",
                     argv[1][0] == '-' ? "option" : "command", argv[1]);
}
