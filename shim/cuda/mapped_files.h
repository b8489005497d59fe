/* Tells whether a slow copy's host memory is a mapped file. Page faults cannot show that alone:
 * read-ahead hides most of them, and some kernels do not count them. */
#pragma once

#include "recording/format.h"

#include <stdbool.h>

/* Call it after a large copy of pageable memory, which took `call_ns`. */
bool sb_copy_was_of_mapped_file(const struct sb_copy_detail *copy, uint64_t call_ns);
