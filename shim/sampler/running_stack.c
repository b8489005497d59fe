#include "sampler/running_stack.h"

#include "core/base.h"
#include "recording/sampling_ways.h"
#include "sampler/descriptors.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Their buffers count against the user's locked memory, of which `perf record` takes all but the
 * last 64 KiB. */
#define MOST_EVENTS 3
#define IDLE_BEFORE_REUSE_NS (20 * SB_MS)

#define WAIT_NS (60 * SB_US)
#define MOST_WAITS 3

static struct event {
    pid_t tid;
    struct sb_descriptor descriptor;
    uint64_t id; /* all events have one inode, so only this tells ours from the program's */
    struct perf_event_mmap_page *page;
    size_t mapped_bytes;
    bool is_armed; /* it has been told to fire once, and has not */
    uint64_t used_ns;
} events[MOST_EVENTS];

static struct {
    struct perf_event_header header;
    uint64_t abi;
    uint64_t frame_pointer;
#if !defined(__x86_64__)
    uint64_t link_register;
#endif
    uint64_t stack_pointer;
    uint64_t program_counter;
    uint64_t room_bytes;
    uint8_t stack[SB_STACK_EVENT_COPY_BYTES];
    uint64_t stack_bytes;
} sample;

static bool is_available;

void sb_running_stacks_allow(bool is_allowed)
{
    is_available = is_allowed;
}

static bool command(const struct event *event, unsigned long request, uintptr_t argument)
{
    return syscall(SYS_ioctl, event->descriptor.number, request, argument) == 0;
}

static bool is_ours(struct event *event)
{
    uint64_t id = 0;
    if (sb_descriptor_is_ours(&event->descriptor) &&
        (!command(event, PERF_EVENT_IOC_ID, (uintptr_t)&id) || id != event->id))
        sb_descriptor_lose(&event->descriptor);
    return event->descriptor.number;
}

static void close_event(struct event *event)
{
    if (event->page)
        munmap(event->page, event->mapped_bytes);
    if (is_ours(event))
        sb_descriptor_close(&event->descriptor);
    *event = (struct event){0};
}

static bool open_event(struct event *event, pid_t tid)
{
    if (!sb_descriptor_keep(&event->descriptor, sb_open_stack_event(tid))) {
        is_available = errno == ESRCH || errno == EMFILE;
        return false;
    }
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    event->mapped_bytes =
        page_bytes +
        (page_bytes > SB_STACK_EVENT_RING_BYTES ? page_bytes : SB_STACK_EVENT_RING_BYTES);
    void *page = MAP_FAILED;
    if (command(event, PERF_EVENT_IOC_ID, (uintptr_t)&event->id))
        page = mmap(NULL, event->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                    event->descriptor.number, 0);
    if (page == MAP_FAILED) {
        is_available = errno != EPERM;
        close_event(event);
        return false;
    }
    event->page = page;
    event->tid = tid;
    return true;
}

static struct event *event_for(pid_t tid, uint64_t now_ns)
{
    struct event *oldest = events;
    for (struct event *event = events; event < events + MOST_EVENTS; event++) {
        if (event->tid == tid && is_ours(event))
            return event;
        if (event->tid == tid)
            close_event(event);
        if (event->used_ns < oldest->used_ns)
            oldest = event;
    }
    if (now_ns - oldest->used_ns < IDLE_BEFORE_REUSE_NS || !sb_may_open_descriptor())
        return NULL;
    close_event(oldest);
    return open_event(oldest, tid) ? oldest : NULL;
}

static void copy_from_ring(const struct event *event, uint64_t position, void *out, size_t bytes)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t ring_bytes = event->mapped_bytes - page_bytes;
    const uint8_t *ring = (const uint8_t *)event->page + page_bytes;
    size_t offset = position % ring_bytes;
    size_t first_bytes = bytes < ring_bytes - offset ? bytes : ring_bytes - offset;
    memcpy(out, ring + offset, first_bytes);
    memcpy((uint8_t *)out + first_bytes, ring, bytes - first_bytes);
}

/* Empties the ring, and returns whether it held a sample. */
static bool take_sample(struct event *event)
{
    uint64_t head = __atomic_load_n(&event->page->data_head, __ATOMIC_ACQUIRE);
    bool is_found = false;
    struct perf_event_header header;
    for (uint64_t at = event->page->data_tail; at < head; at += header.size) {
        copy_from_ring(event, at, &header, sizeof header);
        if (!header.size)
            break;
        if (header.type != PERF_RECORD_SAMPLE)
            continue;
        event->is_armed = false;
        if (header.size == sizeof sample) {
            copy_from_ring(event, at, &sample, sizeof sample);
            is_found = true;
        }
    }
    __atomic_store_n(&event->page->data_tail, head, __ATOMIC_RELEASE);
    return is_found;
}

bool sb_running_place(pid_t tid, struct sb_thread_place *place)
{
    uint64_t now_ns = sb_now_ns();
    struct event *event = is_available ? event_for(tid, now_ns) : NULL;
    if (!event)
        return false;
    event->used_ns = now_ns;
    take_sample(event);
    /* The kernel adds these up, and disables the event when that many have fired. */
    if (!command(event, PERF_EVENT_IOC_REFRESH, !event->is_armed))
        return false;
    event->is_armed = true;
    bool is_found = false;
    for (unsigned waits = 0; waits < MOST_WAITS && event->is_armed; waits++) {
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = WAIT_NS}, NULL);
        is_found = take_sample(event);
    }
    if (event->is_armed && is_ours(event))
        command(event, PERF_EVENT_IOC_DISABLE, 0);
    *place = (struct sb_thread_place){
        .program_counter = sample.program_counter + 1,
        .stack_pointer = sample.stack_pointer,
        .frame_pointer = sample.frame_pointer,
        .copy = sample.stack,
        .copy_bytes = sample.stack_bytes <= sizeof sample.stack ? sample.stack_bytes : 0,
    };
#if !defined(__x86_64__)
    place->link_register = sample.link_register;
#endif
    return is_found;
}

void sb_running_stacks_close(pid_t tid)
{
    for (struct event *event = events; event < events + MOST_EVENTS; event++)
        if (event->tid && (!tid || event->tid == tid))
            close_event(event);
}

void sb_running_stacks_close_in_child(void)
{
    for (struct event *event = events; event < events + MOST_EVENTS; event++)
        event->page = NULL;
    sb_running_stacks_close(0);
}
