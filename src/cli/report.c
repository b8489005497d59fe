/* stallblame report */
#include "cli/commands.h"
#include "cli/common/exporting.h"
#include "cli/common/flags.h"
#include "cli/common/formats.h"
#include "cli/common/input.h"
#include "cli/common/messages.h"
#include "cli/common/output.h"
#include "cli/common/report_flags.h"
#include "report/html/step_timelines.h"
#include "support/typed.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    FLAG_FORMAT = SB_FLAG_FIRST_FREE,
    FLAG_FOLD_BY,
    FLAG_SCHEMA,
};

static const struct option flags[] = {
    {"format", required_argument, NULL, FLAG_FORMAT},
    {"fold-by", required_argument, NULL, FLAG_FOLD_BY},
    {"schema", no_argument, NULL, FLAG_SCHEMA},
    {"output", required_argument, NULL, 'o'},
    {"help", no_argument, NULL, 'h'},
    SB_REPORT_FLAGS,
    {0},
};

static void print_help(void)
{
    printf("Usage: stallblame report [OPTION...] DIR...\n"
           "\n"
           "Reports on the recordings in the folders as one job. They may still be growing.\n"
           "A saved JSON report may stand in for the folders.\n"
           "\n"
           "  --format FORMAT   text (the default), json, html, perfetto, folded or openmetrics\n"
           "  --fold-by WHAT    fold by the stack of the 'wait' (the default) or of the 'launch',\n"
           "                    or fold the GPU's 'idle' time by the host's stack\n"
           "  --schema          print the JSON Schema of the JSON report instead\n"
           "  -o, --output FILE write to FILE; without --format, its suffix picks the format\n"
           "\n"
           "%s\n"
           "Examples:\n"
           "  stallblame report rec\n"
           "  stallblame report --last 60s --group-by range rec\n"
           "  stallblame report -o report.html rec\n"
           "  stallblame report --format perfetto -o trace.json rec\n"
           "  stallblame report --format json -o report.json node1 node2\n",
           sb_report_flags_help);
}

static int take_fold_by(const char *text, const struct sb_format *format,
                        struct sb_report_options *options, struct sb_error *error)
{
    if (format->exporter != sb_export_folded)
        return sb_fail(error, EINVAL, "--fold-by needs --format folded");
    if (sb_is_typed_as(text, "wait waits"))
        options->folding = SB_FOLD_BY_WAIT;
    else if (sb_is_typed_as(text, "launch launches"))
        options->folding = SB_FOLD_BY_LAUNCH;
    else if (sb_is_typed_as(text, "idle"))
        options->folding = SB_FOLD_BY_IDLE;
    else
        return sb_fail(error, EINVAL, "--fold-by takes wait or launch, or idle, not '%s'", text);
    return 0;
}

/* The page is still worth having if this fails, as it may when a running job drops its detail. */
static struct sb_step_timelines *read_step_timelines(char *const *folders, size_t folder_count,
                                                     struct sb_analysis_options options,
                                                     const struct sb_result *result)
{
    if (!result->steps || (folder_count == 1 && sb_names_a_report(*folders)))
        return NULL;
    struct sb_step_timelines *timelines = sb_step_timelines_new(result);
    struct sb_observer observer = sb_step_timelines_observer(timelines);
    options.observer = &observer;
    options.stacks = false;
    for (const struct sb_process *process; (process = sb_step_timelines_next(timelines));) {
        options.only_pid = process->pid;
        options.only_host = process->host;
        struct sb_result *second = NULL;
        struct sb_error error;
        if (sb_analyse_folders(folders, folder_count, &options, &second, &error) < 0)
            sb_say("warning: the page lacks some timelines of steps: %s", error.message);
        else
            sb_step_timelines_take(timelines, second);
        sb_result_free(second);
    }
    return timelines;
}

static int write_whole(sb_report_writer *writer, char *const *paths, size_t path_count,
                       struct sb_report_request *request, const char *output,
                       struct sb_error *error)
{
    struct sb_result *result = NULL;
    int status = sb_read_input(paths, path_count, &request->analysis, &result, error);
    struct sb_step_timelines *timelines =
        status == 0 && writer == sb_report_html
            ? read_step_timelines(paths, path_count, request->analysis, result)
            : NULL;
    request->report.step_timelines = timelines;
    if (status == 0)
        status = sb_write_report(writer, result, request->report, output, error);
    sb_step_timelines_free(timelines);
    sb_result_free(result);
    return status;
}

static int report(int argc, char **argv, struct sb_report_request *request)
{
    const struct sb_format *format = NULL;
    const char *output = NULL;
    const char *fold_by = NULL;
    bool wants_schema = false;
    struct sb_error error;
    for (int flag; (flag = sb_next_flag(argc, argv, ":o:h", flags)) != -1;) {
        if (flag == 'h') {
            print_help();
            return SB_EXIT_DONE;
        }
        if (flag == 'o') {
            output = strcmp(optarg, "-") == 0 ? NULL : optarg;
        } else if (flag == FLAG_FORMAT) {
            if (sb_find_format(optarg, &format, &error) < 0)
                return sb_refuse("%s", error.message);
        } else if (flag == FLAG_FOLD_BY) {
            fold_by = optarg;
        } else if (flag == FLAG_SCHEMA) {
            wants_schema = true;
        } else if (sb_take_report_flag(request, flag, argv, &error) < 0) {
            return sb_refuse("%s", error.message);
        }
    }
    format = format ? format : sb_format_for_file(output);
    if (fold_by && take_fold_by(fold_by, format, &request->report, &error) < 0)
        return sb_refuse("%s", error.message);
    if (wants_schema && optind < argc)
        return sb_refuse("--schema takes no recording");
    if (!wants_schema && optind == argc)
        return sb_refuse("report needs the folder of a recording");
    if (sb_check_output_path(output, &error) < 0)
        return sb_refuse("%s", error.message);

    sb_ask_for_format(format, &request->analysis);
    size_t folder_count = (size_t)(argc - optind);
    signal(SIGXFSZ, SIG_IGN); /* so that a size limit is an error that can be cleaned up after */
    int status = 0;
    if (wants_schema)
        status = sb_write_report(sb_report_json_schema, NULL, request->report, output, &error);
    else if (format->exporter)
        status =
            sb_run_export(format->exporter, argv + optind, folder_count, request, output, &error);
    else
        status = write_whole(format->writer, argv + optind, folder_count, request, output, &error);
    return status < 0 ? sb_refuse("%s", error.message) : SB_EXIT_DONE;
}

int sb_report_command(int argc, char **argv)
{
    struct sb_report_request request = {0};
    int exit_code = report(argc, argv, &request);
    sb_report_request_free(&request);
    return exit_code;
}
