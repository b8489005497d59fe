#include "autograd/hooks.h"

#include "autograd/running_node.h"
#include "core/collector.h"
#include "core/log.h"
#include "core/parts.h"
#include "core/threads.h"
#include "stacks/stacks.h"
#include "support/typed.h"

#include <errno.h>

#define SWITCH "STALLBLAME_AUTOGRAD"

#define NEXT_SEQUENCE_NUMBER "_ZN2at15sequence_number17get_and_incrementEv"
#define CONSTRUCT_LEAF "_ZN5torch8autograd14AccumulateGradC1EN2at6TensorE"
#define CURRENT_THREAD "_ZN2at14RecordFunction15currentThreadIdEv"
#define CURRENT_NODE "_ZN5torch8autograd16get_current_nodeEv"

/* Every graph has a leaf, so after this many nodes with none, leaves are made out of our sight. */
#define NODES_BEFORE_A_LEAF 64

/* A thread's first node comes before its first launch. One that never launches is spared. */
#define NODES_BEFORE_A_CALL 256

static _Thread_local uint64_t pytorch_thread;
static _Thread_local unsigned nodes_without_call;

static bool wants_stacks(const struct sb_thread *thread)
{
    return SB_LIKELY(sb_load_relaxed(&sb_log_is_open) && !thread->in_hook) &&
           SB_LIKELY(!sb_load_relaxed(&sb_libtorch.is_refused)) &&
           !sb_is_off(SB_PART_FORWARD_LINES);
}

SB_SELDOM static bool admit(struct sb_thread *thread)
{
    if (nodes_without_call == NODES_BEFORE_A_CALL)
        return false;
    nodes_without_call++;
    return sb_thread_identify(thread);
}

/* A node that is made while another runs, as in a checkpoint's second forward pass, has only the
 * inner part of its stack. */
static struct sb_forward forward_here(struct sb_thread *thread, uintptr_t caller)
{
    if (SB_UNLIKELY(!thread->slot) && !admit(thread))
        return (struct sb_forward){0};
    struct sb_forward running = sb_running_forward();
    uint32_t outer = running.outer ? running.outer : running.stack;
    /* Only a thread that has a slot frees its cache when it ends. */
    struct sb_stack_cache **cache = thread->slot ? &thread->stacks : NULL;
    return (struct sb_forward){sb_stack_here(cache, caller, outer), outer};
}

SB_HOT static uint64_t next_sequence_number(void)
{
    uint64_t number = sb_libtorch.next_sequence_number();
    struct sb_thread *thread = &sb_this_thread;
    if (!wants_stacks(thread))
        return number;
    thread->in_hook = true;
    int saved_errno = errno;
    if (SB_UNLIKELY(!pytorch_thread))
        pytorch_thread = sb_libtorch.current_thread();
    if (SB_UNLIKELY(!sb_load_relaxed(&sb_libtorch.layout)) && number > NODES_BEFORE_A_LEAF)
        sb_libtorch_refuse();
    sb_forward_remember(pytorch_thread, number,
                        forward_here(thread, (uintptr_t)__builtin_return_address(0)));
    errno = saved_errno;
    thread->in_hook = false;
    return number;
}

static void construct_leaf(void *node, void *tensor)
{
    sb_libtorch.construct_leaf(node, tensor);
    struct sb_thread *thread = &sb_this_thread;
    bool was_in_hook = thread->in_hook;
    bool is_wanted = wants_stacks(thread);
    thread->in_hook = true;
    int saved_errno = errno;
    if (SB_UNLIKELY(!sb_libtorch.layout && !sb_libtorch.is_refused))
        sb_libtorch_check_layout(node);
    if (is_wanted)
        sb_forward_remember_leaf(node, forward_here(thread, 0));
    errno = saved_errno;
    thread->in_hook = was_in_hook;
}

static void *function_named(const struct sb_elf_object *object, const char *name)
{
    return sb_elf_object_function(object, sb_elf_object_find(object, name));
}

static bool replace(const struct sb_elf_object *object, const char *name, void *stand_in)
{
    Elf64_Sym *symbol = sb_elf_object_find(object, name);
    if (!sb_elf_object_unprotect(object, symbol, sizeof *symbol))
        return false;
    sb_elf_object_point_at(object, symbol, stand_in);
    sb_elf_object_protect(object, symbol, sizeof *symbol);
    return true;
}

static bool is_switched_on(void)
{
    bool is_on = true;
    sb_read_switch(SWITCH, &is_on);
    return is_on;
}

bool sb_autograd_interpose(const struct sb_elf_object *object)
{
    struct sb_libtorch *torch = &sb_libtorch;
    if (!sb_is_libtorch(object) || torch->is_refused || !is_switched_on())
        return false;
    if (torch->current_node) {
        /* We may be shown the same copy again. All that we know would be wrong for another. */
        if (function_named(object, NEXT_SEQUENCE_NUMBER))
            sb_libtorch_refuse();
        return false;
    }
    torch->next_sequence_number = (uint64_t(*)(void))function_named(object, NEXT_SEQUENCE_NUMBER);
    torch->construct_leaf = (void (*)(void *, void *))function_named(object, CONSTRUCT_LEAF);
    torch->current_thread = (uint64_t(*)(void))function_named(object, CURRENT_THREAD);
    torch->current_node = function_named(object, CURRENT_NODE);
    bool is_whole = torch->next_sequence_number && torch->construct_leaf && torch->current_thread &&
                    torch->current_node;
    if (!is_whole || !replace(object, NEXT_SEQUENCE_NUMBER, (void *)next_sequence_number) ||
        !replace(object, CONSTRUCT_LEAF, (void *)construct_leaf))
        sb_libtorch_refuse();
    return !torch->is_refused;
}

static void *stand_in_for(const char *name, void *function)
{
    (void)name;
    return function == (void *)sb_libtorch.next_sequence_number ? (void *)next_sequence_number
           : function == (void *)sb_libtorch.construct_leaf     ? (void *)construct_leaf
                                                                : NULL;
}

void sb_autograd_rebind(const struct sb_elf_object *object)
{
    sb_elf_object_rebind(object, "_ZN", stand_in_for);
}

static void write_notes(void)
{
    if (!sb_read_switch(SWITCH, &(bool){true}))
        sb_log_note(SB_NOTE_BAD_SETTING, 0, SWITCH " is not " SB_SWITCH_ADVICE);
    sb_libtorch_note_refusal();
}

const struct sb_collector sb_autograd_collector = {.start = write_notes};
