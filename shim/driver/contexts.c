#include "driver/contexts.h"

#include "core/log.h"
#include "driver/driver.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = SB_LOCK_INITIALIZER;
static struct sb_context *live;
static _Atomic pid_t owner; /* of the contexts, once there is one */

static struct sb_context *find_locked(CUcontext handle)
{
    struct sb_context *context = live;
    while (context && (context->handle != handle || sb_context_has_ended(context)))
        context = context->next_live;
    return context;
}

struct sb_context *sb_context_find(CUcontext handle)
{
    pthread_mutex_lock(&lock);
    struct sb_context *context = find_locked(handle);
    pthread_mutex_unlock(&lock);
    return context;
}

/* What the driver does not answer is taken to be as usual. */
static uint32_t flags_of(const struct sb_context *context)
{
    int shares_managed = 1;
    CUmoduleLoadingMode loading = CU_MODULE_LAZY_LOADING;
    SB_DRIVER(device_attribute, &shares_managed, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
              context->device);
    SB_DRIVER(loading_mode, &loading);
    const char *queues = getenv("CUDA_DEVICE_MAX_CONNECTIONS");
    return (context->yields ? SB_CONTEXT_YIELDS : 0) |
           (shares_managed ? 0 : SB_CONTEXT_NO_CONCURRENT_MANAGED) |
           (loading == CU_MODULE_EAGER_LOADING ? SB_CONTEXT_EAGER_LOADING : 0) |
           (queues && *queues ? SB_CONTEXT_QUEUES_CHOSEN : 0);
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
    context->yields = flags & (CU_CTX_SCHED_YIELD | CU_CTX_SCHED_BLOCKING_SYNC);
    *record = (struct sb_context_record){
        .device = (uint32_t)context->device,
        .device_name_string = name[0] ? sb_log_string(name) : 0,
        .multiprocessors = (uint32_t)multiprocessors,
        .flags = flags_of(context),
        .parent = context->parent ? context->parent->id : 0,
        .compute_capability = (uint32_t)(10 * major + minor),
    };
    memcpy(record->device_uuid, uuid.bytes, sizeof record->device_uuid);
    return true;
}

static struct sb_context *find_or_add(CUcontext handle, struct sb_context *parent)
{
    struct sb_context *context = handle ? sb_context_find(handle) : NULL;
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
    struct sb_context *parent = find_or_add(primary, NULL);
    struct sb_context *context = find_or_add(handle, parent);
    /* If its creation went unseen, it may have been met before as the current context. */
    if (context && context != parent && !context->parent)
        context->parent = parent;
    return context;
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

/* Its handle does not show that it is green, so it goes on record now, with its parent. It holds a
 * retain of that parent, so ours is neither the first nor the last. */
void sb_green_created(void *green, CUdevice device)
{
    CUcontext primary = NULL;
    if (SB_DRIVER(primary_retain, &primary, device) != CUDA_SUCCESS)
        return;
    SB_DRIVER(primary_release, device);
    sb_green_context_of(sb_green_handle(green), primary);
}

struct sb_context *sb_context_like_primary(CUdevice device)
{
    pthread_mutex_lock(&lock);
    struct sb_context *context = live;
    while (context &&
           (context->device != device || context->created || context->parent || context->ended))
        context = context->next_live;
    pthread_mutex_unlock(&lock);
    return context;
}

SB_SELDOM void sb_contexts_forget_ended(void)
{
    pthread_mutex_lock(&lock);
    for (struct sb_context **link = &live; *link;) {
        if (sb_context_has_ended(*link)) {
            sb_marks_drop_pools(&(*link)->pools);
            *link = (*link)->next_live;
        } else {
            link = &(*link)->next_live;
        }
    }
    pthread_mutex_unlock(&lock);
}

bool sb_contexts_are_ours(void)
{
    return owner == getpid();
}
