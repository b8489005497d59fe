/* Decodes a code object's co_linetable, whose format changed in 3.11. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sb_python_line {
    uint32_t line;
    uint32_t table_bytes; /* how much of the table the answer depends on */
};

/* `instruction` counts two-byte code units. One that has no line gets the line before it. */
struct sb_python_line sb_python_find_line(unsigned minor_version, const uint8_t *table,
                                          size_t table_bytes, int32_t first_line,
                                          uint32_t instruction);
