/* get_current_node copies an owning pointer out of a thread-local variable. That is too slow for
 * every launch, so its first answers are used to find the variable, which is then read in place. */
#include "autograd/running_node.h"

#include "loader/elf_object.h"
#include "loader/module_list.h"
#include "loader/modules.h"

/* So many different nodes must be found at one place before it is taken for the variable. */
#define NODES_TO_AGREE 8
#define MAX_SEARCHES 64

/* Another thread may change the count between our two readings. */
#define COUNT_TRIES 4

#define READS_PYTORCH __attribute__((no_sanitize("address", "thread")))

static _Atomic size_t variable_word; /* in the library's thread-local block, plus one; else 0 */
static atomic_bool is_count_checked;
/* Unloads are not counted before the recording begins, so the first question checks too. */
static _Atomic uint64_t loaded_generation = UINT64_MAX;

static _Thread_local struct {
    uint64_t *const *variable;
    const uint64_t *searched_node;
    size_t candidate_word;
    uint8_t agreeing;
    uint8_t searches;
} own;

struct thread_block {
    bool is_loaded;
    uint64_t *const *words; /* NULL if the loader does not tell */
    size_t count;
};

static int find_block(struct dl_phdr_info *info, size_t info_bytes, void *data)
{
    (void)info_bytes;
    struct thread_block *block = data;
    struct sb_elf_object object;
    if (!sb_elf_object_holds(info, sb_libtorch.current_node) ||
        !sb_elf_object_read(info, &object) || !sb_is_libtorch(&object))
        return 0;
    block->is_loaded = true;
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_TLS && info->dlpi_tls_data)
            block->count = info->dlpi_phdr[i].p_memsz / sizeof *block->words;
    block->words = info->dlpi_tls_data;
    return 1;
}

static struct thread_block own_block(void)
{
    struct thread_block block = {0};
    sb_visit_modules(find_block, &block);
    return block;
}

/* The one word that holds the node, plus one; else 0. */
READS_PYTORCH static size_t word_holding(const uint64_t *node)
{
    struct thread_block block = own_block();
    size_t found = 0;
    for (size_t word = 0; word < block.count; word++) {
        if (block.words[word] == node && found)
            return 0;
        if (block.words[word] == node)
            found = word + 1;
    }
    return found;
}

static void look_for_variable(const uint64_t *node)
{
    size_t known_word = variable_word;
    if (own.searches >= MAX_SEARCHES || (!known_word && (!node || node == own.searched_node)))
        return;
    own.searches++;
    if (known_word) {
        struct thread_block block = own_block();
        if (known_word <= block.count && block.words[known_word - 1] == node)
            own.variable = &block.words[known_word - 1];
        return;
    }
    size_t word = word_holding(node);
    own.agreeing = word == own.candidate_word ? own.agreeing + 1 : 1;
    own.candidate_word = word;
    own.searched_node = node;
    if (word && own.agreeing == NODES_TO_AGREE)
        variable_word = word;
}

/* Both kinds of count follow a virtual table: the control block's, or the node's own. */
static _Atomic uint32_t *count_of(struct sb_node_pointer pointer)
{
    if (pointer.words == 1)
        return (_Atomic uint32_t *)&pointer.node[1];
    bool is_its_own = pointer.node[1] == (uintptr_t)pointer.node &&
                      pointer.node[2] == (uintptr_t)pointer.control_block;
    return is_its_own ? (_Atomic uint32_t *)&pointer.control_block[1] : NULL;
}

/* Returns how many more references it took to see the count follow them, or 0 if it does not. */
static uint32_t check_count(const _Atomic uint32_t *count)
{
    for (uint32_t taken = 1; taken <= COUNT_TRIES; taken++) {
        uint32_t before = *count;
        sb_libtorch_current_node();
        if (*count == before + 1) {
            is_count_checked = true;
            return taken;
        }
    }
    return 0;
}

/* The engine holds the node while it runs, so ours is never the last reference. */
static bool release(struct sb_node_pointer pointer)
{
    _Atomic uint32_t *count = count_of(pointer);
    uint32_t taken = 0;
    if (!count || (!is_count_checked && !(taken = check_count(count))))
        return false;
    *count -= 1 + taken;
    return true;
}

SB_APART static const uint64_t *ask(const struct sb_node_layout *layout)
{
    struct sb_node_pointer pointer = sb_libtorch_current_node();
    if (pointer.words != layout->pointer_words || (pointer.node && !release(pointer))) {
        sb_libtorch_refuse();
        return NULL;
    }
    look_for_variable(pointer.node);
    return pointer.node;
}

SB_SELDOM static bool is_still_loaded(void)
{
    uint64_t generation = sb_modules_generation();
    if (!own_block().is_loaded) {
        sb_libtorch.layout = NULL;
        return false;
    }
    loaded_generation = generation;
    return true;
}

SB_APART static struct sb_forward find_leaf(const uint64_t *node)
{
    return node[0] == sb_libtorch.leaf_class ? sb_forward_find_leaf(node) : (struct sb_forward){0};
}

READS_PYTORCH struct sb_forward sb_running_node_find(const struct sb_node_layout *layout)
{
    if (SB_UNLIKELY(sb_load_relaxed(&loaded_generation) != sb_modules_generation()) &&
        !is_still_loaded())
        return (struct sb_forward){0};
    const uint64_t *node = SB_LIKELY(own.variable) ? *own.variable : ask(layout);
    if (!node)
        return (struct sb_forward){0};
    const uint64_t *fields = node + layout->sequence_word;
    if (fields[SB_NODE_SEQUENCE_NUMBER] == SB_LEAF_SEQUENCE_NUMBER)
        return find_leaf(node);
    return sb_forward_find(fields[SB_NODE_THREAD], fields[SB_NODE_SEQUENCE_NUMBER]);
}
