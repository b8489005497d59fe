#include "nvtx/ranges.h"

#include "core/call_clock.h"
#include "core/threads.h"
#include "process/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NDEBUG /* its assertions would abort the program */
#include <utlist.h>

/* A range with no CUDA call in it still shows what the host did, if it lasts this long. */
#define WORTH_RECORDING_NS SB_MS

/* Each owner can hold so many back, and all together so many bytes more. Past that they are written
 * early, or if there is no recording yet, those in the middle are given up. */
#define ALWAYS_HELD 64
#define MAX_EXTRA_BYTES (8U << 20)

/* A thread's further domains nest as one, while so many have ranges open. */
#define MAX_DOMAINS 64
#define OTHER_DOMAINS 1U

struct held_range {
    struct held_range *prev, *next;
    size_t extra_bytes;
    struct sb_range_begin_record record; /* the name follows */
};

/* A thread, or the process. A range that is on record takes no memory here. */
struct owner {
    struct held_range *held; /* oldest first */
    size_t count;
    uint32_t thread;
    /* Any thread's call writes its ranges, since that thread may be working for this one. Others
     * are left alone and need no lock, so a thread that only computes slows no launch. */
    bool is_shared;
    bool is_due;
    struct owner *next; /* among those that are due */
};

struct nesting {
    uint32_t domain;
    uint32_t depth;
};

struct thread_ranges {
    struct owner owner;
    struct nesting domains[MAX_DOMAINS];
    unsigned domain_count;
    struct nesting others;
};

struct guard {
    int saved_errno;
    bool in_hook;
    uint64_t call_number;
    bool is_locked;
};

atomic_bool sb_ranges_are_due;

static _Thread_local struct thread_ranges *own_ranges;

static pthread_mutex_t lock = SB_LOCK_INITIALIZER;
static struct owner process = {.is_shared = true};
static struct owner *due;
static _Atomic uint64_t last_handle;
static atomic_size_t extra_bytes;
static atomic_bool gave_some_up;
static pthread_key_t exit_key;
static bool has_exit_key;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void abandon(struct owner *owner)
{
    *owner = (struct owner){.thread = owner->thread, .is_shared = true};
}

/* Unlike the rest of the shim, ranges go on in a forked child. Holding the lock across the fork
 * would deadlock with other fork handlers, so the child gives up what was being changed. */
void sb_ranges_in_forked_child(void)
{
    if (sb_thread_was_interrupted(&sb_this_thread))
        return;
    if (pthread_mutex_trylock(&lock) == 0) {
        drop_lock();
        return;
    }
    lock = (pthread_mutex_t)SB_LOCK_INITIALIZER;
    due = NULL;
    abandon(&process);
    if (own_ranges && own_ranges->owner.is_shared)
        abandon(&own_ranges->owner);
}

/* Returns false in a signal handler that interrupted the shim, which may hold a lock. Until the
 * guard ends, such a handler's CUDA calls and ranges pass unseen in turn. */
static bool begin_guard(struct guard *guard)
{
    struct sb_thread *thread = &sb_this_thread;
    if (thread->in_hook && !thread->call_number)
        return false;
    *guard = (struct guard){errno, thread->in_hook, thread->call_number, false};
    thread->call_number = 0;
    thread->in_hook = true;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

static struct owner *lock_if_shared(struct guard *guard, struct owner *owner)
{
    guard->is_locked = owner->is_shared;
    if (guard->is_locked)
        take_lock();
    return owner;
}

static void end_guard(const struct guard *guard)
{
    if (guard->is_locked)
        drop_lock();
    atomic_signal_fence(memory_order_seq_cst);
    sb_this_thread.in_hook = guard->in_hook;
    sb_this_thread.call_number = guard->call_number;
    errno = guard->saved_errno;
}

static void let_go(struct owner *owner, struct held_range *range)
{
    DL_DELETE(owner->held, range);
    owner->count--;
    if (range->extra_bytes)
        extra_bytes -= range->extra_bytes;
    free(range);
}

static void write_held(struct owner *owner)
{
    if (gave_some_up && atomic_exchange(&gave_some_up, false))
        sb_log_note(SB_NOTE_TABLE_FULL, 0, "NVTX ranges open before its first CUDA call");
    sb_note_lost_names();
    while (owner->held) {
        struct sb_range_begin_record *record = &owner->held->record;
        record->thread = owner->thread;
        sb_log_append(SB_RECORD_RANGE_BEGIN, record, sizeof *record + record->name_bytes);
        let_go(owner, owner->held);
    }
}

/* For the process, or the calling thread's own owner. */
static bool can_write(struct owner *owner)
{
    if (!sb_session_takes_records())
        return false;
    if (owner != &process && !owner->thread && sb_thread_identify(&sb_this_thread))
        owner->thread = sb_this_thread.id;
    return owner == &process || owner->thread;
}

static void make_due(struct owner *owner)
{
    if (!owner->is_shared || owner->is_due)
        return;
    owner->is_due = true;
    LL_PREPEND(due, owner);
    sb_store_relaxed(&sb_ranges_are_due, true);
}

SB_APART void sb_ranges_write_due(void)
{
    take_lock();
    for (; due; due = due->next) {
        write_held(due);
        due->is_due = false;
    }
    /* Release: a call that finds nothing due is written after these. */
    atomic_store_explicit(&sb_ranges_are_due, false, memory_order_release);
    drop_lock();
}

/* The outermost ranges and the newest are those that a user is likely to ask for. */
static void make_room(struct owner *owner)
{
    if (can_write(owner)) {
        write_held(owner);
        return;
    }
    struct held_range *middle = owner->held;
    for (unsigned i = 0; i < ALWAYS_HELD / 2; i++)
        middle = middle->next;
    let_go(owner, middle);
    gave_some_up = true;
}

static void hold(struct owner *owner, uint64_t handle, struct sb_range_name name)
{
    size_t name_bytes = name.text ? strnlen(name.text, SB_MAX_RANGE_NAME_BYTES) : 0;
    struct held_range *range = malloc(sizeof *range + name_bytes);
    if (!range)
        return;
    range->extra_bytes = owner->count < ALWAYS_HELD ? 0 : sizeof *range + name_bytes;
    range->record = (struct sb_range_begin_record){
        .begin_ns = sb_call_now_ns(),
        .handle = handle,
        .name_string = name.string,
        .name_bytes = (uint32_t)name_bytes,
    };
    if (name_bytes)
        memcpy(range + 1, name.text, name_bytes);
    DL_APPEND(owner->held, range);
    owner->count++;
    make_due(owner);
    if (range->extra_bytes && atomic_fetch_add(&extra_bytes, range->extra_bytes) > MAX_EXTRA_BYTES)
        make_room(owner);
}

/* Most ranges end newest first or oldest first. A domain's handles rise from one to the next. */
static struct held_range *find_held(const struct owner *owner, uint64_t handle)
{
    uint32_t domain = sb_range_domain(handle);
    struct held_range *older = owner->held;
    for (struct held_range *newer = older; older; older = older->next) {
        newer = newer->prev;
        if (sb_range_domain(newer->record.handle) == domain && newer->record.handle <= handle)
            return newer->record.handle == handle ? newer : NULL;
        if (sb_range_domain(older->record.handle) == domain && older->record.handle >= handle)
            return older->record.handle == handle ? older : NULL;
    }
    return NULL;
}

static void write_end(const struct owner *owner, uint64_t handle, uint64_t end_ns)
{
    struct sb_range_end_record end = {.thread = owner->thread, .end_ns = end_ns, .handle = handle};
    sb_log_append(SB_RECORD_RANGE_END, &end, sizeof end);
}

static void end_range(struct owner *owner, uint64_t handle)
{
    uint64_t end_ns = sb_call_now_ns();
    struct held_range *range = find_held(owner, handle);
    bool is_brief = range && end_ns < range->record.begin_ns + WORTH_RECORDING_NS;
    if (is_brief || !can_write(owner)) {
        if (range)
            let_go(owner, range);
        return;
    }
    if (range)
        write_held(owner);
    write_end(owner, handle, end_ns);
}

/* Nothing can pop a thread's ranges once it is gone. */
static void on_thread_exit(void *value)
{
    struct thread_ranges *ranges = value;
    struct guard guard;
    if (!begin_guard(&guard))
        return;
    struct owner *owner = lock_if_shared(&guard, &ranges->owner);
    if (owner->is_due)
        LL_DELETE(due, owner);
    while (owner->held)
        let_go(owner, owner->held);
    if (owner->thread && (ranges->domain_count || ranges->others.depth))
        write_end(owner, 0, sb_call_now_ns());
    own_ranges = NULL;
    free(ranges);
    end_guard(&guard);
}

static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

static bool has_own_ranges(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (own_ranges || !(own_ranges = calloc(1, sizeof *own_ranges)))
        return own_ranges;
    own_ranges->owner.thread = sb_this_thread.id;
    own_ranges->owner.is_shared = sb_this_thread.slot;
    own_ranges->others.domain = OTHER_DOMAINS;
    pthread_once(&once, create_exit_key);
    if (has_exit_key)
        pthread_setspecific(exit_key, own_ranges);
    return true;
}

void sb_ranges_admit_thread(void)
{
    if (!own_ranges || own_ranges->owner.is_shared)
        return;
    take_lock();
    own_ranges->owner.thread = sb_this_thread.id;
    own_ranges->owner.is_shared = true;
    make_due(&own_ranges->owner);
    drop_lock();
}

static struct nesting *nesting_of(struct thread_ranges *ranges, uint32_t domain)
{
    for (unsigned i = 0; i < ranges->domain_count; i++)
        if (ranges->domains[i].domain == domain)
            return &ranges->domains[i];
    return &ranges->others;
}

static uint64_t innermost_handle(const struct nesting *nesting)
{
    return (uint64_t)nesting->domain << 32 | nesting->depth;
}

void sb_range_push(uint32_t domain, struct sb_range_name name)
{
    struct guard guard;
    if (!begin_guard(&guard))
        return;
    if (has_own_ranges()) {
        struct thread_ranges *ranges = own_ranges;
        struct nesting *nesting = nesting_of(ranges, domain);
        if (nesting == &ranges->others && ranges->domain_count < MAX_DOMAINS) {
            nesting = &ranges->domains[ranges->domain_count++];
            *nesting = (struct nesting){.domain = domain};
        }
        /* Handle 0 is no range's, so a depth that has gone all the way round passes over it. */
        nesting->depth += nesting->depth == UINT32_MAX ? 2 : 1;
        hold(lock_if_shared(&guard, &ranges->owner), innermost_handle(nesting), name);
    }
    end_guard(&guard);
}

void sb_range_pop(uint32_t domain)
{
    struct thread_ranges *ranges = own_ranges;
    struct nesting *nesting = ranges ? nesting_of(ranges, domain) : NULL;
    struct guard guard;
    if (!nesting || !nesting->depth || !begin_guard(&guard))
        return;
    end_range(lock_if_shared(&guard, &ranges->owner), innermost_handle(nesting));
    if (!--nesting->depth && nesting != &ranges->others)
        *nesting = ranges->domains[--ranges->domain_count];
    end_guard(&guard);
}

uint64_t sb_range_start(struct sb_range_name name)
{
    struct guard guard;
    if (!begin_guard(&guard))
        return SB_NO_RANGE;
    struct owner *owner = lock_if_shared(&guard, &process);
    uint64_t handle = ++last_handle;
    hold(owner, handle, name);
    end_guard(&guard);
    return handle;
}

void sb_range_end(uint64_t handle)
{
    struct guard guard;
    if (!handle || handle > last_handle || !begin_guard(&guard))
        return;
    end_range(lock_if_shared(&guard, &process), handle);
    end_guard(&guard);
}
