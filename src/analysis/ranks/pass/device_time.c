#include "analysis/ranks/pass/device_time.h"

#include "analysis/ranks/buckets.h"

#include <stdlib.h>

#define MAX_CAUSES 16384

/* Far more than a GPU runs at once. It keeps a damaged recording from taking quadratic time. */
#define MAX_ACTIVE 256

uint32_t sb_cause_number(struct sb_cause_table *table, struct sb_extra_cause cause)
{
    if (!table->list.count)
        *SB_APPEND(table->list) =
            (struct sb_extra_cause){.on_host = true, .host_kind = SB_HOST_UNKNOWN};
    struct sb_key key = sb_extra_cause_key(&cause);
    size_t number = 0;
    if (!sb_index_find(&table->index, &key, &number) && table->list.count < MAX_CAUSES) {
        number = sb_index_of(&table->index, &key, table->list.count);
        *SB_APPEND(table->list) = cause;
    }
    return (uint32_t)number;
}

struct walk {
    struct sb_device_time *time;
    struct sb_busy *active[MAX_ACTIVE];
    size_t active_count;
    sb_communication_hook *hook;
    void *data;
};

static struct sb_cause_tally *pending_tally(struct sb_device_time *time, uint32_t cause)
{
    struct sb_cause_tally *tally = SB_ITEM_AT(time->causes, cause);
    if (!tally->is_pending)
        *SB_APPEND(time->pending) = cause;
    tally->is_pending = true;
    return tally;
}

/* The time since the last communication is start-up if it had the first launch of some work. */
static void settle(struct walk *walk, const struct sb_busy *ended, bool is_selected)
{
    struct sb_device_time *time = walk->time;
    bool counts =
        time->has_settled && time->launches_of_new_work == time->settled_launches && is_selected;
    struct sb_bucket own = {0};
    SB_EACH (cause, time->pending) {
        struct sb_cause_tally *tally = &time->causes.items[*cause];
        sb_bucket_add_cause(&own, (uint16_t)*cause, (float)tally->pending_ns);
        if (counts) {
            tally->ns += tally->pending_ns;
            tally->count += tally->pending_count;
            tally->threads += tally->pending_threads;
            time->steady_own_ns += tally->pending_ns;
        }
        tally->pending_ns = tally->pending_count = tally->pending_threads = 0;
        tally->is_pending = false;
    }
    time->host_wait_ns += counts ? time->pending_wait_ns : 0;
    time->pending.count = time->pending_wait_ns = 0;
    time->settled_launches = time->launches_of_new_work;
    time->has_settled = true;
    walk->hook(walk->data, time, &own, ended);
}

static void begin(struct walk *walk, struct sb_busy *busy)
{
    struct sb_device_time *time = walk->time;
    if (walk->active_count < MAX_ACTIVE)
        walk->active[walk->active_count++] = busy;
    if (busy->is_on_host || busy->is_counted)
        return;
    busy->is_counted = true;
    struct sb_cause_tally *tally = SB_ITEM_AT(time->causes, busy->cause);
    if (!tally->was_launched) {
        time->launches_of_new_work++;
        time->kernels += busy->kind == SB_BUSY_COMPUTE &&
                         time->table->list.items[busy->cause].kind != SB_CAUSE_COPY;
    }
    tally->was_launched = true;
    if (busy->kind == SB_BUSY_COMMUNICATION)
        return;
    /* A late rank may never be seen to wait on the host, so any launch stands in for that. */
    if (time->pending_wait_ns || !time->uses_nccl)
        settle(walk, NULL, busy->is_selected);
    tally = pending_tally(time, busy->cause);
    tally->pending_count++;
    tally->pending_threads += busy->threads;
}

static void wait_on_host(struct sb_device_time *time, const struct sb_busy *busy, uint64_t ns)
{
    time->pending_wait_ns += ns;
    /* A majority vote, weighted by time. */
    const struct sb_site *site = time->table->list.items[busy->cause].site;
    if (time->launches_of_new_work != time->settled_launches || !time->has_settled)
        return;
    if (site == time->host_wait_site) {
        time->longest_wait_ns += ns;
    } else if (ns > time->longest_wait_ns) {
        time->host_wait_site = site;
        time->longest_wait_ns = ns - time->longest_wait_ns;
    } else {
        time->longest_wait_ns -= ns;
    }
}

static void spend(struct walk *walk, uint64_t ns)
{
    const struct sb_busy *first = NULL;
    const struct sb_busy *in_nccl = NULL;
    for (size_t i = 0; i < walk->active_count; i++) {
        if (!first || walk->active[i]->kind < first->kind)
            first = walk->active[i];
        if (walk->active[i]->kind == SB_BUSY_IN_NCCL)
            in_nccl = walk->active[i];
    }
    if (first && first->kind == SB_BUSY_COMMUNICATION) {
        for (size_t i = 0; i < walk->active_count; i++)
            if (walk->active[i]->kind == SB_BUSY_COMMUNICATION)
                walk->active[i]->exposed_ns += ns;
    } else if (first && first->kind == SB_BUSY_HOST_WAIT) {
        wait_on_host(walk->time, first, ns);
    } else if (in_nccl && first->kind != SB_BUSY_COMPUTE) {
        wait_on_host(walk->time, in_nccl, ns);
    } else {
        walk->time->own_ns += ns;
        pending_tally(walk->time, first ? first->cause : 0)->pending_ns += ns;
    }
}

/* All that came before the first operation was start-up. */
static void begin_with_nccl(struct sb_device_time *time)
{
    time->uses_nccl = true;
    time->steady_own_ns = time->host_wait_ns = time->longest_wait_ns = 0;
    SB_EACH (tally, time->causes)
        tally->ns = tally->count = tally->threads = 0;
}

/* Ends what is over by a time, in the order in which it ends. */
static void reach(struct walk *walk, uint64_t until_ns)
{
    struct sb_device_time *time = walk->time;
    for (;;) {
        size_t next = walk->active_count;
        for (size_t i = 0; i < walk->active_count; i++)
            if (walk->active[i]->to_ns <= until_ns &&
                (next == walk->active_count || walk->active[i]->to_ns < walk->active[next]->to_ns))
                next = i;
        uint64_t to_ns = next < walk->active_count ? walk->active[next]->to_ns : until_ns;
        if (to_ns > time->reached_ns) {
            spend(walk, to_ns - time->reached_ns);
            time->reached_ns = to_ns;
        }
        if (next == walk->active_count)
            return;
        const struct sb_busy *ended = walk->active[next];
        for (walk->active_count--; next < walk->active_count; next++)
            walk->active[next] = walk->active[next + 1];
        if (ended->kind != SB_BUSY_COMMUNICATION)
            continue;
        settle(walk, ended, ended->is_selected);
        if (!time->uses_nccl)
            begin_with_nccl(time);
    }
}

void sb_device_time_advance(struct sb_device_time *time, sb_busy_list *list, uint64_t until_ns,
                            sb_communication_hook *hook, void *data)
{
    struct walk walk = {.time = time, .hook = hook, .data = data};
    SB_EACH (busy, *list) {
        if (busy->from_ns > until_ns)
            break;
        if (!busy->is_on_host && busy->device != time->device)
            continue;
        time->reached_ns = time->reached_ns ? time->reached_ns : busy->from_ns;
        reach(&walk, busy->from_ns);
        begin(&walk, busy);
    }
    if (time->reached_ns)
        reach(&walk, until_ns);
}

void sb_device_time_free(struct sb_device_time *time)
{
    free(time->causes.items);
    free(time->pending.items);
}
