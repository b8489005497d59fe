/* stallblame run */
#include "cli/commands.h"
#include "cli/common/durations.h"
#include "cli/common/flags.h"
#include "cli/common/input.h"
#include "cli/common/messages.h"
#include "cli/common/output.h"
#include "cli/common/preload.h"
#include "cli/common/report_flags.h"
#include "cli/common/saved_report.h"
#include "cli/run/folder.h"
#include "cli/run/given_command.h"
#include "cli/run/metrics_file.h"
#include "cli/run/metrics_process.h"
#include "cli/run/supervisor.h"
#include "live/hang_alarm.h"
#include "live/packer.h"
#include "live/retention_process.h"
#include "live/snapshot.h"
#include "recording/budget.h"
#include "recording/format.h"
#include "recording/reader/jobs.h"
#include "support/clock.h"
#include "support/files/paths.h"
#include "support/typed.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FLAG_CUPTI = SB_FLAG_FIRST_FREE,
    FLAG_MAX_SIZE,
    FLAG_METRICS,
    FLAG_HANG_AFTER
};

static const struct option flags[] = {
    {"output", required_argument, NULL, 'o'},
    {"cupti", no_argument, NULL, FLAG_CUPTI},
    {"max-size", required_argument, NULL, FLAG_MAX_SIZE},
    {"hang-after", required_argument, NULL, FLAG_HANG_AFTER},
    {"metrics", required_argument, NULL, FLAG_METRICS},
    {"help", no_argument, NULL, 'h'},
    SB_REPORT_FLAGS,
    {0},
};

struct run {
    char **command;
    const char *requested_folder;
    const char *metrics_path;
    uint64_t hang_after_ns;
    struct sb_ending ending;
    struct sb_run_folder folder;
    struct sb_report_request request;
};

static void print_help(void)
{
    printf(
        "Usage: stallblame run [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
        "\n"
        "Records PROGRAM and its children, then reports on standard error, even after a crash.\n"
        "Exits as PROGRAM did, or with 128+N if signal N ended it.\n"
        "\n"
        "  -o, --output DIR  record into DIR; the default is ./stallblame-DATE-TIME\n"
        "  --cupti           also record CUPTI's times: kernels inside graphs, and exact gaps\n"
        "  --max-size SIZE   disk for each process (1GB); past it, old detail goes and totals "
        "stay\n"
        "  --hang-after SECONDS\n"
        "                    when a call has waited so long, say on what, and when the GPU has\n"
        "                    had no work for so long, say where the program is; PROGRAM runs on\n"
        "  --metrics FILE    keep FILE, named NAME.prom, fresh for Prometheus while PROGRAM runs\n"
        "\n"
        "%s\n"
        "Examples:\n"
        "  stallblame run -- ./nbody 10000\n"
        "  stallblame run -o rec --cupti --range step -- python train.py\n"
        "  stallblame run -- torchrun --nproc-per-node 2 train.py\n",
        sb_report_flags_help);
}

/* -1 unless a launcher started several copies of this very command. */
static int32_t rank_among_several(void)
{
    static const struct {
        const char *rank;
        const char *size;
    } launchers[] = {
        {"RANK", "WORLD_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"PMIX_RANK", "PMIX_SIZE"},
        /* Not SLURM_NTASKS: a batch script has that too, and runs once. */
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    };
    for (size_t i = 0; i < SB_LENGTH(launchers); i++) {
        const char *rank = getenv(launchers[i].rank);
        const char *size = getenv(launchers[i].size);
        if (rank && size && atoi(rank) >= 0 && atoi(size) > 1)
            return atoi(rank);
    }
    return -1;
}

static int open_folder(struct run *run, int32_t rank, struct sb_error *error)
{
    int status = sb_run_folder_open(run->requested_folder, rank, &run->folder, error);
    if (status == 0) {
        char *absolute = sb_absolute_path(run->folder.path);
        setenv("STALLBLAME_OUTPUT", absolute, 1);
        free(absolute);
    }
    return status;
}

/* A job has one folder and one report, which the shim sees to if nothing supervises it. */
static int become_rank(struct run *run, int32_t rank)
{
    struct sb_error error;
    if (run->requested_folder && open_folder(run, rank, &error) < 0)
        return sb_refuse("%s", error.message);
    if (rank == 0)
        sb_say("each rank started its own 'run', so it acts as stallblame-exec: rank 0 reports "
               "at exit, without report options, --metrics or --hang-after");
    execvp(run->command[0], run->command);
    sb_fail_to_start(run->command[0], errno, &error);
    return sb_refuse("%s", error.message);
}

static void announce(struct sb_result *result, void *data)
{
    const struct run *run = data;
    sb_tell_ending(&run->ending, result);
    sb_announce_report(result, run->request.report, run->folder.path);
}

static void report(struct run *run)
{
    struct sb_folder listing = {0};
    struct sb_result *result = NULL;
    struct sb_error error;
    int status = sb_folder_list(run->folder.path, &listing, &error);
    if (status == 0 && listing.processes.count == 0)
        status = sb_fail(&error, ENODATA, "nothing was recorded: " SB_WHY_NOTHING_IS_RECORDED);
    sb_folder_free(&listing);
    if (status == 0)
        status = sb_analyse_folders(&run->folder.path, 1, &run->request.analysis, &result, &error);
    if (status < 0) {
        sb_tell_ending(&run->ending, NULL);
        sb_say("%s", error.message);
        return;
    }
    announce(result, run);
    sb_result_free(result);
}

/* In a child, so that the exit code stays the program's whatever befalls the report. */
static void finish_apart(struct run *run, bool was_announced)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (!was_announced)
            report(run);
        sb_pack_remaining_segments(run->folder.path);
        _exit(0);
    }
    int status = 0;
    bool has_finished = child > 0 && waitpid(child, &status, 0) == child && status == 0;
    if (has_finished || was_announced)
        return;
    char *word = sb_shell_word(run->folder.path);
    sb_say("the report could not be finished; the recording is whole, so try: stallblame report %s",
           word);
    free(word);
}

static bool is_max_size(const char *text)
{
    return sb_parse_max_size(text, &(uint64_t){0});
}

static int explain_max_size(const char *name, const char *text, struct sb_error *error)
{
    if (sb_take_number(&(const char *){text}, &(double){0}) == SB_READ_AMBIGUOUS)
        return sb_explain_comma(name, text, error);
    return sb_fail(error, EINVAL, "%s needs " SB_SIZE_ADVICE ", not '%s'", name, text);
}

/* The shim could only ignore a bad one, and say so when the program has ended. */
static int read_variables(uint64_t *max_bytes, struct sb_error *error)
{
    if (!sb_max_size_setting(max_bytes))
        return explain_max_size(SB_MAX_SIZE_VARIABLE, getenv(SB_MAX_SIZE_VARIABLE), error);
    if (!sb_read_switch("STALLBLAME_CUPTI", &(bool){false}))
        return sb_fail(error, EINVAL, "STALLBLAME_CUPTI needs " SB_SWITCH_ADVICE ", not '%s'",
                       getenv("STALLBLAME_CUPTI"));
    return 0;
}

/* As stallblame-exec does. */
static void name_job(void)
{
    char *name = sb_format("%d-%llu", getpid(), (unsigned long long)sb_clock_now_ns());
    char *here = sb_absolute_path(".");
    char *folder = sb_format("%s/stallblame-%s", here, name);
    setenv(SB_JOB_VARIABLE, name, 0);
    setenv("STALLBLAME_DEFAULT_OUTPUT", folder, 0);
    free(folder);
    free(here);
    free(name);
}

static int record(struct run *run)
{
    struct sb_error error;
    uint64_t max_bytes = 0;
    if (read_variables(&max_bytes, &error) < 0)
        return sb_refuse("%s", error.message);
    char *shim = NULL;
    if (sb_find_shim(&shim, &error) < 0)
        return sb_refuse("%s", error.message);
    sb_set_preload(shim);
    free(shim);
    name_job();

    int32_t rank = rank_among_several();
    sb_pass_command_on(run->command, rank >= 0);
    if (rank >= 0)
        return become_rank(run, rank);
    if (open_folder(run, rank, &error) < 0)
        return sb_refuse("%s", error.message);
    if (run->metrics_path &&
        (sb_metrics_file_check(run->metrics_path, &error) < 0 ||
         sb_metrics_file_update(run->metrics_path, &(struct sb_snapshot){0}, &error) < 0))
        return sb_refuse("%s", error.message);
    setenv("STALLBLAME_REPORT", "0", 1);
    run->request.analysis.job = SB_ALL_JOBS; /* the folder has no earlier one */
    struct sb_retention_task task = {
        .folder = run->folder.path,
        .max_bytes = max_bytes,
        .wanted = &run->request.analysis,
        .blocked_signals = sb_signals_for_program(),
        .announce = announce,
        .data = run,
        .data_bytes = sizeof *run,
    };
    pid_t metrics =
        sb_metrics_process_start(run->metrics_path, run->folder.path, &run->request.analysis);
    pid_t alarm = sb_hang_alarm_start(&(struct sb_hang_alarm_task){
        .folder = run->folder.path,
        .after_ns = run->hang_after_ns,
        .symbols = run->request.analysis.symbols,
        .colour = sb_wants_colour(stderr),
        .say = sb_say,
    });
    struct sb_retention_process retention = sb_retention_process_start(&task);
    int exit_code = sb_supervise(run->command, run->folder.path, &run->ending, &error);
    sb_hang_alarm_stop(alarm);
    sb_metrics_process_stop(metrics);
    bool announced = sb_retention_process_finish(&retention, &task);
    if (exit_code < 0)
        return sb_refuse("%s", error.message);
    finish_apart(run, announced);
    return exit_code;
}

static int take_max_size(const char *text, struct sb_error *error)
{
    if (!is_max_size(text))
        return explain_max_size("--max-size", text, error);
    setenv(SB_MAX_SIZE_VARIABLE, text, 1);
    return 0;
}

static int parse_and_record(int argc, char **argv, struct run *run)
{
    struct sb_error error;
    /* The '+' leaves the program's own options to it. */
    for (int flag; (flag = sb_next_flag(argc, argv, "+:o:h", flags)) != -1;) {
        int status = 0;
        if (flag == 'h') {
            print_help();
            return SB_EXIT_DONE;
        }
        if (flag == 'o')
            run->requested_folder = optarg;
        else if (flag == FLAG_CUPTI)
            setenv("STALLBLAME_CUPTI", "1", 1);
        else if (flag == FLAG_MAX_SIZE)
            status = take_max_size(sb_whole_value(argv, is_max_size), &error);
        else if (flag == FLAG_METRICS)
            run->metrics_path = optarg;
        else if (flag == FLAG_HANG_AFTER)
            status = sb_parse_seconds("--hang-after", sb_whole_value(argv, sb_is_seconds),
                                      &run->hang_after_ns, &error);
        else
            status = sb_take_report_flag(&run->request, flag, argv, &error);
        if (status < 0)
            return sb_refuse("%s", error.message);
    }
    if (optind == argc)
        return sb_refuse("run needs a program: stallblame run -- PROGRAM [ARGUMENT...]");
    if (run->requested_folder && !*run->requested_folder)
        return sb_refuse("-o needs a folder");
    run->command = argv + optind;
    return record(run);
}

int sb_run_command(int argc, char **argv)
{
    struct run run = {0};
    int exit_code = parse_and_record(argc, argv, &run);
    sb_run_folder_close(&run.folder);
    sb_report_request_free(&run.request);
    sb_share_interruption(&run.ending);
    return exit_code;
}
