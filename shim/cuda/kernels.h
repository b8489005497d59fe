/* Describes launches, and knows each kernel's name and whether it has been loaded. */
#pragma once

#include "cuda/hooked_call.h"

#define SB_GEOMETRY(gx, gy, gz, bx, by, bz, shared)                                                \
    ((struct sb_geometry){{gx, gy, gz}, {bx, by, bz}, shared})

/* Kernels are CUfunction or CUkernel handles; most calls accept either. */
void sb_launch(struct sb_hooked_call *call, void *kernel, CUstream stream,
               const struct sb_geometry *geometry);
void sb_launch_configured(struct sb_hooked_call *call, void *kernel, const CUlaunchConfig *config);

/* Only the first device's launch is followed. */
void sb_launch_on_devices(struct sb_hooked_call *call, const CUDA_LAUNCH_PARAMS *launches,
                          unsigned count);

void sb_host_function(struct sb_hooked_call *call, void *function, CUstream stream);
void sb_stream_callback(struct sb_hooked_call *call, void *function, const void *data,
                        CUstream stream);

/* For a question about a kernel: only the first can load it, so the rest go unrecorded. */
void sb_kernel_touch(struct sb_hooked_call *call, void *kernel);
/* The call looks a kernel up in a module, which loads it too. */
void sb_kernel_lookup(struct sb_hooked_call *call, const char *name);

/* Drivers before 12.3 cannot be asked for names, so they are also learnt from lookups. */
void sb_kernel_named(void *kernel, const char *name, void *module);
void sb_kernel_alias(void *function, void *kernel);

/* A module was unloaded, so any handle may now be another kernel's. */
void sb_kernels_invalidate(void);

/* Returns the driver's own string, or NULL. */
const char *sb_kernel_ask_name(void *kernel);
