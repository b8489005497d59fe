/* stallblame driver-probe: `doctor` runs this to start the driver in a process of its own. */
#include "cli/commands.h"
#include "cli/common/messages.h"
#include "cli/doctor/probe.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The answer is small enough for a pipe to keep it in one piece. */
static int answer(struct sb_probe *probe, enum sb_probe_stage stage)
{
    probe->stage = stage;
    return write(SB_PROBE_ANSWER_FD, probe, sizeof *probe) < 0 ? SB_EXIT_BAD_INPUT : SB_EXIT_DONE;
}

static void keep(char text[SB_PROBE_TEXT_BYTES], const char *value)
{
    snprintf(text, SB_PROBE_TEXT_BYTES, "%s", value ? value : "");
}

static int find_libraries(struct dl_phdr_info *info, size_t info_bytes, void *data)
{
    (void)info_bytes;
    struct sb_probe *probe = data;
    if (strstr(info->dlpi_name, "libcuda.so"))
        keep(probe->driver, info->dlpi_name);
    if (strstr(info->dlpi_name, "libcupti"))
        keep(probe->cupti, info->dlpi_name);
    return 0;
}

int sb_probe_command(int argc, char **argv)
{
    struct stat status;
    if (argc != 1 || fstat(SB_PROBE_ANSWER_FD, &status) < 0 || !S_ISFIFO(status.st_mode))
        return sb_refuse("%s is only for 'stallblame doctor' to run", argv[0]);
    struct sb_probe probe = {0};
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) {
        keep(probe.driver, dlerror());
        return answer(&probe, SB_PROBE_NO_DRIVER);
    }
    int (*get_version)(int *) = (int (*)(int *))dlsym(driver, "cuDriverGetVersion");
    int (*start)(unsigned) = (int (*)(unsigned))dlsym(driver, "cuInit");
    int (*get_count)(int *) = (int (*)(int *))dlsym(driver, "cuDeviceGetCount");
    int (*get_name)(char *, int, int) = (int (*)(char *, int, int))dlsym(driver, "cuDeviceGetName");
    int (*name_error)(int, const char **) =
        (int (*)(int, const char **))dlsym(driver, "cuGetErrorName");
    if (!get_version || !start || !get_count || !get_name || !name_error) {
        keep(probe.driver, "libcuda.so.1 lacks the driver's functions");
        return answer(&probe, SB_PROBE_NO_DRIVER);
    }

    get_version(&probe.driver_version);
    probe.result = start(0);
    const char *error = NULL;
    if (probe.result)
        name_error(probe.result, &error);
    else if (get_count(&probe.gpu_count) == 0 && probe.gpu_count)
        get_name(probe.gpu, sizeof probe.gpu - 1, 0);
    keep(probe.error, error);
    dl_iterate_phdr(find_libraries, &probe);
    return answer(&probe, SB_PROBE_DONE);
}
