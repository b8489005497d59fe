/* CUPTI as the second source of GPU times. On any trouble, marks carry on alone. */
#include "core/collector.h"
#include "core/log.h"
#include "core/threads.h"
#include "cuda/hooks/hooks.h"
#include "cupti/library.h"
#include "cupti/records.h"
#include "driver/driver.h"
#include "loader/dl_error.h"
#include "support/typed.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* CUPTI delivers a buffer by itself only once it is full. */
#define FLUSH_EVERY_NS (250 * SB_MS)
#define FLUSHES_AFTER_NEW_WORK 8
#define FLUSH_TIMEOUT_NS (2 * SB_SECOND)

#define MAX_CALLBACK_ID 2048

enum state {
    UNTRIED,
    STARTING,
    ACTIVE,
    ENDED,
    CLAIMED_BY_ANOTHER,
};

static _Atomic enum state state;
static atomic_bool flushing;
static atomic_uint flushes_asked;
static atomic_uint flushes_served;
static void *subscriber;

static const enum sb_cupti_kind kinds[] = {SB_CUPTI_KIND_KERNEL, SB_CUPTI_KIND_COPY,
                                           SB_CUPTI_KIND_MEMSET, SB_CUPTI_KIND_PEER_COPY};

static bool is_requested(void)
{
    bool is_on = false;
    sb_read_switch("STALLBLAME_CUPTI", &is_on);
    return is_on;
}

static void pause_for(uint64_t ns)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)ns}, NULL);
}

/* A buffer stays with CUPTI until all its work has ended, so flushing goes on while
 * threads wait. */
static void *flush_now_and_then(void *unused)
{
    sb_this_thread.in_hook = true;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    SB_DRIVER(exchange_capture_mode, &mode);
    for (unsigned flushes_due = 0; state == ACTIVE && sb_log_is_open;) {
        syscall(SYS_futex, &flushes_asked, FUTEX_WAIT_PRIVATE, (unsigned)flushes_served,
                &(struct timespec){.tv_nsec = FLUSH_EVERY_NS}, NULL, 0);
        unsigned asked = flushes_asked;
        if (atomic_exchange(&sb_cupti_has_new_work, false) || asked != flushes_served ||
            sb_threads_summarise(sb_now_ns()).in_call)
            flushes_due = FLUSHES_AFTER_NEW_WORK;
        flushing = true;
        if (flushes_due && state == ACTIVE) {
            flushes_due--;
            sb_cupti.flush(0);
        }
        flushing = false;
        flushes_served = asked;
    }
    return unused;
}

/* Our own thread fetches the finished records, so a signal handler may call this. */
static void await_flush(void)
{
    if (sb_this_thread.may_hold_lock)
        return;
    unsigned asked = ++flushes_asked;
    syscall(SYS_futex, &flushes_asked, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    uint64_t deadline_ns = sb_now_ns() + FLUSH_TIMEOUT_NS;
    while (state == ACTIVE && sb_log_is_open && (int)(flushes_served - asked) < 0 &&
           sb_now_ns() < deadline_ns)
        pause_for(100 * SB_US);
}

/* Returns false if it was not active. A forked child must make no CUPTI call. */
static bool end_with_last_flush(void)
{
    enum state expected = ACTIVE;
    if (!sb_log_is_open || !atomic_compare_exchange_strong(&state, &expected, ENDED))
        return false;
    for (uint64_t since_ns = sb_now_ns(); flushing && sb_now_ns() - since_ns < FLUSH_TIMEOUT_NS;)
        pause_for(100 * SB_US);
    sb_cupti.flush(SB_CUPTI_FLUSH_FORCED);
    return true;
}

/* Registered after cuInit, so it runs before the driver shuts down. */
static void flush_at_exit(void)
{
    /* A signal handler has called exit, and the thread may hold the log's lock. */
    if (sb_this_thread.in_hook)
        return;
    sb_this_thread.in_hook = true;
    end_with_last_flush();
    sb_this_thread.in_hook = false;
}

static void let_go(void)
{
    for (size_t i = 0; i < SB_LENGTH(kinds); i++)
        sb_cupti.disable(kinds[i]);
    sb_cupti.disable(SB_CUPTI_KIND_MANAGED);
    sb_cupti.unsubscribe(subscriber);
}

/* Another profiler is about to use CUPTI, which serves only one. We leave it as we found it, or do
 * not start at all. */
static void release_to_other_profiler(const char *function)
{
    (void)function;
    enum state expected = UNTRIED;
    if (atomic_compare_exchange_strong(&state, &expected, CLAIMED_BY_ANOTHER))
        return;
    bool was_in_hook = sb_this_thread.in_hook;
    sb_this_thread.in_hook = true;
    if (end_with_last_flush()) {
        let_go();
        sb_cupti.flush(SB_CUPTI_FLUSH_FORCED);
        sb_log_note(SB_NOTE_CUPTI_TAKEN, 0, NULL);
    }
    sb_this_thread.in_hook = was_in_hook;
}

static bool enqueues(const char *symbol)
{
    enum sb_variant variant = 0;
    const struct sb_hook *hook = sb_hook_exported_as(symbol, &variant);
    return hook && sb_action_enqueues(hook->action);
}

/* Only these calls, since a callback on every query would slow the watcher. */
static void ask_for_enqueuing_calls(void)
{
    for (uint32_t id = 1; id < MAX_CALLBACK_ID; id++) {
        const char *symbol = NULL;
        if (sb_cupti.callback_name(SB_CUPTI_DOMAIN_DRIVER, id, &symbol) == SB_CUPTI_SUCCESS &&
            symbol && enqueues(symbol))
            sb_cupti.enable_callback(1, subscriber, SB_CUPTI_DOMAIN_DRIVER, id);
    }
}

/* Not every GPU and kernel driver reports migration, so a failure here is no trouble. */
static void ask_for_migrations(void)
{
    struct sb_cupti_counter counters[] = {
        {SB_CUPTI_SCOPE_ALL_DEVICES, SB_CUPTI_COUNTER_TO_GPU, .enable = 1},
        {SB_CUPTI_SCOPE_ALL_DEVICES, SB_CUPTI_COUNTER_TO_HOST, .enable = 1},
    };
    if (sb_cupti.configure_counters(counters, SB_LENGTH(counters)) == SB_CUPTI_SUCCESS)
        sb_cupti.enable(SB_CUPTI_KIND_MANAGED);
}

static const char *words_for(int result)
{
    const char *text = NULL;
    if (result == SB_CUPTI_MULTIPLE_SUBSCRIBERS)
        return "another profiler or a debugger has it";
    return sb_cupti.result_text(result, &text) == SB_CUPTI_SUCCESS ? text : "it reported an error";
}

/* Returns NULL, or why not. Subscribing comes first, as it alone fails if CUPTI is in use. */
static const char *activate(uint32_t *version)
{
    const char *problem = sb_cupti_load(version);
    if (problem || !sb_cupti_records_prepare())
        return problem ? problem : "there was no memory";
    int result = sb_cupti.subscribe(&subscriber, sb_cupti_on_driver_call, NULL);
    if (result != SB_CUPTI_SUCCESS)
        return words_for(result);
    ask_for_enqueuing_calls();
    result = sb_cupti.register_buffers(sb_cupti_on_buffer_request, sb_cupti_on_buffer_done);
    for (size_t i = 0; result == SB_CUPTI_SUCCESS && i < SB_LENGTH(kinds); i++)
        result = sb_cupti.enable(kinds[i]);
    if (result != SB_CUPTI_SUCCESS) {
        let_go();
        return words_for(result);
    }
    ask_for_migrations();
    return NULL;
}

static void start_if_requested(void)
{
    enum state expected = UNTRIED;
    if (state == ACTIVE || state == ENDED || !is_requested())
        return;
    if (!atomic_compare_exchange_strong(&state, &expected, STARTING)) {
        if (expected == CLAIMED_BY_ANOTHER && atomic_exchange(&state, ENDED) == expected)
            sb_log_note(SB_NOTE_CUPTI_TAKEN, 0, NULL);
        return;
    }
    uint32_t version = 0;
    char *unread = sb_dl_error_take();
    const char *problem = activate(&version);
    sb_dl_error_put_back(unread);
    sb_log_note(problem ? SB_NOTE_CUPTI_UNAVAILABLE : SB_NOTE_CUPTI_ACTIVE, version, problem);
    state = problem ? ENDED : ACTIVE;
    if (problem)
        return;
    atexit(flush_at_exit);
    sb_start_own_thread(flush_now_and_then, "sb-cupti-flush");
}

static uint32_t process_flags(void)
{
    return is_requested() ? SB_PROCESS_CUPTI_REQUESTED : 0;
}

static void note_bad_setting(void)
{
    if (!sb_read_switch("STALLBLAME_CUPTI", &(bool){false}))
        sb_log_note(SB_NOTE_BAD_SETTING, 0, "STALLBLAME_CUPTI is not " SB_SWITCH_ADVICE);
}

static const char *const contested_functions[] = {"cuptiSubscribe", "cuptiSubscribe_v2",
                                                  "cuptiActivityRegisterCallbacks", NULL};

const struct sb_collector sb_cupti_collector = {
    .process_flags = process_flags,
    .start = note_bad_setting,
    .driver_started = start_if_requested,
    .flush = await_flush,
    .stop = flush_at_exit,
    .contested_functions = contested_functions,
    .release = release_to_other_profiler,
};
