/* Hands the program our wrappers when it looks driver calls up by dlsym or cuGetProcAddress. */
#pragma once

#include "core/base.h"

/* Changes whenever the driver enters its PTX compiler. */
extern atomic_uint sb_jit_count;
