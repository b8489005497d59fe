/* Reads from a stack the modules and the operator of a machine-learning framework. */
#include "support/text.h"
#include "symbols/names/operator_names.h"
#include "symbols/origin/walk.h"

#include <stdlib.h>

/* The class in "Net.forward" or "main.<locals>.Net.forward". Before Python 3.11 there is none. */
static char *class_of(const char *function)
{
    const char *end = strrchr(function, '.');
    const char *start = end;
    while (start && start > function && start[-1] != '.')
        start--;
    return start == end || *start == '<' ? NULL : sb_format("%.*s", (int)(end - start), start);
}

/* The method that a module runs, if this frame is the framework's way into one. */
static const char *method_called_by(const char *file, const char *function)
{
    if (sb_ends_with(file, "/torch/nn/modules/module.py") && sb_ends_with(function, "._call_impl"))
        return ".forward";
    if (sb_ends_with(file, "/flax/linen/module.py") &&
        sb_ends_with(function, "._call_wrapped_method"))
        return ".__call__";
    return NULL;
}

/* Flax's NNX calls a module as any object is called, so only its own layers are known. */
static bool is_nnx_layer(const char *file, const char *function)
{
    return strstr(file, "/flax/nnx/nn/") && sb_ends_with(function, ".__call__");
}

static char *modules_of(const struct sb_definitions *definitions, const struct sb_stack *stack)
{
    char *path = NULL;
    const char *method = NULL; /* decorators and hooks may lie between it and its caller */
    for (size_t i = stack->python_count; i-- > 0;) {
        const char *file = sb_string(definitions, stack->python[i].file_string);
        const char *function = sb_string(definitions, stack->python[i].function_string);
        if (!file || !function)
            continue;
        bool is_module = (method && sb_ends_with(function, method)) || is_nnx_layer(file, function);
        char *name = is_module ? class_of(function) : NULL;
        if (name) {
            char *longer = path ? sb_format("%s/%s", path, name) : sb_duplicate(name);
            free(name);
            free(path);
            path = longer;
            method = NULL;
        } else if (method_called_by(file, function)) {
            method = method_called_by(file, function);
        }
    }
    return path;
}

static char *innermost_operator(struct sb_walk *walk)
{
    char *name = NULL;
    const struct sb_step *step = NULL;
    for (size_t i = 0; !name && (step = sb_walk_step(walk, i)); i++) {
        /* What lies beyond Python's or the user's code only called that code. */
        if (step->python || (step->level.part == SB_PART_OWN && step->level.source.file))
            break;
        name = sb_operator_name(step->level.plain);
    }
    return name;
}

struct sb_framework_place sb_symbols_framework(struct sb_symbols *symbols,
                                               const struct sb_definitions *definitions,
                                               uint32_t stack)
{
    struct sb_walk walk;
    sb_walk_begin(&walk, symbols, definitions, stack, false);
    struct sb_framework_place place = {
        .modules = sb_intern_and_free(&symbols->strings, modules_of(definitions, walk.stack)),
        .operator_name = sb_intern_and_free(&symbols->strings, innermost_operator(&walk)),
    };
    sb_walk_end(&walk);
    return place;
}
