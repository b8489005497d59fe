/* Notes what a module's image was built for, and which modules hold device debug code. */
#pragma once

#include "cuda/hooked_call.h"

/* After a load has succeeded, which shows that the image is sound. `module` may be a CUlibrary,
 * and `image` is NULL for one that came from a file. */
void sb_image_loaded(struct sb_hooked_call *call, void *module, const void *image);

/* The module is another handle to the library. */
void sb_image_alias(void *module, void *library);

bool sb_image_is_debug(void *module);
