#include "live/gpu_process_monitor.h"

#include "recording/folder.h"
#include "recording/gpu_processes.h"
#include "support/clock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <unistd.h>

/* NVML takes locks in the kernel's driver, so the first question leaves time for a context. */
#define FIRST_PAUSE_MS 300
#define LONG_PAUSE_MS 60000
#define MAX_PROCESSES 1024

/* nvmlProcessInfo_v1_t. The calls that take it are in every driver since 2011. */
struct nvml_process {
    unsigned pid;
    unsigned long long used_bytes;
};

/* Each returns 0 for success. */
struct nvml {
    int (*start)(void);
    int (*device_count)(unsigned *count);
    int (*device)(unsigned index, void **device);
    int (*uuid)(void *device, char *uuid, unsigned bytes);
    int (*processes)(void *device, unsigned *count, struct nvml_process *processes);
};

static bool open_nvml(struct nvml *nvml)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
#define FIND(field, name) (nvml->field = (__typeof__(nvml->field))dlsym(library, name))
    return library && FIND(start, "nvmlInit_v2") && FIND(device_count, "nvmlDeviceGetCount_v2") &&
           FIND(device, "nvmlDeviceGetHandleByIndex_v2") && FIND(uuid, "nvmlDeviceGetUUID") &&
           FIND(processes, "nvmlDeviceGetComputeRunningProcesses") && nvml->start() == 0;
}

static void count_on_device(const struct nvml *nvml, unsigned index, const char *folder)
{
    static struct nvml_process processes[MAX_PROCESSES];
    struct sb_gpu_processes sample = {.at_ns = sb_clock_now_ns()};
    void *device = NULL;
    unsigned count = MAX_PROCESSES;
    if (nvml->device(index, &device) || nvml->processes(device, &count, processes) || count < 2 ||
        count > MAX_PROCESSES || nvml->uuid(device, sample.uuid, sizeof sample.uuid - 1) ||
        gethostname(sample.host, sizeof sample.host - 1))
        return;
    /* A process may be listed twice. Pid 0 stands for any that cannot be seen from here. */
    for (unsigned i = 0; i < count; i++) {
        unsigned first = 0;
        while (processes[first].pid != processes[i].pid)
            first++;
        if (first < i && processes[i].pid)
            continue;
        if (sample.count < SB_GPU_PROCESSES_MAX_PIDS)
            sample.pids[sample.count] = processes[i].pid;
        sample.count++;
    }
    sb_gpu_processes_append(folder, &sample);
}

static bool is_recording(const char *folder)
{
    struct sb_folder listing = {0};
    struct sb_error error;
    bool has_process = sb_folder_list(folder, &listing, &error) == 0 && listing.processes.count;
    sb_folder_free(&listing);
    return has_process;
}

static void keep_sampling(const char *folder)
{
    struct nvml nvml;
    do
        poll(NULL, 0, FIRST_PAUSE_MS);
    while (!is_recording(folder));
    if (!open_nvml(&nvml))
        return;
    for (int pause_ms = FIRST_PAUSE_MS;; pause_ms *= pause_ms < LONG_PAUSE_MS ? 2 : 1) {
        unsigned count = 0;
        if (nvml.device_count(&count))
            return;
        for (unsigned index = 0; index < count; index++)
            count_on_device(&nvml, index, folder);
        poll(NULL, 0, pause_ms);
    }
}

pid_t sb_gpu_process_monitor_start(const char *folder)
{
    pid_t parent = getpid();
    pid_t monitor = fork();
    if (monitor)
        return monitor;
    /* Whoever reads our output must not have to wait for this process to close it. */
    int nothing = open("/dev/null", O_RDWR);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        dup2(nothing, descriptor);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        keep_sampling(folder);
    _exit(0);
}

void sb_gpu_process_monitor_stop(pid_t monitor)
{
    if (monitor > 0)
        kill(monitor, SIGKILL);
}
