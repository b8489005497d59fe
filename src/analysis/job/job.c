#include "analysis/job/job.h"

#include <stdlib.h>

/* Differences below this are noise, however tight the other ranks are. */
#define LEAST_DIFFERENCE_NS SB_MS

struct ranked {
    uint64_t ns;
    size_t process;
};

typedef SB_LIST(struct ranked) ranking;

static int by_time(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    return a->ns != b->ns ? sb_order(a->ns, b->ns) : sb_order(a->process, b->process);
}

static void add_collective(struct sb_job *job, size_t process,
                           const struct sb_op_descriptor *descriptor, uint64_t ns)
{
    const struct sb_cause_key *key = &descriptor->key;
    struct sb_collective_tally *tally = SB_ITEM_FOR(
        &job->collective_index, SB_KEY(SB_WORD(key->name), SB_WORD(key->site)), job->collectives);
    tally->name = key->name;
    tally->site = key->site;
    struct sb_collective_share *share =
        SB_ITEM_FOR(&job->collective_index,
                    SB_KEY(SB_WORD(key->name), SB_WORD(key->site), process + 1), tally->shares);
    *share = (struct sb_collective_share){process, share->count + 1, share->ns + ns};
}

void sb_job_add_op(struct sb_job *job, size_t process, const struct sb_op *op)
{
    if (!op->selected)
        return;
    if (!op->activities.count && op->descriptor->communication)
        add_collective(job, process, op->descriptor, op->end_ns - op->start_ns);
    SB_EACH (activity, op->activities)
        if (activity->descriptor->communication)
            add_collective(job, process, activity->descriptor,
                           activity->end_ns - activity->start_ns);
}

static void finish_collective(const struct sb_collective_tally *tally, struct sb_result *result)
{
    ranking times = {0};
    uint64_t sum_ns = 0;
    uint64_t count = tally->shares.items->count;
    bool counts_agree = true;
    SB_EACH (share, tally->shares) {
        *SB_APPEND(times) = (struct ranked){share->ns, share->process};
        sum_ns += share->ns;
        counts_agree &= share->count == count;
    }
    if (times.count > 1) {
        SB_SORT(times, by_time);
        uint64_t median_ns = times.items[times.count / 2].ns;
        uint64_t lead_ns = times.items[1].ns - times.items[0].ns;
        /* Ranks that made different numbers of calls, as when one was killed, cannot
         * be compared. */
        bool shows = counts_agree && lead_ns > LEAST_DIFFERENCE_NS && lead_ns > median_ns / 10;
        *SB_APPEND(result->collectives) = (struct sb_collective){
            .name = tally->name,
            .site = tally->site,
            .count = count,
            .mean_ns = sum_ns / times.count,
            .has_last_process = shows,
            .last_process = shows ? times.items[0].process : 0,
            .late_ns = shows ? median_ns - times.items[0].ns : 0,
        };
    }
    free(times.items);
}

/* One rank is odd if it lies further from its nearest peer than the peers do from each other. */
static void find_odd_one(const ranking *times, struct sb_spread *spread)
{
    const struct ranked *all = times->items;
    size_t last = times->count - 1;
    uint64_t below_ns = all[1].ns - all[0].ns;
    uint64_t above_ns = all[last].ns - all[last - 1].ns;
    uint64_t gap_ns = sb_max(below_ns, above_ns);
    uint64_t peers_ns = all[last].ns - all[0].ns - gap_ns;
    if (times->count < 3 || gap_ns < 2 * peers_ns || gap_ns < LEAST_DIFFERENCE_NS ||
        gap_ns < spread->median_ns / 5)
        return;
    const struct ranked *odd = &all[above_ns >= below_ns ? last : 0];
    spread->has_odd_process = true;
    spread->odd_process = odd->process;
    spread->odd_ns = odd->ns;
}

static void find_spread(struct sb_stall *stall, struct sb_result *result, const ranking *members)
{
    ranking times = {0};
    const struct sb_stall_thread *thread = stall->threads.items;
    const struct sb_stall_thread *end = thread + stall->threads.count;
    SB_EACH (member, *members) {
        struct ranked *time = SB_APPEND(times);
        time->process = member->process;
        for (; thread < end && thread->process <= member->process; thread++)
            time->ns += thread->process == member->process ? thread->total_ns : 0;
    }
    SB_SORT(times, by_time);
    struct sb_spread *spread = *SB_APPEND(result->allocations) = sb_allocate(sizeof *spread);
    *spread = (struct sb_spread){
        .min_ns = times.items[0].ns,
        .median_ns =
            sb_middle(times.items[(times.count - 1) / 2].ns, times.items[times.count / 2].ns),
        .max_ns = times.items[times.count - 1].ns,
    };
    find_odd_one(&times, spread);
    stall->spread = spread;
    free(times.items);
}

static bool has_work(const struct sb_process *process)
{
    SB_EACH (device, process->devices)
        if (device->operations)
            return true;
    return false;
}

/* A launcher or a data loader that only touched CUDA is not a rank that is out of step. */
static void find_spreads(struct sb_result *result)
{
    bool has_ranks = false;
    SB_EACH (process, result->processes)
        has_ranks |= process->rank >= 0 && has_work(process);
    ranking members = {0};
    for (size_t i = 0; i < result->processes.count; i++) {
        const struct sb_process *process = &result->processes.items[i];
        if ((!has_ranks || process->rank >= 0) && has_work(process))
            SB_APPEND(members)->process = i;
    }
    if (members.count > 1)
        SB_EACH (stall, result->stalls)
            find_spread(stall, result, &members);
    free(members.items);
}

struct tenancy {
    size_t process;
    const struct sb_device *device;
};

typedef SB_LIST(struct tenancy) tenants;

static bool overlaps_another(const tenants *all, const struct tenancy *one)
{
    SB_EACH (other, *all)
        if (other->process != one->process &&
            sb_overlap(one->device->first_ns, one->device->last_ns, other->device->first_ns,
                       other->device->last_ns))
            return true;
    return false;
}

static void find_shared_gpus(struct sb_result *result)
{
    struct sb_index index = {0};
    SB_LIST(tenants) gpus = {0};
    for (size_t i = 0; i < result->processes.count; i++) {
        const struct sb_process *process = &result->processes.items[i];
        SB_EACH (device, process->devices) {
            if (!device->uuid || !device->operations)
                continue;
            tenants *gpu =
                SB_ITEM_FOR(&index, SB_KEY(SB_WORD(device->uuid), SB_WORD(process->host)), gpus);
            *SB_APPEND(*gpu) = (struct tenancy){i, device};
        }
    }
    SB_EACH (gpu, gpus) {
        struct sb_shared_gpu shared = {.uuid = gpu->items->device->uuid,
                                       .host = result->processes.items[gpu->items->process].host};
        SB_EACH (tenant, *gpu)
            if (overlaps_another(gpu, tenant))
                *SB_APPEND(shared.processes) = tenant->process;
        if (shared.processes.count)
            *SB_APPEND(result->shared_gpus) = shared;
        free(gpu->items);
    }
    free(gpus.items);
    sb_index_clear(&index);
}

void sb_job_finish(struct sb_job *job, struct sb_result *result)
{
    SB_EACH (tally, job->collectives)
        finish_collective(tally, result);
    find_spreads(result);
    find_shared_gpus(result);
}

void sb_job_free(struct sb_job *job)
{
    SB_EACH (tally, job->collectives)
        free(tally->shares.items);
    free(job->collectives.items);
    sb_index_clear(&job->collective_index);
    sb_rank_accounts_free(&job->accounts);
    SB_EACH (steps, job->steps)
        sb_steps_clear(steps);
    free(job->steps.items);
    sb_index_clear(&job->idle_index);
    sb_idle_lines_free(&job->idle_lines);
    sb_kernel_tallies_free(&job->kernels);
}
