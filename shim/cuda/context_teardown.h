/* Calls that may end a context. Our events die with it, so nothing may touch them meanwhile. */
#pragma once

#include "cuda/hooked_call.h"

/* Before and after the real call. */
void sb_primary_retaining(CUdevice device);
void sb_primary_retained(CUdevice device, CUcontext handle);

/* Before the real call: these suspend the context. */
void sb_context_destroy(struct sb_hooked_call *call, CUcontext handle);
void sb_green_destroy(struct sb_hooked_call *call, void *green);
void sb_primary_reset(struct sb_hooked_call *call, CUdevice device);
void sb_primary_release(struct sb_hooked_call *call, CUdevice device);

/* After it: returns true if the context has ended; otherwise it may be used again. */
bool sb_teardown_finish(const struct sb_context_teardown *teardown, bool succeeded);

/* A call that is not recorded, being nested or late, must still suspend the context that it ends.
 * The first returns false if there is nothing to guard; the second returns `result`. */
bool sb_unrecorded_teardown_begin(struct sb_hooked_call *call);
CUresult sb_unrecorded_teardown_end(struct sb_hooked_call *call, CUresult result);
