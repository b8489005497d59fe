/* Names PyTorch's operators as its profiler does. */
#pragma once

/* "aten::add" for at::_ops::add_Tensor::call, and NULL for what is no entry to an operator. The
 * caller frees it. */
char *sb_operator_name(const char *plain);
