#include "core/threads.h"

#include "core/collector.h"
#include "core/log.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Longer than a small copy takes by itself; and than a launch does among busy threads, which close
 * polling would slow further. */
#define STALLED_AFTER_NS (20 * SB_US)
#define UNEXPECTEDLY_STALLED_AFTER_NS (200 * SB_US)

/* A polling loop that has not asked for this long is asleep or has given up. */
#define LOOP_LAPSES_NS (20 * SB_MS)

_Thread_local struct sb_thread sb_this_thread;

static struct sb_thread_slot slots[SB_THREAD_SLOTS];
static atomic_uint slots_used;
static atomic_uint live_count;
static pthread_key_t exit_key;
static bool has_exit_key;
static pid_t exit_key_pid;

static struct {
    _Atomic uint32_t tid;
    _Atomic uint32_t id;
    _Atomic uintptr_t handle; /* 0 once it has ended */
    char name[16];
} main_thread;

static void on_thread_exit(void *value)
{
    struct sb_thread *thread = value;
    if (!sb_log_is_open && exit_key_pid != getpid())
        return; /* a forked child, whose copies of our locks may be held */
    bool in_hook = thread->in_hook;
    thread->in_hook = true; /* a signal handler must not take the locks that are taken here */
    live_count--;
    SB_NOTIFY_COLLECTORS(thread_exited);
    sb_store_relaxed(&thread->slot->in_call_since_ns, 0);
    sb_store_relaxed(&thread->slot->uses_streams, false);
    atomic_store(&thread->slot->identity, 0);
    atomic_store(&thread->slot->taken, false);
    /* A later destructor that calls CUDA registers the thread again, and so brings us back. */
    thread->slot = NULL;
    thread->in_hook = in_hook;
}

bool sb_threads_remain(void)
{
    return live_count;
}

static void create_exit_key(void)
{
    exit_key_pid = getpid();
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

static struct sb_thread_slot *take_slot(void)
{
    unsigned index = 0;
    while (index < SB_THREAD_SLOTS - 1 && atomic_exchange(&slots[index].taken, true))
        index++;
    unsigned used = slots_used;
    while (used <= index && !atomic_compare_exchange_weak(&slots_used, &used, index + 1))
        continue;
    return &slots[index];
}

static bool blocks_bus_errors(void)
{
    sigset_t blocked;
    return pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && sigismember(&blocked, SIGBUS);
}

static uint32_t define_as(uint32_t tid, const char *name)
{
    bool is_main = tid == main_thread.tid;
    if (is_main && main_thread.id)
        return main_thread.id;
    struct sb_thread_record record = {.tid = tid, .name_string = sb_log_string(name)};
    uint32_t id = sb_log_define(SB_RECORD_THREAD, &record, sizeof record, NULL, 0);
    /* The main thread and the sampler may both get here, and must agree. */
    uint32_t first_id = 0;
    return !is_main || atomic_compare_exchange_strong(&main_thread.id, &first_id, id) ? id
                                                                                      : first_id;
}

static uint32_t define(void)
{
    if (blocks_bus_errors())
        sb_log_stop_mapping();
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return define_as((uint32_t)syscall(SYS_gettid), name);
}

bool sb_thread_identify(struct sb_thread *thread)
{
    return thread->id || (thread->id = define());
}

bool sb_thread_register(struct sb_thread *thread)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!sb_thread_identify(thread))
        return false;
    thread->own_errno = &errno;
    thread->slot = take_slot();
    sb_store_relaxed(&thread->slot->handle, (uintptr_t)pthread_self());
    atomic_store(&thread->slot->identity,
                 (uint64_t)thread->id << 32 | (uint32_t)syscall(SYS_gettid));
    live_count++;
    pthread_once(&once, create_exit_key);
    if (has_exit_key)
        pthread_setspecific(exit_key, thread);
    return true;
}

static bool has_lapsed(struct sb_thread_slot *slot, uint64_t active_ns, uint64_t now_ns)
{
    return sb_load_relaxed(&slot->polling) && active_ns + LOOP_LAPSES_NS < now_ns;
}

unsigned sb_thread_slots_used(void)
{
    return slots_used;
}

struct sb_thread_view sb_thread_view(unsigned index, uint64_t now_ns)
{
    struct sb_thread_slot *slot = &slots[index];
    uint64_t identity = slot->identity;
    struct sb_thread_view view = {
        .id = (uint32_t)(identity >> 32),
        .tid = (uint32_t)identity,
        .handle = slot->handle,
        .active_ns = slot->active_ns,
        .uses_streams = slot->uses_streams,
        .is_main = (uint32_t)identity == main_thread.tid,
    };
    view.in_call = slot->in_call_since_ns && !has_lapsed(slot, view.active_ns, now_ns);
    return identity && slot->identity == identity ? view : (struct sb_thread_view){0};
}

static void on_main_thread_exit(void *unused)
{
    (void)unused;
    main_thread.handle = 0;
}

void sb_main_thread_note(void)
{
    static pthread_key_t key;
    static bool has_key;
    pid_t pid = getpid();
    if (syscall(SYS_gettid) != pid)
        return;
    has_key = has_key || pthread_key_create(&key, on_main_thread_exit) == 0;
    prctl(PR_GET_NAME, main_thread.name);
    main_thread.tid = (uint32_t)pid;
    if (has_key && pthread_setspecific(key, &main_thread) == 0)
        main_thread.handle = (uintptr_t)pthread_self();
}

bool sb_main_thread_lives(void)
{
    return main_thread.handle;
}

struct sb_thread_view sb_main_thread_view(void)
{
    uintptr_t handle = main_thread.handle;
    uint32_t id = handle ? define_as(main_thread.tid, main_thread.name) : 0;
    if (!id)
        return (struct sb_thread_view){0};
    return (struct sb_thread_view){
        .id = id, .tid = main_thread.tid, .handle = handle, .is_main = true};
}

struct sb_thread_summary sb_threads_summarise(uint64_t now_ns)
{
    struct sb_thread_summary summary = {0};
    for (struct sb_thread_slot *slot = slots, *end = slots + slots_used; slot < end; slot++) {
        uint64_t since_ns = atomic_load(&slot->in_call_since_ns);
        uint64_t active_ns = sb_load_relaxed(&slot->active_ns);
        if (active_ns > summary.last_active_ns)
            summary.last_active_ns = active_ns;
        bool in_call = since_ns && !has_lapsed(slot, active_ns, now_ns);
        bool expects_wait = in_call && sb_load_relaxed(&slot->expects_wait);
        uint64_t grace_ns = expects_wait ? STALLED_AFTER_NS : UNEXPECTEDLY_STALLED_AFTER_NS;
        bool is_stalled = in_call && since_ns + grace_ns < now_ns;
        summary.in_call |= in_call;
        summary.expects_wait |= expects_wait;
        summary.expected_stall |= expects_wait && is_stalled;
        if (is_stalled && since_ns > summary.stalled_since_ns)
            summary.stalled_since_ns = since_ns;
        if (!is_stalled && active_ns > summary.unstalled_active_ns)
            summary.unstalled_active_ns = active_ns;
    }
    return summary;
}

int sb_start_own_thread(void *(*run)(void *), const char *name)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    if (blocks_bus_errors())
        sb_log_stop_mapping();
    else
        sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return error;
}
