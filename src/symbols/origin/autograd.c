/* Reads what a stack shows of PyTorch's autograd: the operator that it is in, and the frames that
 * lie inside the engine. */
#include "support/text.h"
#include "symbols/names/operator_names.h"
#include "symbols/origin/walk.h"

static bool is_engine(const struct sb_step *step)
{
    return !step->python && step->level.plain &&
           sb_starts_with(step->level.plain, "torch::autograd::Engine::");
}

static bool is_own(const struct sb_step *step)
{
    return step->level.part == SB_PART_OWN && step->level.source.file;
}

/* PyTorch's two ways, and the classes that DeepSpeed, Megatron and FairScale modelled on one. */
static bool runs_forward_again(const struct sb_step *step)
{
    const struct sb_source_line *source = &step->level.source;
    if (!step->python || !source->file || !source->function)
        return false;
    return sb_ends_with(source->file, "torch/utils/checkpoint.py") ||
           sb_ends_with(source->function, "CheckpointFunction.backward");
}

/* "Scale" for make.<locals>.Scale.backward. Python 3.10 gives no function its class. */
static const char *function_class(struct sb_walk *walk, const struct sb_step *step)
{
    const char *function = step->python ? step->level.source.function : NULL;
    if (!function || !sb_ends_with(function, ".backward"))
        return NULL;
    const char *end = strrchr(function, '.');
    const char *start = end;
    while (start > function && start[-1] != '.')
        start--;
    return sb_intern_format(&walk->symbols->strings, "%.*s", (int)(end - start), start);
}

struct sb_autograd_frames sb_symbols_autograd(struct sb_symbols *symbols,
                                              const struct sb_definitions *definitions,
                                              uint32_t stack)
{
    struct sb_walk walk;
    sb_walk_begin(&walk, symbols, definitions, stack, false);
    struct sb_autograd_frames frames = {0};
    bool has_python = false;
    const struct sb_step *step = NULL;
    for (size_t i = 0; (step = sb_walk_step(&walk, i)) && !is_engine(step); i++) {
        has_python |= step->python;
        if (!has_python && !frames.operator_name && step->level.plain)
            frames.operator_name =
                sb_intern_and_free(&symbols->strings, sb_operator_name(step->level.plain));
        const char *class = function_class(&walk, step);
        frames.function_class = class ? class : frames.function_class;
        frames.recomputes |= runs_forward_again(step);
        frames.has_own |= is_own(step);
    }
    frames.has_code = has_python || frames.has_own;
    sb_walk_end(&walk);
    return frames;
}
