/* How to get from a frame to its caller's, by the .eh_frame tables of the loaded code. It takes
 * only the stack pointer and the frame pointer, since the kernel tells no more of a blocked thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Above these bits, aarch64 may keep a return address's signature. */
#define SB_CODE_ADDRESS_MASK ((1ULL << 48) - 1)

enum sb_frame_base {
    SB_BASE_UNKNOWN = 0, /* no table, or a rule that is not followed here */
    SB_BASE_STACK_POINTER,
    SB_BASE_FRAME_POINTER,
};

enum sb_register_place {
    SB_REGISTER_UNCHANGED = 0,
    SB_REGISTER_SAVED,
    SB_REGISTER_LOST,
};

struct sb_saved_register {
    enum sb_register_place place;
    int32_t offset; /* from the caller's stack pointer */
};

struct sb_frame_rule {
    /* The caller's stack pointer is this register, plus the offset. */
    enum sb_frame_base base;
    int32_t offset;
    struct sb_saved_register frame_pointer;
    struct sb_saved_register return_address;
    uintptr_t function; /* 0 if there is no table */
};

/* The address lies within an instruction. Any thread may ask, and may take the loader's lock. */
struct sb_frame_rule sb_frame_rule_at(uintptr_t address);
