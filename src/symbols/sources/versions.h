/* Works out which version of each source file ran. Each process or binary that has a site in a file
 * is one use of it, and the file has a digest only if all its uses agree. */
#pragma once

#include "symbols/module.h"
#include "symbols/symbols.h"

/* Notes that the stack has a site in the file, and reads nothing. `module` is NULL for Python. */
void sb_versions_add_site(struct sb_symbols *symbols, const struct sb_definitions *definitions,
                          uint32_t stack, const char *file, struct sb_module *module,
                          uint64_t return_address);
