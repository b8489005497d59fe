/* Knows the names in CUDA's runtime, its libraries and the code that nvcc generates. All take plain
 * names (see cxx_name.h). */
#pragma once

#include <stdbool.h>

/* Exactly a function of the runtime's API, or one that nvcc's code calls. */
bool sb_is_runtime_call(const char *name);

/* Shaped like one, as a newer runtime's would be, and a user's cudaCheck too. */
bool sb_looks_like_runtime_call(const char *name);

/* A private function of the static runtime, or of its header's templates. */
bool sb_is_runtime_internal(const char *name);

bool sb_is_driver_call(const char *name);

/* cublasSgemm, ncclAllReduce and the like. */
bool sb_is_library_call(const char *name);

/* Written by the compiler to launch or register kernels. */
bool sb_is_generated(const char *name);

/* The name without its ABI suffixes; the parts of <<<>>> are cudaLaunchKernel. The caller frees
 * it. */
char *sb_name_as_written(const char *name);

/* The plain name of the kernel that a stub launches; NULL if it is no stub. The caller frees it. */
char *sb_stub_kernel(const char *name);
