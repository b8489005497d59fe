/* The thread that samples the program's threads while the GPU may be waiting for them. It is not
 * the watcher, whose polls would be late by the length of a sample. */
#include "core/collector.h"
#include "core/log.h"
#include "core/parts.h"
#include "recording/sampling_ways.h"
#include "sampler/descriptors.h"
#include "sampler/intervals.h"
#include "sampler/look.h"
#include "sampler/python_threads.h"
#include "sampler/running_stack.h"
#include "sampler/sandbox.h"
#include "sampler/task_files.h"
#include "support/typed.h"
#include "watcher/watcher.h"

/* With work pending, a thread that has made no call for this long may be waiting for it. */
#define QUIET_NS (2 * SB_MS)
#define BUSY_INTERVAL_NS (2 * SB_MS)

/* A shorter sleep is not worth the watcher's time to end. */
#define WAKEABLE_NS (3 * SB_MS)

/* A thread counts as running if it used this fraction of the time between two samples. */
#define RUNNING_SHARE 20

/* About a tenth of a second. */
#define SLEEPS_FOR_PASS 1500

#define MAIN_THREAD (SB_THREAD_SLOTS - 1)

static atomic_bool is_ready;
static atomic_bool is_started;
static atomic_bool is_stopping;
static uint64_t start_ns;

static _Thread_local bool holds_for_fork;

/* By slot. The last slot is shared and so never sampled; a main thread with none has its place. */
static struct sb_sampled_thread threads[SB_THREAD_SLOTS];

struct pass {
    enum sb_backlog backlog;
    bool has_checked_sandbox;
    bool has_seen_main;
    uint64_t changed_ns;
    struct sb_sampling_facts facts;
};

static void check_sandbox(struct pass *pass)
{
    if (!pass->has_checked_sandbox)
        sb_sandbox_check();
    pass->has_checked_sandbox = true;
}

static void follow(struct sb_sampled_thread *thread, struct sb_thread_view view)
{
    if (thread->view.tid != view.tid) {
        if (thread->view.tid)
            sb_task_files_close((pid_t)thread->view.tid);
        if (thread->view.tid && sb_sandbox_ways())
            sb_running_stacks_close((pid_t)thread->view.tid);
        *thread = (struct sb_sampled_thread){0};
    }
    thread->view = view;
}

static bool is_due(struct sb_sampled_thread *thread, uint32_t flags, struct pass *pass)
{
    const struct sb_host_sample_record *latest = &thread->latest;
    uint64_t now_ns = pass->facts.now_ns;
    uint64_t cpu_ns = 0;
    if (!sb_thread_cpu_ns(thread->view.tid, &cpu_ns))
        return false;
    uint64_t passed_ns = now_ns - latest->at_ns;
    pass->facts.threads_run |= cpu_ns - latest->cpu_ns > passed_ns / RUNNING_SHARE;
    if (!sb_cpu_stood_still(latest->cpu_ns, cpu_ns) || !(latest->flags & SB_SAMPLE_BLOCKED))
        thread->changed_ns = now_ns;
    if (flags != (latest->flags & SB_SAMPLE_GPU_BUSY) && thread->changed_ns + SB_SECOND > now_ns)
        return true;
    return passed_ns >= sb_still_thread_interval_ns(now_ns - thread->changed_ns) &&
           (!flags || passed_ns >= BUSY_INTERVAL_NS);
}

static void visit(struct sb_sampled_thread *thread, struct pass *pass)
{
    const struct sb_thread_view *view = &thread->view;
    uint64_t now_ns = pass->facts.now_ns;
    bool feeds = view->uses_streams || view->is_main;
    if (feeds && view->active_ns > pass->changed_ns)
        pass->changed_ns = view->active_ns;
    bool is_quiet = !view->in_call && view->active_ns + QUIET_NS < now_ns;
    uint32_t flags = is_quiet && pass->backlog != SB_BACKLOG_NONE ? SB_SAMPLE_GPU_BUSY : 0;
    if ((!flags && (!feeds || pass->backlog == SB_BACKLOG_LONG)) || !is_due(thread, flags, pass))
        return;
    check_sandbox(pass);
    if (flags && !view->is_main &&
        !(thread->python_state = sb_python_thread_state(view->handle, thread->python_state))) {
        /* Having looked, it need not look again at once. */
        thread->latest =
            (struct sb_host_sample_record){.at_ns = now_ns, .flags = flags | SB_SAMPLE_BLOCKED};
        sb_thread_cpu_ns(view->tid, &thread->latest.cpu_ns);
        return;
    }
    if (!sb_look_at(thread, flags, now_ns - start_ns))
        return;
    sb_log_append(SB_RECORD_HOST_SAMPLE, &thread->latest, sizeof thread->latest);
    pass->facts.samples++;
}

static void visit_all(struct pass *pass)
{
    unsigned used = sb_thread_slots_used();
    for (unsigned slot = 0; slot < used && slot < MAIN_THREAD; slot++) {
        follow(&threads[slot], sb_thread_view(slot, pass->facts.now_ns));
        pass->has_seen_main |= threads[slot].view.is_main;
        if (threads[slot].view.tid)
            visit(&threads[slot], pass);
    }
    follow(&threads[MAIN_THREAD],
           pass->has_seen_main ? (struct sb_thread_view){0} : sb_main_thread_view());
    if (threads[MAIN_THREAD].view.tid)
        visit(&threads[MAIN_THREAD], pass);
}

static bool has_threads(void)
{
    return sb_threads_remain() || sb_main_thread_lives();
}

static void sleep_for(struct sb_pause pause, unsigned news)
{
    uint64_t sure_ns = pause.ns - pause.least_ns < WAKEABLE_NS ? pause.ns : pause.least_ns;
    if (sure_ns)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = (long)sure_ns}, NULL);
    if (sure_ns < pause.ns)
        sb_watcher_await_news(news, pause.ns - sure_ns);
}

static void sample(bool shares_core)
{
    struct sb_sampling_history history = {0};
    uint64_t changed_ns = sb_now_ns();
    unsigned last_news = 0;
    while (sb_load_relaxed(&sb_log_is_open) && has_threads()) {
        while (sb_is_off(SB_PART_SAMPLES) && !is_stopping)
            sleep_for((struct sb_pause){.ns = BUSY_INTERVAL_NS}, 0);
        unsigned news = sb_watcher_news();
        struct pass pass = {
            .backlog = sb_watcher_backlog(),
            .changed_ns = changed_ns,
            .facts = {.now_ns = sb_now_ns(), .shares_core = shares_core},
        };
        sb_spin_lock(&sb_pass_lock);
        bool stops = is_stopping;
        if (!stops)
            visit_all(&pass);
        sb_spin_unlock(&sb_pass_lock);
        if (stops)
            return;
        uint64_t now_ns = pass.facts.now_ns;
        changed_ns = pass.changed_ns;
        if (news != last_news && changed_ns + SB_MS < now_ns)
            changed_ns = now_ns - SB_MS;
        last_news = news;
        pass.facts.steady_ns = now_ns > changed_ns ? now_ns - changed_ns : 0;
        pass.facts.own_cpu_ns = sb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        sleep_for(sb_is_off(SB_PART_LONG_SAMPLING_PAUSES)
                      ? (struct sb_pause){.ns = BUSY_INTERVAL_NS}
                      : sb_next_sampling_pause(&history, &pass.facts),
                  news);
    }
}

static void forget_all(void)
{
    for (size_t slot = 0; slot < SB_THREAD_SLOTS; slot++)
        follow(&threads[slot], (struct sb_thread_view){0});
    sb_task_files_close(0);
}

/* A process lives until its last thread has ended, so the sampler ends with the last that it could
 * sample. A later thread's first call starts another. */
static void *run(void *unused)
{
    sb_this_thread.in_hook = true;
    bool shares_core = sb_watcher_place_thread();
    sb_spin_lock(&sb_pass_lock);
    sb_sandbox_allow_ways();
    sb_spin_unlock(&sb_pass_lock);
    if (sb_sandbox_ways() & SB_WAY_PROC)
        sb_descriptors_make_room();
    do {
        sample(shares_core);
        if (is_stopping)
            break;
        sb_spin_lock(&sb_pass_lock);
        forget_all();
        sb_spin_unlock(&sb_pass_lock);
        is_started = false;
    } while (sb_log_is_open && has_threads() && !atomic_exchange(&is_started, true));
    return unused;
}

static void start_thread(void)
{
    if (is_ready && !is_started && !atomic_exchange(&is_started, true))
        sb_start_own_thread(run, "stallblame-host");
}

static bool is_wanted(void)
{
    bool is_on = true;
    sb_read_switch(SB_SAMPLE_VARIABLE, &is_on);
    return is_on;
}

static uint32_t process_flags(void)
{
    return is_wanted() ? SB_PROCESS_SAMPLED : 0;
}

/* Bounded, since the sampler may be waiting for a lock that the forking thread holds. */
static void before_fork(void)
{
    holds_for_fork = is_ready && sb_spin_lock_within(&sb_pass_lock, SLEEPS_FOR_PASS);
}

static void after_fork(void)
{
    if (holds_for_fork)
        sb_spin_unlock(&sb_pass_lock);
}

static void in_forked_child(void)
{
    if (atomic_exchange(&is_ready, false) && holds_for_fork) {
        sb_task_files_close(0);
        if (sb_sandbox_ways())
            sb_running_stacks_close_in_child();
    }
}

static void start(void)
{
    if (!sb_read_switch(SB_SAMPLE_VARIABLE, &(bool){false}))
        sb_log_note(SB_NOTE_BAD_SETTING, 0, SB_SAMPLE_VARIABLE " is not " SB_SWITCH_ADVICE);
    if (!is_wanted())
        return;
    start_ns = sb_now_ns();
    sb_sandbox_try_ways();
    sb_python_threads_attach();
    pthread_atfork(before_fork, after_fork, NULL);
    is_ready = true;
}

static void stop(void)
{
    is_stopping = true;
    if (is_ready && sb_spin_lock_within(&sb_pass_lock, SLEEPS_FOR_PASS))
        sb_spin_unlock(&sb_pass_lock);
}

const struct sb_collector sb_sampler_collector = {
    .process_flags = process_flags,
    .start = start,
    .thread_started = start_thread,
    .forked = in_forked_child,
    .stop = stop,
};
