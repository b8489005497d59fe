/* Demangles C++ names, nvcc's additions included. */
#pragma once

/* A copy of the name if it is not mangled, or too large to demangle safely. The caller frees it. */
char *sb_demangle(const char *name);

/* Demangles a function's symbol, less a suffix such as .cold or .constprop.0. */
char *sb_demangle_symbol(const char *symbol);
