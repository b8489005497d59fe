#include "cuda/context_teardown.h"

#include "driver/driver.h"
#include "watcher/unmarked.h"
#include "watcher/watcher.h"

#include <errno.h>

#define MAX_COUNTED_DEVICES 128

/* Retains and releases of several threads reach the driver in any order, and no lock may span them.
 * So the releases that overlap share one verdict, which the last of them gives. */
struct sb_primary {
    CUcontext handle;
    int retains;   /* that we saw. There may be more, so above one a release is not the last. */
    int retaining; /* calls under way, or failed, which only makes us more careful */
    int releasing; /* calls under way */
    bool was_overlapped;          /* by a retain or another release */
    struct sb_context *suspended; /* once, by those releases that have returned */
};

static pthread_mutex_t lock = SB_LOCK_INITIALIZER;
static struct sb_primary primaries[MAX_COUNTED_DEVICES];

static struct sb_primary *primary_of(CUdevice device)
{
    return device >= 0 && device < MAX_COUNTED_DEVICES ? &primaries[device] : NULL;
}

void sb_primary_retaining(CUdevice device)
{
    struct sb_primary *primary = primary_of(device);
    if (!primary)
        return;
    pthread_mutex_lock(&lock);
    primary->retaining++;
    primary->was_overlapped = true;
    pthread_mutex_unlock(&lock);
}

void sb_primary_retained(CUdevice device, CUcontext handle)
{
    struct sb_primary *primary = primary_of(device);
    if (!primary)
        return;
    pthread_mutex_lock(&lock);
    primary->retaining--;
    primary->retains++;
    primary->handle = handle;
    pthread_mutex_unlock(&lock);
}

static struct sb_context *find_primary(CUdevice device)
{
    pthread_mutex_lock(&lock);
    CUcontext handle = primary_of(device) ? primary_of(device)->handle : NULL;
    pthread_mutex_unlock(&lock);
    return handle ? sb_context_find(handle) : sb_context_like_primary(device);
}

static void suspend(struct sb_hooked_call *call, struct sb_context *destroyed,
                    struct sb_context *released)
{
    struct sb_context *subject = destroyed ? destroyed : released;
    if (!subject)
        return;
    call->entry.detail.subject.context = subject->id;
    call->teardown.destroyed = destroyed;
    call->teardown.released = released;
    /* The first pass reports what earlier calls waited for, and leaves timestamps behind what is
     * still pending. After the second, no query of these contexts' events is under way. */
    subject->wants_timestamps = true;
    sb_watcher_await_pass();
    subject->wants_timestamps = false;
    if (destroyed)
        destroyed->suspensions++;
    if (released)
        released->suspensions++;
    sb_await_late_marks(SB_SECOND);
    sb_watcher_await_pass();
}

void sb_context_destroy(struct sb_hooked_call *call, CUcontext handle)
{
    suspend(call, sb_context_find(handle), NULL);
}

/* A green context holds a retain of its primary one. */
void sb_green_destroy(struct sb_hooked_call *call, void *green)
{
    struct sb_context *context = sb_context_find(sb_green_handle(green));
    suspend(call, context, context ? context->parent : NULL);
}

void sb_primary_reset(struct sb_hooked_call *call, CUdevice device)
{
    suspend(call, find_primary(device), NULL);
}

void sb_primary_release(struct sb_hooked_call *call, CUdevice device)
{
    struct sb_primary *primary = call->teardown.primary = primary_of(device);
    bool may_be_last = true;
    if (primary) {
        pthread_mutex_lock(&lock);
        primary->was_overlapped = primary->releasing++ || primary->retaining;
        may_be_last = primary->retains <= 1;
        primary->retains -= primary->retains > 0;
        pthread_mutex_unlock(&lock);
    }
    if (may_be_last)
        suspend(call, NULL, find_primary(device));
}

static bool primary_is_active(CUdevice device)
{
    unsigned flags = 0;
    int active = 0;
    return SB_DRIVER(primary_state, device, &flags, &active) == CUDA_SUCCESS && active;
}

static void resume_or_end(struct sb_context *context, bool has_ended)
{
    if (has_ended)
        context->ended = true;
    context->suspensions--;
}

/* After an overlap the context may have ended, and a new one may have its handle. To take it for
 * new when it is not costs only its pending marks. */
static bool finish_release(struct sb_primary *primary, struct sb_context *released)
{
    bool has_ended = released && !primary_is_active(released->device);
    pthread_mutex_lock(&lock);
    if (released && primary->suspended)
        resume_or_end(primary->suspended, primary->suspended != released);
    if (released)
        primary->suspended = released;
    struct sb_context *suspended = --primary->releasing ? NULL : primary->suspended;
    bool was_overlapped = primary->was_overlapped;
    if (suspended)
        primary->suspended = NULL;
    pthread_mutex_unlock(&lock);
    if (suspended)
        resume_or_end(suspended, has_ended || was_overlapped);
    return has_ended;
}

static bool judge(const struct sb_context_teardown *teardown, bool succeeded)
{
    if (teardown->primary)
        return finish_release(teardown->primary, teardown->released);
    bool has_ended = false;
    if (teardown->released) {
        has_ended = succeeded && !primary_is_active(teardown->released->device);
        resume_or_end(teardown->released, has_ended);
    }
    if (teardown->destroyed)
        resume_or_end(teardown->destroyed, succeeded);
    return teardown->destroyed ? succeeded : has_ended;
}

SB_SELDOM bool sb_teardown_finish(const struct sb_context_teardown *teardown, bool succeeded)
{
    bool has_ended = judge(teardown, succeeded);
    if (has_ended)
        sb_streams_forget_ended();
    return has_ended;
}

/* A forked child has no watcher, and its copies of our locks may be held. */
bool sb_unrecorded_teardown_begin(struct sb_hooked_call *call)
{
    *call = (struct sb_hooked_call){.saved_errno = errno};
    sb_this_thread.may_hold_lock = sb_thread_was_interrupted(&sb_this_thread);
    return sb_contexts_are_ours();
}

/* This may be an exit handler under a signal that came while the thread held the lock of the marks
 * or of the log, so what has ended is left for a later call to forget. */
CUresult sb_unrecorded_teardown_end(struct sb_hooked_call *call, CUresult result)
{
    int saved_errno = errno;
    judge(&call->teardown, result == CUDA_SUCCESS);
    sb_this_thread.may_hold_lock = false;
    errno = saved_errno;
    return result;
}
