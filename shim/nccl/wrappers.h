/* NCCL's functions are given wrappers in the way that the driver's are, with no export of ours. */
#pragma once

#include "loader/elf_object.h"

/* Points the object's symbols at our wrappers if it holds NCCL, and returns whether it did. One
 * thread calls it at a time. */
bool sb_nccl_interpose(const struct sb_elf_object *object);

/* Then for each loaded object, whose references may be bound already. */
void sb_nccl_rebind(const struct sb_elf_object *object);
