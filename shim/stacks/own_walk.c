#include "stacks/own_walk.h"

#include "core/base.h"
#include "core/safe_read.h"
#include "stacks/frame_rules.h"

#define SMALLEST_PAGE_BYTES 4096U
#define WORD_BYTES ((int32_t)sizeof(uintptr_t))

/* A frame pointer that leads further up the stack than this is taken for some other value. */
#define LARGEST_GUESSED_FRAME_BYTES (16U << 10)

struct walk {
    uintptr_t program_counter;
    uintptr_t stack_pointer;
    uintptr_t frame_pointer;
    uintptr_t stack_end;
    uintptr_t readable_page;
    bool has_guessed;
};

/* Returns 0 where a wrong table or a guess has led off the stack. */
__attribute__((no_sanitize("address", "thread"))) static uintptr_t stack_word(struct walk *walk,
                                                                              uintptr_t address)
{
    if (address < walk->stack_pointer || address % WORD_BYTES)
        return 0;
    if (address >= walk->stack_end && address / SMALLEST_PAGE_BYTES != walk->readable_page) {
        if (!sb_is_readable(address))
            return 0;
        walk->readable_page = address / SMALLEST_PAGE_BYTES;
    }
    return *(const uintptr_t *)address;
}

static void step_by_rule(struct walk *walk, struct sb_frame_rule rule)
{
    uintptr_t base = rule.base == SB_BASE_FRAME_POINTER ? walk->frame_pointer : walk->stack_pointer;
    base += (uintptr_t)rule.offset;
    walk->program_counter =
        rule.return_address.place == SB_REGISTER_SAVED
            ? stack_word(walk, base + (uintptr_t)rule.return_address.offset) & SB_CODE_ADDRESS_MASK
            : 0;
    if (rule.frame_pointer.place == SB_REGISTER_SAVED)
        walk->frame_pointer = stack_word(walk, base + (uintptr_t)rule.frame_pointer.offset);
    else if (rule.frame_pointer.place == SB_REGISTER_LOST)
        walk->frame_pointer = 0;
    walk->stack_pointer = base;
}

/* Generated code has no table, but mostly keeps the chain of frame pointers. */
static void step_by_guess(struct walk *walk)
{
    static const struct sb_frame_rule chain = {
        .base = SB_BASE_FRAME_POINTER,
        .offset = 2 * WORD_BYTES,
        .frame_pointer = {SB_REGISTER_SAVED, -2 * WORD_BYTES},
        .return_address = {SB_REGISTER_SAVED, -WORD_BYTES},
    };
    walk->has_guessed = true;
    if (walk->frame_pointer - walk->stack_pointer <= LARGEST_GUESSED_FRAME_BYTES)
        step_by_rule(walk, chain);
    else
        walk->program_counter = 0;
}

/* On aarch64 a frame's pointer is at no fixed place in it, so a guess loses the stack pointer. */
static bool knows_stack_pointer(const struct walk *walk)
{
#if defined(__x86_64__)
    (void)walk;
    return true;
#else
    return !walk->has_guessed;
#endif
}

SB_APART struct sb_own_walk sb_walk_own_stack(uintptr_t stack_end, void **addresses,
                                              size_t capacity)
{
    struct walk walk = {
        .frame_pointer = (uintptr_t)__builtin_frame_address(0),
        .stack_end = stack_end,
    };
    /* The unused input keeps this after the function's prologue. */
#if defined(__x86_64__)
    __asm__ volatile("mov %%rsp, %1; lea 0(%%rip), %0"
#else
    __asm__ volatile("mov %1, sp; adr %0, . + 4"
#endif
                     : "=&r"(walk.program_counter), "=&r"(walk.stack_pointer)
                     : "r"(walk.frame_pointer));
    size_t count = 0;
    while (count < capacity) {
        struct sb_frame_rule rule = sb_frame_rule_at(walk.program_counter - 1);
        bool has_base = rule.base == SB_BASE_STACK_POINTER ||
                        (rule.base == SB_BASE_FRAME_POINTER && walk.frame_pointer);
        if (has_base && knows_stack_pointer(&walk))
            step_by_rule(&walk, rule);
        else if (rule.function && !walk.has_guessed)
            return (struct sb_own_walk){count, .needs_all_registers = true};
        else
            step_by_guess(&walk);
        if (!walk.program_counter)
            break;
        addresses[count++] = (void *)walk.program_counter;
    }
    return (struct sb_own_walk){count, .needs_all_registers = false};
}
