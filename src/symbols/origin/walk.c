#include "symbols/origin/walk.h"

#include "support/text.h"
#include "symbols/origin/tail_calls.h"

struct sb_module *sb_walk_module(struct sb_walk *walk, size_t native_index)
{
    uint32_t id = walk->stack->native[native_index].module;
    __typeof__(&walk->recent_modules[0]) slot = &walk->recent_modules[id % SB_WALK_MODULE_SLOTS];
    if (slot->id != id) {
        const struct sb_module_record *record = &walk->definitions->modules.items[id];
        const char *path = walk->definitions->strings.items[record->path_string];
        slot->id = id;
        slot->module = path ? sb_module_get(&walk->symbols->modules, &walk->symbols->strings, path,
                                            record->build_id, record->build_id_bytes)
                            : NULL;
    }
    return slot->module;
}

const char *sb_walk_symbol(struct sb_walk *walk, size_t native_index)
{
    struct sb_module *module = sb_walk_module(walk, native_index);
    return module ? sb_module_locate(module, walk->stack->native[native_index].address)->symbol
                  : NULL;
}

static bool is_in_module_of_kind(struct sb_walk *walk, size_t native_index,
                                 enum sb_module_kind kind)
{
    struct sb_module *module = sb_walk_module(walk, native_index);
    return module && module->kind == kind;
}

/* A program may have the interpreter linked into it. From 3.14 the loop may be a chain of tail
 * calls, whose frame then lies directly inside the loop's or replaces it. */
static bool is_interpreter_loop(struct sb_walk *walk, size_t native_index)
{
    if (!is_in_module_of_kind(walk, native_index, SB_MODULE_INTERPRETER) &&
        !is_in_module_of_kind(walk, native_index, SB_MODULE_OWN))
        return false;
    const char *symbol = sb_walk_symbol(walk, native_index);
    if (!symbol || !sb_starts_with(symbol, "_TAIL_CALL_"))
        return symbol && sb_starts_with(symbol, "_PyEval_EvalFrameDefault");
    const char *outer = native_index + 1 < walk->stack->native_count
                            ? sb_walk_symbol(walk, native_index + 1)
                            : NULL;
    return !outer || !sb_starts_with(outer, "_PyEval_EvalFrameDefault");
}

void sb_walk_begin(struct sb_walk *walk, struct sb_symbols *symbols,
                   const struct sb_definitions *definitions, uint32_t stack, bool detailed)
{
    static const struct sb_stack empty;
    *walk = (struct sb_walk){.symbols = symbols,
                             .definitions = definitions,
                             .stack = stack ? &definitions->stacks.items[stack] : &empty,
                             .stack_id = stack,
                             .detailed = detailed};
    for (size_t i = 0; walk->stack->python_count && i < walk->stack->native_count; i++)
        walk->loops_left += is_interpreter_loop(walk, i);
}

void sb_walk_end(struct sb_walk *walk)
{
    free(walk->steps.items);
}

static bool add_python_frame(struct sb_walk *walk)
{
    const struct sb_python_frame *frame = &walk->stack->python[walk->next_python++];
    char *const *strings = walk->definitions->strings.items;
    const char *path = strings[frame->file_string];
    const struct sb_python_file *file = sb_store_python_file(walk->symbols, path ? path : "");
    const char *function = sb_intern(&walk->symbols->strings, strings[frame->function_string]);

    /* dataclasses and decorators compile their methods from strings, as python -c does its code. */
    const char *outermost = strings[walk->stack->python[walk->stack->python_count - 1].file_string];
    bool generated =
        strcmp(file->path, "<string>") == 0 && outermost && strcmp(outermost, "<string>") != 0;
    *SB_APPEND(walk->steps) = (struct sb_step){
        .level = {.source = {path ? file->normal_path : NULL, function, frame->line},
                  .plain = function,
                  .part = file->own && !generated ? SB_PART_OWN : SB_PART_LIBRARY},
        .native_index = walk->next_native,
        .python = true,
    };
    return frame->flags & SB_PYTHON_FRAME_ENTRY;
}

/* Each call of the loop runs the Python frames up to the next entry frame. Those for which no loop
 * is left, as when the interpreter has no symbols, go where the last of it is seen. */
static void add_python_frames_due(struct sb_walk *walk)
{
    if (walk->next_native < walk->stack->native_count) {
        if (walk->loops_left
                ? !is_interpreter_loop(walk, walk->next_native)
                : !is_in_module_of_kind(walk, walk->next_native, SB_MODULE_INTERPRETER))
            return;
        walk->loops_left -= walk->loops_left > 0;
    }
    while (walk->next_python < walk->stack->python_count)
        if (add_python_frame(walk) && walk->loops_left)
            return;
}

/* nvcc gives each kernel a host function of the same name and line, which calls its stub. */
static bool is_kernel_host_function(const struct sb_walk *walk, const struct sb_step *step)
{
    if (step->location && step->location->has_stub && !step->level.source.file)
        return true;
    return walk->launched_kernel && walk->launched_kernel == step->level.plain;
}

static void add_step(struct sb_walk *walk, struct sb_step step)
{
    step.native_index = walk->next_native;
    if (is_kernel_host_function(walk, &step))
        step.level.part = SB_PART_PLUMBING;
    walk->launched_kernel = step.level.stub_of;
    *SB_APPEND(walk->steps) = step;
}

static void add_levels(struct sb_walk *walk, struct sb_module *module, struct sb_location *location)
{
    const struct sb_frame_kinds *frame_kinds =
        sb_frame_kinds_of(walk->symbols, module, location, walk->detailed);
    for (size_t i = 0; i < frame_kinds->level_count; i++)
        add_step(walk, (struct sb_step){.level = frame_kinds->levels[i],
                                        .module = module,
                                        .location = location,
                                        .address = location->address});
}

static void add_lost_function(struct sb_walk *walk, struct sb_module *module,
                              struct sb_callee callee)
{
    struct sb_step step = {.lost = true};
    if (callee.start) {
        step.module = module;
        step.address = callee.start;
        step.location = sb_module_locate(module, callee.start + 1);
        const struct sb_frame_kinds *frame_kinds =
            sb_frame_kinds_of(walk->symbols, module, step.location, walk->detailed);
        step.level = frame_kinds->levels[frame_kinds->level_count - 1];
    } else {
        step.level = sb_level_of_symbol(walk->symbols, callee.name);
        /* Another module's function may only be an alias of the one that is on the stack. */
        enum sb_frame_part inner = walk->steps.count
                                       ? walk->steps.items[walk->steps.count - 1].level.part
                                       : SB_PART_RUNTIME_CALL;
        bool entry_point = inner == SB_PART_RUNTIME_CALL || inner == SB_PART_LIBRARY_CALL;
        if (step.level.part == SB_PART_OWN && !entry_point)
            return;
    }
    add_step(walk, step);
}

static void add_tail_callers(struct sb_walk *walk, struct sb_module *module,
                             const struct sb_location *caller)
{
    struct sb_arrival arrival = {0};
    size_t index = walk->next_native;
    if (index > 0 && !is_in_module_of_kind(walk, index - 1, SB_MODULE_DRIVER)) {
        arrival.module = sb_walk_module(walk, index - 1);
        if (!arrival.module)
            return;
        arrival.location = sb_module_locate(arrival.module, walk->stack->native[index - 1].address);
    }
    struct sb_tail_path path = sb_trace_tail_calls(module, caller->callee, &arrival);
    if (path.lost.name)
        add_lost_function(walk, module, path.lost);
    while (path.count--)
        add_levels(walk, module, sb_module_locate(module, path.return_addresses[path.count]));
}

static void add_native_frame(struct sb_walk *walk)
{
    uint64_t address = walk->stack->native[walk->next_native].address;
    struct sb_module *module = sb_walk_module(walk, walk->next_native);
    if (module) {
        struct sb_location *location = sb_module_locate(module, address);
        sb_frame_kinds_of(walk->symbols, module, location, walk->detailed);
        if (module->kind == SB_MODULE_OWN && location->callee.name)
            add_tail_callers(walk, module, location);
        add_levels(walk, module, location);
    } else {
        add_step(walk, (struct sb_step){.level.part = SB_PART_LIBRARY, .address = address});
    }
    walk->next_native++;
}

struct sb_step *sb_walk_step(struct sb_walk *walk, size_t index)
{
    while (index >= walk->steps.count) {
        if (walk->next_python < walk->stack->python_count)
            add_python_frames_due(walk);
        if (walk->next_native == walk->stack->native_count)
            break;
        add_native_frame(walk);
    }
    return index < walk->steps.count ? &walk->steps.items[index] : NULL;
}

void sb_walk_skip_native(struct sb_walk *walk)
{
    walk->next_native = walk->stack->native_count;
    walk->loops_left = 0;
}

const struct sb_site *sb_step_site(struct sb_symbols *symbols, const struct sb_step *step,
                                   bool approximate)
{
    const struct sb_source_line *source = &step->level.source;
    struct sb_site site = {
        .function = source->function, .python = step->python, .approximate = approximate};
    if (step->python || (source->file && source->line && !step->lost)) {
        site.file = source->file;
        site.line = source->line;
    } else {
        site.module = step->module ? step->module->key.path : NULL;
        site.offset = step->address;
    }
    return sb_store_site(symbols, site);
}
