/* stallblame doctor */
#include "cli/commands.h"
#include "cli/common/durations.h"
#include "cli/common/flags.h"
#include "cli/common/messages.h"
#include "cli/common/preload.h"
#include "cli/common/report_flags.h"
#include "cli/doctor/checkup.h"
#include "cli/run/supervisor.h"
#include "report/text/page.h"
#include "support/files/paths.h"
#include "support/times.h"
#include "support/units.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT_NS (30 * SB_SECOND)
#define DETAIL_COLUMN 21

enum {
    FLAG_TIMEOUT = SB_FLAG_FIRST_FREE
};

static const struct option flags[] = {
    {"output", required_argument, NULL, 'o'},
    {"timeout", required_argument, NULL, FLAG_TIMEOUT},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static void print_help(void)
{
    puts("Usage: stallblame doctor [OPTION...] [PROGRAM]\n"
         "\n"
         "Checks that this machine, and PROGRAM if given, can be recorded, and says how to mend\n"
         "what cannot. Does not run PROGRAM. Exits with 0 if it can record, and 1 if not.\n"
         "\n"
         "  -o, --output DIR   check this folder instead of $STALLBLAME_OUTPUT or the current one\n"
         "  --timeout SECONDS  how long the driver may take to start; 30 by default\n"
         "\n"
         "Examples:\n"
         "  stallblame doctor\n"
         "  srun -n 1 --gpus 1 stallblame doctor -o /scratch/rec ./solver");
}

void sb_diagnose(struct sb_checkup *checkup, enum sb_health health, const char *topic,
                 const char *remedy, const char *format, ...)
{
    static const char *const labels[] = {"ok", "skipped", "warning", "FAILED"};
    checkup->warnings += health == SB_HEALTH_WARNING;
    checkup->failures += health == SB_HEALTH_FAILURE;
    va_list arguments;
    va_start(arguments, format);
    char *detail = sb_vformat(format, arguments);
    va_end(arguments);

    struct sb_page page = {.out = stdout, .line_limit = SIZE_MAX, .paragraph_limit = SIZE_MAX};
    sb_page_add(&page, SB_PLAIN, "%-8s %-11s %s", labels[health], topic, detail);
    sb_page_end_headline(&page);
    if (remedy) {
        sb_page_add(&page, SB_PLAIN, "%*s%s", DETAIL_COLUMN, "help: ", remedy);
        sb_page_wrap(&page, DETAIL_COLUMN);
    }
    fflush(stdout);
    free(page.cells.items);
    free(detail);
}

static int examine(struct sb_checkup *checkup, const char *output, const char *program)
{
    struct sb_error error;
    char *shim = NULL;
    bool has_gpu = sb_check_driver(checkup);
    if (sb_find_shim(&shim, &error) < 0)
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "library",
                    "Keep the installed bin and lib folders together.", "%s", error.message);
    else
        sb_diagnose(checkup, SB_HEALTH_OK, "library", NULL, "%s", shim);
    sb_check_environment(checkup, shim);
    char *folder = sb_check_output(checkup, output);
    sb_check_recording(checkup, shim, has_gpu && shim ? folder : NULL);
    if (folder)
        rmdir(folder);
    free(folder);
    free(shim);
    sb_check_sampling(checkup);
    if (program)
        sb_check_program(checkup, program);

    if (checkup->failures)
        printf("\nstallblame cannot record: %u check%s failed.\n", checkup->failures,
               sb_plural(checkup->failures));
    else if (checkup->warnings)
        printf("\nstallblame can record, with %u warning%s.\n", checkup->warnings,
               sb_plural(checkup->warnings));
    else
        printf("\nstallblame can record.\n");
    return checkup->failures ? SB_EXIT_CHECK_FAILED : SB_EXIT_DONE;
}

int sb_doctor_command(int argc, char **argv)
{
    struct sb_checkup checkup = {.timeout_ns = DEFAULT_TIMEOUT_NS};
    const char *output = getenv("STALLBLAME_OUTPUT");
    struct sb_error error;
    /* The '+' lets a whole command line be pasted after the program's name. */
    for (int flag; (flag = sb_next_flag(argc, argv, "+:o:h", flags)) != -1;) {
        int status = 0;
        if (flag == 'h') {
            print_help();
            return SB_EXIT_DONE;
        }
        if (flag == 'o')
            output = optarg;
        else if (flag == FLAG_TIMEOUT)
            status = sb_parse_seconds("--timeout", sb_whole_value(argv, sb_is_seconds),
                                      &checkup.timeout_ns, &error);
        else
            status = sb_explain_bad_option(flag, argv, &error);
        if (status < 0)
            return sb_refuse("%s", error.message);
    }
    char *program = optind < argc ? sb_find_program(argv[optind]) : NULL;
    if (optind < argc && !program) {
        sb_fail_to_start(argv[optind], ENOENT, &error);
        return sb_refuse("%s", error.message);
    }
    int exit_code = examine(&checkup, output && *output ? output : ".", program);
    free(program);
    return exit_code;
}
