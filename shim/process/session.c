#include "process/session.h"

#include "core/call_clock.h"
#include "core/collector.h"
#include "core/threads.h"
#include "driver/driver.h"
#include "loader/dl_error.h"
#include "loader/installation.h"
#include "loader/module_list.h"
#include "process/ancestors.h"
#include "process/command_line.h"
#include "process/exit_report.h"
#include "process/job.h"
#include "process/reporter.h"
#include "process/retention.h"
#include "process/seccomp.h"
#include "process/signals.h"
#include "recording/budget.h"
#include "support/typed.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

atomic_bool sb_session_is_ready;

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool starting;
static uint64_t start_ns;
static char start_folder[PATH_MAX];
static char folder[PATH_MAX];
static char prefix[PATH_MAX];
static pid_t recorded_pid;
static int32_t rank;

/* Of the thread that is in exec, under the log's lock. */
static struct hook_state {
    bool in_hook;
    uint64_t call_number;
} before_exec;

/* The child has our memory but not the watcher, and cannot use the parent's CUDA. One forked
 * before the first CUDA call is a process like any other. */
static void in_forked_child(void)
{
    start_ns = sb_now_ns();
    sb_main_thread_note();
    sb_reporter_take_new_pid();
    if (starting) {
        sb_log_is_open = false;
        sb_session_is_ready = true;
    }
    SB_NOTIFY_COLLECTORS(forked);
}

/* Another library's constructor may call CUDA before ours has run, so both ways lead here. */
static void note_start(void)
{
    start_ns = sb_now_ns();
    if (!getcwd(start_folder, sizeof start_folder))
        strcpy(start_folder, ".");
    sb_main_thread_note();
    sb_module_list_prepare();
    sb_installation_locate();
    sb_seccomp_note_load();
    if (sb_reporter_prepare())
        sb_keep_stderr_for_report();
    pthread_atfork(NULL, NULL, in_forked_child);
}

__attribute__((constructor)) static void on_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, note_start);
    errno = saved_errno;
}

static int make_folder(void)
{
    char default_name[NAME_MAX];
    const char *name = getenv("STALLBLAME_OUTPUT");
    char fixed[PATH_MAX];
    if (sb_job_fixed_folder(environ, fixed)) {
        name = fixed;
    } else if (!name || !*name) {
        sb_job_folder_name(default_name);
        name = default_name;
    }
    int length = name[0] == '/' ? snprintf(folder, sizeof folder, "%s", name)
                                : snprintf(folder, sizeof folder, "%s/%s", start_folder, name);
    if (length >= (int)sizeof folder)
        return -ENAMETOOLONG;
    for (char *slash = folder; (slash = strchr(slash + 1, '/')) && slash[1];) {
        *slash = '\0';
        mkdir(folder, 0777);
        *slash = '/';
    }
    return mkdir(folder, 0700) == 0 || errno == EEXIST ? 0 : -errno;
}

/* exec keeps the pid, and pids repeat across containers, so the name has a random part. */
static int open_log(const char *host)
{
    uint32_t random_part = 0;
    if (getrandom(&random_part, sizeof random_part, GRND_NONBLOCK) != sizeof random_part)
        random_part = (uint32_t)sb_now_ns();
    int length =
        snprintf(prefix, sizeof prefix, "%s/%s-%d-%08x", folder, host, getpid(), random_part);
    if (length >= (int)sizeof prefix)
        return -ENAMETOOLONG;
    for (char *slash; (slash = strchr(prefix + strlen(folder) + 1, '/'));)
        *slash = '_';
    return sb_log_open(prefix);
}

static uint32_t process_flags(const struct utsname *system)
{
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    cpu_set_t cores;
    uint32_t flags = 0;
    if (blocking && strtol(blocking, NULL, 10) != 0)
        flags |= SB_PROCESS_LAUNCH_BLOCKING;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1 &&
        !getenv("STALLBLAME_WATCHER_CPU"))
        flags |= SB_PROCESS_ONE_CORE;
    if (strcasestr(system->release, "microsoft"))
        flags |= SB_PROCESS_WSL;
    for (const struct sb_collector *const *each = sb_collectors; *each; each++)
        flags |= (*each)->process_flags ? (*each)->process_flags() : 0;
    return flags;
}

static void record_process(const struct utsname *system)
{
    struct sb_rank place = sb_job_rank();
    rank = place.rank;
    recorded_pid = getpid();
    struct sb_process_record process = {
        .pid = (uint32_t)recorded_pid,
        .start_ns = start_ns,
        .start_unix_ns = sb_clock_ns(CLOCK_REALTIME) - (sb_now_ns() - start_ns),
        .parent_pid = (uint32_t)getppid(),
        .rank = place.rank,
        .world_size = place.world_size,
        .command_id = sb_job_command_id(),
        .launchers_id = sb_job_launchers_id(),
        .flags = process_flags(system),
        .host_string = sb_log_string(system->nodename),
    };
    sb_command_line_record(start_folder, &process);
    sb_log_append(SB_RECORD_PROCESS, &process, sizeof process);
}

/* A store into a segment that was truncated, or that a copy-on-write file system has no room for,
 * raises SIGBUS. That then stops only the recording. */
static bool survive_bus_error(const siginfo_t *fault)
{
    return sb_log_survive_fault(fault->si_addr);
}

static bool begin_recording(void)
{
    struct utsname system = {0};
    uname(&system);
    int status = make_folder();
    sb_catch_fault(SIGBUS, survive_bus_error);
    if (!status)
        status = open_log(system.nodename);
    if (status)
        sb_say("cannot record into %s: %s; the program runs on unrecorded", folder,
               strerror(-status));
    else
        record_process(&system);
    return !status;
}

static void note_bad_settings(void)
{
    if (!sb_max_size_setting(&(uint64_t){0}))
        sb_log_note(SB_NOTE_BAD_SETTING, 0, SB_MAX_SIZE_VARIABLE " is not " SB_SIZE_ADVICE);
    if (!sb_read_switch("STALLBLAME_REPORT", &(bool){false}))
        sb_log_note(SB_NOTE_BAD_SETTING, 0, "STALLBLAME_REPORT is not " SB_SWITCH_ADVICE);
}

/* What the exit handlers would have had written. */
static void flush_collectors(void)
{
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    sb_this_thread.may_hold_lock = sb_thread_was_interrupted(&sb_this_thread);
    SB_NOTIFY_COLLECTORS(flush);
    sb_this_thread.may_hold_lock = false;
    pthread_setcancelstate(cancel_state, NULL);
}

static void end_recording(void)
{
    flush_collectors();
    sb_log_close();
}

/* A pool of workers ends its idle ones with SIGTERM, which is a normal end for their recordings. */
static void end_if_idle_worker(const siginfo_t *info)
{
    /* Reading /proc would act on a pending cancellation, and the process would live on. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (sb_session_is_ours() && info->si_code == SI_USER &&
        sb_is_ancestor_in_program(info->si_pid) && !sb_threads_summarise(sb_now_ns()).in_call)
        end_recording();
}

static void end_at_quick_exit(void)
{
    sb_session_end_at_exit(true);
}

/* A rank that its launcher ends is not done. */
static void prepare_for_exit(void)
{
    at_quick_exit(end_at_quick_exit);
    if (sb_job_rank().world_size <= 1 && sb_root_process() != getpid())
        sb_catch_termination(end_if_idle_worker);
    if (sb_report_is_wanted(rank))
        sb_reporter_appoint(folder);
}

/* The caller may hold the loader's lock, as a constructor does, so no thread calls the loader while
 * it holds ours. */
SB_SELDOM bool sb_session_start(void)
{
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    char *unread = sb_dl_error_take();
    on_load();
    sb_driver_attach();
    sb_call_clock_prepare();
    SB_NOTIFY_COLLECTORS(prepare);

    starting = true;
    pthread_mutex_lock(&start_lock);
    bool is_first = !sb_session_is_ready && begin_recording();
    sb_session_is_ready = true;
    pthread_mutex_unlock(&start_lock);

    if (is_first) {
        note_bad_settings();
        prepare_for_exit();
        sb_retention_prepare(folder, prefix);
        SB_NOTIFY_COLLECTORS(start);
    }
    sb_dl_error_put_back(unread);
    pthread_setcancelstate(cancel_state, NULL);
    return sb_log_is_open;
}

bool sb_session_is_ours(void)
{
    return recorded_pid && recorded_pid == getpid();
}

static struct hook_state swap_hook_state(struct hook_state next)
{
    struct hook_state before = {sb_this_thread.in_hook, sb_this_thread.call_number};
    atomic_signal_fence(memory_order_seq_cst);
    sb_this_thread.in_hook = next.in_hook;
    sb_this_thread.call_number = next.call_number;
    atomic_signal_fence(memory_order_seq_cst);
    return before;
}

bool sb_session_end_for_exec(void)
{
    if (!sb_session_is_ours())
        return false;
    flush_collectors();
    struct hook_state before = swap_hook_state((struct hook_state){.in_hook = true});
    bool has_ended = sb_log_end_for_now();
    if (has_ended)
        before_exec = before;
    else
        swap_hook_state(before);
    return has_ended;
}

void sb_session_go_on(void)
{
    struct hook_state before = before_exec;
    sb_log_go_on();
    swap_hook_state(before);
}

/* libc flushes after a destructor, which is never if an impatient user ends a long report. */
static void report_if_due(bool has_ended, bool flushes)
{
    bool is_own_due = has_ended && sb_report_is_wanted(rank) && !sb_reporter_is_another();
    pid_t descendant = 0;
    const char *descendants = sb_reporter_claim_report(&descendant);
    if (flushes && (is_own_due || descendants) && ftrylockfile(stdout) == 0) {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        fflush_unlocked(stdout);
        funlockfile(stdout);
    }
    if (has_ended)
        sb_retention_await_totals();
    if (is_own_due)
        sb_report_at_exit(folder, recorded_pid);
    if (descendants && !(is_own_due && strcmp(descendants, folder) == 0))
        sb_report_at_exit(descendants, descendant);
}

SB_SELDOM void sb_session_end_at_exit(bool is_done)
{
    bool has_ended = is_done && sb_session_is_ours();
    if (has_ended)
        end_recording();
    report_if_due(has_ended, false);
}

/* Runs after the program's own exit handlers, when the driver may be gone: no CUDA call here. */
__attribute__((destructor)) static void on_unload(void)
{
    bool is_ours = sb_session_is_ours();
    if (is_ours) {
        SB_NOTIFY_COLLECTORS(stop);
        sb_log_close();
    }
    report_if_due(is_ours, true);
}
