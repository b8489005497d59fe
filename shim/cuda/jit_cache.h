/* Tells whether the driver's cache will spare the next run the compiling that this one has done. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* trampolines.S adds one whenever the driver enters its PTX compiler. */
extern atomic_uint sb_jit_count;

/* Call it after a call of that length has compiled PTX. Returns SB_RETURN_JIT_ flags, or 0 if the
 * cache is in use or nothing can be told. */
uint32_t sb_jit_cache_flags(uint64_t call_ns);
