/* Finds the source file that a binary was built from, by its MD5 where the binary has that, and
 * otherwise by the files' times together with what the binary says that the file declares. */
#pragma once

#include "symbols/module.h"
#include "symbols/symbols.h"

/* Fills in what it can prove of a digest that has its file, and may have its MD5. `address` is any
 * whose line is in that file. */
void sb_find_native_source(struct sb_module *module, uint64_t address, uint64_t start_unix_ns,
                           struct sb_source_digest *digest);
