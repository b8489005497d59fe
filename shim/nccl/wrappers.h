/* NCCL's functions are given wrappers in the way that the driver's are, with no export of ours. */
#pragma once

#include "loader/elf_object.h"

#define SB_NCCL_PREFIX "nccl"

/* Points the object's symbols at our wrappers if it holds NCCL, and returns whether it did. One
 * thread calls it at a time. */
bool sb_nccl_interpose(const struct sb_elf_object *object);

/* The wrapper of one of NCCL's functions, or NULL. */
sb_replacer sb_nccl_wrapper_for;
