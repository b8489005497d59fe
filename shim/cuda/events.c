#include "cuda/events.h"

#include "core/handle_map.h"
#include "watcher/watcher.h"

enum event_traits {
    SHARED = 1,
    BLOCKING = 2,
};

/* Holds only events that have a trait, so for most programs it is empty and free to consult. */
static struct sb_handle_map traits = SB_HANDLE_MAP_INITIALIZER;

void sb_on_event(struct sb_hooked_call *call, CUevent event)
{
    uint64_t has = sb_handle_map_get(&traits, event);
    call->entry.detail.subject.handle = (uintptr_t)event;
    if (has & SHARED)
        call->entry.flags |= SB_CALL_SHARED_EVENT;
    if (has & BLOCKING && call->hook->action == SB_ACTION_SYNCHRONIZE)
        sb_watcher_never_spin();
}

void sb_on_events(struct sb_hooked_call *call, CUevent start, CUevent end)
{
    call->entry.detail.subject.handle = (uintptr_t)end;
    call->entry.detail.subject.bytes = (uintptr_t)start;
}

void sb_event_on_stream(struct sb_hooked_call *call, CUevent event, CUstream stream)
{
    sb_on_event(call, event);
    sb_on_stream(call, stream);
}

void sb_event_on_context(struct sb_hooked_call *call, CUevent event, CUcontext context)
{
    sb_on_event(call, event);
    sb_on_context(call, context);
}

void sb_event_created(CUevent event, unsigned flags)
{
    sb_handle_map_set(&traits, event,
                      (flags & CU_EVENT_INTERPROCESS ? SHARED : 0) |
                          (flags & CU_EVENT_BLOCKING_SYNC ? BLOCKING : 0));
}

void sb_event_forget(struct sb_hooked_call *call, CUevent event)
{
    call->entry.detail.subject.handle = (uintptr_t)event;
    sb_handle_map_set(&traits, event, 0);
}

void sb_event_is_shared(CUevent event)
{
    sb_handle_map_set(&traits, event, sb_handle_map_get(&traits, event) | SHARED);
}
