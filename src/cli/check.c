/* stallblame check */
#include "compare/check/check.h"

#include "cli/commands.h"
#include "cli/common/durations.h"
#include "cli/common/flags.h"
#include "cli/common/input.h"
#include "cli/common/messages.h"
#include "cli/common/output.h"
#include "cli/common/report_flags.h"
#include "support/typed.h"
#include "support/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define HELP_COLUMNS 90

struct request {
    struct sb_report_request filters;
    struct sb_criteria criteria;
    char *baseline_path;
    struct sb_result *baseline;
    struct sb_result *result;
};

enum {
    FLAG_ALLOW = SB_FLAG_FIRST_FREE,
    FLAG_ALLOW_INCOMPLETE,
    FLAG_BASELINE,
    FLAG_BUDGET,
    FLAG_FORBID,
    FLAG_IDLE_BUDGET,
    FLAG_MAX_STALL,
    FLAG_MEDIAN_STEP,
    FLAG_P99_STEP,
};

static const struct option flags[] = {
    {"allow", required_argument, NULL, FLAG_ALLOW},
    {"allow-incomplete", no_argument, NULL, FLAG_ALLOW_INCOMPLETE},
    {"baseline", required_argument, NULL, FLAG_BASELINE},
    {"budget", required_argument, NULL, FLAG_BUDGET},
    {"forbid", required_argument, NULL, FLAG_FORBID},
    {"help", no_argument, NULL, 'h'},
    {"idle-budget", required_argument, NULL, FLAG_IDLE_BUDGET},
    {"max-stall", required_argument, NULL, FLAG_MAX_STALL},
    {"median-step", required_argument, NULL, FLAG_MEDIAN_STEP},
    {"p99-step", required_argument, NULL, FLAG_P99_STEP},
    SB_FILTER_FLAGS,
    {0},
};

static void print_help(void)
{
    puts("Usage: stallblame check [OPTION...] DIR...\n"
         "\n"
         "Prints 'file:line: message' for each violation in the recording, or in a JSON report.\n"
         "Exits with 0 if there is none, 1 if there is one, and 2 if it could not check.\n"
         "\n"
         "What fails; give at least one:\n"
         "  --forbid RULE,... a finding of one of these rules (repeatable)\n"
         "  --budget LIMIT    more stalled time in all, without start-up, than a time such as\n"
         "                    50ms, or a share of the run such as 10%\n"
         "  --max-stall LIMIT likewise for the calls of any one site together\n"
         "  --idle-budget LIMIT\n"
         "                    more idle time of the GPU than a time, or than a share of its time\n"
         "                    at work and idle\n"
         "  --median-step TIME\n"
         "                    a longer median of the steps after warm-up\n"
         "  --p99-step TIME   likewise for their 99th percentile\n"
         "  --baseline REPORT a blocking call that this JSON report, or recording, lacks\n"
         "\n"
         "What passes anyway:\n"
         "  --allow FILE      the places in FILE (repeatable): on each line FILE:LINE,\n"
         "                    FILE:FUNCTION() or FILE:*, then any rules; or a line of the output\n"
         "  --allow-incomplete  a recording of a process that was killed or is still running\n"
         "\n" SB_FILTER_FLAGS_HELP);
    fputs("Rules:", stdout);
    int column = HELP_COLUMNS;
    for (sb_rule_set rest = ~SB_CRITERIA; sb_rule_name(rest); rest &= rest - 1) {
        if (column + (int)strlen(sb_rule_name(rest)) >= HELP_COLUMNS)
            column = printf("\n ");
        column += printf(" %s", sb_rule_name(rest));
    }
    puts("\n"
         "\n"
         "Examples:\n"
         "  stallblame check --forbid element-copies,row-copies rec\n"
         "  stallblame check --budget 10% --range step rec\n"
         "  stallblame check --idle-budget 20% rec\n"
         "  stallblame check --median-step 12ms --p99-step 30ms rec\n"
         "  stallblame check --baseline main.json --allow known-stalls.txt rec");
}

static int parse_limit(const char *flag, const char *text, struct sb_limit *out,
                       struct sb_error *error)
{
    const char *rest = text;
    *out = (struct sb_limit){0};
    out->is_percent = sb_take_number(&rest, &out->percent) == SB_READ_WELL &&
                      sb_is_typed_as(rest, "% percent pct");
    int status = out->is_percent ? 0 : sb_parse_duration(flag, text, &out->ns, error);
    if (status == -EINVAL)
        return sb_fail(error, EINVAL,
                       "%s needs a time with its unit, such as 50ms, or a share of the run such as "
                       "10%%, not '%s'",
                       flag, text);
    return status;
}

static bool is_limit(const char *text)
{
    return parse_limit("", text, &(struct sb_limit){0}, &(struct sb_error){0}) == 0;
}

static bool is_rule_list(const char *text)
{
    return sb_parse_rules(text, &(sb_rule_set){0}, &(struct sb_error){0}) == 0;
}

static int forbid(const char *list, sb_rule_set *rules, struct sb_error *error)
{
    sb_rule_set named = 0;
    int status = sb_parse_rules(list, &named, error);
    if (status == 0 && !named)
        return sb_fail(error, EINVAL, "--forbid needs a rule; see 'stallblame check --help'");
    if (status == 0 && named & SB_CRITERIA)
        return sb_fail(error, EINVAL, "'%s' is no finding; use --%s for it", sb_rule_name(named),
                       (named & -named) == SB_RULE_NEW_SYNC ? "baseline" : sb_rule_name(named));
    *rules |= named;
    return status;
}

static int take_flag(struct request *request, int flag, char **argv, struct sb_error *error)
{
    struct sb_criteria *criteria = &request->criteria;
    switch (flag) {
    case FLAG_ALLOW:
        return sb_allow_list_read(&criteria->allowed, optarg, error);
    case FLAG_ALLOW_INCOMPLETE:
        criteria->allow_incomplete = true;
        return 0;
    case FLAG_BASELINE:
        if (request->baseline_path)
            return sb_fail(error, EINVAL, "there can be only one --baseline");
        criteria->rules |= SB_RULE_NEW_SYNC;
        request->baseline_path = optarg;
        return 0;
    case FLAG_BUDGET:
        criteria->rules |= SB_RULE_BUDGET;
        return parse_limit("--budget", sb_whole_value(argv, is_limit), &criteria->budget, error);
    case FLAG_FORBID:
        return forbid(sb_whole_value(argv, is_rule_list), &criteria->rules, error);
    case FLAG_IDLE_BUDGET:
        criteria->rules |= SB_RULE_IDLE_BUDGET;
        return parse_limit("--idle-budget", sb_whole_value(argv, is_limit), &criteria->idle_budget,
                           error);
    case FLAG_MAX_STALL:
        criteria->rules |= SB_RULE_MAX_STALL;
        return parse_limit("--max-stall", sb_whole_value(argv, is_limit), &criteria->max_stall,
                           error);
    case FLAG_MEDIAN_STEP:
        criteria->rules |= SB_RULE_MEDIAN_STEP;
        return sb_parse_duration("--median-step", sb_whole_value(argv, sb_is_duration),
                                 &criteria->median_step_ns, error);
    case FLAG_P99_STEP:
        criteria->rules |= SB_RULE_P99_STEP;
        return sb_parse_duration("--p99-step", sb_whole_value(argv, sb_is_duration),
                                 &criteria->p99_step_ns, error);
    default:
        return sb_take_report_flag(&request->filters, flag, argv, error);
    }
}

static int read_runs(struct request *request, char *const *paths, size_t path_count,
                     struct sb_error *error)
{
    const struct sb_analysis_options *options = &request->filters.analysis;
    const char *unapplied = sb_flag_that_needs_a_recording(options);
    if (unapplied && sb_names_a_report(*paths))
        return sb_fail(error, EINVAL, "%s needs a recording's folder, and %s is a file", unapplied,
                       *paths);
    int status = sb_read_for_comparing(paths, path_count, options, &request->result, error);
    if (status)
        return status;
    if (!request->result->stalls.count)
        return sb_fail(error, ENODATA, "nothing to check: %s", sb_why_no_calls(request->result));
    bool is_part = options->range || options->from_ns || options->to_ns || options->last_ns;
    if (is_part && !sb_used_the_gpu(request->result))
        return sb_fail(error, ENODATA,
                       "nothing to check: the part that was selected gave the GPU no work");
    if (!sb_used_the_gpu(request->result))
        return sb_fail(error, ENODATA,
                       "nothing to check: the program gave the GPU no work. Did it fail at its "
                       "start?");
    const struct sb_criteria *criteria = &request->criteria;
    if ((criteria->budget.is_percent || criteria->max_stall.is_percent) && options->range &&
        sb_names_a_report(*paths) && !sb_summed_run_ns(request->result))
        return sb_fail(error, EINVAL,
                       "%s does not say how long the range lasted; save it with --range, or give "
                       "the limit as a time",
                       *paths);
    const char *why = criteria->rules & SB_RULE_IDLE_BUDGET
                          ? sb_why_idle_is_unknown(request->result, criteria)
                          : NULL;
    if (why)
        return sb_fail(error, ENODATA, "cannot check --idle-budget: %s", why);
    why = criteria->rules & SB_STEP_CRITERIA ? sb_why_steps_are_unknown(request->result) : NULL;
    if (why)
        return sb_fail(error, ENODATA, "cannot check --%s: %s",
                       sb_rule_name(criteria->rules & SB_STEP_CRITERIA), why);
    if (request->baseline_path)
        status =
            sb_read_for_comparing(&request->baseline_path, 1, options, &request->baseline, error);
    request->criteria.baseline = request->baseline;
    return status;
}

static void warn(const struct request *request)
{
    sb_say_warnings(request->result);
    const struct sb_result *baseline = request->baseline;
    if (baseline && !baseline->stalls.count)
        sb_say("warning: every blocking call is new to the baseline: %s",
               sb_why_no_calls(baseline));
    /* One list may serve several checks, so an entry for other rules is not stale. */
    SB_EACH (entry, request->criteria.allowed.entries)
        if (!entry->used && entry->rules & request->criteria.rules & ~SB_STEP_CRITERIA)
            sb_say("%s:%zu: warning: this entry allowed nothing; its line may have moved",
                   entry->source, entry->source_line);
}

static int check(int argc, char **argv, struct request *request)
{
    struct sb_error error;
    for (int flag; (flag = sb_next_flag(argc, argv, ":h", flags)) != -1;) {
        if (flag == 'h') {
            print_help();
            return SB_EXIT_DONE;
        }
        if (take_flag(request, flag, argv, &error) < 0)
            return sb_refuse("%s", error.message);
    }
    if (!request->criteria.rules)
        return sb_refuse("check needs a criterion: --forbid, --budget, --idle-budget, --max-stall, "
                         "--median-step, --p99-step or --baseline");
    if (optind == argc)
        return sb_refuse("check needs the folder of a recording, or a JSON report");
    if (read_runs(request, argv + optind, (size_t)(argc - optind), &error) < 0)
        return sb_refuse("%s", error.message);

    size_t violations = sb_check(request->result, &request->criteria, stdout);
    if (fflush(stdout) != 0 || ferror(stdout))
        return sb_refuse("cannot write the violations: %s", strerror(errno));
    warn(request);
    size_t sites = request->result->stalls.count;
    if (violations)
        sb_say("check failed: %zu violation%s", violations, sb_plural(violations));
    else
        sb_say("check passed: %zu call site%s", sites, sb_plural(sites));
    return violations ? SB_EXIT_CHECK_FAILED : SB_EXIT_DONE;
}

int sb_check_command(int argc, char **argv)
{
    struct request request = {0};
    int exit_code = check(argc, argv, &request);
    sb_result_free(request.result);
    sb_result_free(request.baseline);
    sb_allow_list_free(&request.criteria.allowed);
    sb_report_request_free(&request.filters);
    return exit_code;
}
