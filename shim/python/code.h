/* Reads a code object, which the caller's own frame keeps alive. */
#pragma once

#include "python/interpreter.h"
#include "python/line_table.h"

/* Both return a string's id in the recording, or 0. */
uint32_t sb_python_code_file(const struct sb_python_interpreter *interpreter, const uint8_t *code);
uint32_t sb_python_code_name(const struct sb_python_interpreter *interpreter, const uint8_t *code);

struct sb_python_line sb_python_code_line(const struct sb_python_layout *layout,
                                          const uint8_t *code, uint32_t instruction);

/* A hash of the file, the name, the first line and the line table's first table_bytes. */
uint64_t sb_python_code_digest(const struct sb_python_layout *layout, const uint8_t *code,
                               size_t table_bytes);

/* Tells a code object from others that had its address, or returns 0: only from 3.12 are they
 * numbered. Each interpreter of a process counts from the start, so this adds something else. */
static inline uint64_t sb_python_code_number(const struct sb_python_layout *layout,
                                             const uint8_t *code)
{
    uint64_t version =
        layout->code_version ? (uint32_t)sb_python_int_at(code, layout->code_version) : 0;
    return version ? version | sb_python_word_at(code, layout->code_line_table) << 32 : 0;
}

/* The same for any version. Strings tend to get the old addresses too, so without a number only the
 * contents will do. */
static inline uint64_t sb_python_code_identity(const struct sb_python_layout *layout,
                                               const uint8_t *code, size_t table_bytes)
{
    uint64_t number = sb_python_code_number(layout, code);
    return number ? number : sb_python_code_digest(layout, code, table_bytes);
}
