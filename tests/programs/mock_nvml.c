/* A libnvidia-ml.so.1 with one GPU, MOCK_NVML_UUID, on which it lists the pids in MOCK_NVML_PIDS.
 * With MOCK_NVML_HANGS set, it never starts. It makes the file MOCK_NVML_ASKED once it has been
 * asked twice, by when the first answer is on record, or at once if it is to hang. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct process {
    unsigned pid;
    unsigned long long used_bytes;
};

int nvmlInit_v2(void);
int nvmlDeviceGetCount_v2(unsigned *count);
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device);
int nvmlDeviceGetUUID(void *device, char *uuid, unsigned bytes);
int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count, struct process *processes);

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static void tell_asked(void)
{
    close(creat(setting("MOCK_NVML_ASKED"), 0600));
}

int nvmlInit_v2(void)
{
    while (getenv("MOCK_NVML_HANGS")) {
        tell_asked();
        pause();
    }
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    static unsigned times;
    if (++times == 2)
        tell_asked();
    *count = 1;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device)
{
    *device = device;
    return index != 0;
}

int nvmlDeviceGetUUID(void *device, char *uuid, unsigned bytes)
{
    (void)device;
    snprintf(uuid, bytes, "%s", setting("MOCK_NVML_UUID"));
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count, struct process *processes)
{
    (void)device;
    unsigned listed = 0;
    char *end = NULL;
    for (const char *at = setting("MOCK_NVML_PIDS"); *at && listed < *count; at = end)
        processes[listed++].pid = (unsigned)strtoul(at, &end, 10);
    *count = listed;
    return 0;
}
