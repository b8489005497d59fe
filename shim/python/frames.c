/* Only the calling thread changes its chain of frames, and each frame owns its code object, so the
 * walk needs no GIL. */
#include "python/frames.h"

#include "core/base.h"
#include "core/digest.h"
#include "core/safe_read.h"
#include "core/threads.h"
#include "python/block_hash.h"
#include "python/code.h"
#include "python/frame_table.h"
#include "python/interpreter.h"

#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define CODE_UNIT_BYTES 2
/* From 3.14, a frame's reference to its code has a flag in its low bit. */
#define REFERENCE_TAG_MASK ((uintptr_t)1)

#define MAX_HASHED_FRAMES (2 * SB_MAX_PYTHON_FRAMES)
#define KNOWN_STACK_BITS 12
#define CHECK_MULTIPLIER 0xd1b54a32d192ed03U

/* Leads from a hash of the frames themselves to their key, and so saves looking each of them up.
 * That hash is mixed with the key, so that a pair that is half replaced does not match. */
struct known_stack {
    _Atomic uint64_t key;
    _Atomic uint64_t check;
};

static struct known_stack known_stacks[1U << KNOWN_STACK_BITS];
static struct sb_python_interpreter interpreter;
static atomic_bool attached;

bool sb_python_attach(void *(*find_symbol)(const char *name))
{
    if (sb_python_find_interpreter(find_symbol, &interpreter))
        atomic_store_explicit(&attached, true, memory_order_release);
    return attached;
}

const struct sb_python_layout *sb_python_attached_layout(void)
{
    return attached ? interpreter.layout : NULL;
}

static inline void set_reading(bool is_reading)
{
    atomic_signal_fence(memory_order_seq_cst);
    sb_this_thread.reads_python = is_reading;
    atomic_signal_fence(memory_order_seq_cst);
}

/* Zeros serve as well as anything, since nothing that is read by now is followed. */
bool sb_python_survive_fault(const siginfo_t *fault)
{
    if (!sb_this_thread.reads_python || !interpreter.is_finalizing())
        return false;
    size_t bytes = getauxval(AT_PAGESZ);
    void *page = (void *)((uintptr_t)fault->si_addr & ~(bytes - 1));
    if (fault->si_code == SEGV_ACCERR) /* an allocator has kept the addresses for later */
        return sb_is_readable((uintptr_t)page) || mprotect(page, bytes, PROT_READ) == 0;
    /* Not MAP_FIXED: another thread may have been given the page meanwhile. */
    void *zeros = mmap(page, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (zeros != page && zeros != MAP_FAILED)
        munmap(zeros, bytes);
    return zeros == page || (page && sb_is_readable((uintptr_t)page));
}

static inline const uint8_t *innermost_frame(const struct sb_python_layout *layout)
{
    const uint8_t *state =
        SB_UNLIKELY(interpreter.is_finalizing()) ? NULL : interpreter.this_thread_state();
    if (SB_UNLIKELY(!state))
        return NULL;
    const uint8_t *first = sb_python_pointer_at(
        state, layout->thread_cframe ? layout->thread_cframe : layout->current_frame);
    if (SB_LIKELY(layout->thread_cframe && first && sb_python_reads_hold(&interpreter)))
        first = sb_python_pointer_at(first, layout->current_frame);
    /* The frames themselves, and their code, are never freed under a thread. */
    return SB_LIKELY(sb_python_reads_hold(&interpreter)) ? first : NULL;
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

static const uint8_t *code_of(const struct sb_python_layout *layout, const uint8_t *frame)
{
    return (const uint8_t *)(sb_python_word_at(frame, layout->frame_code) & ~REFERENCE_TAG_MASK);
}

/* False for the frames that Python's own tracebacks leave out. */
static bool find_place(const struct sb_python_layout *layout, const uint8_t *frame,
                       struct sb_python_place *place)
{
    if (stands_for_native_call(layout, frame))
        return false;
    const uint8_t *code = code_of(layout, frame);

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

static size_t read_frames(uint32_t *frame_ids, size_t capacity)
{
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

SB_APART size_t sb_python_frames(uint32_t *frame_ids, size_t capacity)
{
    if (!atomic_load_explicit(&attached, memory_order_acquire))
        return 0;
    set_reading(true);
    size_t count = read_frames(frame_ids, capacity);
    set_reading(false);
    return count;
}

/* A hash of all that the ids follow from, or 0 if that is not enough to tell them. */
static uint64_t hash_frames(const struct sb_python_layout *layout, const uint8_t *frame)
{
    struct sb_block_hash hash = {0};
    if (SB_UNLIKELY(!layout->code_version))
        return 0;
    /* Each code object is a miss of the processor's cache. They overlap only if no branch that is
     * hard to predict comes between them, so the frames are listed first. */
    const uint8_t *frames[MAX_HASHED_FRAMES];
    size_t count = 0;
    uint64_t owners = 0;
    for (unsigned steps = 0; frame; frame = sb_python_pointer_at(frame, layout->frame_previous)) {
        if (SB_UNLIKELY(++steps > MAX_HASHED_FRAMES))
            return 0;
        frames[count] = frame;
        count += !stands_for_native_call(layout, frame);
        owners = owners * CHECK_MULTIPLIER + frame[layout->frame_owner] + 1;
        __builtin_prefetch(code_of(layout, frame) + layout->code_version);
    }
    for (size_t i = 0; i < count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): count grew by at most one a frame
        uint64_t number = sb_python_code_number(layout, code_of(layout, frames[i]));
        if (SB_UNLIKELY(!number))
            return 0;
        sb_hash_block(&hash, sb_python_word_at(frames[i], layout->frame_instruction_pointer),
                      number);
    }
    return hash.sum + owners;
}

SB_APART static uint64_t key_from_ids(void)
{
    uint32_t ids[SB_MAX_PYTHON_FRAMES];
    struct sb_digest digest = {0};
    sb_digest_add(&digest, ids, sb_python_frames(ids, SB_MAX_PYTHON_FRAMES) * sizeof *ids);
    return digest.halves[0];
}

struct sb_python_stack_hash sb_python_hash_stack(void)
{
    if (SB_UNLIKELY(!atomic_load_explicit(&attached, memory_order_acquire)))
        return (struct sb_python_stack_hash){0, true};
    set_reading(true);
    const uint8_t *frame = innermost_frame(interpreter.layout);
    uint64_t hash = hash_frames(interpreter.layout, frame);
    set_reading(false);
    if (!frame)
        return (struct sb_python_stack_hash){0, true};
    if (SB_UNLIKELY(!hash))
        return (struct sb_python_stack_hash){key_from_ids(), true};
    return (struct sb_python_stack_hash){hash, false};
}

uint64_t sb_python_stack_key(struct sb_python_stack_hash stack)
{
    uint64_t hash = stack.value;
    if (stack.is_key)
        return hash;
    struct known_stack *known = &known_stacks[hash >> (64 - KNOWN_STACK_BITS)];
    uint64_t key = sb_load_relaxed(&known->key);
    if (SB_LIKELY(sb_load_relaxed(&known->check) == (hash ^ key * CHECK_MULTIPLIER)))
        return key;
    key = key_from_ids();
    sb_store_relaxed(&known->key, key);
    sb_store_relaxed(&known->check, hash ^ key * CHECK_MULTIPLIER);
    return key;
}
