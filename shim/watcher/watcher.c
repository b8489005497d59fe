#include "watcher/watcher.h"

#include "core/collector.h"
#include "core/log.h"
#include "core/parts.h"
#include "core/threads.h"
#include "driver/driver.h"
#include "support/typed.h"
#include "watcher/marks.h"
#include "watcher/poll_policy.h"
#include "watcher/polls.h"
#include "watcher/short_launches.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HEARTBEAT_NS (50 * SB_MS)
#define PASS_TIMEOUT_NS SB_SECOND
/* The watcher may be waiting for a lock that the waiting thread will never release. */
#define INTERRUPTED_TIMEOUT_NS (50 * SB_MS)
#define SHORT_SLICE_NS (500 * SB_US)

/* Longer than readying the log's next pages takes. */
#define SPARE_INTERVAL_NS (200 * SB_US)

/* The shortest sleep in which launches may go unmarked. */
#define SLOW_POLL_NS (250 * SB_US)

/* Reading the thread's own CPU time is a system call. */
#define CPU_READING_NS (200 * SB_US)

static atomic_bool started;
static atomic_bool running;
static atomic_bool stopping;
static atomic_bool never_spin;
static _Thread_local bool shares_core;

/* The watcher sleeps on `alarm`, so changing it ends a sleep, or keeps one from beginning. */
static atomic_uint alarm_count;
static _Atomic enum sb_waking waking;
static atomic_bool woken_for_wait;

static _Atomic enum sb_backlog backlog;
static atomic_uint news_count;
static atomic_bool news_is_awaited;

static atomic_uint passes_asked;
static atomic_uint passes_served;

static void futex_wait(atomic_uint *word, unsigned expected, uint64_t ns)
{
    struct timespec timeout = {(time_t)(ns / SB_SECOND), (long)(ns % SB_SECOND)};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected,
            ns == SB_SLEEP_UNTIL_WOKEN ? NULL : &timeout, NULL, 0);
}

static void futex_wake(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* Ends its sleep, whatever kind that is. */
SB_SELDOM static void wake_watcher(void)
{
    alarm_count++;
    futex_wake(&alarm_count);
}

void sb_watcher_notify_call(bool expects_wait)
{
    if (SB_LIKELY(waking < (expects_wait ? SB_WAKE_FOR_WAITS : SB_WAKE_FOR_ANY)) ||
        atomic_exchange(&waking, SB_WAKE_FOR_NONE) == SB_WAKE_FOR_NONE)
        return;
    sb_store_relaxed(&woken_for_wait, expects_wait);
    wake_watcher();
}

void sb_watcher_never_spin(void)
{
    sb_store_relaxed(&never_spin, true);
}

/* Since Linux 6.12 a thread with a short slice runs as soon as it wakes; otherwise a spinning
 * waiter keeps the core for milliseconds. Older kernels ignore the request. */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.slice_ns = SHORT_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* On a single core, spinning would take its time from the very thread that waits. */
static void choose_core(void)
{
    cpu_set_t cores;
    const char *chosen = getenv("STALLBLAME_WATCHER_CPU");
    if (chosen && *(chosen = sb_skip_blanks(chosen))) {
        char *end = NULL;
        long core = strtol(chosen, &end, 10);
        CPU_ZERO(&cores);
        if (end > chosen && !*sb_skip_blanks(end) && core >= 0 && core < CPU_SETSIZE)
            CPU_SET(core, &cores);
        if (sched_setaffinity(0, sizeof cores, &cores) == 0)
            return;
        static atomic_bool is_noted;
        if (!atomic_exchange(&is_noted, true))
            sb_log_note(SB_NOTE_BAD_SETTING, 0, "STALLBLAME_WATCHER_CPU names no usable CPU");
    }
    shares_core = sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1;
}

bool sb_watcher_place_thread(void)
{
    /* By default a sleep may run 50 us over, which is longer than most of ours. */
    prctl(PR_SET_TIMERSLACK, 1);
    ask_for_short_slices();
    choose_core();
    return shares_core;
}

enum sb_backlog sb_watcher_backlog(void)
{
    return backlog;
}

unsigned sb_watcher_news(void)
{
    return news_count;
}

void sb_watcher_await_news(unsigned news, uint64_t ns)
{
    news_is_awaited = true;
    futex_wait(&news_count, news, ns);
    news_is_awaited = false;
}

static void tell_news(struct sb_poll_outcome outcome)
{
    enum sb_backlog found = outcome.lags      ? SB_BACKLOG_LONG
                            : outcome.pending ? SB_BACKLOG_SHORT
                                              : SB_BACKLOG_NONE;
    if (found == sb_load_relaxed(&backlog) && !outcome.completed)
        return;
    backlog = found;
    news_count++;
    if (news_is_awaited && atomic_exchange(&news_is_awaited, false))
        futex_wake(&news_count);
}

static void sleep_between_polls(struct sb_poll_interval interval, unsigned alarm,
                                const struct sb_poll_policy_input *seen)
{
    if (interval.waking) {
        /* Either a call that began meanwhile sees this, or the second look sees the call. */
        waking = interval.waking;
        struct sb_thread_summary threads = sb_threads_summarise(seen->now_ns);
        bool has_new_call =
            threads.last_active_ns != seen->last_active_ns && !seen->stalled_since_ns;
        if (interval.waking == SB_WAKE_FOR_WAITS
                ? has_new_call && threads.expects_wait
                : has_new_call || (!seen->pending && sb_marks_are_watched()))
            interval.ns = 0;
    }
    if (interval.ns)
        futex_wait(&alarm_count, alarm, interval.ns);
    /* Each sleep runs over, and the poll must come when it was announced. */
    for (uint64_t repeat = 1, now_ns = 0; repeat <= interval.repeats; repeat++) {
        uint64_t until_ns = seen->now_ns + (repeat + 1) * interval.ns;
        if (sb_threads_summarise(now_ns = sb_now_ns()).stalled_since_ns)
            break;
        if (now_ns < until_ns)
            futex_wait(&alarm_count, alarm, until_ns - now_ns);
    }
    if (interval.waking)
        waking = SB_WAKE_FOR_NONE;
}

/* A program whose threads all end by pthread_exit lives until its last thread has, ours included.
 * So with no work and no thread to watch, the watcher ends, and the next mark starts another. */
static bool try_to_end(void)
{
    running = false;
    passes_served = passes_asked;
    futex_wake(&passes_served);
    started = false;
    /* A call that came meanwhile either saw that, or is seen here. */
    if (!sb_threads_remain() && !sb_marks_have_arrived())
        return true;
    if (atomic_exchange(&started, true))
        return true;
    running = true;
    return false;
}

static void announce_next_poll(struct sb_poll_interval interval,
                               const struct sb_poll_policy_input *seen)
{
    bool is_slow = !seen->stalled_since_ns && interval.ns != SB_SLEEP_UNTIL_WOKEN &&
                   interval.ns >= SLOW_POLL_NS;
    sb_expect_poll_at(is_slow ? seen->now_ns + interval.ns * (1 + interval.repeats) : 0,
                      seen->shares_marks);
}

struct cpu_reading {
    uint64_t at_ns;
    uint64_t cpu_ns;
};

static uint64_t recent_cpu_ns(struct cpu_reading *last, uint64_t now_ns)
{
    if (now_ns - last->at_ns >= CPU_READING_NS)
        *last = (struct cpu_reading){now_ns, sb_clock_ns(CLOCK_THREAD_CPUTIME_ID)};
    return last->cpu_ns;
}

/* Returns true if it ended for lack of work, after which another watcher may be at work. */
static bool watch(void)
{
    struct sb_poll_policy policy = {0};
    struct cpu_reading cpu = {0};
    uint64_t heartbeat_ns = sb_now_ns();
    while (!stopping && sb_load_relaxed(&sb_log_is_open)) {
        unsigned alarm = alarm_count;
        unsigned asked = passes_asked;
        struct sb_poll_outcome outcome = sb_marks_poll(asked != sb_load_relaxed(&passes_served));
        tell_news(outcome);
        if (asked != sb_load_relaxed(&passes_served)) {
            passes_served = asked;
            futex_wake(&passes_served);
        }

        if (!outcome.pending && !sb_threads_remain() && try_to_end())
            return true;

        uint64_t now_ns = sb_now_ns();
        struct sb_thread_summary threads = sb_threads_summarise(now_ns);
        if (now_ns - heartbeat_ns >= HEARTBEAT_NS && (outcome.pending || threads.in_call)) {
            struct sb_heartbeat_record heartbeat = {.now_ns = heartbeat_ns = now_ns};
            sb_log_append(SB_RECORD_HEARTBEAT, &heartbeat, sizeof heartbeat);
        }
        bool must_yield = outcome.yields || sb_load_relaxed(&never_spin);
        struct sb_poll_policy_input seen = {
            .now_ns = now_ns,
            .own_cpu_ns = recent_cpu_ns(&cpu, now_ns),
            .last_active_ns = threads.last_active_ns,
            .stalled_since_ns = threads.stalled_since_ns,
            .unstalled_active_ns = threads.unstalled_active_ns,
            .in_call = threads.in_call,
            .expects_wait = threads.expects_wait,
            .expected_stall = threads.expected_stall,
            .was_woken =
                sb_load_relaxed(&woken_for_wait) && atomic_exchange(&woken_for_wait, false),
            .completed = outcome.completed,
            .pending = outcome.pending,
            .shares_marks = outcome.shares_marks,
            .shares_core = shares_core,
            .may_spin = !must_yield && !shares_core,
            .may_spin_briefly = !must_yield && shares_core,
        };
        struct sb_poll_interval interval = sb_poll_policy_next(&policy, &seen);
        announce_next_poll(interval, &seen);
        bool has_spare_time = interval.ns >= SPARE_INTERVAL_NS &&
                              (seen.completed || sb_is_off(SB_PART_MARKS)) &&
                              !seen.stalled_since_ns && !shares_core;
        /* That work takes the sleep's place, so that the next poll is not late. */
        if (!has_spare_time || !sb_log_prefault_early())
            sleep_between_polls(interval, alarm, &seen);
    }
    return false;
}

static void *run(void *unused)
{
    sb_this_thread.in_hook = true;
    sb_watcher_place_thread();
    /* In the default mode, any query would invalidate another thread's graph capture. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (SB_DRIVER(exchange_capture_mode, &mode) != CUDA_SUCCESS)
        sb_log_note(SB_NOTE_NO_WATCHER, 0, "the driver refused it the relaxed capture mode");
    else if (watch())
        return unused;
    running = false;
    passes_served++;
    futex_wake(&passes_served);
    return unused;
}

/* Also returns when the watcher has ended, which is all that `asked` can mean while stopping. */
static void wait_for_watcher(unsigned asked, bool until_ended)
{
    wake_watcher();
    uint64_t deadline_ns =
        sb_now_ns() + (sb_this_thread.may_hold_lock ? INTERRUPTED_TIMEOUT_NS : PASS_TIMEOUT_NS);
    for (uint64_t now_ns; (now_ns = sb_now_ns()) < deadline_ns;) {
        unsigned served = passes_served;
        if (!running || (!until_ended && (int)(served - asked) >= 0))
            return;
        futex_wait(&passes_served, served, deadline_ns - now_ns);
    }
}

void sb_watcher_await_pass(void)
{
    if (running)
        wait_for_watcher(++passes_asked, false);
}

/* Registered after CUDA has started, so it runs before the runtime and the driver shut down. A
 * forked child has no watcher, and its recording is closed. */
static void stop_at_exit(void)
{
    if (!sb_log_is_open || stopping)
        return;
    sb_this_thread.may_hold_lock = sb_thread_was_interrupted(&sb_this_thread);
    sb_watcher_await_pass();
    stopping = true;
    wait_for_watcher(0, true);
}

SB_SELDOM static void start_thread(void)
{
    static atomic_bool stops_at_exit;
    running = true;
    int error = sb_start_own_thread(run, "stallblame");
    if (error) {
        running = false;
        sb_log_note(SB_NOTE_NO_WATCHER, 0, strerror(error));
    } else if (!atomic_exchange(&stops_at_exit, true)) {
        atexit(stop_at_exit);
    }
}

void sb_watcher_start(void)
{
    if (SB_LIKELY(started) || atomic_exchange(&started, true))
        sb_watcher_notify_call(false);
    else
        start_thread();
}

/* A watcher with no thread left to watch must end, or the process would not. */
static void wake_if_last_thread(void)
{
    if (!sb_threads_remain())
        wake_watcher();
}

const struct sb_collector sb_marks_collector = {
    .start = sb_short_launches_start,
    .thread_exited = wake_if_last_thread,
    .flush = sb_watcher_await_pass,
    .stop = stop_at_exit,
};
