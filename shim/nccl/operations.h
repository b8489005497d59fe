/* Puts each call of NCCL on record before NCCL sees it, and keeps its operations for their launch.
 */
#pragma once

#include "nccl/communicators.h"

/* One wrapped call. */
struct sb_nccl_call {
    const struct sb_nccl_library *library;
    int saved_errno;
    bool is_recorded;
    bool is_simulated; /* it ends a group, whose operations NCCL then drops */
};

struct sb_nccl_arguments {
    enum sb_nccl_kind kind;
    size_t count;
    unsigned data_type;
    int peer;
    void *handle;
    CUstream stream;
};

/* Returns false if the call is to pass through unseen, as when NCCL itself makes it. Otherwise one
 * of the descriptions below, then `submit`, the real call and `end` must follow. */
bool sb_nccl_begin(struct sb_nccl_call *call, const struct sb_nccl_library *library);
void sb_nccl_submit(struct sb_nccl_call *call);
void sb_nccl_end(struct sb_nccl_call *call, sb_nccl_result result);

void sb_nccl_start_group(void);
void sb_nccl_end_group(struct sb_nccl_call *call, bool is_simulated);
void sb_nccl_operate(struct sb_nccl_call *call, struct sb_nccl_arguments arguments);
void sb_nccl_create(struct sb_nccl_call *call, const struct sb_nccl_unique_id *id, int size,
                    int rank, void **place);
void sb_nccl_create_all(struct sb_nccl_call *call, int size, void **places);
void sb_nccl_split(struct sb_nccl_call *call, void *handle, int color, void **place);
void sb_nccl_shrink(struct sb_nccl_call *call, void *handle, const int *excluded,
                    int excluded_count, void **place);
void sb_nccl_finish(struct sb_nccl_call *call, enum sb_nccl_kind kind, void *handle);

/* Stands for ncclCommGetAsyncError, by which a program learns that NCCL's thread is done. */
sb_nccl_result sb_nccl_ask_state(const struct sb_nccl_library *library, void *handle,
                                 sb_nccl_result *state);

/* Numbers the operation and writes its entry. */
void sb_nccl_write_entry_locked(struct sb_communicator *communicator,
                                struct sb_nccl_operation_record *operation);

/* The communicators whose batch is not empty. */
extern struct sb_communicator *sb_nccl_batches;
