#include "cli/report_flags.h"

#include "cli/flags.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A recording's times are below this. */
#define MAX_DURATION_NS 0x1p62

const char sb_report_flags_help[] = SB_FILTER_FLAGS_HELP
    "\n"
    "What to show:\n"
    "  --all             every stall and cause, with the worst calls; not limited to one screen\n"
    "  --group-by WHAT   roll causes up by launching 'line', by 'kernel' or by NVTX 'range'\n"
    "  --threads         totals for each thread\n"
    "  --stacks          whole stacks of the calls and launches\n";

int sb_parse_duration(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};

    char *unit = NULL;
    double number = strtod(text, &unit);
    bool plain_decimal = unit > text && unit == text + strspn(text, "0123456789.");
    for (size_t i = 0; plain_decimal && i < SB_LENGTH(units); i++) {
        bool bare_zero = number == 0 && !*unit;
        if (!bare_zero && strcmp(unit, units[i].name) != 0)
            continue;
        if (number * units[i].ns >= MAX_DURATION_NS)
            return sb_fail(error, ERANGE, "%s %s is longer than any recording", flag, text);
        *out_ns = (uint64_t)(number * units[i].ns);
        return 0;
    }
    return sb_fail(error, EINVAL,
                   "%s needs a time such as 1.5s, in ns, us, ms, s, m or h, not '%s'", flag, text);
}

/* The analysis takes 0 for no limit, which is the opposite of what `--to 0` asks. */
static int parse_limit(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error)
{
    int status = sb_parse_duration(flag, text, out_ns, error);
    if (status == 0 && *out_ns == 0)
        return sb_fail(error, EINVAL, "%s %s leaves nothing to report", flag, text);
    return status;
}

int sb_parse_seconds(const char *flag, const char *text, uint64_t *out_ns, struct sb_error *error)
{
    char *with_unit = sb_format("%s%s", text, text[strspn(text, "0123456789.")] ? "" : "s");
    int status = sb_parse_duration(flag, with_unit, out_ns, error);
    free(with_unit);
    if (status < 0 || *out_ns == 0)
        return sb_fail(error, EINVAL, "%s needs seconds above 0, or a time such as 5m, not '%s'",
                       flag, text);
    return 0;
}

static int parse_grouping(const char *text, enum sb_grouping *out, struct sb_error *error)
{
    if (strcmp(text, "line") == 0)
        *out = SB_GROUP_BY_LINE;
    else if (strcmp(text, "kernel") == 0)
        *out = SB_GROUP_BY_KERNEL;
    else if (strcmp(text, "range") == 0)
        *out = SB_GROUP_BY_RANGE;
    else
        return sb_fail(error, EINVAL, "--group-by takes line, kernel or range, not '%s'", text);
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
        return sb_parse_duration("--from", optarg, &request->analysis.from_ns, error);
    case SB_FLAG_GROUP_BY:
        return parse_grouping(optarg, &request->report.grouping, error);
    case SB_FLAG_LAST:
        return parse_limit("--last", optarg, &request->analysis.last_ns, error);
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
        if (strcmp(optarg, "marks") != 0)
            return sb_fail(error, EINVAL, "--source takes only marks, not '%s'", optarg);
        request->analysis.marks_only = true;
        return 0;
    case SB_FLAG_STACKS:
        request->analysis.stacks = request->report.stacks = true;
        return 0;
    case SB_FLAG_THREADS:
        request->report.threads = true;
        return 0;
    case SB_FLAG_TO:
        return parse_limit("--to", optarg, &request->analysis.to_ns, error);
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
