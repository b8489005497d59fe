#include "sampler/python_threads.h"

#include "loader/symbols.h"
#include "python/frames.h"
#include "sampler/peek.h"
#include "sampler/python_stack.h"

#include <dlfcn.h>
#include <pthread.h>

#define MOST_THREADS 1024
#define THREAD_STATE_BYTES 256

/* The same in every supported version. */
struct gil_state {
    unsigned long interval_us;
    uintptr_t last_holder;
    int locked;
    unsigned long switch_count;
    struct {
        pthread_cond_t condition;
        pthread_mutex_t mutex;
    } waits[2];
};

static const struct sb_python_layout *layout;
static uintptr_t runtime;
static bool knows_gc;
static struct {
    size_t main_interpreter, threads, gil, gc, collecting, next, handle;
} offsets;

static size_t offset_of(struct sb_python_field field)
{
    return field.published_at ? sb_python_word_at((const uint8_t *)runtime, field.published_at)
                              : field.offset;
}

void sb_python_threads_attach(void)
{
    const struct sb_python_layout *found = sb_python_attached_layout();
    runtime = found ? (uintptr_t)sb_find_symbol(RTLD_DEFAULT, "_PyRuntime") : 0;
    if (!runtime)
        return;
    /* The main interpreter follows the newest. */
    offsets.main_interpreter = offset_of(found->runtime_interpreters) + sizeof(void *);
    offsets.threads = offset_of(found->interpreter_threads);
    offsets.gil = offset_of(found->interpreter_gil);
    offsets.gc = offset_of(found->interpreter_gc);
    offsets.collecting = offset_of(found->gc_collecting);
    offsets.next = offset_of(found->thread_next);
    offsets.handle = offset_of(found->thread_handle);
    /* The structure's size is published just before, which shows that this is the right entry. */
    struct sb_python_field gc_size = {.published_at = found->gc_collecting.published_at};
    gc_size.published_at -= gc_size.published_at ? sizeof(uint64_t) : 0;
    knows_gc = !gc_size.published_at || offsets.collecting < offset_of(gc_size);
    if (offsets.next < offsets.handle && offsets.handle + sizeof(void *) <= THREAD_STATE_BYTES &&
        sb_python_stacks_attach(found))
        layout = found;
}

static uintptr_t main_interpreter(void)
{
    return layout ? sb_peek_word(runtime + offsets.main_interpreter) : 0;
}

/* A state that is made for a new thread has its maker's handle at first, but no frames. */
static bool is_state_of(uintptr_t state, uintptr_t handle, uintptr_t *next)
{
    uint8_t copy[THREAD_STATE_BYTES];
    bool is_read = sb_peek(state, copy, offsets.handle + sizeof handle);
    *next = is_read ? sb_python_word_at(copy, offsets.next) : 0;
    return is_read && sb_python_word_at(copy, offsets.handle) == handle &&
           sb_python_innermost_frame(state);
}

uintptr_t sb_python_thread_state(uintptr_t handle, uintptr_t guess)
{
    uintptr_t next = 0;
    if (is_state_of(guess, handle, &next))
        return guess;
    uintptr_t interpreter = main_interpreter();
    uintptr_t state = interpreter ? sb_peek_word(interpreter + offsets.threads) : 0;
    for (unsigned count = 0; state && count < MOST_THREADS; count++, state = next)
        if (is_state_of(state, handle, &next))
            return state;
    return 0;
}

static bool is_collecting(uintptr_t interpreter)
{
    uintptr_t gc = interpreter + offsets.gc;
    int collecting = 0;
    /* An offset that is not published may have moved. This pointer shows that it has not. */
    return sb_peek(gc + offsets.collecting, &collecting, sizeof collecting) && collecting == 1 &&
           (!layout->gc_youngest_pointer ||
            sb_peek_word(gc + layout->gc_youngest_pointer) == gc + layout->gc_youngest);
}

struct sb_gil sb_python_gil(void)
{
    uintptr_t interpreter = main_interpreter();
    if (!interpreter)
        return (struct sb_gil){0};
    struct sb_gil gil = {
        .address = layout->runtime_gil ? runtime + layout->runtime_gil
                                       : sb_peek_word(interpreter + offsets.gil),
    };
    struct gil_state state;
    if (!sb_peek(gil.address, &state, offsetof(struct gil_state, waits)) || !state.interval_us ||
        state.interval_us > UINT32_MAX || (unsigned)state.locked > 1)
        return (struct sb_gil){0};
    if (state.locked) {
        gil.holder_state = state.last_holder;
        gil.holder_handle = sb_peek_word(state.last_holder + offsets.handle);
        gil.is_collecting = knows_gc && is_collecting(interpreter);
    }
    return gil;
}

bool sb_gil_has_futex(const struct sb_gil *gil, uintptr_t futex)
{
    return gil->address && futex - gil->address < sizeof(struct gil_state);
}
