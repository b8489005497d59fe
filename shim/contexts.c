#include "contexts.h"

#include "call.h"
#include "driver.h"
#include "log.h"
#include "marks.h"
#include "streams.h"
#include "watcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_COUNTED_DEVICES 128

static pthread_mutex_t lock = SB_LOCK_INITIALIZER;
static struct sb_context *live;
static _Atomic pid_t owner; /* of the contexts, once there is one */

/* The retains that we saw. There may be more, so above one a release is surely not the last. */
static atomic_int retains[MAX_COUNTED_DEVICES];

static struct sb_context *find_locked(CUcontext handle)
{
    struct sb_context *context = live;
    while (context && context->handle != handle)
        context = context->next_live;
    return context;
}

static struct sb_context *find(CUcontext handle)
{
    pthread_mutex_lock(&lock);
    struct sb_context *context = find_locked(handle);
    pthread_mutex_unlock(&lock);
    return context;
}

static bool describe(struct sb_context *context, struct sb_context_record *record)
{
    unsigned flags = 0;
    CUcontext popped = NULL;
    if (SB_DRIVER(context_push, context->handle) != CUDA_SUCCESS)
        return false;
    CUresult result = SB_DRIVER(context_device, &context->device);
    SB_DRIVER(context_flags, &flags);
    SB_DRIVER(context_pop, &popped);
    if (result != CUDA_SUCCESS)
        return false;

    char name[128] = "";
    CUuuid uuid = {0};
    int multiprocessors = 0;
    int major = 0;
    int minor = 0;
    SB_DRIVER(device_name, name, sizeof name - 1, context->device);
    SB_DRIVER(device_uuid, &uuid, context->device);
    SB_DRIVER(device_attribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
              context->device);
    SB_DRIVER(device_attribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
              context->device);
    SB_DRIVER(device_attribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
              context->device);
    context->gentle = flags & (CU_CTX_SCHED_YIELD | CU_CTX_SCHED_BLOCKING_SYNC);
    *record = (struct sb_context_record){
        .device = (uint32_t)context->device,
        .device_name_string = name[0] ? sb_log_string(name) : 0,
        .multiprocessors = (uint32_t)multiprocessors,
        .flags = context->gentle ? SB_CONTEXT_GENTLE : 0,
        .parent = context->parent ? context->parent->id : 0,
        .compute_capability = (uint32_t)(10 * major + minor),
    };
    memcpy(record->device_uuid, uuid.bytes, sizeof record->device_uuid);
    return true;
}

static struct sb_context *find_or_add(CUcontext handle, struct sb_context *parent)
{
    struct sb_context *context = handle ? find(handle) : NULL;
    if (context || !handle)
        return context;
    struct sb_context *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return NULL;
    *fresh = (struct sb_context){.handle = handle, .parent = parent};
    struct sb_context_record record;
    if (describe(fresh, &record)) {
        pthread_mutex_lock(&lock);
        context = find_locked(handle);
        if (!context &&
            (fresh->id = sb_log_define(SB_RECORD_CONTEXT, &record, sizeof record, NULL, 0))) {
            owner = getpid();
            fresh->next_live = live;
            context = live = fresh;
        }
        pthread_mutex_unlock(&lock);
    }
    if (context != fresh)
        free(fresh);
    return context;
}

struct sb_context *sb_context_of(CUcontext handle)
{
    if (!handle && SB_DRIVER(context_current, &handle) != CUDA_SUCCESS)
        return NULL;
    return find_or_add(handle, NULL);
}

struct sb_context *sb_green_context_of(CUcontext handle, CUcontext primary)
{
    return find_or_add(handle, find_or_add(primary, NULL));
}

CUcontext sb_green_handle(void *green)
{
    CUcontext handle = NULL;
    return green && SB_DRIVER(context_from_green, &handle, green) == CUDA_SUCCESS ? handle : NULL;
}

void sb_context_created(CUcontext handle)
{
    struct sb_context *context = sb_context_of(handle);
    if (context)
        context->created = true;
}

static atomic_int *retains_of(CUdevice device)
{
    return device >= 0 && device < MAX_COUNTED_DEVICES ? &retains[device] : NULL;
}

void sb_primary_retained(CUdevice device)
{
    if (retains_of(device))
        ++*retains_of(device);
}

static struct sb_context *find_primary(CUdevice device)
{
    pthread_mutex_lock(&lock);
    struct sb_context *context = live;
    while (context && (context->device != device || context->created || context->parent))
        context = context->next_live;
    pthread_mutex_unlock(&lock);
    return context;
}

static void begin_ending(struct sb_call *call, struct sb_context *destroyed,
                         struct sb_context *released)
{
    if (!destroyed && !released)
        return;
    call->entry.detail.subject.context = (destroyed ? destroyed : released)->id;
    call->ending = (struct sb_context_ending){destroyed, released};
    /* The first pass reports what earlier calls waited for, and leaves stamps behind what is still
     * pending. After the second, no query of these contexts' events is under way. */
    struct sb_context *subject = destroyed ? destroyed : released;
    subject->wants_stamps = true;
    sb_watcher_await_pass();
    subject->wants_stamps = false;
    if (destroyed)
        destroyed->suspensions++;
    if (released)
        released->suspensions++;
    sb_watcher_await_pass();
}

void sb_context_destroy(struct sb_call *call, CUcontext handle)
{
    begin_ending(call, find(handle), NULL);
}

/* A green context holds a retain of its primary one. */
void sb_green_destroy(struct sb_call *call, void *green)
{
    struct sb_context *context = find(sb_green_handle(green));
    begin_ending(call, context, context ? context->parent : NULL);
}

void sb_primary_reset(struct sb_call *call, CUdevice device)
{
    begin_ending(call, find_primary(device), NULL);
}

void sb_primary_release(struct sb_call *call, CUdevice device)
{
    atomic_int *count = retains_of(device);
    int before = count ? *count : 0;
    while (before > 0 && !atomic_compare_exchange_weak(count, &before, before - 1))
        continue;
    if (before <= 1)
        begin_ending(call, NULL, find_primary(device));
}

static bool primary_is_active(CUdevice device)
{
    unsigned flags = 0;
    int active = 0;
    return SB_DRIVER(primary_state, device, &flags, &active) == CUDA_SUCCESS && active;
}

static void end(struct sb_context *context)
{
    context->ended = true;
    pthread_mutex_lock(&lock);
    for (struct sb_context **link = &live; *link;) {
        if (sb_context_has_ended(*link)) {
            sb_marks_drop_pool(*link);
            *link = (*link)->next_live;
        } else {
            link = &(*link)->next_live;
        }
    }
    pthread_mutex_unlock(&lock);
    sb_streams_forget_ended();
}

static bool resume_or_end(struct sb_context *context, bool has_ended)
{
    if (has_ended)
        end(context);
    context->suspensions--;
    return has_ended;
}

bool sb_context_finish_ending(const struct sb_context_ending *ending, bool succeeded)
{
    bool has_ended = false;
    if (ending->released)
        has_ended = resume_or_end(ending->released,
                                  succeeded && !primary_is_active(ending->released->device));
    if (ending->destroyed)
        has_ended = resume_or_end(ending->destroyed, succeeded);
    return has_ended;
}

/* A forked child has no watcher, and its copies of our locks may be held. */
bool sb_unseen_ending_begin(struct sb_call *call)
{
    *call = (struct sb_call){.saved_errno = errno};
    return owner == getpid();
}

CUresult sb_unseen_ending_end(struct sb_call *call, CUresult result)
{
    int saved_errno = errno;
    sb_context_finish_ending(&call->ending, result == CUDA_SUCCESS);
    errno = saved_errno;
    return result;
}
