/* The records of NCCL's communicators and operations. See docs/internals/nccl.md. */
#pragma once

#include "recording/format.h"

#define SB_MAX_COMMUNICATOR_SIZE (1U << 24)

/* A definition: one membership of this process. A process that drives several GPUs has several
 * with one identity. */
struct sb_communicator_record {
    struct sb_record_header header;
    uint32_t id;
    /* The same on all members, and different for any other communicator. 0 if it is not known, and
     * then nothing can be matched with other processes. */
    uint64_t identity;
    uint32_t size; /* 0 if it is not known, which needs identity 0 */
    uint32_t rank; /* in the communicator, as peers and roots are */
};

enum sb_nccl_kind {
    SB_NCCL_ALL_REDUCE = 0,
    SB_NCCL_ALL_GATHER = 1,
    SB_NCCL_REDUCE_SCATTER = 2,
    SB_NCCL_ALL_TO_ALL = 3,
    SB_NCCL_BROADCAST = 4, /* this and the next three have a root */
    SB_NCCL_REDUCE = 5,
    SB_NCCL_GATHER = 6,
    SB_NCCL_SCATTER = 7,
    SB_NCCL_SEND = 8,
    SB_NCCL_RECEIVE = 9,
    /* The rest launch nothing. The first two wait on the host for every member. */
    SB_NCCL_CREATE = 10,
    SB_NCCL_SPLIT = 11, /* of the parent; the child is defined once it exists */
    SB_NCCL_DESTROY = 12,
    SB_NCCL_ABORT = 13,
    SB_NCCL_KIND_COUNT
};

static inline bool sb_nccl_is_collective(enum sb_nccl_kind kind)
{
    return kind <= SB_NCCL_SCATTER;
}

static inline bool sb_nccl_has_peer(enum sb_nccl_kind kind)
{
    return kind == SB_NCCL_SEND || kind == SB_NCCL_RECEIVE;
}

/* Two operations of a communicator are numbered in one sequence if this is the same for both. */
static inline uint32_t sb_nccl_series(enum sb_nccl_kind kind, uint32_t peer)
{
    if (sb_nccl_is_collective(kind))
        return 0;
    return (sb_nccl_has_peer(kind) ? peer * 16 : 0) + kind;
}

enum sb_nccl_flags {
    /* An entry in a capturing stream. It has sequence 0, since nothing runs until a replay. */
    SB_NCCL_CAPTURED = 1,
    /* A graph's launch runs it. Each replay has new numbers, and the stack of the capture. */
    SB_NCCL_REPLAYED = 2,
    /* Only in a launch record: NCCL needed another kernel for operations that an earlier launch
     * was said to carry. The record repeats the last of them. */
    SB_NCCL_CONTINUED = 4,
    /* Only in a checkpoint: the last entry of its series, whose launch ended and was dropped. */
    SB_NCCL_FINISHED = 8,
};

/* SB_RECORD_NCCL_ENTRY is written before NCCL sees the operation. Unless it is replayed, its thread
 * is then inside NCCL, or inside a group, up to its next SB_RECORD_NCCL_RETURN.
 *
 * SB_RECORD_NCCL_LAUNCH repeats the entry with another thread and time, and says that the call
 * which that thread has open carries the operation. One call may carry many. An operation has none
 * if it needs no kernel, or if its kernel could not be told from another's. */
struct sb_nccl_operation_record {
    struct sb_record_header header;
    uint32_t thread;
    uint64_t at_ns;
    uint32_t communicator;
    uint32_t stack;
    /* From 1 within its series: the communicator's collectives, its sends to one peer, its receives
     * from one peer, or its splits. So send n to a peer is that peer's receive n. */
    uint64_t sequence;
    /* The call's count times the size of its type. For the gathers, the scatters and the
     * all-to-all, that is one rank's part. 0 for a type that is not known. */
    uint64_t bytes;
    uint32_t peer; /* or root; else 0 */
    uint8_t kind;
    uint8_t data_type; /* an ncclDataType_t */
    uint16_t flags;
};

/* The thread has left the call, or the outermost group, of its entries since the last of these. */
struct sb_nccl_return_record {
    struct sb_record_header header;
    uint32_t thread;
    uint64_t return_ns;
    uint32_t result; /* an ncclResult_t */
    uint32_t padding;
};

#define SB_NCCL_SUCCESS 0U
#define SB_NCCL_IN_PROGRESS 7U /* a thread of NCCL's goes on with it */
/* After this or any other result, the operations that were not launched never will be, and their
 * numbers are given again. */
#define SB_NCCL_SIMULATED 0xffffU

SB_ASSERT_SIZE(sb_communicator_record, 24);
SB_ASSERT_SIZE(sb_nccl_operation_record, 48);
SB_ASSERT_SIZE(sb_nccl_return_record, 24);
