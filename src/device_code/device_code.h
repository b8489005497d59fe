/* Finds a kernel's code in the binary that launched it, and has cuobjdump list it. */
#pragma once

#include "device_code/instructions.h"
#include "recording/format.h"

struct sb_binary {
    const char *path;
    struct sb_module_record module; /* for its build id */
};

struct sb_code_request {
    const char *mangled;
    uint32_t compute_capability; /* of the GPU that ran it; 0 if not known */
    bool may_disassemble;        /* where there is no PTX, which lists some fifty times faster */
};

/* Returns false if the binary is gone, rebuilt or huge, lacks the kernel, or cannot be listed. */
bool sb_read_device_code(const struct sb_binary *binary, const struct sb_code_request *request,
                         struct sb_instructions *out);
