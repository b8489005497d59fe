#include "analysis/steps/detection/call_path.h"

#include "analysis/input/names.h"
#include "support/text.h"

#include <stdlib.h>

static const struct {
    const char *path;
    const char *functions;
    uint32_t trait;
} known_frames[] = {
    {"/torch/optim/optimizer.py", "wrapper _use_grad", SB_STEP_OPTIMIZES},
    {"/optax/", "apply_updates", SB_STEP_OPTIMIZES},
    {"/torch/nn/modules/module.py", "_call_impl", SB_STEP_IN_MODEL},
    {"/transformers/generation/utils.py",
     "_sample _beam_search _assisted_decoding _greedy_search _contrastive_search",
     SB_STEP_GENERATES},
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    return ((hash ^ word) * 0x9e3779b97f4a7c15ULL) ^ (hash >> 29);
}

/* `step` is the value of --step, or NULL. Its FILE may lack the folders at the start of the path.
 */
static bool names_line(const char *step, const char *file, uint32_t line)
{
    const char *colon = step && file ? strrchr(step, ':') : NULL;
    char *end = NULL;
    if (!colon || !line || strtoul(colon + 1, &end, 10) != line || *end)
        return false;
    step += strncmp(step, "./", 2) == 0 ? 2 : 0;
    size_t bytes = (size_t)(colon - step);
    size_t file_bytes = strlen(file);
    if (!bytes || bytes > file_bytes)
        return false;
    const char *tail = file + file_bytes - bytes;
    return strncmp(tail, step, bytes) == 0 && (tail == file || tail[-1] == '/');
}

static uint32_t trait_of(const char *file, const char *function)
{
    if (!file || !function)
        return 0;
    const char *dot = strrchr(function, '.');
    for (size_t i = 0; i < SB_LENGTH(known_frames); i++)
        if (strstr(file, known_frames[i].path) &&
            sb_is_one_of(dot ? dot + 1 : function, known_frames[i].functions))
            return known_frames[i].trait;
    return 0;
}

static void read_python_frames(const struct sb_input *input, const struct sb_stack *stack,
                               struct sb_call_path *path)
{
    for (uint32_t i = 0; i < stack->python_count; i++) {
        const struct sb_python_frame *frame = &stack->python[i];
        const char *file = sb_string(input->definitions, frame->file_string);
        const char *function = sb_string(input->definitions, frame->function_string);
        uint32_t trait = trait_of(file, function);
        /* An optimizer may run the whole forward and backward pass, as a closure. */
        bool is_in_closure =
            path->traits & SB_STEP_IN_MODEL || (function && strstr(function, "closure"));
        path->traits |= is_in_closure ? SB_STEP_IN_MODEL : 0;
        path->traits |= trait == SB_STEP_OPTIMIZES && is_in_closure ? 0 : trait;
        path->hash = mix(path->hash, (uint64_t)frame->file_string << 32 | frame->line);
        if (names_line(input->options->step, file, frame->line))
            path->traits |= SB_STEP_IS_NAMED;
    }
}

static void read_native_frames(struct sb_input *input, uint32_t stack, struct sb_call_path *path)
{
    struct sb_frame *frames = NULL;
    size_t depth =
        sb_symbols_own_frames(input->result->symbols, input->definitions, stack, &frames);
    for (size_t i = 0; i < depth; i++) {
        const struct sb_site *site = frames[i].site;
        path->hash = mix(path->hash, SB_WORD(site));
        if (names_line(input->options->step, site->file, site->line))
            path->traits |= SB_STEP_IS_NAMED;
    }
    free(frames);
}

struct sb_call_path sb_read_call_path(struct sb_input *input, uint32_t stack)
{
    struct sb_origin origin = sb_name_origin(input, stack);
    struct sb_call_path path = {.traits = origin.is_own ? SB_STEP_IS_OWN : 0, .is_known = true};
    if (stack)
        read_python_frames(input, &input->definitions->stacks.items[stack], &path);
    if (stack && origin.is_own && !origin.site->python)
        read_native_frames(input, stack, &path);
    path.is_tuning = origin.tuner;
    if (!path.hash)
        path.hash = SB_WORD(origin.site);
    if (origin.role && strstr(origin.role, "backward"))
        path.traits |= SB_STEP_IN_MODEL;
    return path;
}

bool sb_stack_comes_first(struct sb_input *input, uint32_t stack, uint32_t other)
{
    if (!stack || !other)
        return false;
    struct sb_frame *ours = NULL;
    struct sb_frame *theirs = NULL;
    size_t i = sb_symbols_own_frames(input->result->symbols, input->definitions, stack, &ours);
    size_t j = sb_symbols_own_frames(input->result->symbols, input->definitions, other, &theirs);
    for (; i && j && ours[i - 1].site == theirs[j - 1].site; j--)
        i--;
    const struct sb_site *site = i && j ? ours[i - 1].site : NULL;
    bool is_first = site && site->file == theirs[j - 1].site->file &&
                    site->function == theirs[j - 1].site->function &&
                    site->line < theirs[j - 1].site->line;
    free(ours);
    free(theirs);
    return is_first;
}
