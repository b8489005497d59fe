/* The environment that puts the shim into a program. tools/stallblame-exec sets the same. */
#pragma once

#include "support/error.h"

/* A path to the shim that LD_PRELOAD can hold. Returns 0 or a negative errno; the caller frees
 * *out. */
int sb_find_shim(char **out, struct sb_error *error);

/* Changes this process's environment, for its children to inherit. */
void sb_set_preload(const char *shim);
