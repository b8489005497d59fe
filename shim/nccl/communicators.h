/* The process's communicators. Every member works out a communicator's identity for itself, from
 * what it passed to NCCL, so the shim sends nothing. */
#pragma once

#include "nccl/library.h"
#include "recording/nccl_records.h"

#include <cuda.h>

/* An operation between its entry and its launch. */
struct sb_pending_operation {
    struct sb_nccl_operation_record record;
    CUstream stream;
};

enum sb_batch_state {
    SB_BATCH_EMPTY,
    SB_BATCH_COLLECTING, /* its thread is in a group */
    SB_BATCH_SUBMITTED,  /* its thread is in the call that launches it */
    SB_BATCH_DETACHED,   /* that call has returned, and a thread of NCCL's goes on with it */
};

/* The operations of one communicator that NCCL will launch together. */
struct sb_batch {
    enum sb_batch_state state;
    bool has_launched;
    const void *owner; /* the thread that entered them */
    uint64_t detached_at;
    struct sb_pending_operation *items;
    size_t count;
    size_t capacity;
    struct sb_communicator *next; /* of those whose batch is not empty */
};

struct sb_communicator {
    struct sb_communicator_record record; /* the id is 0 until the size and rank are known */
    void *handle;                         /* NULL until NCCL has given it, and after its end */
    void *const *handle_place;            /* where NCCL is yet to store it */
    const void *creator;                  /* the thread */
    const struct sb_communicator
        *parent;           /* that it was split or shrunk from, until that is freed */
    uint64_t origin;       /* what the identity was made from, for as long as that can repeat */
    uint64_t repeat_count; /* of the earlier ones with this origin and rank */
    bool is_captured;      /* a graph may launch its operations at any time */
    uint64_t collective_count;
    uint64_t split_count;
    uint64_t *peer_counts; /* of sends and of receives, for each peer */
    uint64_t device_address;
    unsigned failed_searches;
    struct sb_batch batch;
    struct sb_communicator *older;
    UT_hash_handle hh;
};

/* Guards every communicator. It is not held across a call of NCCL or the driver. */
extern pthread_mutex_t sb_nccl_lock;

/* How many threads may hold a communicator without that lock. */
extern atomic_uint sb_communicator_users;

/* Each makes a communicator whose handle NCCL will store at `place`, or returns NULL if the
 * arguments are bad or there is no memory. All but a split one are on record at once. */
struct sb_communicator *sb_communicator_from_id(const struct sb_nccl_unique_id *id, int size,
                                                int rank, void *const *place);
struct sb_communicator *sb_communicator_local(uint64_t made_ns, int size, int rank,
                                              void *const *place);
struct sb_communicator *sb_communicator_from_split(const struct sb_communicator *parent,
                                                   uint64_t split_number, int color,
                                                   void *const *place);
struct sb_communicator *sb_communicator_from_shrink(const struct sb_communicator *parent,
                                                    const int *excluded, int excluded_count,
                                                    void *const *place);

/* After a call of this thread's that made communicators, and again at the end of its group. */
void sb_communicators_created(const struct sb_nccl_library *library, sb_nccl_result result,
                              bool is_in_group);

struct sb_communicator *sb_communicator_find(void *handle);

/* For a handle that NCCL has just said is ready. Returns NULL if it is not one that we know. */
struct sb_communicator *sb_communicator_ready(const struct sb_nccl_library *library, void *handle);

/* For a handle that the program is about to use. Returns a communicator that is on record, which is
 * an unknown one if its creation was not seen, or NULL. */
struct sb_communicator *sb_communicator_of(const struct sb_nccl_library *library, void *handle);

void sb_communicator_end_locked(struct sb_communicator *communicator);

/* Frees those that have ended, if the caller is the only user. It must hold none. */
void sb_communicators_free_ended_locked(void);

/* The count of the operation's series, or NULL if it has none. */
uint64_t *sb_series_count_locked(struct sb_communicator *communicator,
                                 const struct sb_nccl_operation_record *operation);
