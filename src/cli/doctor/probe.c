#include "cli/doctor/probe.h"

#include "cli/commands.h"
#include "cli/common/messages.h"
#include "cli/common/preload.h"
#include "support/clock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Not standard output, where a driver or another preload may print. */
#define ANSWER_FD 3

/* The answer is small enough for a pipe to keep it in one piece. */
static int answer(struct sb_probe *probe, enum sb_probe_stage stage)
{
    probe->stage = stage;
    return write(ANSWER_FD, probe, sizeof *probe) < 0 ? SB_EXIT_BAD_INPUT : SB_EXIT_DONE;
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
    if (argc != 1 || fstat(ANSWER_FD, &status) < 0 || !S_ISFIFO(status.st_mode))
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

static _Noreturn void become_probe(struct sb_probe_setting setting, int answer_fd)
{
    dup2(answer_fd, ANSWER_FD);
    fcntl(ANSWER_FD, F_SETFD, 0);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    setenv("STALLBLAME_REPORT", "0", 1);
    /* The user's own LD_PRELOAD may hold the shim, which must then leave no recording behind. */
    setenv("STALLBLAME_OUTPUT", setting.folder ? setting.folder : "/dev/null", 1);
    unsetenv("STALLBLAME_CUPTI");
    if (setting.cupti)
        setenv("STALLBLAME_CUPTI", "1", 1);
    if (setting.shim)
        sb_set_preload(setting.shim);
    execl("/proc/self/exe", "stallblame", "driver-probe", NULL);
    _exit(SB_EXIT_BAD_INPUT);
}

struct sb_probe sb_probe_driver(struct sb_probe_setting setting, uint64_t timeout_ns)
{
    struct sb_probe probe = {0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return probe;
    pid_t child = fork();
    if (child == 0)
        become_probe(setting, ends[1]);
    close(ends[1]);
    uint64_t deadline_ns = sb_clock_now_ns() + timeout_ns;
    for (struct sb_probe next; !probe.timed_out;) {
        struct pollfd source = {ends[0], POLLIN, 0};
        if (poll(&source, 1, sb_ms_until(deadline_ns)) <= 0)
            probe.timed_out = sb_clock_now_ns() >= deadline_ns;
        else if (read(ends[0], &next, sizeof next) == sizeof next)
            probe = next;
        else
            break;
    }
    close(ends[0]);
    if (child > 0) {
        kill(child, SIGKILL);
        /* A process that is stuck inside the kernel's driver does not die. */
        waitpid(child, NULL, probe.timed_out ? WNOHANG : 0);
    }
    return probe;
}
