#include "analysis/job/job.h"

#include "analysis/ranks/ranks.h"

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
    find_spreads(result);
    find_shared_gpus(result);
    sb_judge_ranks(&job->accounts, result);
}

void sb_job_free(struct sb_job *job)
{
    sb_rank_accounts_free(&job->accounts);
    SB_EACH (steps, job->steps)
        sb_steps_clear(steps);
    free(job->steps.items);
    sb_index_clear(&job->idle_index);
    sb_idle_lines_free(&job->idle_lines);
    sb_kernel_tallies_free(&job->kernels);
}
