/* Expands the rows of calls.def into wrappers and the list of hooks. */
#include "cuda/hooks/hooks.h"

#include "core/parameters.h"
#include "cuda/arguments.h"
#include "cuda/call_records.h"
#include "cuda/context_teardown.h"
#include "cuda/copies.h"
#include "cuda/events.h"
#include "cuda/graphs/graph_copies.h"
#include "cuda/graphs/graphs.h"
#include "cuda/images.h"
#include "cuda/kernels.h"
#include "driver/contexts.h"
#include "driver/driver.h"
#include "nccl/launches.h"
#include "nccl/replays.h"

#include <errno.h>
#include <string.h>

#define THUNKS(id, variant, ...)                                                                   \
    static CUresult exported_##id##variant(SB_PARAMETERS(__VA_ARGS__))                             \
    {                                                                                              \
        return wrap_##id(hook_##id.exported_targets[variant], variant, SB_ARGUMENTS(__VA_ARGS__)); \
    }                                                                                              \
    static CUresult looked_up_##id##variant(SB_PARAMETERS(__VA_ARGS__))                            \
    {                                                                                              \
        return wrap_##id(hook_##id.looked_up_targets[variant], variant,                            \
                         SB_ARGUMENTS(__VA_ARGS__));                                               \
    }
#define VARIANT_FIELDS(id, symbol, variant)                                                        \
    .symbols[variant] = symbol, .exported_wrappers[variant] = (void *)exported_##id##variant,      \
    .looked_up_wrappers[variant] = (void *)looked_up_##id##variant,

/* What a row's `variants` column adds to the legacy variant. */
#define SECOND_THUNKS_ONE(id, ...)
#define SECOND_THUNKS_PTDS(id, ...) THUNKS(id, SB_VARIANT_PER_THREAD, __VA_ARGS__)
#define SECOND_THUNKS_PTSZ(id, ...) THUNKS(id, SB_VARIANT_PER_THREAD, __VA_ARGS__)
#define SECOND_FIELDS_ONE(id, symbol)
#define SECOND_FIELDS_PTDS(id, symbol)                                                             \
    .flags = SB_API_SYNCHRONOUS, VARIANT_FIELDS(id, symbol "_ptds", SB_VARIANT_PER_THREAD)
#define SECOND_FIELDS_PTSZ(id, symbol) VARIANT_FIELDS(id, symbol "_ptsz", SB_VARIANT_PER_THREAD)

#define DEFINE_HOOK(id, call_name, symbol, since, variants, does, waits_for, before, after, ...)   \
    static struct sb_hook hook_##id;                                                               \
    static __attribute__((noinline))                                                               \
    CUresult wrap_##id(void *target, enum sb_variant variant, SB_PARAMETERS(__VA_ARGS__))          \
    {                                                                                              \
        CUresult (*real)(SB_PARAMETERS(__VA_ARGS__)) = (__typeof__(real))target;                   \
        struct sb_hooked_call storage;                                                             \
        struct sb_hooked_call *call = &storage;                                                    \
        bool is_seen = sb_call_begin(call, &hook_##id, variant);                                   \
        if (!is_seen &&                                                                            \
            !(SB_ACTION_##does == SB_ACTION_END_CONTEXT && sb_unrecorded_teardown_begin(call)))    \
            return real(SB_ARGUMENTS(__VA_ARGS__));                                                \
        before;                                                                                    \
        if (SB_ACTION_##does == SB_ACTION_END_CONTEXT && !is_seen) {                               \
            errno = call->saved_errno;                                                             \
            return sb_unrecorded_teardown_end(call, real(SB_ARGUMENTS(__VA_ARGS__)));              \
        }                                                                                          \
        sb_call_enter(call);                                                                       \
        CUresult result = real(SB_ARGUMENTS(__VA_ARGS__));                                         \
        sb_call_returned(call, result);                                                            \
        if (SB_ACTION_##does == SB_ACTION_ALLOCATE || SB_ACTION_##does == SB_ACTION_LOAD_MODULE)   \
            sb_memory_kinds_invalidate();                                                          \
        if (sb_action_enqueues(SB_ACTION_##does) &&                                                \
            SB_UNLIKELY(call->entry.flags & SB_CALL_CAPTURED) && result == CUDA_SUCCESS)           \
            sb_node_captured(call);                                                                \
        if (SB_LIKELY(result == CUDA_SUCCESS))                                                     \
            after;                                                                                 \
        sb_call_end(call);                                                                         \
        return result;                                                                             \
    }                                                                                              \
    THUNKS(id, SB_VARIANT_LEGACY, __VA_ARGS__)                                                     \
    SECOND_THUNKS_##variants(id, __VA_ARGS__) static struct sb_hook hook_##id = {                  \
        .name = call_name,                                                                         \
        .version = since,                                                                          \
        .action = SB_ACTION_##does,                                                                \
        .scope = SB_SCOPE_##waits_for,                                                             \
        VARIANT_FIELDS(id, symbol, SB_VARIANT_LEGACY) SECOND_FIELDS_##variants(id, symbol)};

#define NONE (void)0

#define HOOK(name, suffix, ...) DEFINE_HOOK(of_##name##suffix, #name, #name #suffix, __VA_ARGS__)
#include "cuda/hooks/calls.def"
#undef HOOK

struct sb_hook *const sb_hooks[] = {
    &sb_resolver_hook,
    &sb_resolver_v2_hook,
#define HOOK(name, suffix, ...) &hook_of_##name##suffix,
#include "cuda/hooks/calls.def"
};

const size_t sb_hook_count = SB_LENGTH(sb_hooks);

struct sb_hook *sb_hook_exported_as(const char *symbol, enum sb_variant *variant)
{
    for (size_t i = 0; i < sb_hook_count; i++)
        for (*variant = 0; *variant < SB_VARIANT_COUNT; ++*variant)
            if (sb_hooks[i]->symbols[*variant] && !strcmp(sb_hooks[i]->symbols[*variant], symbol))
                return sb_hooks[i];
    return NULL;
}

struct sb_hook *sb_hook_named(const char *name, int version)
{
    size_t bytes = strcspn(name, "_");
    struct sb_hook *best = NULL;
    for (size_t i = 0; i < sb_hook_count; i++) {
        struct sb_hook *hook = sb_hooks[i];
        if (!strncmp(hook->name, name, bytes) && !hook->name[bytes] && hook->version <= version &&
            (!best || hook->version > best->version))
            best = hook;
    }
    return best;
}
