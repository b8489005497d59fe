/* stallblame top */
#include "cli/commands.h"
#include "cli/common/durations.h"
#include "cli/common/flags.h"
#include "cli/common/messages.h"
#include "cli/common/output.h"
#include "cli/common/report_flags.h"
#include "cli/common/saved_report.h"
#include "cli/common/screen.h"
#include "cli/run/metrics_file.h"
#include "live/snapshot.h"
#include "report/live.h"
#include "support/clock.h"
#include "support/units.h"
#include "support/utf8.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_INTERVAL_NS SB_SECOND
#define DEFAULT_LAST_NS (10 * SB_SECOND)
#define PRINTED_LINES 40
#define HEADER_LINES 2

/* A script may be between two of its programs. */
#define BETWEEN_PROGRAMS_NS (3 * SB_SECOND)

enum {
    FLAG_INTERVAL = SB_FLAG_FIRST_FREE,
    FLAG_METRICS,
    FLAG_ONCE
};

static const struct option flags[] = {
    {"interval", required_argument, NULL, FLAG_INTERVAL},
    {"metrics", required_argument, NULL, FLAG_METRICS},
    {"once", no_argument, NULL, FLAG_ONCE},
    {"last", required_argument, NULL, SB_FLAG_LAST},
    {"own", required_argument, NULL, SB_FLAG_OWN},
    {"skip", required_argument, NULL, SB_FLAG_SKIP},
    {"step", required_argument, NULL, SB_FLAG_STEP},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct top {
    char *folder;
    const char *metrics_path;
    uint64_t interval_ns;
    struct sb_report_request request;
    struct sb_snapshot snapshot;
    struct sb_seek_cache seek_cache;
};

static void print_help(void)
{
    puts(
        "Usage: stallblame top [OPTION...] DIR\n"
        "\n"
        "Shows who waits now and on what, and the largest recent stalls and idle time, of the job\n"
        "that records into DIR. Waits for the job to start, and ends with it or with q.\n"
        "\n"
        "  --interval SECONDS  between refreshes; 1 by default, and more if they are slow\n"
        "  --once              print one view; implied when the output is not a terminal\n"
        "  --last TIME         how far back the stalls go; 10s by default\n"
        "  --metrics FILE      show nothing, and keep FILE, named NAME.prom, fresh for "
        "Prometheus;\n"
        "                      the defaults are then --interval 10 and --last 60s\n"
        "  --own PATH          count code under PATH as yours (repeatable)\n"
        "  --skip PATH         count code under PATH as a library's (repeatable)\n"
        "  --step WHAT         begin each step at this NVTX range, or at the line FILE:LINE\n"
        "\n"
        "Examples:\n"
        "  stallblame top rec\n"
        "  ssh node7 stallblame top --last 60s /scratch/rec");
}

static void write_header(const struct top *top, FILE *out)
{
    const struct sb_snapshot *snapshot = &top->snapshot;
    char *folder = sb_printable(top->folder);
    fprintf(out, "%s: ", folder);
    free(folder);
    if (!snapshot->result) {
        fputs("waiting for the first CUDA call", out);
        return;
    }
    if (!snapshot->live_count) {
        bool stopped_early = false;
        SB_EACH (process, snapshot->result->processes)
            stopped_early |= process->ended && !process->complete;
        fputs(stopped_early ? "the recording stopped early" : "the job has ended", out);
        fputs(", and this was its last moment", out);
        return;
    }
    if (snapshot->live_count < snapshot->process_count)
        fprintf(out, "%zu of ", snapshot->live_count);
    fprintf(out, "%zu process%s running", snapshot->process_count,
            snapshot->process_count == 1 ? "" : "es");
    if (snapshot->quiet_ns > SB_SECOND)
        fprintf(out, ", nothing recorded for %s", sb_duration(snapshot->quiet_ns).text);
}

static void write_view(const struct top *top, const char *keys, size_t lines, FILE *out)
{
    write_header(top, out);
    fprintf(out, ".%s\n\n", keys);
    struct sb_live_options options = {
        .lines = sb_minus_or_zero(lines, HEADER_LINES),
        .columns = sb_screen_columns(),
        .last_ns = top->request.analysis.last_ns,
        .colour = sb_wants_colour(stdout),
    };
    if (top->snapshot.result)
        sb_report_live(top->snapshot.result, &options, out);
}

static void draw(const struct top *top, uint64_t period_ns)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *memory = sb_open_memory(&text, &bytes);
    char *keys = sb_format(" Every %s; q quits.", sb_duration(period_ns).text);
    write_view(top, keys, sb_screen_lines() - 1, memory);
    sb_close_memory(memory);
    sb_screen_show(text);
    free(keys);
    free(text);
}

static int refresh(struct top *top, struct sb_error *error)
{
    sb_result_free(top->snapshot.result);
    return sb_take_snapshot(&top->request.analysis, SB_SNAPSHOT_RUNNING, &top->snapshot, error);
}

static bool job_has_ended(const struct top *top, uint64_t active_ns)
{
    if (!top->snapshot.result || top->snapshot.live_count)
        return false;
    uint64_t quiet_ns = sb_clock_now_ns() - active_ns;
    uint64_t active_unix_ns = (uint64_t)time(NULL) * SB_SECOND - quiet_ns;
    return !active_ns || quiet_ns > BETWEEN_PROGRAMS_NS ||
           sb_was_reported_since(top->folder, active_unix_ns);
}

static int follow(struct top *top, struct sb_error *error)
{
    int status = 0;
    uint64_t active_ns = 0;
    enum sb_screen_event event = SB_SCREEN_TIME_IS_UP;
    sb_screen_open();
    sb_screen_show("Reading the recording.");
    while (event != SB_SCREEN_QUIT) {
        uint64_t began_ns = sb_clock_now_ns();
        status = refresh(top, error);
        if (status < 0 || job_has_ended(top, active_ns))
            break;
        if (top->snapshot.live_count || !top->snapshot.result)
            active_ns = sb_clock_now_ns();
        uint64_t period_ns = sb_period_after_work(began_ns, top->interval_ns);
        do
            draw(top, period_ns);
        while ((event = sb_screen_wait(began_ns + period_ns)) == SB_SCREEN_CHANGED);
    }
    sb_screen_close();
    if (status == 0 && event != SB_SCREEN_QUIT)
        write_view(top, "", sb_screen_lines() - 1, stdout);
    return status < 0 ? sb_refuse("%s", error->message) : SB_EXIT_DONE;
}

static int keep_metrics_fresh(struct top *top, struct sb_error *error)
{
    for (uint64_t active_ns = 0;;) {
        uint64_t began_ns = sb_clock_now_ns();
        int status = refresh(top, error);
        if (status < 0 || job_has_ended(top, active_ns))
            return status;
        if (top->snapshot.live_count || !top->snapshot.result)
            active_ns = sb_clock_now_ns();
        status = sb_metrics_file_update(top->metrics_path, &top->snapshot, error);
        if (status < 0)
            return status;
        poll(NULL, 0, sb_ms_until(began_ns + sb_period_after_work(began_ns, top->interval_ns)));
    }
}

static int publish(struct top *top, struct sb_error *error)
{
    if (sb_metrics_file_check(top->metrics_path, error) < 0)
        return sb_refuse("%s", error->message);
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < SB_LENGTH(signals); i++)
        sb_metrics_file_remove_on(signals[i], top->metrics_path);
    int status = keep_metrics_fresh(top, error);
    unlink(top->metrics_path);
    return status < 0 ? sb_refuse("%s", error->message) : SB_EXIT_DONE;
}

static int print_once(struct top *top, struct sb_error *error)
{
    if (refresh(top, error) < 0)
        return sb_refuse("%s", error->message);
    if (!top->snapshot.result)
        return sb_refuse("%s holds no recording yet", top->folder);
    write_view(top, "", PRINTED_LINES, stdout);
    return fflush(stdout) == 0 ? SB_EXIT_DONE : sb_refuse("cannot write the view");
}

static int parse_and_show(int argc, char **argv, struct top *top)
{
    struct sb_error error;
    bool once = false, has_last = false;
    for (int flag; (flag = sb_next_flag(argc, argv, ":h", flags)) != -1;) {
        int status = 0;
        if (flag == 'h') {
            print_help();
            return SB_EXIT_DONE;
        }
        has_last |= flag == SB_FLAG_LAST;
        if (flag == FLAG_ONCE)
            once = true;
        else if (flag == FLAG_METRICS)
            top->metrics_path = optarg;
        else if (flag == FLAG_INTERVAL)
            status = sb_parse_seconds("--interval", sb_whole_value(argv, sb_is_seconds),
                                      &top->interval_ns, &error);
        else
            status = sb_take_report_flag(&top->request, flag, argv, &error);
        if (status < 0)
            return sb_refuse("%s", error.message);
    }
    if (optind != argc - 1 || !*argv[optind])
        return sb_refuse("top needs the one folder that a job records into");
    top->folder = argv[optind];
    top->request.analysis.folders = &top->folder;
    top->request.analysis.folder_count = 1;
    if (top->metrics_path && once)
        return sb_refuse("--metrics does not go with --once; use 'stallblame report -o NAME.prom'");
    if (!top->interval_ns)
        top->interval_ns = top->metrics_path ? SB_METRICS_INTERVAL_NS : DEFAULT_INTERVAL_NS;
    if (!has_last)
        top->request.analysis.last_ns = top->metrics_path ? SB_METRICS_LAST_NS : DEFAULT_LAST_NS;
    if (top->metrics_path)
        return publish(top, &error);
    return once || !sb_is_capable_terminal(stdout) ? print_once(top, &error) : follow(top, &error);
}

int sb_top_command(int argc, char **argv)
{
    struct top top = {0};
    top.request.analysis.seek_cache = &top.seek_cache;
    int exit_code = parse_and_show(argc, argv, &top);
    sb_seek_cache_free(&top.seek_cache);
    sb_result_free(top.snapshot.result);
    sb_report_request_free(&top.request);
    return exit_code;
}
