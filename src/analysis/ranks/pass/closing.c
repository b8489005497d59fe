#include "analysis/ranks/pass/closing.h"

#include <stdlib.h>

#define JOB_CAUSES (1U << 20)
#define FEWEST_CAUSES 64
#define MOST_CAUSES 1024

struct numbered {
    uint64_t ns;
    uint32_t number;
};

static int longest_first(const void *left, const void *right)
{
    const struct numbered *a = left;
    const struct numbered *b = right;
    return a->ns != b->ns ? sb_order(b->ns, a->ns) : sb_order(a->number, b->number);
}

struct renumbering {
    struct sb_rank_account *account;
    const struct sb_device_time *time;
    uint16_t *places; /* in the account, by the process's number; 0 for one that is not there */
};

static uint16_t keep_cause(struct renumbering *causes, uint32_t number)
{
    const struct sb_device_time *time = causes->time;
    if (causes->places[number] || (!number && causes->account->causes.count))
        return causes->places[number];
    struct sb_cause_tally tally =
        number < time->causes.count ? time->causes.items[number] : (struct sb_cause_tally){0};
    causes->places[number] = (uint16_t)causes->account->causes.count;
    struct sb_own_cause *own = SB_APPEND(causes->account->causes);
    *own = (struct sb_own_cause){time->table->list.items[number], tally.count, tally.threads};
    own->cause.ns = tally.ns;
    return causes->places[number];
}

static void keep_causes_of(struct renumbering *causes, struct sb_buckets *buckets)
{
    SB_EACH (bucket, buckets->list)
        for (size_t i = 0; i < SB_BUCKET_CAUSES; i++)
            bucket->causes[i] = keep_cause(causes, bucket->causes[i]);
}

static void keep_causes(struct sb_rank_account *account, const struct sb_device_time *time,
                        size_t limit)
{
    struct renumbering causes = {account, time,
                                 sb_allocate(time->table->list.count * sizeof(uint16_t))};
    SB_LIST(struct numbered) all = {0};
    for (uint32_t i = 1; i < time->causes.count; i++)
        if (time->causes.items[i].ns)
            *SB_APPEND(all) = (struct numbered){time->causes.items[i].ns, i};
    SB_SORT(all, longest_first);
    keep_cause(&causes, 0);
    for (size_t i = 0; i < all.count && i < limit; i++)
        keep_cause(&causes, all.items[i].number);
    SB_EACH (series, account->series) {
        keep_causes_of(&causes, &series->buckets);
        keep_causes_of(&causes, &series->recent);
    }
    SB_EACH (cause, all)
        account->causes.items->cause.ns += causes.places[cause->number] ? 0 : cause->ns;
    free(all.items);
    free(causes.places);
}

static struct sb_extra_cause oldest_running(const struct sb_input *input, uint32_t device)
{
    struct sb_extra_cause oldest = {0};
    for (size_t i = input->result->running.count; i--;) {
        const struct sb_running *running = &input->result->running.items[i];
        if (running->process != input->process_index)
            break;
        if (running->device == device && running->for_ns > oldest.ns)
            oldest = (struct sb_extra_cause){.kind = running->key.kind,
                                             .name = running->key.name,
                                             .site = running->key.site,
                                             .ns = running->for_ns};
    }
    return oldest;
}

struct sb_rank_account sb_close_account(struct sb_series_set *set,
                                        const struct sb_device_time *time, bool is_first)
{
    struct sb_rank_account account = {
        .process = set->input->process_index,
        .device = time->device,
        .is_sampled = set->input->definitions->process.flags & SB_PROCESS_SAMPLED,
        .own_ns = time->steady_own_ns,
        .host_wait_ns = time->host_wait_ns,
        .host_wait_site = time->host_wait_site,
        .running = oldest_running(set->input, time->device),
    };
    SB_EACH (growing, set->list) {
        const struct sb_member_state *member = &set->members.items[growing->communicator];
        bool is_here = !growing->communicator ? growing->series.peer == time->device
                       : member->has_device   ? member->device == time->device
                                              : is_first;
        /* The sends of an all-to-all are told as that. */
        bool is_empty =
            sb_nccl_has_peer(growing->series.kind) && !growing->series.entries.count &&
            sb_index_find(&set->index, SB_KEY(growing->communicator, SB_NCCL_ALL_TO_ALL, 0),
                          &(size_t){0});
        if (!is_here || is_empty)
            continue;
        *SB_APPEND(account.series) = growing->series;
        growing->series = (struct sb_series){.peer = UINT32_MAX};
    }
    keep_causes(&account, time,
                sb_clamp(JOB_CAUSES / sb_job_size(set), FEWEST_CAUSES, MOST_CAUSES));
    return account;
}
