#include "analysis/input/origins.h"

#include "analysis/input/names.h"

static struct sb_autograd_frames autograd_frames(struct sb_input *input, uint32_t stack)
{
    struct sb_named_stack *named = SB_ITEM_AT(input->names.stacks, stack);
    if (!named->has_autograd) {
        named->autograd = sb_symbols_autograd(input->result->symbols, input->definitions, stack);
        named->has_autograd = true;
    }
    return named->autograd;
}

/* A stack that was taken inside the engine lacks the forward pass's frames, which `outer` has. */
static const struct sb_site *site_within(struct sb_input *input, uint32_t stack, uint32_t outer)
{
    bool is_outer_better =
        outer && !autograd_frames(input, stack).has_own && sb_name_origin(input, outer).is_own;
    return sb_name_origin(input, is_outer_better ? outer : stack).site;
}

void sb_set_forward_origin(struct sb_input *input, struct sb_op_descriptor *descriptor,
                           uint32_t stack, uint32_t forward_stack)
{
    struct sb_autograd_frames launch = autograd_frames(input, stack);
    descriptor->call_stack = stack;
    uint32_t outer = input->definitions->stacks.items[forward_stack].outer;
    if (launch.recomputes) {
        outer = outer ? outer : forward_stack;
        forward_stack = stack;
    } else if (outer && !autograd_frames(input, forward_stack).has_code) {
        /* A derivative of a derivative goes back to the same line. */
        forward_stack = outer;
        outer = 0;
    }
    const char *operator_name = autograd_frames(input, forward_stack).operator_name;
    descriptor->key.origin = site_within(input, forward_stack, outer);
    descriptor->key.origin_kind = launch.recomputes ? SB_ORIGIN_RECOMPUTED : SB_ORIGIN_BACKWARD;
    descriptor->origin_stack = forward_stack;
    descriptor->origin_operator =
        operator_name || launch.recomputes ? operator_name : launch.function_class;
    descriptor->is_backward = true;
}

void sb_set_graph_origin(struct sb_input *input, struct sb_op_descriptor *descriptor,
                         uint32_t stack, enum sb_origin_kind kind)
{
    descriptor->key.origin = sb_name_origin(input, stack).site;
    descriptor->key.origin_kind = kind;
    descriptor->origin_stack = descriptor->call_stack = stack;
    descriptor->origin_operator = autograd_frames(input, stack).operator_name;
    descriptor->is_backward = false;
}
