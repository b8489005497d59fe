/* What a binary's instructions tell where its symbols and debug information do not. */
#pragma once

#include <gelf.h>
#include <stdint.h>

/* Where the instruction before a return address would lead if it is a direct call, else 0. Trust
 * it only if a function starts there. */
uint64_t sb_code_call_target(Elf *elf, uint64_t return_address);

/* Each function of the CUDA runtime's API loads its own name, to hand to profilers, and so can be
 * recognised in a stripped binary. Returns that name, which lies in the file, or NULL. */
const char *sb_code_runtime_name(Elf *elf, uint64_t address);
