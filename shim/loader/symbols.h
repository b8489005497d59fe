/* The shim's own symbol lookups, which go past its dlsym and past its wrappers. */
#pragma once

#include "core/base.h"

typedef void *sb_dlsym_function(void *handle, const char *name);

/* Where the program's lookups go, unless they are ours to answer. sb_next_dlsym sets it. */
extern sb_dlsym_function *_Atomic sb_dlsym_target;

/* The dlsym that ours stands in front of. */
void *sb_next_dlsym(void *handle, const char *name);

/* As sb_next_dlsym, but it sees past our wrappers, and a miss leaves no error for the program. */
void *sb_find_symbol(void *handle, const char *name);

/* Returns the function that `wrapper` stands in for under this name, or NULL. */
typedef void *sb_unwrapper(const char *name, void *wrapper);

/* Call it before any library's symbol is pointed at a wrapper. */
void sb_set_unwrapper(sb_unwrapper *unwrapper);
