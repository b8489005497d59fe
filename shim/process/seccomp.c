#include "process/seccomp.h"

#include "process/ancestors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static long inherited_count;

static long field_of(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtol(line + strlen(label), NULL, 10) : 0;
}

/* Before Linux 5.9, the status has only the mode. */
static long count_filters(const char *status_path)
{
    char status[4096];
    sb_read_small_file(status_path, status, sizeof status);
    long count = field_of(status, "\nSeccomp_filters:");
    return count ? count : field_of(status, "\nSeccomp:") != 0;
}

void sb_seccomp_note_load(void)
{
    inherited_count = count_filters("/proc/self/status");
}

bool sb_has_added_filter(void)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        return false;
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%ld/status", syscall(SYS_gettid));
    return !inherited_count || count_filters(path) != inherited_count;
}
