/* A stand-in for NCCL on the simulated driver. Its ranks wait for each other through a mapped file,
 * and move no data. docs/internals/simulator.md says what it copies from the real one. */
#pragma once

#include "nccl.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define MOST_RANKS 32
#define MOST_GROUPS 64
#define SHAPES_KEPT 256

/* What the members of one communicator share. */
struct shared {
    _Atomic uint64_t key;
    atomic_uint joined;
    atomic_uint connected;
    atomic_uint split_arrivals;
    struct {
        int color;
        int key;
    } splits[2][MOST_RANKS];
    _Atomic uint64_t collectives[MOST_RANKS];
    _Atomic uint64_t shapes[MOST_RANKS][SHAPES_KEPT];
    _Atomic uint64_t sent[MOST_RANKS][MOST_RANKS];     /* by sender */
    _Atomic uint64_t received[MOST_RANKS][MOST_RANKS]; /* by receiver */
};

#define COMMUNICATOR_MAGIC 0x0280028002800280U

struct ncclComm {
    uint64_t start_magic;
    struct shared *groups; /* of all communicators that come from one id */
    struct shared *shared;
    int size;
    int rank;
    bool blocks;
    bool is_connected;
    unsigned split_count;
    unsigned shrink_count;
    _Atomic ncclResult_t state;
    CUcontext context;
    CUmodule module;
    CUdeviceptr on_device;
    uint64_t end_magic;
};

enum kind {
    ALL_REDUCE,
    ALL_GATHER,
    REDUCE_SCATTER,
    BROADCAST,
    REDUCE,
    SEND,
    RECEIVE
};

extern const char mock_kernels_ptx[];

void await_count(atomic_uint *count, unsigned least);

/* Runs the job, on a thread of its own unless it is to block. */
ncclResult_t run_job(void *(*job)(void *), void *data, bool blocks);
