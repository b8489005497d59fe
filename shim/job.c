#include "job.h"

#include "digest.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_ANCESTORS 32
#define STAT_PARENT_FIELD 4
#define STAT_START_FIELD 22

/* Innermost launcher first: torchrun under srun has both sets, and its own ranks are the job's. */
static const struct launcher {
    const char *rank;
    const char *size;
    const char *job[2]; /* together, the same on every rank and different from run to run */
} launchers[] = {
    {"RANK", "WORLD_SIZE", {"TORCHELASTIC_RUN_ID", "SLURM_JOB_ID"}},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
    {"PMI_RANK", "PMI_SIZE", {"PMI_JOBID", "SLURM_JOB_ID"}},
    {"SLURM_PROCID", "SLURM_NTASKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"PMIX_RANK", "PMIX_SIZE", {"PMIX_NAMESPACE", "SLURM_JOB_ID"}},
};

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    char *end = NULL;
    long number = text && *text ? strtol(text, &end, 10) : -1;
    return number >= 0 && number <= INT32_MAX && !*end ? number : -1;
}

static const struct launcher *find_launcher(void)
{
    for (size_t i = 0; i < SB_LENGTH(launchers); i++)
        if (number_in(launchers[i].rank) >= 0)
            return &launchers[i];
    return NULL;
}

struct sb_rank sb_job_rank(void)
{
    const struct launcher *launcher = find_launcher();
    if (!launcher)
        return (struct sb_rank){.rank = -1};
    long size = number_in(launcher->size);
    return (struct sb_rank){(int32_t)number_in(launcher->rank), size > 0 ? (uint32_t)size : 0};
}

static size_t read_file(const char *path, char *text, size_t capacity)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t bytes = descriptor < 0 ? 0 : read(descriptor, text, capacity - 1);
    if (descriptor >= 0)
        close(descriptor);
    text[bytes > 0 ? bytes : 0] = '\0';
    return bytes > 0 ? (size_t)bytes : 0;
}

static unsigned long long stat_field(pid_t pid, int field)
{
    char path[32];
    char text[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    read_file(path, text, sizeof text);
    /* The second field is the program's name, which may hold anything. */
    const char *at = strrchr(text, ')');
    for (int passed = 2; at && passed < field; passed++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

static bool runs_our_program(pid_t pid)
{
    char path[32];
    struct stat theirs;
    struct stat ours;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return stat(path, &theirs) == 0 && stat("/proc/self/exe", &ours) == 0 &&
           theirs.st_ino == ours.st_ino && theirs.st_dev == ours.st_dev;
}

/* A test runner in Python that starts each test's Python under the preload is not its
 * parent job. */
static bool has_the_preload(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *mappings = fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && mappings && getline(&line, &capacity, mappings) > 0)
        found = strstr(line, "/libstallblame.so");
    free(line);
    if (mappings)
        fclose(mappings);
    return found;
}

static pid_t family_head(void)
{
    pid_t head = getpid();
    for (int i = 0; i < MAX_ANCESTORS; i++) {
        pid_t parent = (pid_t)stat_field(head, STAT_PARENT_FIELD);
        if (!parent || !runs_our_program(parent) || !has_the_preload(parent))
            break;
        head = parent;
    }
    return head;
}

static bool name_by_job(const struct launcher *launcher, char name[NAME_MAX])
{
    struct sb_digest digest = {0};
    for (size_t i = 0; i < SB_LENGTH(launcher->job); i++) {
        const char *value = getenv(launcher->job[i]);
        /* torchrun's id is "none" unless the user gives one. */
        if (value && *value && strcmp(value, "none") != 0)
            sb_digest_add(&digest, value, strlen(value));
    }
    snprintf(name, NAME_MAX, "stallblame-%010u-job", (unsigned)digest.halves[0]);
    return digest.halves[0];
}

void sb_job_folder_name(char name[NAME_MAX])
{
    const struct launcher *launcher = find_launcher();
    bool has_peers = launcher && number_in(launcher->size) != 1;
    if (has_peers && name_by_job(launcher, name))
        return;
    pid_t head = family_head();
    if (has_peers && head == getpid())
        head = getppid();
    /* Pids repeat, above all in containers, but not together with a start time. */
    snprintf(name, NAME_MAX, "stallblame-%d-%llu", head, stat_field(head, STAT_START_FIELD));
}
