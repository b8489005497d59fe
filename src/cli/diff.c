/* stallblame diff */
#include "compare/diff.h"

#include "cli/commands.h"
#include "cli/common/flags.h"
#include "cli/common/input.h"
#include "cli/common/messages.h"
#include "cli/common/output.h"
#include "cli/common/report_flags.h"
#include "support/typed.h"

#include <errno.h>
#include <string.h>

enum {
    FLAG_FORMAT = SB_FLAG_FIRST_FREE
};

static const struct option flags[] = {
    {"all", no_argument, NULL, SB_FLAG_ALL},
    {"format", required_argument, NULL, FLAG_FORMAT},
    {"help", no_argument, NULL, 'h'},
    SB_FILTER_FLAGS,
    {0},
};

static void print_help(void)
{
    puts("Usage: stallblame diff [OPTION...] A B\n"
         "\n"
         "Says which stalls and which of the GPU's idle time grew, shrank, came and went from\n"
         "run A to run B, which waits only moved, and how the median step changed. Each run is\n"
         "a recording's folder or a JSON report.\n"
         "\n"
         "  --format FORMAT   text (the default) or json\n"
         "  --all             every call site, changed or not; not limited to one screen\n"
         "\n" SB_FILTER_FLAGS_HELP "\n"
         "Examples:\n"
         "  stallblame diff before after\n"
         "  stallblame diff --range step main.json rec\n"
         "  stallblame diff --format json before after | jq '.changes[0]'");
}

static int print_diff(const struct sb_result *before, const struct sb_result *after, bool as_json,
                      struct sb_report_options options)
{
    struct sb_diff diff = sb_compare(before, after);
    options.colour = sb_wants_colour(stdout);
    (as_json ? sb_diff_json : sb_diff_text)(&diff, &options, stdout);
    sb_diff_free(&diff);
    if (fflush(stdout) != 0 || ferror(stdout))
        return sb_refuse("cannot write the diff: %s", strerror(errno));
    return SB_EXIT_DONE;
}

static int compare_runs(char *const paths[2], bool as_json, const struct sb_report_request *request)
{
    const struct sb_analysis_options *options = &request->analysis;
    struct sb_result *before = NULL, *after = NULL;
    struct sb_error error;
    /* With a recording on one side, the other may be a report that was saved with these flags. */
    bool a_saved = sb_names_a_report(paths[0]), b_saved = sb_names_a_report(paths[1]);
    const char *unapplied = sb_flag_that_needs_a_recording(options);
    if (unapplied && a_saved && b_saved)
        return sb_refuse("%s needs a recording's folder, and both runs are saved reports",
                         unapplied);
    int exit_code;
    if (sb_read_for_comparing(paths, 1, options, &before, &error) < 0 ||
        sb_read_for_comparing(paths + 1, 1, options, &after, &error) < 0) {
        exit_code = sb_refuse("%s", error.message);
    } else if (!before->stalls.count && !after->stalls.count) {
        exit_code = sb_refuse("nothing to compare: %s", sb_why_no_calls(after));
    } else {
        if (unapplied && (a_saved || b_saved))
            sb_say("warning: %s cannot change %s, which is compared as it was saved", unapplied,
                   paths[b_saved]);
        exit_code = print_diff(before, after, as_json, request->report);
    }
    sb_result_free(before);
    sb_result_free(after);
    return exit_code;
}

static int diff(int argc, char **argv, struct sb_report_request *request)
{
    bool as_json = false;
    struct sb_error error;
    for (int flag; (flag = sb_next_flag(argc, argv, ":h", flags)) != -1;) {
        if (flag == 'h') {
            print_help();
            return SB_EXIT_DONE;
        }
        if (flag == FLAG_FORMAT) {
            as_json = sb_is_typed_as(optarg, "json");
            if (!as_json && !sb_is_typed_as(optarg, "text txt plain"))
                return sb_refuse("diff's --format takes text or json, not '%s'", optarg);
        } else if (sb_take_report_flag(request, flag, argv, &error) < 0) {
            return sb_refuse("%s", error.message);
        }
    }
    if (argc - optind != 2)
        return sb_refuse("diff needs two runs, each a recording's folder or a JSON report");
    return compare_runs(argv + optind, as_json, request);
}

int sb_diff_command(int argc, char **argv)
{
    struct sb_report_request request = {0};
    int exit_code = diff(argc, argv, &request);
    sb_report_request_free(&request);
    return exit_code;
}
