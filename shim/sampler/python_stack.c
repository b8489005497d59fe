#include "sampler/python_stack.h"

#include "core/digest.h"
#include "loader/symbols.h"
#include "python/frame_table.h"
#include "sampler/peek.h"

#include <dlfcn.h>
#include <limits.h>

#define MOST_ATTEMPTS 8
#define MOST_FRAMES (2 * SB_MAX_PYTHON_FRAMES)
#define CODE_UNIT_BYTES 2
#define REFERENCE_TAG_MASK ((uintptr_t)1)
#define OBJECT_TYPE 8U
#define OBJECT_SIZE 16U
#define STRING_KIND_MASK 7U

/* Each is more than any version's fixed part. */
#define FRAME_BYTES 104U
#define CODE_BYTES 256U
#define STRING_BYTES 96U

#define MOST_TEXT_BYTES PATH_MAX
#define MOST_TABLE_BYTES (1U << 20)

#define CACHE_BITS 13
/* Code that has no number is known by addresses, which other code may come to have. */
#define UNNUMBERED_LIFE_NS (200 * SB_MS)

/* A frame as it stood, before its code is looked at. */
struct raw_frame {
    uintptr_t code;
    uintptr_t instruction; /* a pointer, or in 3.10 an index */
    bool is_entry;
    bool is_of_generator;
};

struct string_copy {
    _Alignas(8) uint8_t bytes[STRING_BYTES + MOST_TEXT_BYTES];
};

static const struct sb_python_layout *layout;
static uintptr_t code_type, string_type, bytes_type;

static struct known_frame {
    uint64_t key;
    uint64_t until_ns;
    uint32_t id;
} known_frames[1U << CACHE_BITS];

bool sb_python_stacks_attach(const struct sb_python_layout *found)
{
    layout = found;
    code_type = (uintptr_t)sb_find_symbol(RTLD_DEFAULT, "PyCode_Type");
    string_type = (uintptr_t)sb_find_symbol(RTLD_DEFAULT, "PyUnicode_Type");
    bytes_type = (uintptr_t)sb_find_symbol(RTLD_DEFAULT, "PyBytes_Type");
    return code_type && string_type && bytes_type;
}

uintptr_t sb_python_innermost_frame(uintptr_t state)
{
    uintptr_t holder = layout->thread_cframe ? sb_peek_word(state + layout->thread_cframe) : state;
    return holder ? sb_peek_word(holder + layout->current_frame) : 0;
}

static bool copy_object(uintptr_t address, uintptr_t type, uint8_t *copy, size_t bytes)
{
    return sb_peek(address, copy, bytes) && sb_python_word_at(copy, OBJECT_TYPE) == type;
}

static void set_word(uint8_t *object, size_t offset, uint64_t word)
{
    memcpy(object + offset, &word, sizeof word);
}

/* These two point the copy of a code object at a copy of what it held. */
static bool copy_string(uint8_t *code, size_t field, struct string_copy *copy)
{
    uintptr_t address = sb_python_word_at(code, field);
    if (!copy_object(address, string_type, copy->bytes, layout->string_ascii_data))
        return false;
    uint32_t state = (uint32_t)sb_python_int_at(copy->bytes, layout->string_state);
    size_t width = state >> layout->string_kind_shift & STRING_KIND_MASK;
    if (!(state & layout->string_compact_mask) || (width != 1 && width != 2 && width != 4))
        return false;
    size_t length = sb_python_word_at(copy->bytes, layout->string_length);
    length = length < MOST_TEXT_BYTES / width ? length : MOST_TEXT_BYTES / width;
    set_word(copy->bytes, layout->string_length, length);
    set_word(code, field, (uintptr_t)copy->bytes);
    size_t data =
        state & layout->string_ascii_mask ? layout->string_ascii_data : layout->string_compact_data;
    return sb_peek(address + data, copy->bytes + data, length * width);
}

static bool copy_line_table(uint8_t *code)
{
    static _Alignas(8) uint8_t copy[MOST_TABLE_BYTES];
    uintptr_t address = sb_python_word_at(code, layout->code_line_table);
    size_t data = layout->bytes_data;
    if (!copy_object(address, bytes_type, copy, data))
        return false;
    size_t bytes = sb_python_word_at(copy, layout->bytes_size);
    set_word(code, layout->code_line_table, (uintptr_t)copy);
    return bytes <= sizeof copy - data && sb_peek(address + data, copy + data, bytes);
}

static size_t code_bytes(void)
{
    return layout->code_instructions ? layout->code_instructions
                                     : layout->code_line_table + sizeof(void *);
}

static uint64_t key_of(const uint8_t *code)
{
    struct sb_digest digest = {0};
    sb_digest_add_word(&digest, sb_python_word_at(code, layout->code_file));
    sb_digest_add_word(&digest, sb_python_word_at(code, layout->code_name));
    sb_digest_add_word(&digest, sb_python_word_at(code, layout->code_line_table));
    sb_digest_add_word(&digest, (uint32_t)sb_python_int_at(code, layout->code_first_line));
    if (layout->code_version)
        sb_digest_add_word(&digest, (uint32_t)sb_python_int_at(code, layout->code_version));
    return digest.halves[0];
}

/* `place` has a copy of the code object at `address`. False if that has gone meanwhile. */
static bool identify(uintptr_t address, struct sb_python_place place, uint32_t *id)
{
    static struct string_copy file, name;
    uint8_t *code = (uint8_t *)place.code;
    uint64_t code_key = key_of(code);
    uint64_t key = sb_folded_product(code_key + ((uint64_t)place.instruction << 1 | place.flags),
                                     0x9e3779b97f4a7c15U);
    struct known_frame *known = &known_frames[key % (1U << CACHE_BITS)];
    uint64_t now_ns = layout->code_version ? 0 : sb_now_ns();
    if (known->key != key || known->until_ns <= now_ns) {
        uint8_t again[CODE_BYTES];
        if (!copy_string(code, layout->code_file, &file) ||
            !copy_string(code, layout->code_name, &name) || !copy_line_table(code) ||
            !copy_object(address, code_type, again, code_bytes()) || key_of(again) != code_key ||
            !sb_python_word_at(again, 0) /* its count of references */)
            return false;
        *known = (struct known_frame){key, now_ns + UNNUMBERED_LIFE_NS,
                                      sb_python_frame_id_of_copy(layout, place)};
    }
    *id = known->id;
    return true;
}

/* Appends the frame's id, unless Python's own tracebacks leave it out. */
static bool take_frame(const struct raw_frame *frame, uint32_t *frame_ids, size_t *count)
{
    _Alignas(8) uint8_t code[CODE_BYTES];
    if (!copy_object(frame->code, code_type, code, code_bytes()))
        return false;
    int64_t instruction = (int64_t)frame->instruction;
    if (layout->frame_instruction_pointer) {
        instruction = (int64_t)(frame->instruction - frame->code - layout->code_instructions) /
                      CODE_UNIT_BYTES;
        if (instruction < -1 || instruction > (int64_t)sb_python_word_at(code, OBJECT_SIZE))
            return false;
        if (instruction < sb_python_int_at(code, layout->code_first_traceable) &&
            !frame->is_of_generator)
            return true;
    }
    struct sb_python_place place = {
        .code = code,
        .instruction = instruction < 0 ? 0 : (uint32_t)instruction,
        .flags = frame->is_entry ? SB_PYTHON_FRAME_ENTRY : 0,
    };
    return identify(frame->code, place, &frame_ids[(*count)++]);
}

static struct raw_frame raw_frame_of(const uint8_t *frame)
{
    return (struct raw_frame){
        .code = sb_python_word_at(frame, layout->frame_code) & ~REFERENCE_TAG_MASK,
        .instruction = layout->frame_instruction_pointer
                           ? sb_python_word_at(frame, layout->frame_instruction_pointer)
                           : (uintptr_t)sb_python_int_at(frame, layout->frame_instruction_index),
        .is_entry = layout->frame_is_entry ? frame[layout->frame_is_entry] : !layout->frame_owner,
        .is_of_generator =
            layout->frame_owner && frame[layout->frame_owner] == layout->generator_owner_value,
    };
}

/* The chain alone is followed first, since it changes far sooner than the code that it names. */
static bool follow_chain(uintptr_t state, struct raw_frame *frames, size_t *count)
{
    /* Frames that stand for native calls lie on the native stack, between those of the other. */
    static struct sb_window windows[2];
    windows[0].start = windows[1].start = 0;
    size_t frame_bytes = layout->frame_owner ? layout->frame_owner + 1U : FRAME_BYTES;
    uintptr_t innermost = sb_python_innermost_frame(state);
    uintptr_t address = innermost;
    size_t window = 0;
    *count = 0;
    for (unsigned steps = 0; address && *count < SB_MAX_PYTHON_FRAMES; steps++) {
        uint8_t frame[FRAME_BYTES];
        window ^= address - windows[window].start >= SB_WINDOW_BYTES;
        if (steps == MOST_FRAMES || !sb_window_read(&windows[window], address, frame, frame_bytes))
            return false;
        if (!steps && sb_python_innermost_frame(state) != innermost)
            return false;
        if (!layout->first_native_owner_value ||
            frame[layout->frame_owner] < layout->first_native_owner_value)
            frames[(*count)++] = raw_frame_of(frame);
        else if (*count)
            frames[*count - 1].is_entry = true;
        address = sb_python_word_at(frame, layout->frame_previous);
    }
    /* A generator that has yielded meanwhile is cut off from its caller. */
    const struct raw_frame *last = *count ? &frames[*count - 1] : NULL;
    return address || !last ||
           (last->is_entry && !(layout->frame_is_entry && last->is_of_generator));
}

bool sb_python_stack_of(uintptr_t state, uint32_t *frame_ids, size_t *count)
{
    static struct raw_frame frames[SB_MAX_PYTHON_FRAMES];
    for (unsigned attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        size_t frame_count = 0;
        bool is_whole = follow_chain(state, frames, &frame_count);
        *count = 0;
        for (size_t i = 0; is_whole && i < frame_count; i++)
            is_whole = take_frame(&frames[i], frame_ids, count);
        if (is_whole)
            return true;
    }
    *count = 0;
    return false;
}
