/* stallblame gather, and gather-host, which the launcher runs on each host. That gets gather's own
 * arguments as one word of hex digits, which no launcher's shell can spoil. */
#include "cli/commands.h"
#include "cli/common/durations.h"
#include "cli/common/flags.h"
#include "cli/common/formats.h"
#include "cli/common/messages.h"
#include "cli/common/report_flags.h"
#include "cli/gather/launcher.h"
#include "cli/run/given_command.h"
#include "live/hosts.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FLAG_FORMAT = SB_FLAG_FIRST_FREE,
    FLAG_TIMEOUT,
};

static const struct option flags[] = {
    {"format", required_argument, NULL, FLAG_FORMAT},
    {"output", required_argument, NULL, 'o'},
    {"timeout", required_argument, NULL, FLAG_TIMEOUT},
    {"help", no_argument, NULL, 'h'},
    SB_REPORT_FLAGS,
    {0},
};

struct gathering {
    struct sb_report_request request;
    const struct sb_format *format;
    const char *output;
    uint64_t timeout_ns;
    bool wants_help;
};

typedef SB_LIST(char *) word_list;

static void print_help(void)
{
    printf("Usage: stallblame gather [OPTION...] DIR... -- LAUNCHER [ARGUMENT...]\n"
           "\n"
           "Reports on a job whose hosts recorded to their own disks. It may still be running.\n"
           "LAUNCHER must run the command that is added to it on each host, where that analyses\n"
           "the host's ranks. Ctrl-C reports on the hosts that have answered.\n"
           "\n"
           "  --format FORMAT   text (the default), json, html or openmetrics\n"
           "  --timeout SECONDS stop the launcher after so long, and report on the rest\n"
           "  -o, --output FILE write to FILE; without --format, its suffix picks the format\n"
           "\n"
           "%s\n"
           "Examples:\n"
           "  stallblame gather /tmp/rec -- srun --ntasks-per-node=1\n"
           "  stallblame gather /tmp/rec -- srun --jobid=1234 --overlap --ntasks-per-node=1\n"
           "  stallblame gather -o report.html /tmp/rec -- mpirun --map-by ppr:1:node\n",
           sb_report_flags_help);
}

static int take_flag(struct gathering *gathering, int flag, char **argv, struct sb_error *error)
{
    if (flag == 'h')
        gathering->wants_help = true;
    else if (flag == 'o')
        gathering->output = strcmp(optarg, "-") == 0 ? NULL : optarg;
    else if (flag == FLAG_FORMAT)
        return sb_find_format(optarg, &gathering->format, error);
    else if (flag == FLAG_TIMEOUT)
        return sb_parse_seconds("--timeout", sb_whole_value(argv, sb_is_seconds),
                                &gathering->timeout_ns, error);
    else
        return sb_take_report_flag(&gathering->request, flag, argv, error);
    return 0;
}

static int parse(int argc, char **argv, struct gathering *gathering, struct sb_error *error)
{
    int status = 0;
    for (int flag; status == 0 && (flag = sb_next_flag(argc, argv, ":o:h", flags)) != -1;)
        status = take_flag(gathering, flag, argv, error);
    if (status < 0 || gathering->wants_help)
        return status;
    if (optind == argc)
        return sb_fail(error, EINVAL, "gather needs the folder that each host recorded into");
    struct sb_analysis_options *options = &gathering->request.analysis;
    options->folders = argv + optind;
    options->folder_count = (size_t)(argc - optind);
    if (!gathering->format)
        gathering->format = sb_format_for_file(gathering->output);
    if (!gathering->format->writer)
        return sb_fail(error, EINVAL,
                       "%s needs the single calls, which stay on their hosts; run 'stallblame "
                       "report' on one of them",
                       gathering->format->name);
    sb_ask_for_format(gathering->format, options);
    return 0;
}

static char *join_as_hex(int count, char *const *words)
{
    char *hex = NULL;
    size_t bytes = 0;
    FILE *memory = sb_open_memory(&hex, &bytes);
    for (int i = 0; i < count; i++)
        for (size_t at = 0; at <= strlen(words[i]); at++)
            fprintf(memory, "%02x", (unsigned char)words[i][at]);
    sb_close_memory(memory);
    return hex;
}

/* In place. The list is ended by NULL. */
static word_list split_hex(char *hex)
{
    word_list words = {0};
    char *word = hex, *out = hex;
    for (const char *in = hex; in[0] && in[1]; in += 2) {
        *out = (char)strtoul((char[]){in[0], in[1], '\0'}, NULL, 16);
        if (*out++)
            continue;
        *SB_APPEND(words) = word;
        word = out;
    }
    *SB_APPEND(words) = NULL;
    return words;
}

static void take_answers(struct sb_answers *answers, struct sb_partials *partials)
{
    SB_EACH (answer, answers->list) {
        const char *host = answer->host ? answer->host : "?";
        if (!answer->is_whole)
            sb_note_failed_host(partials, host, "it did not finish its answer");
        else if (!sb_partials_load(partials, answer->bytes.items, answer->bytes.count))
            sb_note_failed_host(partials, host, "its answer is damaged");
        free(answer->bytes.items);
        answer->bytes = (sb_bytes){0};
    }
}

static int ask_hosts(const struct gathering *gathering, char **launcher, char *request,
                     struct sb_partials *partials, struct sb_error *error)
{
    char *own_path = realpath("/proc/self/exe", NULL);
    if (!own_path)
        return sb_fail(error, errno, "cannot find where stallblame is: %s", strerror(errno));
    word_list command = {0};
    for (char **word = launcher; *word; word++)
        *SB_APPEND(command) = *word;
    *SB_APPEND(command) = own_path;
    *SB_APPEND(command) = "gather-host";
    *SB_APPEND(command) = request;
    *SB_APPEND(command) = NULL;
    struct sb_answers answers = {0};
    struct sb_launch_outcome outcome = {0};
    int status = sb_run_launcher(command.items, gathering->timeout_ns, &answers, &outcome, error);
    take_answers(&answers, partials);
    if (outcome.was_stopped)
        sb_partials_add_warning(partials, "failed-launcher",
                                "%s was stopped before all hosts had answered.",
                                sb_shown_word(*launcher).text);
    else if (outcome.exit_code)
        sb_partials_add_warning(partials, "failed-launcher",
                                "%s ended with code %d, so hosts may be missing.",
                                sb_shown_word(*launcher).text, outcome.exit_code);
    sb_answers_free(&answers);
    free((void *)command.items);
    free(own_path);
    return status;
}

static int gather(struct gathering *gathering, char **launcher, char *request,
                  struct sb_error *error)
{
    if (!*launcher)
        return sb_fail(
            error, EINVAL,
            "gather needs a launcher: stallblame gather DIR -- srun --ntasks-per-node=1");
    int status = sb_check_output_path(gathering->output, error);
    if (status < 0)
        return status;
    struct sb_analysis *analysis = sb_analysis_open(&gathering->request.analysis);
    status = ask_hosts(gathering, launcher, request, &analysis->partials, error);
    if (status < 0) {
        sb_analysis_close(analysis);
        return status;
    }
    signal(SIGXFSZ, SIG_IGN); /* so that a size limit is an error that can be cleaned up after */
    struct sb_result *result = NULL;
    status = sb_finish_gathering(analysis, &result, error);
    if (status == 0)
        status = sb_write_report(gathering->format->writer, result, gathering->request.report,
                                 gathering->output, error);
    sb_result_free(result);
    return status;
}

int sb_gather_command(int argc, char **argv)
{
    int own_count = 1;
    while (own_count < argc && strcmp(argv[own_count], "--") != 0)
        own_count++;
    char **launcher = argv + own_count + (own_count < argc);
    argv[own_count] = NULL;
    char *request = join_as_hex(own_count, argv);
    struct gathering gathering = {0};
    struct sb_error error;
    int status = parse(own_count, argv, &gathering, &error);
    if (status == 0 && gathering.wants_help)
        print_help();
    else if (status == 0)
        status = gather(&gathering, launcher, request, &error);
    sb_report_request_free(&gathering.request);
    free(request);
    return status < 0 ? sb_refuse("%s", error.message) : SB_EXIT_DONE;
}

/* It succeeds whatever it finds, or the launcher would end the other hosts. */
int sb_gather_host_command(int argc, char **argv)
{
    word_list words = split_hex(argc == 2 ? argv[1] : "");
    if (words.count < 2) {
        free((void *)words.items);
        return sb_refuse("gather-host is for 'stallblame gather' to run");
    }
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct sb_line_sender sender = sb_lines_begin(STDOUT_FILENO, host);
    struct gathering gathering = {0};
    struct sb_error error;
    sb_bytes answer = {0};
    signal(SIGXFSZ, SIG_IGN);
    if (parse((int)words.count - 1, words.items, &gathering, &error) == 0) {
        sb_read_this_host(&gathering.request.analysis, host, &answer);
    } else {
        struct sb_partials partials = {0};
        sb_note_failed_host(&partials, host, error.message);
        sb_partials_save(&partials, &answer);
        sb_partials_free(&partials);
    }
    sb_lines_end(&sender, &answer);
    free(answer.items);
    sb_report_request_free(&gathering.request);
    free((void *)words.items);
    return SB_EXIT_DONE;
}
