#include "live/hang_alarm.h"

#include "analysis/verdict/verdict.h"
#include "live/open_calls.h"
#include "live/snapshot.h"
#include "recording/reader/recorders.h"
#include "report/live.h"
#include "result/phrases.h"
#include "support/clock.h"
#include "support/units.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uthash.h>

#define LOOKS_PER_LIMIT 10
#define SHORTEST_REST_NS (50 * SB_MS)
#define LONGEST_REST_NS (2 * SB_SECOND)
#define SHORTEST_SILENCE_NS (300 * SB_MS) /* before that, the samples do not yet show a stay */
#define ALARM_LINES 60

struct followed {
    char *prefix;
    struct sb_open_calls calls;
    uint64_t examined_ns; /* the active_ns of the last silence that was looked into */
    UT_hash_handle hh;
};

struct alarm {
    const struct sb_hang_alarm_task *task;
    struct sb_analysis_options options;
    struct followed *processes;
    struct sb_segment buffer;
    SB_LIST(uint64_t) overdue_since_ns; /* of the calls that have just become so */
    bool has_new_silence;
    /* An idle server comes back to the same line after each request, so a line is told once. */
    struct sb_index told_places;
    struct sb_string_pool places;
};

static struct followed *follow(struct alarm *alarm, const char *prefix)
{
    struct followed *process = NULL;
    HASH_FIND_STR(alarm->processes, prefix, process);
    if (!process) {
        process = sb_allocate(sizeof *process);
        process->prefix = sb_duplicate(prefix);
        HASH_ADD_KEYPTR(hh, alarm->processes, process->prefix, strlen(prefix), process);
    }
    return process;
}

static void look_at(struct alarm *alarm, const struct sb_process_files *files)
{
    struct followed *process = follow(alarm, files->prefix);
    struct sb_open_calls *calls = &process->calls;
    calls->has_ended = calls->has_ended || sb_recorder_is_gone(files);
    if (calls->has_ended)
        return;
    uint64_t now_ns = sb_recorder_local_pid(files) ? sb_clock_now_ns() : 0;
    sb_open_calls_update(calls, files, &alarm->buffer);
    if (calls->stopped_early)
        alarm->task->say(
            "the recording %s stopped early, so --hang-after no longer covers that process",
            basename(files->prefix));
    SB_EACH (call, calls->list) {
        uint64_t for_ns = sb_minus_or_zero(sb_max(now_ns, calls->latest_ns), call->entry_ns);
        if (calls->has_ended || call->is_told || for_ns < alarm->task->after_ns)
            continue;
        call->is_told = true;
        *SB_APPEND(alarm->overdue_since_ns) = call->entry_ns;
    }
    uint64_t silent_ns = sb_minus_or_zero(sb_max(now_ns, calls->latest_ns), calls->active_ns);
    if (!calls->has_ended && calls->active_ns > process->examined_ns &&
        silent_ns >= sb_max(alarm->task->after_ns, SHORTEST_SILENCE_NS)) {
        process->examined_ns = calls->active_ns;
        alarm->has_new_silence = true;
    }
}

/* An open call may have returned meanwhile, or be a polling loop that is no wait. */
static void keep_overdue(const struct alarm *alarm, struct sb_result *result)
{
    size_t kept = 0;
    SB_EACH (waiting, result->waiting) {
        bool is_overdue = false;
        SB_EACH (since_ns, alarm->overdue_since_ns)
            is_overdue |= waiting->since_ns == *since_ns;
        if (is_overdue)
            result->waiting.items[kept++] = *waiting;
    }
    result->waiting.count = kept;
    kept = 0;
    SB_EACH (away, result->away)
        if (away->for_ns >= alarm->task->after_ns)
            result->away.items[kept++] = *away;
    result->away.count = kept;
    sb_decide_verdict(result);
}

/* Returns whether a thread stands outside CUDA at a line that is news. */
static bool note_places(struct alarm *alarm, const struct sb_result *result)
{
    bool is_news = false;
    SB_EACH (away, result->away) {
        const struct sb_key *place = SB_KEY(SB_WORD(sb_at(&alarm->places, away->site)));
        is_news |= !sb_index_find(&alarm->told_places, place, &(size_t){0});
        sb_index_of(&alarm->told_places, place, 0);
    }
    return is_news;
}

static void sound(struct alarm *alarm)
{
    struct sb_snapshot snapshot;
    struct sb_error error;
    struct sb_figure limit = sb_duration(alarm->task->after_ns);
    if (sb_take_snapshot(&alarm->options, SB_SNAPSHOT_RUNNING, &snapshot, &error) < 0 &&
        alarm->overdue_since_ns.count)
        alarm->task->say("a call has lasted over %s, but: %s", limit.text, error.message);
    struct sb_result *result = snapshot.result;
    if (result)
        keep_overdue(alarm, result);
    if (snapshot.live_count && result && (note_places(alarm, result) || result->waiting.count)) {
        if (result->waiting.count)
            alarm->task->say("a wait has lasted over %s. The program is left running.", limit.text);
        else
            alarm->task->say("the GPU has had no work for over %s. The program is left running, "
                             "and this is said once for each line.",
                             limit.text);
        struct sb_live_options options = {.lines = ALARM_LINES, .colour = alarm->task->colour};
        sb_report_live(result, &options, stderr);
        fputc('\n', stderr);
    }
    sb_result_free(result);
}

static _Noreturn void keep_watch(struct alarm *alarm)
{
    /* Each answer goes out in one piece, between the program's own lines. */
    static char whole_answer[1 << 16];
    setvbuf(stderr, whole_answer, _IOFBF, sizeof whole_answer);
    uint64_t rest_ns =
        sb_clamp(alarm->task->after_ns / LOOKS_PER_LIMIT, SHORTEST_REST_NS, LONGEST_REST_NS);
    for (;;) {
        struct sb_folder folder = {0};
        struct sb_error ignored;
        sb_folder_list(alarm->task->folder, &folder, &ignored);
        alarm->overdue_since_ns.count = 0;
        alarm->has_new_silence = false;
        SB_EACH (files, folder.processes)
            look_at(alarm, files);
        sb_folder_free(&folder);
        uint64_t began_ns = sb_clock_now_ns();
        if (alarm->overdue_since_ns.count || alarm->has_new_silence)
            sound(alarm);
        fflush(stderr);
        poll(NULL, 0, sb_ms_until(began_ns + sb_period_after_work(began_ns, rest_ns)));
    }
}

pid_t sb_hang_alarm_start(const struct sb_hang_alarm_task *task)
{
    pid_t parent = getpid();
    pid_t child = task->after_ns ? fork() : -1;
    if (child == 0) {
        /* A scheduler's warning to the whole job, or a Ctrl-C that the program survives, must
         * not end it. */
        sigset_t all;
        sigfillset(&all);
        sigdelset(&all, SIGTSTP);
        sigprocmask(SIG_BLOCK, &all, NULL);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
            _exit(0);
        static struct sb_seek_cache seek_cache;
        /* Only open calls matter, and any interval that reaches the present has them all. */
        struct sb_analysis_options options = {
            .symbols = task->symbols,
            .folders = &task->folder,
            .folder_count = 1,
            .last_ns = SB_SECOND,
            .seek_cache = &seek_cache,
        };
        keep_watch(&(struct alarm){.task = task, .options = options});
    }
    if (child < 0 && task->after_ns)
        task->say("--hang-after is ignored: cannot fork: %s", strerror(errno));
    return child < 0 ? 0 : child;
}

void sb_hang_alarm_stop(pid_t alarm)
{
    if (alarm > 0 && kill(alarm, SIGKILL) == 0)
        waitpid(alarm, NULL, 0);
}
