#include "python/frame_table.h"

#include "core/base.h"
#include "core/log.h"
#include "python/code.h"

#include <pthread.h>
#include <stdatomic.h>

#define MAX_FRAMES 65536U
#define INDEX_BITS 17U /* never more than half full */
#define CACHE_SET_BITS 13U
#define CACHE_WAYS 4U
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15U

/* `sequence` is odd while the rest changes. A reader that sees it move counts a miss. */
struct cache_slot {
    _Atomic uint32_t sequence;
    _Atomic uint32_t position;
    const uint8_t *_Atomic code;
    _Atomic uint64_t identity;
    _Atomic uint32_t table_bytes;
    _Atomic uint32_t frame_id;
};

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

/* Held to change anything below. A frame never changes once its id is out. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sb_python_frame frames[MAX_FRAMES + 1];
static uint32_t frame_count;
static uint32_t frame_index[1U << INDEX_BITS];
static _Alignas(SB_CACHE_LINE_BYTES) struct cache_slot cache[1U << CACHE_SET_BITS][CACHE_WAYS];
static unsigned evictions;

static atomic_flag noted_full = ATOMIC_FLAG_INIT;

static uint32_t position_of(struct sb_python_place place)
{
    return place.instruction << 1 | place.flags;
}

static bool holds(struct cache_slot *slot, struct sb_python_place place)
{
    return LOAD(slot->code) == place.code && LOAD(slot->position) == position_of(place);
}

static struct cache_slot *set_of(struct sb_python_place place)
{
    uint64_t key = (uintptr_t)place.code + position_of(place);
    return cache[key * HASH_MULTIPLIER >> (64 - CACHE_SET_BITS)];
}

static uint32_t intern(const struct sb_python_frame *frame, uint32_t most_frames)
{
    uint64_t hash = ((uint64_t)frame->file_string << 32 | frame->function_string) * HASH_MULTIPLIER;
    hash = (hash + ((uint64_t)frame->line << 1 | frame->flags)) * HASH_MULTIPLIER;
    size_t at = hash >> (64 - INDEX_BITS);
    for (; frame_index[at]; at = (at + 1) % (1U << INDEX_BITS))
        if (memcmp(&frames[frame_index[at]], frame, sizeof *frame) == 0)
            return frame_index[at];
    if (frame_count >= most_frames)
        return 0;
    frames[++frame_count] = *frame;
    frame_index[at] = frame_count;
    return frame_count;
}

static struct cache_slot *slot_to_fill(struct sb_python_place place)
{
    struct cache_slot *set = set_of(place);
    for (size_t way = 0; way < CACHE_WAYS; way++)
        if (!LOAD(set[way].code) || holds(&set[way], place))
            return &set[way];
    return &set[evictions++ % CACHE_WAYS];
}

static void remember(struct sb_python_place place, uint64_t identity, uint32_t table_bytes,
                     uint32_t frame_id)
{
    struct cache_slot *slot = slot_to_fill(place);
    uint32_t sequence = LOAD(slot->sequence);
    STORE(slot->sequence, sequence + 1);
    /* Whoever sees one of the new fields also sees the odd sequence. */
    atomic_thread_fence(memory_order_release);
    STORE(slot->code, place.code);
    STORE(slot->position, position_of(place));
    STORE(slot->identity, identity);
    STORE(slot->table_bytes, table_bytes);
    STORE(slot->frame_id, frame_id);
    atomic_store_explicit(&slot->sequence, sequence + 2, memory_order_release);
}

SB_SELDOM static uint32_t learn(const struct sb_python_interpreter *interpreter,
                                struct sb_python_place place)
{
    const struct sb_python_layout *layout = interpreter->layout;
    struct sb_python_line found = sb_python_code_line(layout, place.code, place.instruction);
    uint64_t identity = sb_python_code_identity(layout, place.code, found.table_bytes);
    struct sb_python_frame frame = {.line = found.line, .flags = place.flags};
    frame.file_string = sb_python_code_file(interpreter, place.code);
    frame.function_string = sb_python_code_name(interpreter, place.code);
    if (interpreter->is_finalizing())
        return 0;

    pthread_mutex_lock(&lock);
    uint32_t frame_id = intern(&frame, MAX_FRAMES);
    remember(place, identity, found.table_bytes, frame_id);
    pthread_mutex_unlock(&lock);

    if (!frame_id && !atomic_flag_test_and_set(&noted_full))
        sb_log_note(SB_NOTE_TABLE_FULL, 1, "Python frames");
    return frame_id;
}

uint32_t sb_python_frame_id(const struct sb_python_interpreter *interpreter,
                            struct sb_python_place place)
{
    struct cache_slot *set = set_of(place);
    for (struct cache_slot *slot = set; slot < set + CACHE_WAYS; slot++) {
        uint32_t sequence = atomic_load_explicit(&slot->sequence, memory_order_acquire);
        if (!holds(slot, place))
            continue;
        uint64_t identity = LOAD(slot->identity);
        uint32_t table_bytes = LOAD(slot->table_bytes);
        uint32_t frame_id = LOAD(slot->frame_id);
        /* Keeps the loads above from moving past the second look at the sequence. */
        atomic_thread_fence(memory_order_acquire);
        if (sequence % 2 == 0 && LOAD(slot->sequence) == sequence &&
            sb_python_code_identity(interpreter->layout, place.code, table_bytes) == identity)
            return frame_id;
        break;
    }
    return learn(interpreter, place);
}

static int never(void)
{
    return 0;
}

uint32_t sb_python_frame_id_of_copy(const struct sb_python_layout *layout,
                                    struct sb_python_place place)
{
    struct sb_python_interpreter owner = {.layout = layout, .is_finalizing = never};
    struct sb_python_frame frame = {
        .line = sb_python_code_line(layout, place.code, place.instruction).line,
        .flags = place.flags,
    };
    frame.file_string = sb_python_code_file(&owner, place.code);
    frame.function_string = sb_python_code_name(&owner, place.code);
    pthread_mutex_lock(&lock);
    /* The calls' own frames matter more, so half of the table is kept for them. */
    uint32_t frame_id = intern(&frame, MAX_FRAMES / 2);
    pthread_mutex_unlock(&lock);
    return frame_id;
}

struct sb_python_frame sb_python_frame_of(uint32_t frame_id)
{
    return frames[frame_id <= MAX_FRAMES ? frame_id : 0];
}
