/* shared-gpu: NVML counted more processes on a GPU than the recording has there. */
#include "analysis/findings/line.h"
#include "recording/gpu_processes.h"

#include <stdlib.h>
#include <string.h>

/* The driver lists a process for a while after its last record. */
#define TEARDOWN_NS (3 * SB_SECOND)

/* It lived no longer than this around its work. */
static bool may_have_lived(const struct sb_process *process, const struct sb_device *device,
                           uint64_t at_ns, uint64_t margin_ns)
{
    return at_ns + process->wall_ns + margin_ns >= device->last_ns &&
           at_ns <= device->first_ns + process->wall_ns + margin_ns;
}

static const struct sb_device *device_of(const struct sb_process *process,
                                         const struct sb_gpu_processes *sample)
{
    SB_EACH (device, process->devices)
        if (device->uuid && strcmp(device->uuid, sample->uuid) == 0)
            return device;
    return NULL;
}

static bool is_on_host(const struct sb_process *process, const struct sb_gpu_processes *sample)
{
    return process->host && strcmp(process->host, sample->host) == 0;
}

/* NVML's pids may be another namespace's, so one that is missing from them proves nothing. Each
 * doubt is settled toward a process's being ours. */
static bool may_be_counted(const struct sb_process *process, const struct sb_gpu_processes *sample)
{
    const struct sb_device *device = device_of(process, sample);
    for (uint32_t i = 0; i < sample->count && i < SB_GPU_PROCESSES_MAX_PIDS; i++)
        if (sample->pids[i] == process->pid)
            return true;
    return device ? may_have_lived(process, device, sample->at_ns, TEARDOWN_NS)
                  : !process->devices.count;
}

static uint64_t kernel_wait_ns(const struct sb_process *process)
{
    uint64_t ns = 0;
    SB_EACH (thread, process->threads)
        if (!thread->background)
            ns = sb_max(ns,
                        thread->by_kind_ns[SB_CAUSE_KERNEL] + thread->by_kind_ns[SB_CAUSE_GRAPH]);
    return ns;
}

struct worst {
    uint32_t others;
    const struct sb_device *device;
};

struct search {
    const struct sb_result *result;
    struct worst *by_process;
};

static void take_gpu_processes(const struct sb_gpu_processes *sample, void *data)
{
    struct search *search = data;
    const struct sb_result *result = search->result;
    uint32_t others = sample->count;
    SB_EACH (process, result->processes)
        others -= others && is_on_host(process, sample) && may_be_counted(process, sample);
    SB_EACH (process, result->processes) {
        struct worst *worst = &search->by_process[process - result->processes.items];
        const struct sb_device *device = others ? device_of(process, sample) : NULL;
        if (device && device->operations && is_on_host(process, sample) && others > worst->others &&
            may_have_lived(process, device, sample->at_ns, 0))
            *worst = (struct worst){others, device};
    }
}

static void report(const char *rule, struct sb_result *result, size_t process,
                   const struct worst *worst)
{
    struct sb_finding *finding = sb_add_finding(result, rule, process);
    finding->stake_ns = kernel_wait_ns(&result->processes.items[process]);
    finding->evidence =
        SB_SAY(result, "%u other process%s on GPU %u during the run.", worst->others,
               worst->others == 1 ? " was" : "es were", worst->device->ordinal);
    finding->fix = SB_SAY(result, "Their work slows every kernel here, so get the GPU to yourself "
                                  "before tuning any; nvidia-smi lists them.");
    sb_add_figure(finding, "other_processes", worst->others);
    sb_add_figure(finding, "device", worst->device->ordinal);
}

static void finish(const char *rule, struct sb_result *result,
                   const struct sb_analysis_options *options)
{
    struct search search = {result,
                            sb_allocate((result->processes.count + 1) * sizeof(struct worst))};
    for (size_t i = 0; i < options->folder_count; i++)
        sb_gpu_processes_read(options->folders[i], take_gpu_processes, &search);
    for (size_t i = 0; i < result->processes.count; i++)
        if (search.by_process[i].others)
            report(rule, result, i, &search.by_process[i]);
    free(search.by_process);
}

const struct sb_rule sb_rule_shared_gpu = {.finish = finish};
