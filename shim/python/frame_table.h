/* Gives ids to Python frames. Equal lines share an id, so code that is compiled again and again
 * does not fill the table. A cache, read without a lock, leads from an instruction to its id. */
#pragma once

#include "python/interpreter.h"
#include "recording/format.h"

/* Where a frame is. */
struct sb_python_place {
    const uint8_t *code;
    uint32_t instruction; /* in code units */
    uint32_t flags;       /* sb_python_frame_flags */
};

/* Returns 0 if the table is full, or if the interpreter began to finalise meanwhile. */
uint32_t sb_python_frame_id(const struct sb_python_interpreter *interpreter,
                            struct sb_python_place place);

/* The same for a private copy of a code object and its strings, which is not cached. */
uint32_t sb_python_frame_id_of_copy(const struct sb_python_layout *layout,
                                    struct sb_python_place place);

/* Id 0, which a frame gets once the table is full, gives all zeros. */
struct sb_python_frame sb_python_frame_of(uint32_t frame_id);
