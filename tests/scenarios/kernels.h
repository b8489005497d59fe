/* The scenarios' kernels, as PTX. Each takes (uint64_t ns, uint64_t *stamps), spins for ns, and
 * stores its start and end on the GPU's clock in stamps, unless that is NULL. */
#pragma once

extern const char kernels_ptx[];
