/* What the shim uses of PyTorch's libtorch_cpu, and whether its nodes can be read. */
#pragma once

#include "loader/elf_object.h"

#include <stddef.h>

/* The words of torch::autograd::Node, counted from its sequence number. */
enum {
    SB_NODE_SEQUENCE_NUMBER,
    SB_NODE_TOPOLOGICAL_NUMBER,
    SB_NODE_HAS_PARENT,
    SB_NODE_THREAD,
};

/* AccumulateGrad has this in place of a sequence number. */
#define SB_LEAF_SEQUENCE_NUMBER UINT64_MAX

/* The versions differ in the pointer that owns a node, and so in its base class. */
struct sb_node_layout {
    size_t pointer_words; /* 2 for std::shared_ptr, 1 for c10::intrusive_ptr */
    size_t sequence_word;
};

struct sb_libtorch {
    uint64_t (*next_sequence_number)(void);
    void (*construct_leaf)(void *node, void *tensor);
    uint64_t (*current_thread)(void);
    void *current_node;
    /* NULL until a node has been seen to fit, and again once anything has not. */
    const struct sb_node_layout *_Atomic layout;
    _Atomic uintptr_t leaf_class; /* AccumulateGrad's virtual table */
    atomic_bool is_refused;
};

extern struct sb_libtorch sb_libtorch;

bool sb_is_libtorch(const struct sb_elf_object *object);

/* What get_current_node returned. The caller owns a reference to a node that is not NULL. */
struct sb_node_pointer {
    uint64_t *node;
    uint64_t *control_block;
    size_t words; /* how many it wrote */
};

struct sb_node_pointer sb_libtorch_current_node(void);

/* Settles the layout from an AccumulateGrad that this thread has just constructed, all of whose
 * fields have known values. */
void sb_libtorch_check_layout(const uint64_t *leaf);

/* Leaves PyTorch alone from now on, and says so in the recording. */
void sb_libtorch_refuse(void);
void sb_libtorch_note_refusal(void);
