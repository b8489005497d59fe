/* Records which version of a Python file this process has read, so that no other is quoted. */
#pragma once

#include <stdint.h>

/* Costs one stat() for each file, and reads none. */
void sb_python_record_source(uint32_t file_string, const char *path);
