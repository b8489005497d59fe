#include "cupti/records.h"

#include "core/log.h"
#include "core/threads.h"
#include "cupti/library.h"

#include <stdlib.h>
#include <string.h>

/* Small enough to fill, and so be delivered, well within the analysis' window. */
#define BUFFER_BYTES (256U << 10)

/* A record's correlation id is that of the driver call, which CUPTI tells us on the calling thread.
 * Ids count up, so a ring maps them to our call numbers. Each slot has the id's high bits above
 * the number. */
#define RING_BITS 18
#define RING_SLOTS (1U << RING_BITS)
#define NUMBER_BITS (64 - (32 - RING_BITS))

/* Allows for the error of CUPTI's conversion from the GPU's clock. */
#define CLOCK_SLACK_NS (10 * SB_MS)

atomic_bool sb_cupti_has_new_work;

static _Atomic uint64_t *ring;
static uint64_t started_ns;

bool sb_cupti_records_prepare(void)
{
    started_ns = sb_now_ns();
    ring = calloc(RING_SLOTS, sizeof *ring);
    return ring;
}

void sb_cupti_on_driver_call(void *user, unsigned domain, uint32_t id, const void *data)
{
    (void)user;
    (void)id;
    const struct sb_cupti_callback_data *call = data;
    uint64_t number = sb_this_thread.call_number;
    if (domain != SB_CUPTI_DOMAIN_DRIVER || call->site != SB_CUPTI_API_ENTER || !number)
        return;
    sb_store_relaxed(&ring[call->correlation % RING_SLOTS],
                     (uint64_t)(call->correlation >> RING_BITS) << NUMBER_BITS | number);
    if (!sb_load_relaxed(&sb_cupti_has_new_work))
        sb_cupti_has_new_work = true;
}

static uint64_t call_number_of(uint32_t correlation)
{
    uint64_t slot = sb_load_relaxed(&ring[correlation % RING_SLOTS]);
    return slot >> NUMBER_BITS == correlation >> RING_BITS ? slot & ((1ULL << NUMBER_BITS) - 1) : 0;
}

void sb_cupti_on_buffer_request(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *bytes = *buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

/* CUPTI keeps its default clock, which the next profiler to use it will expect. Of a few readings,
 * the quickest gives the truest offset to ours. */
static uint64_t clock_offset_ns(void)
{
    uint64_t offset_ns = 0;
    uint64_t quickest_ns = UINT64_MAX;
    for (int i = 0; i < 4; i++) {
        uint64_t theirs_ns = 0;
        uint64_t before_ns = sb_now_ns();
        sb_cupti.timestamp(&theirs_ns);
        uint64_t took_ns = sb_now_ns() - before_ns;
        if (took_ns < quickest_ns) {
            quickest_ns = took_ns;
            offset_ns = before_ns + took_ns / 2 - theirs_ns;
        }
    }
    return offset_ns;
}

/* An id has its graph's above the node's own number. */
static uint16_t number_of_node(uint64_t id)
{
    return id && (uint32_t)id < UINT16_MAX ? (uint16_t)(id + 1) : 0;
}

static void read_kernel(const struct sb_cupti_kernel *kernel, struct sb_activity_record *activity)
{
    *activity = (struct sb_activity_record){
        .kind = SB_ACTIVITY_KERNEL,
        .node = number_of_node(kernel->graph_node),
        .call = call_number_of(kernel->correlation),
        .start_ns = kernel->start,
        .end_ns = kernel->end,
        .detail.launch.name_string = sb_log_string(kernel->name),
        .detail.launch.geometry.shared_bytes = kernel->dynamic_shared_bytes,
    };
    memcpy(activity->detail.launch.geometry.grid, kernel->grid, sizeof kernel->grid);
    memcpy(activity->detail.launch.geometry.block, kernel->block, sizeof kernel->block);
}

/* Returns false for a record that is none of ours, such as of work that the driver made itself. */
static bool read_record(const void *record, struct sb_activity_record *activity)
{
    const struct sb_cupti_transfer *transfer = record;
    if (transfer->kind == SB_CUPTI_KIND_KERNEL) {
        read_kernel(record, activity);
        return activity->call;
    }
    bool is_peer = transfer->kind == SB_CUPTI_KIND_PEER_COPY;
    if (transfer->kind == SB_CUPTI_KIND_MANAGED)
        *activity = (struct sb_activity_record){.kind = transfer->counter == SB_CUPTI_COUNTER_TO_GPU
                                                            ? SB_ACTIVITY_MIGRATE_TO_GPU
                                                            : SB_ACTIVITY_MIGRATE_TO_HOST};
    else if (transfer->kind == SB_CUPTI_KIND_COPY || transfer->kind == SB_CUPTI_KIND_MEMSET ||
             is_peer)
        *activity = (struct sb_activity_record){
            .kind = transfer->kind == SB_CUPTI_KIND_MEMSET ? SB_ACTIVITY_MEMSET : SB_ACTIVITY_COPY,
            .node = number_of_node(is_peer ? transfer->peer_graph_node : transfer->graph_node),
            .call = call_number_of(is_peer ? transfer->peer_correlation : transfer->correlation),
        };
    else
        return false;
    activity->start_ns = transfer->start;
    activity->end_ns = transfer->end;
    activity->detail.bytes = transfer->bytes;
    return activity->call || transfer->kind == SB_CUPTI_KIND_MANAGED;
}

void sb_cupti_on_buffer_done(void *context, uint32_t stream, uint8_t *buffer, size_t bytes,
                             size_t valid_bytes)
{
    (void)bytes;
    uint64_t offset_ns = clock_offset_ns();
    uint64_t latest_ns = sb_now_ns() + CLOCK_SLACK_NS;
    size_t lost = 0;
    sb_cupti.dropped_records(context, stream, &lost);
    for (void *record = NULL;
         valid_bytes && sb_cupti.next_record(buffer, valid_bytes, &record) == SB_CUPTI_SUCCESS;) {
        struct sb_activity_record activity;
        /* A forced flush also delivers work that has not ended. */
        if (!read_record(record, &activity) || !activity.start_ns || !activity.end_ns)
            continue;
        activity.start_ns += offset_ns;
        activity.end_ns += offset_ns;
        if (started_ns <= activity.start_ns && activity.start_ns <= activity.end_ns &&
            activity.end_ns <= latest_ns)
            sb_log_append(SB_RECORD_ACTIVITY, &activity, sizeof activity);
        else
            lost++;
    }
    if (lost)
        sb_log_note(SB_NOTE_ACTIVITIES_DROPPED, lost, NULL);
    free(buffer);
}
