/* All that the job's step needs to know of one rank. Its size is bounded, whatever the run's
 * length. Every time is a duration, or counts from the process's start, so no clocks are compared.
 *
 * A rank's time is of two sorts. It is exposed while only communication goes on. The rest is its
 * own: GPU work, and the host's time while the GPU is idle. */
#pragma once

#include "recording/nccl_records.h"
#include "result/causes.h"
#include "support/index.h"
#include "support/memory.h"

#define SB_BUCKET_CAUSES 3

/* Whether a rank did things for the first time. */
enum sb_novelty {
    SB_NOVELTY_NONE,
    SB_NOVELTY_SOME, /* before anything had repeated */
    SB_NOVELTY_MUCH,
};

/* Consecutive operations of a series, and the time from the end of the one before to their end. It
 * holds no pointers. */
struct sb_bucket {
    uint64_t end_at_ns;
    uint64_t period_ns;
    uint64_t own_ns;     /* part of period_ns */
    uint64_t host_ns;    /* from launch to launch, the time in which the host was not blocked */
    uint64_t ns;         /* inside the operations */
    uint64_t exposed_ns; /* part of ns */
    uint64_t bytes;
    uint32_t count;
    uint16_t call;   /* index into the series' calls; SB_MIXED_CALLS if they differ */
    uint8_t kinds;   /* a bit for each enum sb_nccl_kind among them, for a collective */
    uint8_t startup; /* an enum sb_novelty */
    /* The largest parts of own_ns, by index into the account's causes. */
    float cause_ns[SB_BUCKET_CAUSES];
    uint16_t causes[SB_BUCKET_CAUSES];
};

#define SB_MIXED_CALLS UINT16_MAX

/* Item i has the sequence numbers that, shifted right by `shift`, are first + i. So buckets have
 * the same bounds on all ranks, and a finer list can be made to match a coarser one. */
struct sb_buckets {
    uint32_t shift;
    uint64_t first;
    SB_LIST(struct sb_bucket) list;
};

/* A series' operations of one kind, from one line. */
struct sb_series_call {
    const char *kernel; /* or the graph's name */
    const struct sb_site *site;
    uint32_t kind;  /* an enum sb_nccl_kind */
    bool is_shared; /* its time includes other work, as a graph's does */
    uint64_t count;
    uint64_t ns;
    uint64_t exposed_ns;
    uint64_t bytes;
};

enum sb_entry_state {
    SB_ENTRY_FINISHED,
    SB_ENTRY_WAITING, /* on the GPU, or inside NCCL on the host */
    SB_ENTRY_QUEUED,  /* behind other GPU work, so the other members have not seen it */
};

/* One of a series' operations around the point at which the recording ended. */
struct sb_series_entry {
    uint64_t sequence;
    uint64_t bytes;
    const struct sb_site *site;
    uint32_t kind; /* an enum sb_nccl_kind */
    uint32_t root;
    enum sb_entry_state state;
    bool was_aborted;
    uint64_t after_ns; /* from the end of the series' previous one to its start; 0 if none */
    uint64_t ns;       /* for one that is waiting, so far */
    struct sb_extra_cause before; /* the largest part of the rank's own time before it */
};

/* The operations that one sequence numbers: a communicator's collectives, its sends to one peer,
 * and so on. */
struct sb_series {
    uint64_t communicator; /* its identity; 0 if that is not known */
    uint32_t size;
    uint32_t member; /* this rank, in the communicator */
    uint32_t kind;   /* see sb_series_kind */
    uint32_t peer;
    uint64_t entered; /* the highest sequence number */
    uint64_t
        since_ns; /* from the end of the last that finished to the recording's; 0 if none did */
    struct sb_buckets buckets;
    struct sb_buckets recent; /* the latest operations one by one, once `buckets` are wider */
    SB_LIST(struct sb_series_call) calls;
    SB_LIST(struct sb_series_entry) entries; /* by sequence */
};

/* SB_NCCL_ALL_REDUCE stands for any collective. SB_NCCL_ALL_TO_ALL is left for launches that send
 * to every other member, which are numbered by their sends to the next. */
static inline uint32_t sb_series_kind(enum sb_nccl_kind kind)
{
    return sb_nccl_is_collective(kind) ? SB_NCCL_ALL_REDUCE : kind;
}

/* A part of a rank's own time after start-up. */
struct sb_own_cause {
    struct sb_extra_cause cause;
    uint64_t count;   /* of launches */
    uint64_t threads; /* summed over them; bytes for a copy */
};

/* One GPU of one process. */
struct sb_rank_account {
    size_t process;
    uint32_t device;
    bool is_sampled; /* so it is never silent for long while it lives */
    /* After start-up. */
    uint64_t own_ns;
    uint64_t host_wait_ns; /* the GPU was idle, and the host was in MPI, gloo or NCCL */
    const struct sb_site *host_wait_site;
    SB_LIST(struct sb_own_cause) causes; /* the first stands for those that had no room */
    SB_LIST(struct sb_series) series;
    /* When its recording ended: where its host was, and the oldest other work on its GPU. `ns` is 0
     * for what is not known. The kind is SB_HOST_DRIVER in a CUDA call. */
    struct sb_extra_cause where;
    struct sb_extra_cause running;
    struct sb_extra_cause longest_stay; /* of its host, since its last NCCL operation */
};

typedef SB_LIST(struct sb_rank_account) sb_rank_accounts;

/* Equal for causes that differ only in their time. */
struct sb_key sb_extra_cause_key(const struct sb_extra_cause *cause);

void sb_rank_accounts_free(sb_rank_accounts *accounts);
