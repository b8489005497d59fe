/* Names library functions as a Python user would write them. The caller frees the results. */
#pragma once

#include <stdbool.h>

/* "cupy.asnumpy" or "Tensor.backward", from a frame's file and qualified name. */
char *sb_python_name(const char *file, const char *function);

/* A frame that only passes a call on: a decorator, a private helper, the standard library. */
bool sb_is_python_plumbing(const char *file, const char *function);

/* "Tensor.item" for the plain name of a native function of PyTorch or Cython that Python calls;
 * NULL for any other. `unit` is the function's source file, if known. */
char *sb_python_name_of_binding(const char *plain, const char *unit);
