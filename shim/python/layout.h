/* Where each version of CPython keeps what a stack walk needs. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SB_PYTHON_MAX_PUBLISHED 12U

/* From 3.13 an interpreter publishes some of its offsets at the start of _PyRuntime. */
struct sb_python_published {
    uint16_t position; /* 0 ends the list */
    uint16_t value;
};

/* An offset that is either fixed for a version, or published at this position. */
struct sb_python_field {
    uint16_t offset;
    uint16_t published_at;
};

/* Offsets in bytes, unless the name says otherwise. 0 where a version has no such field. */
struct sb_python_layout {
    uint16_t minor_version;

    uint16_t thread_cframe;
    uint16_t current_frame; /* in the cframe if there is one, else in the thread state */

    uint16_t frame_previous;
    uint16_t frame_code;
    uint16_t frame_instruction_index;
    uint16_t frame_instruction_pointer;
    uint16_t frame_is_entry;
    uint16_t frame_owner;
    uint16_t generator_owner_value;
    uint16_t first_native_owner_value; /* such a frame stands for a call of the loop */

    uint16_t code_file;
    uint16_t code_name;
    uint16_t code_first_line;
    uint16_t code_line_table;
    uint16_t code_version;
    uint16_t code_first_traceable;
    uint16_t code_instructions;

    uint16_t bytes_size;
    uint16_t bytes_data;

    uint16_t string_length;
    uint16_t string_state;
    uint16_t string_kind_shift;
    uint16_t string_compact_mask;
    uint16_t string_ascii_mask;
    uint16_t string_ascii_data;
    uint16_t string_compact_data;
    uint16_t string_data_pointer;

    /* For finding a thread's state from outside it. */
    struct sb_python_field runtime_interpreters;
    uint16_t runtime_gil;                   /* the GIL itself, until 3.11 */
    struct sb_python_field interpreter_gil; /* a pointer to it */
    struct sb_python_field interpreter_threads;
    struct sb_python_field interpreter_gc;
    struct sb_python_field gc_collecting;
    uint16_t gc_youngest;
    uint16_t gc_youngest_pointer;
    struct sb_python_field thread_next;
    struct sb_python_field thread_handle;

    struct sb_python_published published[SB_PYTHON_MAX_PUBLISHED];
};

extern const struct sb_python_layout sb_python_layouts[];
extern const size_t sb_python_layout_count;

static inline const uint8_t *sb_python_pointer_at(const uint8_t *object, size_t offset)
{
    const uint8_t *value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}

static inline uint64_t sb_python_word_at(const uint8_t *object, size_t offset)
{
    uint64_t value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}

static inline int32_t sb_python_int_at(const uint8_t *object, size_t offset)
{
    int32_t value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}
