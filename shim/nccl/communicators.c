#include "nccl/communicators.h"

#include "core/digest.h"
#include "core/log.h"
#include "core/safe_read.h"
#include "core/threads.h"
#include "process/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pthread_mutex_t sb_nccl_lock = SB_LOCK_INITIALIZER;
atomic_uint sb_communicator_users;

static struct sb_communicator *by_handle;
static struct sb_communicator *newest;
static size_t unplaced_count;

/* Never 0, unless `from` is: what comes from an unknown communicator is unknown too. */
static uint64_t mix(uint64_t from, uint64_t word)
{
    struct sb_digest digest = {{from, from}};
    sb_digest_add_word(&digest, 0x6e63636c);
    sb_digest_add_word(&digest, word);
    return from ? (digest.halves[0] ^ digest.halves[1]) | 1 : 0;
}

static void define_locked(struct sb_communicator *communicator)
{
    struct sb_communicator_record record = communicator->record;
    communicator->record.id =
        sb_log_define(SB_RECORD_COMMUNICATOR, &record, sizeof record, NULL, 0);
}

static struct sb_communicator *add_locked(const struct sb_communicator *model)
{
    struct sb_communicator *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return NULL;
    *fresh = *model;
    fresh->creator = &sb_this_thread;
    fresh->older = newest;
    unplaced_count += fresh->handle_place != NULL;
    return newest = fresh;
}

static bool is_member(int size, int rank)
{
    return rank >= 0 && rank < size && (unsigned)size <= SB_MAX_COMMUNICATOR_SIZE;
}

/* All members make the communicators of one origin in one order, so a count tells them apart. */
static struct sb_communicator *add_member(uint64_t origin, bool can_repeat,
                                          const struct sb_communicator *parent, int size, int rank,
                                          void *const *place)
{
    if (!place || !is_member(size, rank))
        return NULL;
    struct sb_communicator model = {
        .record = {.size = (uint32_t)size, .rank = (uint32_t)rank},
        .handle_place = place,
        .parent = parent,
        .origin = can_repeat ? origin : 0,
    };
    pthread_mutex_lock(&sb_nccl_lock);
    for (struct sb_communicator *each = newest; each && model.origin; each = each->older) {
        if (each->origin == origin && each->record.rank == model.record.rank) {
            model.repeat_count = each->repeat_count + 1;
            each->origin = 0;
        }
    }
    model.record.identity = mix(origin, model.repeat_count);
    struct sb_communicator *fresh = add_locked(&model);
    if (fresh)
        define_locked(fresh);
    pthread_mutex_unlock(&sb_nccl_lock);
    return fresh;
}

/* With NCCL_COMM_ID set, every id is the same. Only communicators of the whole job are then sure to
 * be counted alike by all their members. */
struct sb_communicator *sb_communicator_from_id(const struct sb_nccl_unique_id *id, int size,
                                                int rank, void *const *place)
{
    uint64_t words[sizeof *id / sizeof(uint64_t)];
    if (!id)
        return NULL;
    memcpy(words, id, sizeof words);
    bool is_shared = getenv("NCCL_COMM_ID");
    uint64_t origin = !is_shared || sb_job_rank().world_size == (uint32_t)size;
    for (size_t i = 0; i < SB_LENGTH(words); i++)
        origin = mix(origin, words[i]);
    return add_member(origin, is_shared, NULL, size, rank, place);
}

/* All its members are in this process. */
struct sb_communicator *sb_communicator_local(uint64_t made_ns, int size, int rank,
                                              void *const *place)
{
    return add_member(mix(mix(1, made_ns), (uint64_t)getpid()), false, NULL, size, rank, place);
}

struct sb_communicator *sb_communicator_from_split(const struct sb_communicator *parent,
                                                   uint64_t split_number, int color,
                                                   void *const *place)
{
    struct sb_communicator model = {
        .record.identity = mix(mix(parent->record.identity, split_number), (uint32_t)color),
        .handle_place = place,
        .parent = parent,
    };
    pthread_mutex_lock(&sb_nccl_lock);
    struct sb_communicator *fresh = place ? add_locked(&model) : NULL;
    pthread_mutex_unlock(&sb_nccl_lock);
    return fresh;
}

/* The excluded ranks take no part, and the others may list them in any order. */
struct sb_communicator *sb_communicator_from_shrink(const struct sb_communicator *parent,
                                                    const int *excluded, int excluded_count,
                                                    void *const *place)
{
    if (!excluded || excluded_count <= 0)
        return NULL;
    int rank = (int)parent->record.rank;
    uint64_t set = 0;
    for (int i = 0; i < excluded_count; i++) {
        set += mix(1, (uint32_t)excluded[i]);
        rank -= excluded[i] < (int)parent->record.rank;
    }
    return add_member(mix(parent->record.identity, set), true, parent,
                      (int)parent->record.size - excluded_count, rank, place);
}

static struct sb_communicator *find_locked(void *handle)
{
    struct sb_communicator *found = NULL;
    HASH_FIND_PTR(by_handle, &handle, found);
    return found;
}

struct sb_communicator *sb_communicator_find(void *handle)
{
    pthread_mutex_lock(&sb_nccl_lock);
    struct sb_communicator *found = find_locked(handle);
    pthread_mutex_unlock(&sb_nccl_lock);
    return found;
}

static void stop_waiting_locked(struct sb_communicator *communicator)
{
    unplaced_count -= communicator->handle_place != NULL;
    communicator->handle_place = NULL;
}

static void bind_locked(struct sb_communicator *communicator, void *handle)
{
    stop_waiting_locked(communicator);
    communicator->handle = handle;
    HASH_ADD_PTR(by_handle, handle, communicator);
    if (!communicator->hh.tbl)
        communicator->handle = NULL;
}

void sb_communicator_end_locked(struct sb_communicator *communicator)
{
    if (communicator->handle)
        HASH_DEL(by_handle, communicator);
    communicator->handle = NULL;
    communicator->device_address = 0;
    free(communicator->peer_counts);
    communicator->peer_counts = NULL;
}

static bool is_needed(const struct sb_communicator *communicator)
{
    return communicator->handle || communicator->handle_place || communicator->origin ||
           communicator->is_captured || communicator->batch.state != SB_BATCH_EMPTY;
}

/* A child is newer than its parent, so one that this sets free goes at the next call. */
void sb_communicators_free_ended_locked(void)
{
    for (struct sb_communicator **link = &newest; *link && sb_communicator_users == 1;) {
        struct sb_communicator *ended = *link;
        if (is_needed(ended)) {
            link = &ended->older;
            continue;
        }
        for (struct sb_communicator *each = newest; each != ended; each = each->older) {
            if (each->parent == ended) {
                each->parent = NULL;
                each->origin = 0;
            }
        }
        *link = ended->older;
        free(ended);
    }
}

/* A split that does not block stores its handle later, in a variable that may be gone by now. So
 * what is read here is never followed, unless the program passes the same handle. */
static void *handle_stored_for(const struct sb_communicator *communicator)
{
    uintptr_t word = 0;
    return sb_safe_read((uintptr_t)communicator->handle_place, &word) ? (void *)word : NULL;
}

static void place_children_locked(void *handle)
{
    for (struct sb_communicator *each = newest; each && unplaced_count; each = each->older) {
        void *stored = each->handle_place ? handle_stored_for(each) : NULL;
        bool is_split = each->parent && !each->record.id;
        bool is_due = stored == handle || (is_split && each->parent->handle == handle);
        if (stored && is_due && !find_locked(stored))
            bind_locked(each, stored);
    }
}

/* NCCL warns of a question about a communicator that is not ready. */
static void define_if_ready(const struct sb_nccl_library *library,
                            struct sb_communicator *communicator, void *handle)
{
    sb_nccl_result state = SB_NCCL_SUCCESS;
    int size = 0;
    int rank = 0;
    if (!library->ask_state || !library->ask_size || !library->ask_rank ||
        library->ask_state(handle, &state) || state || library->ask_size(handle, &size) ||
        library->ask_rank(handle, &rank) || !is_member(size, rank))
        return;
    pthread_mutex_lock(&sb_nccl_lock);
    if (!communicator->record.id) {
        communicator->record.size = (uint32_t)size;
        communicator->record.rank = (uint32_t)rank;
        define_locked(communicator);
    }
    pthread_mutex_unlock(&sb_nccl_lock);
}

/* Returns one that now has its handle but is not on record, or NULL once there are no more. */
static struct sb_communicator *place_own_locked(sb_nccl_result result, bool is_in_group)
{
    for (struct sb_communicator *each = newest; each && unplaced_count; each = each->older) {
        if (each->creator != &sb_this_thread || !each->handle_place)
            continue;
        each->creator = is_in_group ? each->creator : NULL;
        if (result != SB_NCCL_SUCCESS && result != SB_NCCL_IN_PROGRESS) {
            stop_waiting_locked(each);
            continue;
        }
        void *handle = __atomic_load_n(each->handle_place, __ATOMIC_ACQUIRE);
        if (!handle)
            continue;
        struct sb_communicator *stale = find_locked(handle);
        if (stale)
            sb_communicator_end_locked(stale);
        bind_locked(each, handle);
        if (!each->record.id && each->handle && result == SB_NCCL_SUCCESS && !is_in_group)
            return each;
    }
    return NULL;
}

void sb_communicators_created(const struct sb_nccl_library *library, sb_nccl_result result,
                              bool is_in_group)
{
    for (;;) {
        pthread_mutex_lock(&sb_nccl_lock);
        struct sb_communicator *child = place_own_locked(result, is_in_group);
        void *handle = child ? child->handle : NULL;
        pthread_mutex_unlock(&sb_nccl_lock);
        if (!child)
            return;
        define_if_ready(library, child, handle);
    }
}

struct sb_communicator *sb_communicator_ready(const struct sb_nccl_library *library, void *handle)
{
    pthread_mutex_lock(&sb_nccl_lock);
    place_children_locked(handle);
    struct sb_communicator *found = find_locked(handle);
    bool needs_definition = found && !found->record.id;
    pthread_mutex_unlock(&sb_nccl_lock);
    if (needs_definition)
        define_if_ready(library, found, handle);
    return found;
}

struct sb_communicator *sb_communicator_of(const struct sb_nccl_library *library, void *handle)
{
    if (!handle)
        return NULL;
    struct sb_communicator *found = sb_communicator_ready(library, handle);
    pthread_mutex_lock(&sb_nccl_lock);
    if (!found && !(found = find_locked(handle)) &&
        (found = add_locked(&(struct sb_communicator){0}))) {
        bind_locked(found, handle);
        define_locked(found);
    }
    bool is_on_record = found && found->record.id;
    pthread_mutex_unlock(&sb_nccl_lock);
    return is_on_record ? found : NULL;
}

uint64_t *sb_series_count_locked(struct sb_communicator *communicator,
                                 const struct sb_nccl_operation_record *operation)
{
    if (operation->flags & SB_NCCL_CAPTURED)
        return NULL;
    if (sb_nccl_is_collective(operation->kind))
        return &communicator->collective_count;
    if (operation->kind == SB_NCCL_SPLIT)
        return &communicator->split_count;
    if (!sb_nccl_has_peer(operation->kind) || !communicator->record.size || !communicator->handle)
        return NULL;
    if (!communicator->peer_counts)
        communicator->peer_counts = calloc(communicator->record.size, 2 * sizeof(uint64_t));
    size_t index = 2 * (size_t)operation->peer + (operation->kind == SB_NCCL_RECEIVE);
    return communicator->peer_counts ? &communicator->peer_counts[index] : NULL;
}
