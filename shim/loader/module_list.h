/* dl_iterate_phdr, kept apart from fork. A child inherits that function's lock as it is, so if
 * another thread was inside, the child hangs in its first dlopen or lookup. */
#pragma once

#include <link.h>

/* At load, so that fork comes to this after all later handlers, which may wait for a visitor. */
void sb_module_list_prepare(void);

/* A visitor that goes through the list again calls dl_iterate_phdr itself. */
int sb_visit_modules(int (*visit)(struct dl_phdr_info *module, size_t bytes, void *data),
                     void *data);
