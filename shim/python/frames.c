/* Only the calling thread changes its chain of frames, and each frame owns its code object, so the
 * walk needs no GIL. */
#include "python/frames.h"

#include "python/frame_table.h"
#include "python/interpreter.h"

#include <stdatomic.h>

#define CODE_UNIT_BYTES 2
/* 3.14 keeps a flag in the low bit of a frame's reference to its code. */
#define REFERENCE_TAG_MASK ((uintptr_t)1)

static struct sb_python_interpreter interpreter;
static atomic_bool attached;

void sb_python_attach(void *(*find_symbol)(const char *name))
{
    if (sb_python_find_interpreter(find_symbol, &interpreter))
        atomic_store_explicit(&attached, true, memory_order_release);
}

static const uint8_t *innermost_frame(const struct sb_python_layout *layout)
{
    const uint8_t *state = interpreter.is_finalizing() ? NULL : interpreter.this_thread_state();
    if (!state)
        return NULL;
    const uint8_t *first = sb_python_pointer_at(
        state, layout->thread_cframe ? layout->thread_cframe : layout->current_frame);
    if (layout->thread_cframe && first && sb_python_reads_hold(&interpreter))
        first = sb_python_pointer_at(first, layout->current_frame);
    /* The frames themselves, and their code, are never freed under a thread. */
    return sb_python_reads_hold(&interpreter) ? first : NULL;
}

static bool stands_for_native_call(const struct sb_python_layout *layout, const uint8_t *frame)
{
    return layout->first_native_owner_value &&
           frame[layout->frame_owner] >= layout->first_native_owner_value;
}

static bool is_entry(const struct sb_python_layout *layout, const uint8_t *frame,
                     const uint8_t *previous)
{
    if (layout->first_native_owner_value)
        return !previous || stands_for_native_call(layout, previous);
    /* 3.10 calls the loop anew for every frame. */
    return !layout->frame_is_entry || frame[layout->frame_is_entry];
}

/* False for the frames that Python's own tracebacks leave out. */
static bool find_place(const struct sb_python_layout *layout, const uint8_t *frame,
                       struct sb_python_place *place)
{
    if (stands_for_native_call(layout, frame))
        return false;
    uintptr_t reference = sb_python_word_at(frame, layout->frame_code);
    const uint8_t *code = (const uint8_t *)(reference & ~REFERENCE_TAG_MASK);

    ptrdiff_t instruction;
    if (layout->frame_instruction_pointer) {
        const uint8_t *pointer = sb_python_pointer_at(frame, layout->frame_instruction_pointer);
        instruction = (pointer - (code + layout->code_instructions)) / CODE_UNIT_BYTES;
        if (instruction < sb_python_int_at(code, layout->code_first_traceable) &&
            frame[layout->frame_owner] != layout->generator_owner_value)
            return false;
    } else {
        instruction = sb_python_int_at(frame, layout->frame_instruction_index);
    }
    place->code = code;
    place->instruction = instruction < 0 ? 0 : (uint32_t)instruction;
    return true;
}

size_t sb_python_frames(uint32_t *frame_ids, size_t capacity)
{
    if (!atomic_load_explicit(&attached, memory_order_acquire))
        return 0;
    const struct sb_python_layout *layout = interpreter.layout;
    size_t count = 0;
    const uint8_t *previous;
    for (const uint8_t *frame = innermost_frame(layout); frame && count < capacity;
         frame = previous) {
        previous = sb_python_pointer_at(frame, layout->frame_previous);
        struct sb_python_place place;
        if (!find_place(layout, frame, &place))
            continue;
        place.flags = is_entry(layout, frame, previous) ? SB_PYTHON_FRAME_ENTRY : 0;
        uint32_t frame_id = sb_python_frame_id(&interpreter, place);
        if (!frame_id && interpreter.is_finalizing())
            return 0;
        frame_ids[count++] = frame_id;
    }
    return count;
}
