#include "cli/common/report_flags.h"

#include "cli/common/durations.h"
#include "cli/common/flags.h"
#include "recording/reader/jobs.h"
#include "support/typed.h"

#include <errno.h>
#include <stdlib.h>

const char sb_report_flags_help[] = SB_FILTER_FLAGS_HELP
    "\n"
    "What to show:\n"
    "  --all             every stall, idle line and cause, and the worst calls, however long\n"
    "  --group-by WHAT   roll causes up by launching 'line', by 'kernel' or by NVTX 'range'\n"
    "  --kernels         the GPU's time by kernel, line, module and operator, waited for or not\n"
    "  --threads         totals for each thread\n"
    "  --stacks          whole stacks of the calls, launches and idle lines\n";

/* The analysis takes 0 for no limit, which is the opposite of what `--to 0` asks. */
static int parse_limit(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error)
{
    int status = sb_parse_duration(flag, text, out_ns, error);
    if (status == 0 && *out_ns == 0)
        return sb_fail(error, EINVAL, "%s %s leaves nothing to report", flag, text);
    return status;
}

static int parse_grouping(const char *text, enum sb_grouping *out, struct sb_error *error)
{
    if (sb_is_typed_as(text, "line lines"))
        *out = SB_GROUP_BY_LINE;
    else if (sb_is_typed_as(text, "kernel kernels"))
        *out = SB_GROUP_BY_KERNEL;
    else if (sb_is_typed_as(text, "range ranges nvtx"))
        *out = SB_GROUP_BY_RANGE;
    else
        return sb_fail(error, EINVAL, "--group-by takes line, kernel or range, not '%s'", text);
    return 0;
}

static int parse_job(const char *text, uint32_t *out, struct sb_error *error)
{
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (sb_is_typed_as(text, "all"))
        *out = SB_ALL_JOBS;
    else if (sb_is_typed_as(text, "last latest"))
        *out = SB_LAST_JOB;
    else if (number > 0 && number <= INT32_MAX && !*sb_skip_blanks(end))
        *out = (uint32_t)number;
    else
        return sb_fail(error, EINVAL, "--job takes a number from 1, last or all, not '%s'", text);
    return 0;
}

static void add_path(struct sb_report_request *request, bool own, const char *path)
{
    if (own)
        *SB_APPEND(request->own_paths) = path;
    else
        *SB_APPEND(request->skip_paths) = path;
    request->analysis.symbols = (struct sb_symbol_options){
        .own_paths = request->own_paths.items,
        .own_path_count = request->own_paths.count,
        .skip_paths = request->skip_paths.items,
        .skip_path_count = request->skip_paths.count,
    };
}

static int take(struct sb_report_request *request, int flag, char **argv, struct sb_error *error)
{
    switch (flag) {
    case SB_FLAG_ALL:
        request->report.all = true;
        return 0;
    case SB_FLAG_FROM:
        return sb_parse_duration("--from", sb_whole_value(argv, sb_is_duration),
                                 &request->analysis.from_ns, error);
    case SB_FLAG_GROUP_BY:
        return parse_grouping(optarg, &request->report.grouping, error);
    case SB_FLAG_JOB:
        return parse_job(optarg, &request->analysis.job, error);
    case SB_FLAG_KERNELS:
        request->report.kernels = true;
        return 0;
    case SB_FLAG_LAST:
        return parse_limit("--last", sb_whole_value(argv, sb_is_duration),
                           &request->analysis.last_ns, error);
    case SB_FLAG_OWN:
    case SB_FLAG_SKIP:
        if (!*optarg)
            return sb_fail(error, EINVAL, "--own and --skip need a path");
        add_path(request, flag == SB_FLAG_OWN, optarg);
        return 0;
    case SB_FLAG_RANGE:
        request->analysis.range = optarg;
        return *optarg ? 0 : sb_fail(error, EINVAL, "--range needs a name");
    case SB_FLAG_SOURCE:
        if (!sb_is_typed_as(optarg, "marks mark"))
            return sb_fail(error, EINVAL, "--source takes only marks, not '%s'", optarg);
        request->analysis.marks_only = true;
        return 0;
    case SB_FLAG_STACKS:
        request->analysis.stacks = request->report.stacks = true;
        return 0;
    case SB_FLAG_STEP:
        request->analysis.step = optarg;
        return *optarg ? 0 : sb_fail(error, EINVAL, "--step needs a range's name, or FILE:LINE");
    case SB_FLAG_THREADS:
        request->report.threads = true;
        return 0;
    case SB_FLAG_TO:
        return parse_limit("--to", sb_whole_value(argv, sb_is_duration), &request->analysis.to_ns,
                           error);
    default:
        return sb_explain_bad_option(flag, argv, error);
    }
}

int sb_take_report_flag(struct sb_report_request *request, int flag, char **argv,
                        struct sb_error *error)
{
    int status = take(request, flag, argv, error);
    const struct sb_analysis_options *options = &request->analysis;
    if (status == 0 && options->to_ns && options->from_ns >= options->to_ns)
        return sb_fail(error, EINVAL, "--from must be earlier than --to");
    return status;
}

void sb_report_request_free(struct sb_report_request *request)
{
    free(request->own_paths.items);
    free(request->skip_paths.items);
}
