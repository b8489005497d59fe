#include "truth.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct link {
    const struct work *work;
    const char *why;
    struct link *next;
};

static pthread_mutex_t stalls_lock = PTHREAD_MUTEX_INITIALIZER;
static struct stall *stalls;
static struct stall **stalls_end = &stalls;
static const struct stall *idle_after;
static const struct work *idle_until;

static void *zeroed(size_t bytes)
{
    void *memory = calloc(1, bytes);
    require(memory, "there is memory");
    return memory;
}

struct work *new_work(const char *kind, const char *name)
{
    struct work *work = zeroed(sizeof *work);
    *work = (struct work){.kind = kind, .name = name, .enqueued_ns = now_ns()};
    return work;
}

struct work *new_kernel(const char *name, uint64_t ns)
{
    struct work *kernel = new_work("kernel", name);
    kernel->function = kernel_named(name);
    kernel->ns = ns;
    kernel->stamps = new_stamps();
    kernel->parameters[0] = &kernel->ns;
    kernel->parameters[1] = &kernel->stamps.device;
    return kernel;
}

struct stall *begin_stall(const char *call, struct site site)
{
    struct stall *stall = zeroed(sizeof *stall);
    *stall = (struct stall){.call = call, .site = site, .calls = 1};
    pthread_mutex_lock(&stalls_lock);
    *stalls_end = stall;
    stalls_end = &stall->next;
    pthread_mutex_unlock(&stalls_lock);
    stall->begin_ns = now_ns();
    return stall;
}

struct stall *end_stall(struct stall *stall)
{
    stall->end_ns = now_ns();
    return stall;
}

static const char *file_name(struct site site)
{
    const char *slash = strrchr(site.file, '/');
    return slash ? slash + 1 : site.file;
}

const char *through_event_at(struct site site)
{
    char *why;
    require(asprintf(&why, "through the event recorded at %s:%d", file_name(site), site.line) > 0,
            "there is memory");
    return why;
}

static void append(struct link **list, const struct work *work, const char *why)
{
    while (*list)
        list = &(*list)->next;
    *list = zeroed(sizeof **list);
    **list = (struct link){work, why, NULL};
}

void blame(struct stall *stall, const struct work *work, const char *why)
{
    append(&stall->path, work, why);
}

void spare(struct stall *stall, const struct work *kernel)
{
    append(&stall->spared, kernel, NULL);
}

void expect_idle(const struct stall *after, const struct work *until)
{
    idle_after = after;
    idle_until = until;
}

static uint64_t stamp_ns(const struct work *kernel, size_t index)
{
    require(kernel->stamps.host[index], "every kernel on a path has run");
    return host_ns_of(kernel->stamps.host[index]);
}

static uint64_t end_ns_of(const struct link *link)
{
    if (link->work->stamps.host)
        return stamp_ns(link->work, 1);
    return link->next ? stamp_ns(link->next->work, 0) : UINT64_MAX;
}

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
    return value < low ? low : value > high ? high : value;
}

static void print_text(const char *key, const char *text)
{
    printf(text ? "\"%s\": \"%s\", " : "\"%s\": null, ", key, text);
}

static void print_flag(const char *key, bool value)
{
    printf("\"%s\": %s, ", key, value ? "true" : "false");
}

static void print_site(const char *key, struct site site)
{
    printf("\"%s\": [\"%s\", %d]", key, file_name(site), site.line);
}

/* A share runs from the end of the one before it, so it includes the gap between kernels. */
static void print_path(const struct stall *stall)
{
    uint64_t from_ns = stall->begin_ns;
    for (const struct link *link = stall->path; link; link = link->next) {
        const struct work *work = link->work;
        from_ns = clamp(work->enqueued_ns, from_ns, stall->end_ns);
        uint64_t to_ns = clamp(end_ns_of(link), from_ns, stall->end_ns);
        uint64_t start_ns = work->stamps.host ? clamp(stamp_ns(work, 0), from_ns, to_ns) : from_ns;
        printf("{");
        print_text("kind", work->kind);
        print_text("name", work->name);
        print_text("why", link->why);
        print_text("range", work->range);
        print_flag("in_graph", work->in_graph);
        print_site("site", work->site);
        printf(", \"ns\": %" PRIu64 ", \"queued_ns\": %" PRIu64 "}%s", to_ns - from_ns,
               start_ns - from_ns, link->next ? ", " : "");
        from_ns = to_ns;
    }
}

/* Whether the path's first work ended before the call did, as it must have if the call waited. */
static bool path_ended(const struct stall *stall)
{
    /* Allows for error in aligning the clocks. */
    return stall->path &&
           (!stall->path->work->stamps.host || end_ns_of(stall->path) <= stall->end_ns + MS);
}

static void print_stall(const struct stall *stall)
{
    printf("{");
    print_text("call", stall->call);
    print_site("site", stall->site);
    printf(", \"ns\": %" PRIu64 ", \"calls\": %u, ", stall->end_ns - stall->begin_ns, stall->calls);
    print_flag("among_others", stall->among_others);
    print_flag("wait_is_optional", stall->wait_is_optional);
    print_flag("path_ended", path_ended(stall));
    print_flag("polls", stall->polls);
    print_flag("is_no_wait", stall->is_no_wait);
    print_text("own_kind", stall->own_kind);
    print_text("own_why", stall->own_why);
    print_text("range", stall->range);
    if (stall->suspect) {
        print_site("suspect", stall->suspect->site);
        printf(", ");
    }
    printf("\"causes\": [");
    print_path(stall);
    printf("], \"spared\": [");
    for (const struct link *link = stall->spared; link; link = link->next) {
        printf("{");
        print_text("name", link->work->name);
        print_site("site", link->work->site);
        printf("}%s", link->next ? ", " : "");
    }
    printf("]}\n");
}

static void print_idle(void)
{
    const struct link *last = idle_after->path;
    while (last->next)
        last = last->next;
    printf("{\"idle_ns\": %" PRIu64 ", ", stamp_ns(idle_until, 0) - end_ns_of(last));
    print_site("after", idle_after->site);
    printf(", ");
    print_site("until", idle_until->site);
    printf("}\n");
}

void print_truth(void)
{
    for (const struct stall *stall = stalls; stall; stall = stall->next)
        print_stall(stall);
    if (idle_after)
        print_idle();
}
