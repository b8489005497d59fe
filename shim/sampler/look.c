#include "sampler/look.h"

#include "core/digest.h"
#include "sampler/intervals.h"
#include "sampler/python_stack.h"
#include "sampler/python_threads.h"
#include "sampler/running_stack.h"
#include "sampler/task_files.h"
#include "stacks/stacks.h"

/* The kernel's name for the clock of a thread's exact time on a core. */
#define CPU_CLOCK_OF(tid) ((clockid_t)(~(tid) << 3 | 6U))

#define MOST_ATTEMPTS 3

/* Stopping a running thread for its native stack costs it some microseconds. Python's frames say
 * enough, unless it has been out of CUDA for this long and stays on one line. */
#define PYTHON_QUIET_NS (2 * SB_MS)

struct frames {
    size_t native_count;
    size_t python_count;
    void *addresses[SB_MAX_NATIVE_FRAMES];
    uint32_t python_ids[SB_MAX_PYTHON_FRAMES];
};

static uint64_t defined_bytes;

bool sb_thread_cpu_ns(uint32_t tid, uint64_t *cpu_ns)
{
    struct timespec time = {0};
    bool lives = clock_gettime(CPU_CLOCK_OF(tid), &time) == 0;
    *cpu_ns = (uint64_t)time.tv_sec * SB_SECOND + (uint64_t)time.tv_nsec;
    return lives;
}

/* gVisor's moves only in ticks of 10 ms. */
static bool is_coarse(uint64_t cpu_ns)
{
    return cpu_ns % SB_MS == 0;
}

bool sb_cpu_stood_still(uint64_t before_ns, uint64_t after_ns)
{
    return before_ns == after_ns && !is_coarse(after_ns);
}

static bool has_run_since(const struct sb_sampled_thread *thread, uint64_t cpu_ns)
{
    uint64_t now_ns = 0;
    return !sb_thread_cpu_ns(thread->view.tid, &now_ns) || now_ns != cpu_ns;
}

static uint32_t define_within(const struct frames *frames, size_t first_native,
                              uint64_t limit_bytes)
{
    size_t native_count = frames->native_count - first_native;
    void *const *addresses = frames->addresses + first_native;
    uint32_t id = sb_stack_find(addresses, native_count, frames->python_ids, frames->python_count);
    size_t bytes = native_count * sizeof(struct sb_native_frame) +
                   frames->python_count * sizeof(struct sb_python_frame);
    if (id || !bytes || defined_bytes + bytes > limit_bytes)
        return id;
    defined_bytes += bytes;
    return sb_stack_of(addresses, native_count, frames->python_ids, frames->python_count);
}

/* Definitions stay for the whole recording, so they are rationed. Running native code has the most
 * different stacks, and gives way first: to Python's frames alone, or else to its callers'. */
static uint32_t stack_id(const struct frames *frames, bool is_blocked, uint64_t age_ns)
{
    uint64_t limit_bytes = sb_stack_allowance_bytes(age_ns);
    unsigned quarters = is_blocked ? 3 : frames->python_count ? 1 : 2;
    uint32_t id = define_within(frames, 0, limit_bytes / 4 * quarters);
    if (id)
        return id;
    bool drops_all = frames->python_count || !frames->native_count;
    return define_within(frames, drops_all ? frames->native_count : 1, limit_bytes);
}

static bool read_python(struct sb_sampled_thread *thread, struct frames *frames)
{
    frames->native_count = frames->python_count = 0;
    thread->python_state = sb_python_thread_state(thread->view.handle, thread->python_state);
    return !thread->python_state ||
           sb_python_stack_of(thread->python_state, frames->python_ids, &frames->python_count);
}

static uint64_t python_key(const struct frames *frames)
{
    struct sb_digest digest = {0};
    sb_digest_add(&digest, frames->python_ids, frames->python_count * sizeof *frames->python_ids);
    return digest.halves[0];
}

/* These two return false if the thread moved on meanwhile. */
static bool read_blocked(const struct sb_sampled_thread *thread, const struct sb_task_state *task,
                         uint64_t cpu_ns, struct frames *frames)
{
    struct sb_thread_place place = {.program_counter = task->program_counter,
                                    .stack_pointer = task->stack_pointer};
    frames->native_count = sb_unwind(place, frames->addresses, SB_MAX_NATIVE_FRAMES);
    if (!has_run_since(thread, cpu_ns))
        return true;
    frames->native_count = 0;
    return false;
}

static bool read_running(struct sb_sampled_thread *thread, uint64_t now_ns, struct frames *frames)
{
    uint64_t key = python_key(frames);
    bool lingers = key == thread->python_key && thread->view.active_ns + PYTHON_QUIET_NS < now_ns;
    struct sb_thread_place place;
    if ((thread->python_state && !lingers) || !sb_running_place((pid_t)thread->view.tid, &place))
        return true;
    /* The two halves are taken at different times, and belong together only if neither moved. */
    if (thread->python_state) {
        struct frames later;
        if (!read_python(thread, &later) || python_key(&later) != key)
            return false;
    }
    frames->native_count = sb_unwind(place, frames->addresses, SB_MAX_NATIVE_FRAMES);
    return frames->native_count;
}

static void read_gil(const struct sb_sampled_thread *thread, const struct sb_task_state *task,
                     struct sb_host_sample_record *sample, uint64_t age_ns)
{
    struct sb_gil gil = sb_python_gil();
    if (gil.holder_state && gil.holder_handle == thread->view.handle) {
        sample->flags |= SB_SAMPLE_HOLDS_GIL;
    } else if (sb_gil_has_futex(&gil, task->futex)) {
        struct frames holder;
        holder.native_count = 0;
        sample->flags |= SB_SAMPLE_WANTS_GIL;
        if (gil.holder_state &&
            sb_python_stack_of(gil.holder_state, holder.python_ids, &holder.python_count))
            sample->holder_stack = stack_id(&holder, true, age_ns);
    } else {
        return;
    }
    sample->flags |= gil.is_collecting ? SB_SAMPLE_COLLECTING : 0;
}

/* False if the thread woke meanwhile, so that its frames are not those in which it was blocked. */
static bool read_stack(struct sb_sampled_thread *thread, const struct sb_task_state *task,
                       struct sb_host_sample_record *sample, uint64_t age_ns)
{
    bool is_blocked = task->flags & SB_SAMPLE_BLOCKED;
    struct frames frames;
    bool is_whole = read_python(thread, &frames);
    if (is_blocked && thread->python_state && has_run_since(thread, sample->cpu_ns))
        return false;
    if (is_whole && is_blocked)
        is_whole = read_blocked(thread, task, sample->cpu_ns, &frames);
    else if (is_whole)
        is_whole = read_running(thread, sample->at_ns, &frames);
    thread->python_key = python_key(&frames);
    sample->stack = stack_id(&frames, is_blocked, age_ns);
    sample->flags |= !is_whole && !sample->stack ? SB_SAMPLE_TORN : 0;
    return true;
}

bool sb_look_at(struct sb_sampled_thread *thread, uint32_t flags, uint64_t age_ns)
{
    pid_t tid = (pid_t)thread->view.tid;
    struct sb_host_sample_record sample;
    bool is_read = false;
    for (unsigned attempt = 0; !is_read && attempt < MOST_ATTEMPTS; attempt++) {
        struct sb_task_state task = sb_task_state(tid);
        sample = (struct sb_host_sample_record){
            .thread = thread->view.id,
            .at_ns = sb_now_ns(),
            .flags = flags | task.flags | (thread->view.in_call ? SB_SAMPLE_IN_CALL : 0),
            .blocked_on = task.blocked_on,
        };
        if (!sb_thread_cpu_ns(thread->view.tid, &sample.cpu_ns))
            return false;
        if (sb_task_run_delay(tid, &sample.run_delay_ns))
            sample.flags |= SB_SAMPLE_RUN_DELAY;
        is_read = thread->view.in_call;
        if (is_read) /* the call's record has its stack */
            break;
        read_gil(thread, &task, &sample, age_ns);
        if (thread->latest.stack && sb_cpu_stood_still(thread->latest.cpu_ns, sample.cpu_ns))
            sample.stack = thread->latest.stack;
        is_read = sample.stack || read_stack(thread, &task, &sample, age_ns);
    }
    sample.flags |= is_read ? 0 : SB_SAMPLE_TORN;
    thread->latest = sample;
    return true;
}
