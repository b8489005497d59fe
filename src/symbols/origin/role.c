#include "symbols/origin/role.h"

#include "support/text.h"

/* By the start of mangled names, so that no outer frame has to be demangled. */
static const struct {
    const char *symbol;
    const char *role;
    bool without_python; /* the same code also runs in the thread that calls it from Python */
} signs[] = {
    {"_ZN5torch8autograd6Engine11thread_main", "PyTorch's backward thread", false},
    {"_ZN5torch8autograd6Engine17evaluate_function", "PyTorch's backward thread", false},
    {"_ZN4c10d16ProcessGroupNCCL8Watchdog", "NCCL's watchdog thread", false},
    {"_ZN4c10d16ProcessGroupNCCL15watchdogHandler", "NCCL's watchdog thread", false},
    {"_ZN4c10d16ProcessGroupNCCL16ncclCommWatchdog", "NCCL's watchdog thread", false},
    {"_ZN4c10d5nccl216ProcessGroupNCCL15timeoutWatchdog", "NCCL's watchdog thread", false},
    {"_Z17ncclProxyProgress", "NCCL's proxy thread", false},
    {"_Z16ncclProxyService", "NCCL's proxy thread", false},
    {"_ZN3xla12WorkerThread", "XLA's worker thread", true},
};

static const char *role_by_symbol(const char *symbol, bool has_python)
{
    for (size_t i = 0; symbol && i < SB_LENGTH(signs); i++)
        if (sb_starts_with(symbol, signs[i].symbol) && !(signs[i].without_python && has_python))
            return signs[i].role;
    return NULL;
}

const char *sb_thread_role(struct sb_walk *walk)
{
    /* What a thread is for shows near its start, so the rest need not be looked up. */
    enum {
        OUTER_FRAMES = 12
    };
    bool has_python = walk->stack->python_count > 0;
    const struct sb_module *starter = NULL;
    size_t count = walk->stack->native_count;
    for (size_t i = count; i-- > 0;) {
        struct sb_module *module = sb_walk_module(walk, i);
        if (!module || module->kind == SB_MODULE_SYSTEM)
            continue;
        starter = starter ? starter : module;
        if (module->kind != SB_MODULE_LIBRARY && module->kind != SB_MODULE_OWN)
            continue;
        if (count - i > OUTER_FRAMES && count < SB_MAX_NATIVE_FRAMES)
            break;
        const char *role = role_by_symbol(sb_walk_symbol(walk, i), has_python);
        if (role)
            return role;
    }
    return starter && !has_python && sb_is_xla(starter->key.path) ? "XLA's worker thread" : NULL;
}

size_t sb_backward_node(struct sb_walk *walk)
{
    size_t node = SB_NO_STEP;
    const struct sb_step *step = NULL;
    for (size_t i = 0; (step = sb_walk_step(walk, i)); i++) {
        const char *plain = step->python ? NULL : step->level.plain;
        if (!plain)
            continue;
        if (sb_starts_with(plain, "torch::autograd::Engine::"))
            return node == SB_NO_STEP ? i : node;
        if (sb_starts_with(plain, "torch::") && sb_ends_with(plain, "::apply"))
            node = i;
    }
    return SB_NO_STEP;
}
