/* The program's own events. */
#pragma once

#include "cuda/hooked_call.h"

void sb_on_event(struct sb_hooked_call *call, CUevent event);
void sb_on_events(struct sb_hooked_call *call, CUevent start, CUevent end);
void sb_event_on_stream(struct sb_hooked_call *call, CUevent event, CUstream stream);
void sb_event_on_context(struct sb_hooked_call *call, CUevent event, CUcontext context);

void sb_event_created(CUevent event, unsigned flags);
void sb_event_forget(struct sb_hooked_call *call, CUevent event);

/* The event can be recorded where we do not see it: by another process, a graph or a kernel. */
void sb_event_is_shared(CUevent event);
