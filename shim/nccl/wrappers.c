/* Expands the rows of calls.def into a set of wrappers for each copy of NCCL. */
#include "nccl/wrappers.h"

#include "core/parameters.h"
#include "nccl/operations.h"

#include <string.h>

/* Two frameworks in one process may each bring a copy. Any beyond these are left alone. */
#define COPY_COUNT 4
#define EACH_COPY(DO, ...)                                                                         \
    DO(0, __VA_ARGS__) DO(1, __VA_ARGS__) DO(2, __VA_ARGS__) DO(3, __VA_ARGS__)

enum row {
#define CALL(name, ...) ROW_##name,
#include "nccl/calls.def"
#undef CALL
    ROW_STATE,
    ROW_COUNT
};

static struct copy {
    struct sb_nccl_library library;
    void *targets[ROW_COUNT];
} copies[COPY_COUNT];

static size_t copy_count;

#define WRAPPER(index, name, about, ...)                                                           \
    SB_TRANSPARENT static sb_nccl_result name##_##index(SB_PARAMETERS(__VA_ARGS__))                \
    {                                                                                              \
        sb_nccl_result (*real)(SB_PARAMETERS(__VA_ARGS__)) =                                       \
            (__typeof__(real))copies[index].targets[ROW_##name];                                   \
        struct sb_nccl_call storage;                                                               \
        struct sb_nccl_call *call = &storage;                                                      \
        if (!sb_nccl_begin(call, &copies[index].library))                                          \
            return real(SB_ARGUMENTS(__VA_ARGS__));                                                \
        about;                                                                                     \
        sb_nccl_submit(call);                                                                      \
        sb_nccl_result result = real(SB_ARGUMENTS(__VA_ARGS__));                                   \
        sb_nccl_end(call, result);                                                                 \
        return result;                                                                             \
    }
#define CALL(name, about, ...) EACH_COPY(WRAPPER, name, (about), __VA_ARGS__)
#include "nccl/calls.def"
#undef CALL

#define STATE_WRAPPER(index, name)                                                                 \
    static sb_nccl_result name##_##index(void *handle, sb_nccl_result *state)                      \
    {                                                                                              \
        return sb_nccl_ask_state(&copies[index].library, handle, state);                           \
    }
EACH_COPY(STATE_WRAPPER, ncclCommGetAsyncError)

#define ADDRESS(index, name) (void *)name##_##index,
#define CALL(name, ...) {"p" #name, {EACH_COPY(ADDRESS, name)}},

static const struct {
    const char *alias; /* by which a tool in front of NCCL calls it: its name after a "p" */
    void *wrappers[COPY_COUNT];
} rows[ROW_COUNT] = {
#include "nccl/calls.def"
    CALL(ncclCommGetAsyncError, )};

static void *function_of(const struct sb_elf_object *object, const char *name)
{
    return sb_elf_object_function(object, sb_elf_object_find(object, name));
}

static void point_at_wrappers(const struct sb_elf_object *object, size_t index)
{
    for (size_t row = 0; row < ROW_COUNT; row++) {
        for (const char *name = rows[row].alias; name <= rows[row].alias + 1; name++) {
            void *target = copies[index].targets[row];
            if (target && function_of(object, name) == target)
                sb_elf_object_point_at(object, sb_elf_object_find(object, name),
                                       rows[row].wrappers[index]);
        }
    }
}

/* A library that is unloaded and loaded again mostly comes back at the same place. */
static size_t index_for(const struct copy *found)
{
    size_t index = 0;
    while (index < copy_count && memcmp(&copies[index], found, sizeof *found) != 0)
        index++;
    if (index == copy_count && index < COPY_COUNT) {
        copies[index] = *found;
        __atomic_store_n(&copy_count, index + 1, __ATOMIC_RELEASE);
    }
    return index;
}

bool sb_nccl_interpose(const struct sb_elf_object *object)
{
    if (!function_of(object, "ncclGroupEnd"))
        return false;
    struct copy found = {0};
    for (size_t row = 0; row < ROW_COUNT; row++)
        found.targets[row] = function_of(object, rows[row].alias + 1);
    found.library = (struct sb_nccl_library){
        .ask_size = (sb_nccl_result(*)(void *, int *))function_of(object, "ncclCommCount"),
        .ask_rank = (sb_nccl_result(*)(void *, int *))function_of(object, "ncclCommUserRank"),
        .ask_state = (sb_nccl_result(*)(void *, sb_nccl_result *))found.targets[ROW_STATE],
    };
    /* What has only a few of the names stands in front of NCCL, which is wrapped behind it. */
    bool is_whole = found.targets[ROW_ncclGroupStart] && found.targets[ROW_ncclAllReduce] &&
                    found.library.ask_size && found.library.ask_rank && found.library.ask_state;
    size_t index = is_whole ? index_for(&found) : COPY_COUNT;
    size_t bytes = index < COPY_COUNT ? sb_elf_object_symbol_count(object) * sizeof(Elf64_Sym) : 0;
    if (!bytes || !sb_elf_object_unprotect(object, object->symbols, bytes))
        return false;
    point_at_wrappers(object, index);
    sb_elf_object_protect(object, object->symbols, bytes);
    return true;
}

static void *wrapper_for(const char *name, void *function)
{
    name += *name == 'p';
    for (size_t index = __atomic_load_n(&copy_count, __ATOMIC_ACQUIRE); index--;)
        for (size_t row = 0; row < ROW_COUNT; row++)
            if (copies[index].targets[row] == function && strcmp(rows[row].alias + 1, name) == 0)
                return rows[row].wrappers[index];
    return NULL;
}

void sb_nccl_rebind(const struct sb_elf_object *object)
{
    sb_elf_object_rebind(object, "nccl", wrapper_for);
    sb_elf_object_rebind(object, "pnccl", wrapper_for);
}
