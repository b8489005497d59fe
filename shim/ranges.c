#include "ranges.h"

#include "digest.h"
#include "log.h"

#include <stdlib.h>
#include <string.h>

#define MAX_NAMES 32768
#define MAX_NAME_BYTES 200
#define MAX_DEPTH 32
#define MAX_STARTED 64

struct sb_range_name {
    UT_hash_handle hh;
    char text[];
};

struct thread_ranges {
    struct {
        const void *domain;
        const struct sb_range_name *name;
    } open[MAX_DEPTH];
    unsigned depth;
    unsigned too_deep;
    bool changed;
    const struct sb_range_name *root; /* the started range that `id` was worked out under */
    uint32_t id;
};

static _Thread_local struct thread_ranges ranges;

static pthread_mutex_t lock = SB_LOCK_INITIALIZER;
static struct sb_range_name *names;
static atomic_bool names_ran_out;
static struct {
    uint64_t handle;
    const struct sb_range_name *name;
} started[MAX_STARTED];
static unsigned started_count;
static uint64_t last_handle;
static const struct sb_range_name *_Atomic latest_started;
static struct sb_digest_table paths;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* Unlike the rest of the shim, ranges go on in a forked child, so the lock must be free there. */
__attribute__((constructor)) static void guard_against_fork(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

const struct sb_range_name *sb_range_name(const char *text)
{
    if (!text)
        return NULL;
    size_t bytes = strnlen(text, MAX_NAME_BYTES);
    struct sb_range_name *name = NULL;
    take_lock();
    HASH_FIND(hh, names, text, bytes, name);
    if (!name && HASH_COUNT(names) < MAX_NAMES && (name = calloc(1, sizeof *name + bytes + 1))) {
        memcpy(name->text, text, bytes);
        HASH_ADD_KEYPTR(hh, names, name->text, bytes, name);
    }
    drop_lock();
    if (!name && sb_log_is_open && !atomic_exchange(&names_ran_out, true))
        sb_log_note(SB_NOTE_TABLE_FULL, MAX_NAMES, "NVTX range names");
    return name;
}

const char *sb_range_name_text(const struct sb_range_name *name)
{
    return name ? name->text : "";
}

void sb_range_push(const void *domain, const struct sb_range_name *name)
{
    if (ranges.depth == MAX_DEPTH) {
        ranges.too_deep++;
        return;
    }
    ranges.open[ranges.depth].domain = domain;
    ranges.open[ranges.depth++].name = name;
    ranges.changed = true;
}

void sb_range_pop(const void *domain)
{
    if (ranges.too_deep) {
        ranges.too_deep--;
        return;
    }
    for (unsigned above = ranges.depth; above; above--) {
        if (ranges.open[above - 1].domain == domain) {
            memmove(&ranges.open[above - 1], &ranges.open[above],
                    (ranges.depth-- - above) * sizeof *ranges.open);
            ranges.changed = true;
            return;
        }
    }
}

static void remove_started(unsigned index)
{
    memmove(&started[index], &started[index + 1], (--started_count - index) * sizeof *started);
}

uint64_t sb_range_start(const struct sb_range_name *name)
{
    take_lock();
    uint64_t handle = ++last_handle;
    if (name) {
        if (started_count == MAX_STARTED)
            remove_started(0);
        started[started_count].handle = handle;
        started[started_count++].name = name;
        latest_started = name;
    }
    drop_lock();
    return handle;
}

void sb_range_end(uint64_t handle)
{
    take_lock();
    for (unsigned i = 0; i < started_count; i++)
        if (started[i].handle == handle)
            remove_started(i);
    latest_started = started_count ? started[started_count - 1].name : NULL;
    drop_lock();
}

static uint32_t inside(uint32_t parent, const struct sb_range_name *name)
{
    if (!name)
        return parent;
    uintptr_t key[] = {parent, (uintptr_t)name};
    struct sb_digest digest = {0};
    sb_digest_add(&digest, key, sizeof key);
    uint32_t id = sb_digest_find(&paths, &digest);
    if (!id) {
        struct sb_range_record range = {.parent = parent, .name_string = sb_log_string(name->text)};
        id = sb_log_define(SB_RECORD_RANGE, &range, sizeof range, NULL, 0);
        sb_digest_remember(&paths, &digest, id);
    }
    return id;
}

SB_APART static void work_out_id(const struct sb_range_name *root)
{
    ranges.changed = false;
    ranges.root = root;
    ranges.id = inside(0, root);
    for (unsigned i = 0; i < ranges.depth; i++)
        ranges.id = inside(ranges.id, ranges.open[i].name);
}

uint32_t sb_range_here(void)
{
    const struct sb_range_name *root = latest_started;
    if (SB_UNLIKELY(ranges.changed || root != ranges.root))
        work_out_id(root);
    return ranges.id;
}
