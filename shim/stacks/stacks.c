#include "stacks/stacks.h"

#include "core/collector.h"
#include "core/digest.h"
#include "core/log.h"
#include "core/threads.h"
#include "loader/modules.h"
#include "loader/symbols.h"
#include "python/frame_table.h"
#include "python/frames.h"
#include "stacks/own_walk.h"

#include <execinfo.h>
#include <stdlib.h>

static struct sb_digest_table stacks;

/* glibc loads libgcc for its first walk, which had better not be in some later call. */
static void prepare_backtrace(void)
{
    void *frames[1];
    backtrace(frames, 1);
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
    struct sb_own_walk own =
        sb_walk_own_stack(sb_stack_end(cache, query), addresses, SB_MAX_NATIVE_FRAMES);
    int found = own.needs_all_registers ? backtrace(addresses, SB_MAX_NATIVE_FRAMES) : 0;
    size_t count = found > 0 ? (size_t)found : own.count;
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
    struct sb_python_stack_hash python = sb_python_hash_stack();
    query.quick_key = query.key.halves[1] + python.value;
    uint32_t id = SB_LIKELY(cache) ? sb_stack_cache_find_next(*cache, &query) : 0;
    if (SB_LIKELY(id))
        return id;
    sb_digest_add_word(&query.key, sb_python_stack_key(python));
    id = SB_LIKELY(cache) ? sb_stack_cache_find(cache, &query) : 0;
    return SB_LIKELY(id) ? id : walk(cache ? *cache : NULL, &query, outer);
}

uint32_t sb_stack_of_function(void *function, void *in_data)
{
    void *as_return_addresses[] = {(void *)((uintptr_t)function + 1),
                                   (void *)((uintptr_t)in_data + 1)};
    return function ? sb_stack_of(as_return_addresses, in_data ? 2 : 1, NULL, 0) : 0;
}

static void free_thread_cache(void)
{
    sb_stack_cache_free(sb_this_thread.stacks);
    sb_this_thread.stacks = NULL;
}

const struct sb_collector sb_stacks_collector = {
    .prepare = prepare_backtrace,
    .thread_exited = free_thread_cache,
};
