/* The check of what the sampler will be able to see. */
#include "cli/doctor/checkup.h"
#include "recording/sampling_ways.h"
#include "support/typed.h"

#include <unistd.h>

void sb_check_sampling(struct sb_checkup *checkup)
{
    bool is_on = true;
    sb_read_switch(SB_SAMPLE_VARIABLE, &is_on);
    if (!is_on) {
        sb_diagnose(checkup, SB_HEALTH_SKIPPED, "sampling", NULL,
                    SB_SAMPLE_VARIABLE " turns it off");
        return;
    }
    unsigned ways = sb_harmless_sampling_ways();
    for (unsigned way = 1; way & SB_WAY_ALL; way <<= 1)
        if (ways & way && !sb_sampling_way_works(way))
            ways &= ~way;

    if (ways & SB_WAY_MEMORY)
        sb_diagnose(checkup, SB_HEALTH_OK, "stacks", NULL, "process_vm_readv reads other threads'");
    else
        sb_diagnose(checkup, SB_HEALTH_WARNING, "stacks",
                    "Allow it in the seccomp profile, or idle time is placed only between calls.",
                    "process_vm_readv is refused, so Python's lines cannot be sampled");

    if (ways & SB_WAY_PROC && access("/proc/self/syscall", R_OK) == 0)
        sb_diagnose(checkup, SB_HEALTH_OK, "blocked", NULL, "/proc says what a thread waits for");
    else
        sb_diagnose(
            checkup, SB_HEALTH_WARNING, "blocked",
            "Mount /proc. Under gVisor, which lacks that file, nothing helps.",
            "/proc/self/syscall cannot be read, so sleep, I/O, locks and the GIL look alike");

    /* No warning, since most containers refuse it and Python programs hardly need it. */
    if (ways & SB_WAY_PERF)
        sb_diagnose(checkup, SB_HEALTH_OK, "running", NULL,
                    "perf_event_open finds the line of running C and C++");
    else
        sb_diagnose(checkup, SB_HEALTH_SKIPPED, "running",
                    "For its lines, set kernel.perf_event_paranoid to 2 or less, and give a "
                    "container CAP_PERFMON.",
                    "perf_event_open is refused, so running C and C++ is placed between its calls");
}
