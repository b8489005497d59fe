/* Stands in front of the two functions of PyTorch's that every new autograd node goes through, and
 * takes the stack there. */
#pragma once

#include "loader/elf_object.h"

/* For each library as it loads. Returns whether it is PyTorch's, and now has our stand-ins. */
bool sb_autograd_interpose(const struct sb_elf_object *object);

/* Then for each loaded object, whose references may be bound already. */
void sb_autograd_rebind(const struct sb_elf_object *object);
