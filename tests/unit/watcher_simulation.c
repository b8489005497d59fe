#include "watcher_simulation.h"

#include "core/collector.h"
#include "core/log.h"
#include "core/threads.h"
#include "driver/driver.h"
#include "watcher/marks.h"
#include "watcher/watcher.h"

#include <linux/futex.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* What things cost on the simulated machine. */
#define CLOCK_READ_NS 25
#define QUERY_NS 1000
#define LAUNCH_NS 4000
#define THREAD_START_NS 50000
#define WAKE_LATENCY_NS 5000
#define CPU_PER_SLEEP_NS 2000
#define DEFAULT_TIMER_SLACK_NS 50000

#define START_NS SB_SECOND
#define NEVER UINT64_MAX
#define MAX_KERNELS 20000
/* After the program's end, the watcher has this long to report the last kernels. */
#define LAST_POLLS_NS (20 * SB_MS)

/* The linker sends the shim's calls of `name` to this function. */
#define FAKE(type, name, ...)                                                                      \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

static struct program program;
static struct outcome *outcome;
static uint64_t now_ns = START_NS;
static uint64_t asleep_ns;
static uint64_t timer_slack_ns = DEFAULT_TIMER_SLACK_NS;
static void *(*watcher_main)(void *);

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static void give_up(const char *why)
{
    fprintf(stderr, "watcher simulation: %s\n", why);
    _exit(1);
}

/* The program. Its calls tell the watcher what those of cuda/call_records.c do. */

static struct sb_thread thread;
static struct sb_context context;
static struct sb_stream stream = {.id = 1, .context = &context, .references = 1};
static uint64_t kernel_ends_ns[MAX_KERNELS];
static unsigned kernel_count;
static uint64_t gpu_free_ns;
static struct sb_enqueue_ticket ticket;

static void enter_launch(void);
static void (*next_step)(void) = enter_launch;
static uint64_t next_step_ns = START_NS;

static void go_on_at(uint64_t time_ns, void (*step)(void))
{
    next_step_ns = time_ns;
    next_step = step;
}

static void enter_call(bool expects_wait)
{
    sb_thread_entered(&thread, now_ns, expects_wait);
    sb_watcher_notify_call(expects_wait);
}

static void close_recording(void)
{
    sb_log_is_open = false;
    go_on_at(NEVER, NULL);
}

static void end_program(void)
{
    outcome->core_per_mille = (unsigned)(1000 - 1000 * asleep_ns / (now_ns - START_NS));
    go_on_at(now_ns + LAST_POLLS_NS, close_recording);
}

static void work_on_host(void)
{
    bool is_last = kernel_count == program.rounds * program.kernels_per_round;
    go_on_at(now_ns + program.host_work_ns, is_last ? end_program : enter_launch);
}

static void return_from_wait(void)
{
    sb_thread_left(&thread, now_ns);
    work_on_host();
}

static void enter_wait(void)
{
    enter_call(true);
    go_on_at(larger(gpu_free_ns, now_ns) + QUERY_NS, return_from_wait);
}

static void return_from_launch(void)
{
    bool is_special = program.first_kernel_ns && kernel_count % program.kernels_per_round == 0;
    uint64_t kernel_ns = is_special ? program.first_kernel_ns : program.kernel_ns;
    gpu_free_ns = kernel_ends_ns[kernel_count++] = larger(gpu_free_ns, now_ns) + kernel_ns;
    struct sb_mark *mark = sb_mark_record(&stream, CU_STREAM_LEGACY);
    if (!mark)
        give_up("a launch got no mark");
    sb_mark_publish(&stream, mark, &(struct sb_return_record){0}, ticket,
                    (struct sb_launch_verdict){0});
    sb_thread_left(&thread, now_ns);
    sb_watcher_start();
    if (kernel_count % program.kernels_per_round)
        go_on_at(now_ns + SB_US, enter_launch);
    else
        go_on_at(now_ns + SB_US, program.skips_wait ? work_on_host : enter_wait);
}

static void enter_launch(void)
{
    ticket = sb_marks_announce(&stream);
    enter_call(false);
    go_on_at(now_ns + LAUNCH_NS, return_from_launch);
}

/* The clock, and every way to sleep. */

static void move_clock(uint64_t to_ns, bool is_asleep)
{
    asleep_ns += is_asleep ? to_ns - now_ns : 0;
    now_ns = to_ns;
}

/* Returns early once `word`, if there is one, has changed. */
static void pass_time(uint64_t ns, bool is_asleep, const atomic_uint *word)
{
    uint64_t until_ns = ns == NEVER ? NEVER : now_ns + ns;
    unsigned before = word ? *word : 0;
    while (next_step && next_step_ns <= until_ns) {
        move_clock(next_step_ns, is_asleep);
        next_step();
        if (word && *word != before)
            return;
    }
    if (until_ns != NEVER)
        move_clock(until_ns, is_asleep);
}

static int sleep_for(uint64_t ns, const atomic_uint *word)
{
    outcome->sleeps++;
    pass_time(ns == NEVER ? NEVER : ns + timer_slack_ns, true, word);
    pass_time(WAKE_LATENCY_NS - CPU_PER_SLEEP_NS, true, NULL);
    pass_time(CPU_PER_SLEEP_NS, false, NULL);
    return 0;
}

static uint64_t ns_of(const struct timespec *time)
{
    return time ? (uint64_t)time->tv_sec * SB_SECOND + (uint64_t)time->tv_nsec : NEVER;
}

FAKE(int, clock_gettime, clockid_t clock, struct timespec *time)
{
    pass_time(CLOCK_READ_NS, false, NULL);
    uint64_t ns = clock == CLOCK_THREAD_CPUTIME_ID ? now_ns - START_NS - asleep_ns : now_ns;
    *time = (struct timespec){(time_t)(ns / SB_SECOND), (long)(ns % SB_SECOND)};
    return 0;
}

FAKE(int, nanosleep, const struct timespec *time)
{
    return sleep_for(ns_of(time), NULL);
}

FAKE(int, usleep, useconds_t us)
{
    return sleep_for(us * SB_US, NULL);
}

static void futex(va_list arguments)
{
    const atomic_uint *word = va_arg(arguments, atomic_uint *);
    int operation = va_arg(arguments, int);
    unsigned expected = va_arg(arguments, unsigned);
    if (operation == FUTEX_WAKE_PRIVATE)
        outcome->wake_calls += sb_log_is_open;
    else if (operation != FUTEX_WAIT_PRIVATE)
        give_up("a futex operation that the fake clock does not serve");
    else if (*word == expected)
        sleep_for(ns_of(va_arg(arguments, struct timespec *)), word);
}

FAKE(long, syscall, long number, ...)
{
    va_list arguments;
    va_start(arguments, number);
    if (number == SYS_futex)
        futex(arguments);
    else if (number == SYS_nanosleep)
        sleep_for(ns_of(va_arg(arguments, struct timespec *)), NULL);
    else if (number != SYS_gettid && number != SYS_sched_getattr)
        give_up("a system call that the fake clock does not serve");
    va_end(arguments);
    return number == SYS_sched_getattr ? -1 : 0;
}

/* The rest of the system. */

FAKE(int, prctl, int option, ...)
{
    va_list arguments;
    va_start(arguments, option);
    if (option == PR_SET_TIMERSLACK)
        timer_slack_ns = va_arg(arguments, unsigned);
    va_end(arguments);
    return 0;
}

FAKE(int, sched_getaffinity, pid_t pid, size_t bytes, cpu_set_t *cores)
{
    (void)pid;
    CPU_ZERO_S(bytes, cores);
    CPU_SET(0, cores);
    if (!program.has_one_core)
        CPU_SET(1, cores);
    return 0;
}

FAKE(int, pthread_create, pthread_t *created, const pthread_attr_t *attributes,
     void *(*run)(void *))
{
    (void)attributes;
    *created = pthread_self();
    watcher_main = run;
    return 0;
}

FAKE(int, pthread_detach, pthread_t created)
{
    (void)created;
    return 0;
}

/* The driver. An event is the time at which it will be done. */

static CUresult create_event(CUevent *event, unsigned flags)
{
    static uint64_t events[MAX_KERNELS];
    static unsigned count;
    (void)flags;
    *event = (CUevent)&events[count++];
    return CUDA_SUCCESS;
}

static CUresult record_event(CUevent event, CUstream handle)
{
    (void)handle;
    *(uint64_t *)event = gpu_free_ns;
    return CUDA_SUCCESS;
}

static CUresult query_event(CUevent event)
{
    pass_time(QUERY_NS / 2, false, NULL);
    bool is_done = now_ns >= *(uint64_t *)event;
    pass_time(QUERY_NS / 2, false, NULL);
    return is_done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult push_context(CUcontext handle)
{
    (void)handle;
    return CUDA_SUCCESS;
}

static CUresult exchange_capture_mode(CUstreamCaptureMode *mode)
{
    *mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    return CUDA_SUCCESS;
}

struct sb_driver sb_driver = {
    .event_create = create_event,
    .event_record = record_event,
    .event_query = query_event,
    .context_push = push_context,
    .exchange_capture_mode = exchange_capture_mode,
};

/* The recording, which holds each progress record against the truth. */

atomic_bool sb_log_is_open = true;
const struct sb_collector *const sb_collectors[] = {NULL};
static uint64_t total_lateness_ns;

#define CLOSE_BRACKET_NS 10000

static void note_if_timed(uint64_t bracket_ns)
{
    static bool was_close;
    static bool is_timed[MAX_KERNELS];
    unsigned place = outcome->kernels_reported % program.kernels_per_round;
    bool is_late = outcome->kernels_reported >= program.rounds / 2 * program.kernels_per_round;
    if (was_close && bracket_ns < CLOSE_BRACKET_NS && is_late && !is_timed[place]) {
        is_timed[place] = true;
        outcome->places_timed++;
    }
    was_close = bracket_ns < CLOSE_BRACKET_NS;
}

static void judge(const struct sb_progress_record *progress)
{
    outcome->kernels_reported_alone += progress->marks == 1;
    for (uint32_t i = 0; i < progress->marks; i++) {
        note_if_timed(progress->done_ns - progress->pending_ns);
        uint64_t end_ns = kernel_ends_ns[outcome->kernels_reported++];
        if (end_ns <= progress->pending_ns || end_ns > progress->done_ns) {
            outcome->ends_outside_bracket++;
            continue;
        }
        uint64_t lateness_ns = progress->done_ns - end_ns;
        total_lateness_ns += lateness_ns;
        outcome->mean_lateness_ns = total_lateness_ns / outcome->kernels_reported;
        outcome->worst_lateness_ns = larger(outcome->worst_lateness_ns, lateness_ns);
    }
    uint64_t from_ns = progress->pending_ns ? progress->pending_ns : START_NS;
    outcome->widest_bracket_ns = larger(outcome->widest_bracket_ns, progress->done_ns - from_ns);
}

void sb_log_append(enum sb_record_type type, const void *record, size_t bytes)
{
    (void)bytes;
    if (type == SB_RECORD_PROGRESS)
        judge(record);
}

void sb_log_note(enum sb_note_kind kind, uint64_t count, const char *text)
{
    (void)kind;
    (void)count;
    give_up(text ? text : "the watcher wrote a note");
}

uint32_t sb_log_define(enum sb_record_type type, void *record, size_t bytes, const void *tail,
                       size_t tail_bytes)
{
    (void)type, (void)record, (void)bytes, (void)tail, (void)tail_bytes;
    return 1;
}

uint32_t sb_log_string(const char *text)
{
    (void)text;
    return 1;
}

bool sb_log_prefault_early(void)
{
    return false;
}

void sb_log_stop_mapping(void)
{
}

void sb_stream_release(struct sb_stream *released)
{
    released->references--;
}

static void run_watcher(void)
{
    if (program.rounds * program.kernels_per_round > MAX_KERNELS)
        give_up("too many kernels");
    unsetenv("STALLBLAME_WATCHER_CPU");
    context.yields = program.yields;
    sb_thread_register(&thread);
    pass_time(THREAD_START_NS, true, NULL);
    if (!watcher_main)
        give_up("the first mark started no watcher");
    watcher_main(NULL);
    if (next_step)
        give_up("the watcher ended before the program");
}

struct outcome simulate(struct program given)
{
    program = given;
    outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = outcome == MAP_FAILED ? -1 : fork();
    if (child == 0) {
        run_watcher();
        _exit(0);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        give_up("it did not run to its end");
    struct outcome result = *outcome;
    munmap(outcome, sizeof *outcome);
    return result;
}
