#include "sampler/unwind.h"

#include "core/base.h"
#include "sampler/peek.h"
#include "stacks/frame_rules.h"

#include <string.h>

struct walk {
    struct sb_thread_place place;
    uintptr_t copy_start;
    struct sb_window window;
};

static uintptr_t stack_word(struct walk *walk, uintptr_t address)
{
    uintptr_t word = 0;
    uintptr_t offset = address - walk->copy_start;
    if (offset < walk->place.copy_bytes && offset + sizeof word <= walk->place.copy_bytes)
        memcpy(&word, walk->place.copy + offset, sizeof word);
    else if (!sb_window_read(&walk->window, address, &word, sizeof word))
        return 0;
    return word;
}

#if defined(__x86_64__)

#define PROLOGUE_BYTES 96
#define MOST_SEARCHED_WORDS 512
#define DIRECT_CALL 0xe8
#define INDIRECT 0xff

static int32_t int_at(const uint8_t *code)
{
    int32_t value;
    memcpy(&value, code, sizeof value);
    return value;
}

/* What the function's first `sub $N, %rsp` takes. The frame is at least that large. */
static uintptr_t least_frame_bytes(uintptr_t function, uintptr_t program_counter)
{
    uint8_t code[PROLOGUE_BYTES];
    if (!sb_peek(function, code, sizeof code))
        return 0;
    for (size_t i = 0; i + 7 <= sizeof code && function + i < program_counter; i++) {
        if (memcmp(code + i, "\x48\x83\xec", 3) == 0 && code[i + 3] < 0x80)
            return code[i + 3];
        if (memcmp(code + i, "\x48\x81\xec", 3) == 0 && int_at(code + i + 3) > 0)
            return (uintptr_t)int_at(code + i + 3);
    }
    return 0;
}

/* Whether the instruction before the address may have called the function. */
static bool may_have_called(uintptr_t address, uintptr_t function)
{
    uint8_t code[7];
    if (!sb_peek(address - sizeof code, code, sizeof code) || !sb_frame_rule_at(address - 1).base)
        return false;
    if (code[2] == DIRECT_CALL) {
        uintptr_t target = address + (uintptr_t)int_at(code + 3);
        uint8_t stub[7];
        /* A stub of the linkage table jumps on, perhaps after endbr64 and a prefix. */
        return target == function ||
               (sb_peek(target, stub, sizeof stub) && memmem(stub, sizeof stub, "\xff\x25", 2));
    }
    for (size_t i = 0; i + 1 < sizeof code; i++)
        if (code[i] == INDIRECT && (code[i + 1] >> 3 & 7) == 2)
            return true;
    return false;
}

/* The kernel does not tell a blocked thread's frame pointer, and the frames so far have not saved
 * it. It points just below the function's return address, which is the first past its locals. */
static uintptr_t find_frame_pointer(struct walk *walk, uintptr_t function)
{
    uintptr_t at =
        walk->place.stack_pointer + least_frame_bytes(function, walk->place.program_counter);
    at = (at + 15) & ~(uintptr_t)15;
    for (unsigned words = 0; words < MOST_SEARCHED_WORDS; words += 2, at += 16)
        if (may_have_called(stack_word(walk, at + 8), function))
            return at;
    return 0;
}

#else

static uintptr_t find_frame_pointer(struct walk *walk, uintptr_t function)
{
    (void)walk;
    (void)function;
    return 0;
}

#endif

static uintptr_t restored(struct walk *walk, struct sb_saved_register saved, uintptr_t base,
                          uintptr_t value)
{
    if (saved.place == SB_REGISTER_SAVED)
        return stack_word(walk, base + (uintptr_t)saved.offset);
    return saved.place == SB_REGISTER_UNCHANGED ? value : 0;
}

static bool step_to_caller(struct walk *walk)
{
    struct sb_thread_place *place = &walk->place;
    struct sb_frame_rule rule = sb_frame_rule_at(place->program_counter - 1);
    if (rule.base == SB_BASE_FRAME_POINTER && !place->frame_pointer)
        place->frame_pointer = find_frame_pointer(walk, rule.function);
    uintptr_t base =
        rule.base == SB_BASE_FRAME_POINTER ? place->frame_pointer : place->stack_pointer;
    base += (uintptr_t)rule.offset;
    if (!rule.base || base < place->stack_pointer)
        return false;
    place->program_counter =
        restored(walk, rule.return_address, base, place->link_register) & SB_CODE_ADDRESS_MASK;
    place->frame_pointer = restored(walk, rule.frame_pointer, base, place->frame_pointer);
    place->stack_pointer = base;
    place->link_register = 0;
    return place->program_counter;
}

size_t sb_unwind(struct sb_thread_place place, void **addresses, size_t capacity)
{
    struct walk walk;
    walk.place = place;
    walk.copy_start = place.stack_pointer;
    walk.window.start = 0;
    size_t count = 0;
    while (count < capacity && walk.place.program_counter) {
        addresses[count++] = (void *)walk.place.program_counter;
        if (sb_is_own_address(addresses[count - 1]) &&
            !sb_is_transparent_address(addresses[count - 1]))
            return 0;
        if (!step_to_caller(&walk))
            break;
    }
    return count;
}
