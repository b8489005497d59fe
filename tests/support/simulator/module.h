/* Modules and libraries. Any image loads, and any name is a kernel in it. */
#pragma once

#include "entry.h"
#include "object.h"

#define SIM_MAX_PARAMETERS 16

/* A CUkernel is one of these too, of kind SIM_KERNEL. */
struct CUfunc_st {
    struct sim_object object;
    CUmodule module;
    char *name;
    CUfunction function; /* of a CUkernel; otherwise itself */
    bool takes_stamps;
    bool takes_gate;
    /* As its PTX declares them; with none, just the duration. */
    size_t parameter_count;
    size_t parameter_bytes[SIM_MAX_PARAMETERS];
    bool needs_local_memory; /* until its first launch */
    /* What the launch calls of CUDA 3 set beforehand. */
    unsigned block[3];
    uint64_t parameters[2];
    CUdeviceptr global; /* the variable of this name, once asked for */
    CUfunction next;
};

static inline bool sim_is_launchable(CUfunction function)
{
    return sim_is(function, SIM_FUNCTION) || sim_is(function, SIM_KERNEL);
}
