#include "autograd/libtorch.h"

#include "core/log.h"

#include <string.h>

#define LIBRARY "libtorch_cpu.so"
#define UNWRITTEN ((uint64_t *)1)

struct sb_libtorch sb_libtorch;

static const struct sb_node_layout layouts[] = {
    {.pointer_words = 2, .sequence_word = 3}, /* up to 2.12, after enable_shared_from_this */
    {.pointer_words = 1, .sequence_word = 2}, /* from 2.13, after intrusive_ptr_target */
};

void sb_call_with_result(void *result, void *function);

bool sb_is_libtorch(const struct sb_elf_object *object)
{
    return strncmp(object->soname, LIBRARY, strlen(LIBRARY)) == 0;
}

/* The return type is no part of the function's mangled name. */
struct sb_node_pointer sb_libtorch_current_node(void)
{
    uint64_t *result[8];
    for (size_t i = 0; i < SB_LENGTH(result); i++)
        result[i] = UNWRITTEN;
    sb_call_with_result((void *)result, sb_libtorch.current_node);
    size_t words = SB_LENGTH(result);
    while (words && result[words - 1] == UNWRITTEN)
        words--;
    return (struct sb_node_pointer){result[0], result[1], words};
}

/* No pointer owns the node yet, so its base class is all zeros. */
static bool fits(const struct sb_node_layout *layout, const uint64_t *leaf)
{
    for (size_t word = 1; word < layout->sequence_word; word++)
        if (leaf[word])
            return false;
    const uint64_t *fields = leaf + layout->sequence_word;
    return fields[SB_NODE_SEQUENCE_NUMBER] == SB_LEAF_SEQUENCE_NUMBER &&
           fields[SB_NODE_TOPOLOGICAL_NUMBER] == 0 &&
           *(const uint8_t *)&fields[SB_NODE_HAS_PARENT] == 0 &&
           fields[SB_NODE_THREAD] == sb_libtorch.current_thread();
}

SB_SELDOM void sb_libtorch_check_layout(const uint64_t *leaf)
{
    /* A process's first leaf is made before any node can run, so this takes no reference. */
    struct sb_node_pointer current = sb_libtorch_current_node();
    for (size_t i = 0; i < SB_LENGTH(layouts); i++) {
        if (current.words == layouts[i].pointer_words && fits(&layouts[i], leaf)) {
            sb_libtorch.leaf_class = leaf[0];
            sb_libtorch.layout = &layouts[i];
            return;
        }
    }
    sb_libtorch_refuse();
}

SB_SELDOM void sb_libtorch_refuse(void)
{
    sb_libtorch.is_refused = true;
    sb_libtorch.layout = NULL;
    sb_libtorch_note_refusal();
}

SB_SELDOM void sb_libtorch_note_refusal(void)
{
    static atomic_bool is_noted;
    if (sb_libtorch.is_refused && sb_log_is_open && !atomic_exchange(&is_noted, true))
        sb_log_note(SB_NOTE_PYTORCH_UNKNOWN, 0, NULL);
}
