/* The flags that choose what a report covers and shows, which several subcommands take. */
#pragma once

#include "analysis/analysis.h"
#include "report/report.h"

#include <getopt.h>

/* All zeros asks for the default report. */
struct sb_report_request {
    struct sb_analysis_options analysis;
    struct sb_report_options report;
    SB_LIST(const char *) own_paths; /* as typed, since a recording may name a link or its target */
    SB_LIST(const char *) skip_paths;
};

enum sb_report_flag {
    SB_FLAG_ALL = 256, /* past every short option */
    SB_FLAG_FROM,
    SB_FLAG_GROUP_BY,
    SB_FLAG_JOB,
    SB_FLAG_KERNELS,
    SB_FLAG_LAST,
    SB_FLAG_OWN,
    SB_FLAG_RANGE,
    SB_FLAG_SKIP,
    SB_FLAG_SOURCE,
    SB_FLAG_STACKS,
    SB_FLAG_STEP,
    SB_FLAG_THREADS,
    SB_FLAG_TO,
    SB_FLAG_FIRST_FREE /* where a subcommand's own long options start */
};

/* Rows for a subcommand's getopt_long table. */
// clang-format off
#define SB_FILTER_FLAGS                                          \
    {"from", required_argument, NULL, SB_FLAG_FROM},             \
    {"job", required_argument, NULL, SB_FLAG_JOB},               \
    {"last", required_argument, NULL, SB_FLAG_LAST},             \
    {"own", required_argument, NULL, SB_FLAG_OWN},               \
    {"range", required_argument, NULL, SB_FLAG_RANGE},           \
    {"skip", required_argument, NULL, SB_FLAG_SKIP},             \
    {"source", required_argument, NULL, SB_FLAG_SOURCE},         \
    {"step", required_argument, NULL, SB_FLAG_STEP},             \
    {"to", required_argument, NULL, SB_FLAG_TO}
#define SB_REPORT_FLAGS                                          \
    {"all", no_argument, NULL, SB_FLAG_ALL},                     \
    {"group-by", required_argument, NULL, SB_FLAG_GROUP_BY},     \
    {"kernels", no_argument, NULL, SB_FLAG_KERNELS},             \
    {"stacks", no_argument, NULL, SB_FLAG_STACKS},               \
    {"threads", no_argument, NULL, SB_FLAG_THREADS},             \
    SB_FILTER_FLAGS
// clang-format on

#define SB_FILTER_FLAGS_HELP                                                                       \
    "What to cover:\n"                                                                             \
    "  --range NAME      only calls inside this NVTX range, or path of ranges such as step/load\n" \
    "  --from TIME       only calls after this time from the process's start\n"                    \
    "  --to TIME         only calls before this time\n"                                            \
    "  --last TIME       only the last TIME, such as 500ms, 60s, 2min or 1h30m\n"                  \
    "  --job N           the Nth job of a reused folder, or 'all', instead of the last\n"          \
    "  --own PATH        count code under PATH as yours, wherever it is installed (repeatable)\n"  \
    "  --skip PATH       count code under PATH as a library's, and blame its caller "              \
    "(repeatable)\n"                                                                               \
    "  --source marks    ignore the times that CUPTI recorded\n"                                   \
    "  --step WHAT       begin each step at this NVTX range, or at the line FILE:LINE\n"

extern const char sb_report_flags_help[];

/* Takes whatever sb_next_flag returned that the subcommand does not know, errors included.
 * Returns 0, or a negative errno for bad usage. */
int sb_take_report_flag(struct sb_report_request *request, int flag, char **argv,
                        struct sb_error *error);

void sb_report_request_free(struct sb_report_request *request);
