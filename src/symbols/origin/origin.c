/* Reads from a stack which call the user wrote, and where. */
#include "support/text.h"
#include "symbols/names/demangle.h"
#include "symbols/names/runtime_names.h"
#include "symbols/origin/activity.h"
#include "symbols/origin/inner.h"
#include "symbols/origin/intent.h"
#include "symbols/origin/role.h"
#include "symbols/origin/via.h"
#include "symbols/sources/versions.h"

/* The runtime's own frames, start-up included, are far fewer. */
enum {
    MAX_RUNTIME_STEPS = 32
};

struct runtime_call {
    const char *plain; /* NULL if there is none */
    size_t caller;     /* the first step outside it */
};

static const char *runtime_name_of(struct sb_walk *walk, size_t index)
{
    const struct sb_step *step = sb_walk_step(walk, index);
    if (step->level.part == SB_PART_RUNTIME_CALL)
        return step->level.plain;
    if (!step->level.plain)
        return step->location ? step->location->runtime_name : NULL;
    /* Only the runtime can call its private functions, so this is one newer than our list. */
    const struct sb_step *inner = index ? sb_walk_step(walk, index - 1) : NULL;
    bool above_internal = inner && inner->level.part == SB_PART_RUNTIME_INTERNAL &&
                          inner->module == step->module && !step->level.source.file;
    return above_internal && sb_looks_like_runtime_call(step->level.plain) ? step->level.plain
                                                                           : NULL;
}

/* Frames of no known part may lie inside the call: pthread_once, or a stripped runtime's own. */
static struct runtime_call find_runtime_call(struct sb_walk *walk)
{
    struct runtime_call call = {0};
    const struct sb_step *step = NULL;
    for (size_t i = 0; i < MAX_RUNTIME_STEPS && (step = sb_walk_step(walk, i)); i++) {
        enum sb_frame_part part = step->level.part;
        if (step->python || (part == SB_PART_OWN && step->level.source.file) ||
            (call.plain && part != SB_PART_RUNTIME_CALL && part != SB_PART_RUNTIME_INTERNAL))
            break;
        const char *name = runtime_name_of(walk, i);
        if (name || part == SB_PART_RUNTIME_INTERNAL)
            call = (struct runtime_call){name ? name : call.plain, i + 1};
    }
    return call;
}

/* A library linked in statically has private functions with any names, inside its public one. */
static size_t skip_static_library(struct sb_walk *walk, size_t first)
{
    size_t after = first;
    const struct sb_step *step = NULL;
    for (size_t i = first; (step = sb_walk_step(walk, i)); i++) {
        if (step->python || (step->level.part == SB_PART_OWN && step->level.source.file))
            break;
        if (step->level.part == SB_PART_LIBRARY_CALL)
            after = i + 1;
    }
    return after;
}

static bool is_own(const struct sb_walk *walk, const struct sb_step *step)
{
    /* Under Python, the script's line says more than an extension's function without one. */
    return step->level.part == SB_PART_OWN &&
           (step->python || step->level.source.file || !walk->stack->python_count);
}

static size_t find_own_step(struct sb_walk *walk, size_t first, bool *approximate)
{
    const struct sb_step *step = NULL;
    for (size_t i = skip_static_library(walk, first); (step = sb_walk_step(walk, i)); i++) {
        /* Without lines a site is only a function, and a tail call does not hide which. */
        bool line_lost = step->lost && (step->level.source.file || !step->location);
        if (is_own(walk, step) && !line_lost)
            return i;
        *approximate |= is_own(walk, step);
    }
    *approximate = false;
    return SB_NO_STEP;
}

/* How much a library's frame says about a call: most, the installed application that calls a
 * framework; least, the C library. */
static unsigned worth(const struct sb_step *step)
{
    if (step->python) {
        const char *file = step->level.source.file;
        const char *package = file ? sb_python_package_path(file) : NULL;
        bool framework =
            package && sb_is_word_of(package, strcspn(package, "/"),
                                     "torch cupy cupyx triton numba numba_cuda cuda jax "
                                     "jaxlib numpy pycuda tensorflow");
        return !package ? 4 : framework ? 5 : 6;
    }
    if (step->lost)
        return 0;
    if (step->level.part == SB_PART_LIBRARY || step->level.part == SB_PART_LIBRARY_CALL ||
        step->level.part == SB_PART_OWN)
        return step->level.plain ? 3 : 2;
    return 1;
}

static size_t find_telling_step(struct sb_walk *walk, size_t first)
{
    size_t best = sb_walk_step(walk, 0) ? 0 : SB_NO_STEP;
    unsigned best_worth = 0;
    const struct sb_step *step = NULL;
    for (size_t i = first; (step = sb_walk_step(walk, i)); i++) {
        if (worth(step) > best_worth) {
            best = i;
            best_worth = worth(step);
        }
    }
    return best;
}

static const char *find_library(struct sb_walk *walk)
{
    const struct sb_module *found = NULL;
    for (size_t i = 0; i < walk->stack->native_count; i++) {
        const struct sb_module *module = sb_walk_module(walk, i);
        if (!module || module->kind == SB_MODULE_DRIVER || module->kind == SB_MODULE_RUNTIME)
            continue;
        found = found && module->kind == SB_MODULE_SYSTEM ? found : module;
        if (module->kind != SB_MODULE_SYSTEM) /* as pthread_once is, inside the runtime */
            break;
    }
    return found ? sb_intern(&walk->symbols->strings, sb_file_name(found->key.path)) : NULL;
}

static uint64_t mix(uint64_t key, uint64_t value)
{
    key = (key ^ value) * 0x9e3779b97f4a7c15U;
    return key ^ (key >> 29);
}

/* One <<<>>> is several calls: one from its line, and the others from stubs. */
static uint64_t caller_key(struct sb_walk *walk, const char *call, size_t caller)
{
    uint64_t key = mix(1, (uintptr_t)call);
    bool launch = strcmp(call, "cudaLaunchKernel") == 0;
    const struct sb_step *step = sb_walk_step(walk, caller);
    while (launch && step && step->level.part == SB_PART_PLUMBING)
        step = sb_walk_step(walk, ++caller);
    size_t outer = step ? step->native_index : walk->stack->native_count;
    if (launch && step && !step->python && step->level.source.file) {
        for (; step && step->native_index == outer; step = sb_walk_step(walk, ++caller))
            key = mix(mix(key, (uintptr_t)step->level.source.file), step->level.source.line);
        outer++;
    }
    for (; outer < walk->stack->native_count; outer++)
        key = mix(mix(key, walk->stack->native[outer].address), walk->stack->native[outer].module);
    for (size_t i = 0; i < walk->stack->python_count; i++) {
        const struct sb_python_frame *frame = &walk->stack->python[i];
        key = mix(mix(mix(key, frame->file_string), frame->function_string), frame->line);
    }
    return key ? key : 1;
}

static void note_gaps(struct sb_walk *walk, size_t site)
{
    for (size_t i = 0; i <= site; i++) {
        const struct sb_step *step = sb_walk_step(walk, i);
        struct sb_module *module = step->module;
        if (!module)
            continue;
        bool matters =
            i == site || module->kind == SB_MODULE_OWN || module->kind == SB_MODULE_RUNTIME;
        bool is_unknown = step->location && !step->location->located;
        if ((matters && is_unknown) || (i == site && !step->level.source.file))
            sb_store_note_no_lines(walk->symbols, module, step->location);
        else if (i == site)
            sb_store_note_if_changed(walk->symbols, module,
                                     walk->definitions->process.start_unix_ns);
    }
}

/* A node calls several operators, but is one place to its user. */
static const struct sb_site *whole_function_site(struct sb_walk *walk, size_t index)
{
    struct sb_step step = *sb_walk_step(walk, index);
    step.level.source.file = NULL;
    step.address = step.location ? step.location->start : step.address;
    return sb_step_site(walk->symbols, &step, false);
}

struct sb_origin sb_symbols_origin(struct sb_symbols *symbols,
                                   const struct sb_definitions *definitions, uint32_t stack)
{
    struct sb_walk walk;
    sb_walk_begin(&walk, symbols, definitions, stack, false);
    struct sb_origin origin = {.library = find_library(&walk),
                               .role = sb_intern(&symbols->strings, sb_thread_role(&walk))};
    struct runtime_call call = find_runtime_call(&walk);
    if (call.plain) {
        origin.runtime_call = sb_intern_and_free(&symbols->strings, sb_name_as_written(call.plain));
        origin.caller_key = caller_key(&walk, origin.runtime_call, call.caller);
    }

    bool approximate = false;
    size_t site = find_own_step(&walk, call.caller, &approximate);
    size_t node = origin.role && site == SB_NO_STEP ? sb_backward_node(&walk) : SB_NO_STEP;
    origin.is_own = site != SB_NO_STEP;
    if (node != SB_NO_STEP) {
        site = node;
        origin.site = whole_function_site(&walk, node);
        origin.via = sb_via_operator(&walk, call.caller, node);
    } else if (site != SB_NO_STEP || (site = find_telling_step(&walk, call.caller)) != SB_NO_STEP) {
        const struct sb_step *step = sb_walk_step(&walk, site);
        origin.site = sb_step_site(symbols, step, approximate);
        if (step->level.source.file && (step->python || step->location))
            sb_versions_add_site(symbols, definitions, stack, step->level.source.file, step->module,
                                 step->address);
        origin.via = sb_via(&walk, call.caller, site);
        note_gaps(&walk, site);
    } else {
        origin.site = sb_store_site(symbols, (struct sb_site){0});
    }
    if (site != SB_NO_STEP) {
        sb_read_intent(&walk, call.caller, site, &origin);
        sb_read_activity(&walk, site, &origin);
        /* No line that an import or a compiler passes through is one that its user could change. */
        if (origin.is_own && origin.activity != SB_HOST_ACTIVITY_IMPORT &&
            origin.activity != SB_HOST_ACTIVITY_COMPILING)
            sb_read_inner(&walk, call.caller, site, &origin);
    }
    sb_walk_end(&walk);
    return origin;
}

static bool is_python_plumbing(const struct sb_step *step)
{
    enum sb_module_kind kind = step->module ? step->module->kind : SB_MODULE_OWN;
    return kind == SB_MODULE_INTERPRETER ||
           (kind == SB_MODULE_SYSTEM &&
            (strstr(step->module->key.path, "/lib-dynload/") ||
             sb_starts_with(sb_file_name(step->module->key.path), "libffi")));
}

size_t sb_symbols_frames(struct sb_symbols *symbols, const struct sb_definitions *definitions,
                         uint32_t stack, struct sb_frame **frames)
{
    struct sb_walk walk;
    sb_walk_begin(&walk, symbols, definitions, stack, true);
    size_t first_own = skip_static_library(&walk, find_runtime_call(&walk).caller);
    SB_LIST(struct sb_frame) list = {0};
    const struct sb_step *step = NULL;
    for (size_t i = 0; (step = sb_walk_step(&walk, i)); i++)
        if (!walk.stack->python_count || !is_python_plumbing(step))
            *SB_APPEND(list) = (struct sb_frame){sb_step_site(symbols, step, false),
                                                 i >= first_own && is_own(&walk, step)};
    sb_walk_end(&walk);
    *frames = list.items;
    return list.count;
}

static const char *function_at(struct sb_walk *walk, size_t index)
{
    if (index >= walk->stack->native_count)
        return NULL;
    struct sb_symbols *symbols = walk->symbols;
    struct sb_module *module = sb_walk_module(walk, index);
    const char *symbol = sb_walk_symbol(walk, index);
    unsigned long long entry = walk->stack->native[index].address - 1;
    if (symbol)
        return sb_intern_and_free(&symbols->strings, sb_demangle_symbol(symbol));
    if (module)
        return sb_intern_format(&symbols->strings, "%s+%#llx", sb_file_name(module->key.path),
                                entry);
    return sb_intern_format(&symbols->strings, "%#llx", entry);
}

static bool starts_in_runtime(struct sb_walk *walk)
{
    if (!walk->stack->native_count)
        return false;
    const struct sb_module *module = sb_walk_module(walk, 0);
    const char *symbol = sb_walk_symbol(walk, 0);
    return (module && module->kind == SB_MODULE_RUNTIME) ||
           (symbol && sb_is_runtime_internal(symbol));
}

const char *sb_symbols_callback(struct sb_symbols *symbols,
                                const struct sb_definitions *definitions, uint32_t stack,
                                const char *runtime_call)
{
    struct sb_walk walk;
    sb_walk_begin(&walk, symbols, definitions, stack, false);
    /* In a stripped program the trampoline has no symbol, but the runtime's call is recognised. */
    bool is_trampoline = starts_in_runtime(&walk) ||
                         (runtime_call && sb_starts_with(runtime_call, "cudaStreamAddCallback"));
    const char *name = function_at(&walk, is_trampoline ? 1 : 0);
    sb_walk_end(&walk);
    return name;
}
