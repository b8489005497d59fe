#include "stacks/stacks.h"

#include "core/collector.h"
#include "core/digest.h"
#include "core/log.h"
#include "core/threads.h"
#include "loader/installation.h"
#include "loader/modules.h"
#include "loader/symbols.h"
#include "python/frame_table.h"
#include "python/frames.h"
#include "stacks/unwinder_reads.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdlib.h>

#define LIBUNWIND "libunwind.so.8"

typedef int backtrace_function(void **frames, int capacity);

static backtrace_function *_Atomic unwind;
static atomic_bool lacks_libunwind;
static struct sb_digest_table stacks;

/* In local scope, or its C++ unwinding functions would replace libgcc's for later libraries. */
static backtrace_function *load_libunwind(void)
{
    char path[PATH_MAX];
    void *library = NULL;
    if (sb_path_beside_shim(LIBUNWIND, path))
        library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        library = dlopen(LIBUNWIND, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        dlerror();
    else
        sb_unwinder_replace_reads(library);
    return library ? (backtrace_function *)sb_find_symbol(library, "unw_backtrace") : NULL;
}

/* Takes no lock, because the caller may hold the loader's. */
static void choose_unwinder(void)
{
    /* libunwind takes a lock in a thread's very last destructor, where ThreadSanitizer crashes. */
    bool has_tsan = sb_find_symbol(RTLD_DEFAULT, "__tsan_init");
    backtrace_function *fast = has_tsan ? NULL : load_libunwind();
    unwind = fast ? fast : backtrace;
    /* The first walk loads and builds what the later ones need. */
    void *frames[1];
    unwind(frames, 1);
    lacks_libunwind = !fast && !has_tsan;
}

static uint32_t define(void *const *addresses, size_t address_count, const uint32_t *python_ids,
                       size_t python_count, uint32_t outer)
{
    /* Our wrappers of NCCL stand between the frames of its launches and the program's. */
    size_t native_count = 0;
    for (size_t i = 0; i < address_count; i++)
        native_count += !sb_is_own_address(addresses[i]);
    size_t bytes = native_count * sizeof(struct sb_native_frame) +
                   python_count * sizeof(struct sb_python_frame) +
                   (outer ? sizeof(struct sb_stack_tail) : 0);
    struct sb_native_frame *native = bytes ? malloc(bytes) : NULL;
    if (!native)
        return 0;
    struct sb_python_frame *python = (struct sb_python_frame *)(native + native_count);
    for (size_t i = 0, kept = 0; i < address_count; i++)
        if (!sb_is_own_address(addresses[i]))
            native[kept++] = sb_module_frame((uintptr_t)addresses[i]);
    for (size_t i = 0; i < python_count; i++)
        python[i] = sb_python_frame_of(python_ids[i]);
    if (outer)
        *(struct sb_stack_tail *)(python + python_count) = (struct sb_stack_tail){.outer = outer};
    struct sb_stack_record record = {
        .native_count = (uint32_t)native_count,
        .python_count = (uint32_t)python_count,
    };
    uint32_t id = sb_log_define(SB_RECORD_STACK, &record, sizeof record, native, bytes);
    free(native);
    return id;
}

static struct sb_digest digest_of(void *const *addresses, size_t native_count,
                                  const uint32_t *python_ids, size_t python_count, uint32_t outer)
{
    struct sb_digest digest = {{sb_modules_generation(), outer}};
    sb_digest_add(&digest, addresses, native_count * sizeof *addresses);
    sb_digest_add(&digest, python_ids, python_count * sizeof *python_ids);
    return digest;
}

uint32_t sb_stack_find(void *const *addresses, size_t native_count, const uint32_t *python_ids,
                       size_t python_count)
{
    struct sb_digest digest = digest_of(addresses, native_count, python_ids, python_count, 0);
    return sb_digest_find(&stacks, &digest);
}

SB_APART static uint32_t find_or_define(void *const *addresses, size_t native_count,
                                        const uint32_t *python_ids, size_t python_count,
                                        uint32_t outer)
{
    struct sb_digest digest = digest_of(addresses, native_count, python_ids, python_count, outer);
    uint32_t id = sb_digest_find(&stacks, &digest);
    if (!id) {
        id = define(addresses, native_count, python_ids, python_count, outer);
        sb_digest_remember(&stacks, &digest, id);
    }
    return id;
}

uint32_t sb_stack_of(void *const *addresses, size_t native_count, const uint32_t *python_ids,
                     size_t python_count)
{
    return find_or_define(addresses, native_count, python_ids, python_count, 0);
}

/* The index of the first address that is, or is not, in the shim. */
static size_t skip(void *const *addresses, size_t index, size_t count, bool own)
{
    while (index < count && sb_is_own_address(addresses[index]) == own)
        index++;
    return index;
}

/* Its list of addresses must lie below the asking frame, or the cache would take that for their
 * places. On aarch64 a function's own variables lie above its frame's address. */
SB_APART static uint32_t walk(struct sb_stack_cache *cache, const struct sb_stack_query *query,
                              uint32_t outer)
{
    uint32_t python_ids[SB_MAX_PYTHON_FRAMES];
    size_t python_count = sb_python_frames(python_ids, SB_MAX_PYTHON_FRAMES);
    void *addresses[SB_MAX_NATIVE_FRAMES];
    /* libunwind keeps frames' layouts by address, and would apply them to code loaded there later.
     */
    int found = (sb_modules_generation() ? backtrace : unwind)(addresses, SB_MAX_NATIVE_FRAMES);
    size_t count = found > 0 ? (size_t)found : 0;
#if defined(__aarch64__)
    /* There libunwind takes 1 from most return addresses. */
    for (size_t i = 0; i < count; i++)
        addresses[i] = (void *)(((uintptr_t)addresses[i] + 3) & ~(uintptr_t)3);
#endif
    /* A sanitizer's backtrace puts a frame of its own inside ours. */
    size_t here = skip(addresses, 0, count < 2 ? 0 : 1, false);
    size_t first = skip(addresses, here, count, true);
    uint32_t id = find_or_define(addresses + first, count - first, python_ids, python_count, outer);
    size_t above_asker = here + 2;
    if (above_asker <= first)
        sb_stack_cache_learn(cache, query, addresses + above_asker, count - above_asker, id);
    return id;
}

/* Its frame is where the cache measures from, so it must have one of its own. */
SB_HOT uint32_t sb_stack_here(struct sb_stack_cache **cache, uint64_t hint, uint32_t outer)
{
    struct sb_stack_query query = {.bottom = __builtin_frame_address(0)};
    sb_digest_add_word(&query.key, (uintptr_t)query.bottom);
    sb_digest_add_word(&query.key, hint);
    sb_digest_add_word(&query.key, sb_modules_generation() << 32 | outer);
    sb_digest_add_word(&query.key, sb_python_stack_key());
    uint32_t id = SB_LIKELY(cache) ? sb_stack_cache_find(cache, &query) : 0;
    return SB_LIKELY(id) ? id : walk(cache ? *cache : NULL, &query, outer);
}

uint32_t sb_stack_of_function(void *function, void *in_data)
{
    void *as_return_addresses[] = {(void *)((uintptr_t)function + 1),
                                   (void *)((uintptr_t)in_data + 1)};
    return function ? sb_stack_of(as_return_addresses, in_data ? 2 : 1, NULL, 0) : 0;
}

static void note_slow_unwinder(void)
{
    if (lacks_libunwind)
        sb_log_note(SB_NOTE_SLOW_UNWINDER, 0, NULL);
}

static void free_thread_cache(void)
{
    sb_stack_cache_free(sb_this_thread.stacks);
    sb_this_thread.stacks = NULL;
}

const struct sb_collector sb_stacks_collector = {
    .prepare = choose_unwinder,
    .start = note_slow_unwinder,
    .thread_exited = free_thread_cache,
};
