#include "process/job.h"

#include "core/digest.h"
#include "process/ancestors.h"
#include "recording/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static const struct launcher *const torchrun = &launchers[0];
static const struct launcher *const slurm = &launchers[3];

static long number_in(char *const *environment, const char *variable)
{
    const char *text = sb_variable(environment, variable);
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;
    return number >= 0 && number <= INT32_MAX && !*end ? number : -1;
}

/* A batch script may export a RANK, which all of srun's tasks then inherit. */
static bool srun_starts_the_ranks(char *const *environment)
{
    long tasks = number_in(environment, "SLURM_STEP_NUM_TASKS");
    return tasks > 1 && tasks == number_in(environment, "WORLD_SIZE") &&
           number_in(environment, torchrun->rank) == 0 && number_in(environment, slurm->rank) > 0 &&
           !sb_variable(environment, "TORCHELASTIC_RUN_ID");
}

static const struct launcher *find_launcher(char *const *environment)
{
    for (size_t i = 0; i < SB_LENGTH(launchers); i++)
        if (number_in(environment, launchers[i].rank) >= 0)
            return &launchers[i];
    return NULL;
}

/* Negative if it is not known. A batch script has the allocation's count, and runs once. */
static long size_under(const struct launcher *launcher, char *const *environment)
{
    if (launcher == slurm && sb_variable(environment, "SLURM_STEP_NUM_TASKS"))
        return number_in(environment, "SLURM_STEP_NUM_TASKS");
    bool is_batch_script = launcher == slurm && number_in(environment, slurm->rank) == 0 &&
                           sb_variable(environment, "SLURM_JOB_NAME") &&
                           !sb_variable(environment, "SLURM_STEP_ID");
    return is_batch_script ? 1 : number_in(environment, launcher->size);
}

/* Lightning starts a node's ranks itself, and tells them only their node and their place on it.
 * They inherit the outer launcher's rank, which is then the node's. */
static struct sb_rank rank_within_node(long outer_rank, long outer_size)
{
    long size = number_in(environ, "WORLD_SIZE");
    long node = number_in(environ, "NODE_RANK");
    long per_node = number_in(environ, "LOCAL_WORLD_SIZE");
    long nodes =
        outer_size > 1 && outer_size < size ? outer_size : number_in(environ, "SLURM_NNODES");
    if (node < 0)
        node = outer_rank > 0 ? outer_rank : 0;
    if (per_node <= 0 && nodes > node && size > 0)
        per_node = size / nodes;
    long rank = node * per_node + number_in(environ, "LOCAL_RANK");
    bool is_known = (node == 0 || per_node > 0) && rank <= INT32_MAX;
    return (struct sb_rank){is_known ? (int32_t)rank : -1, size > 0 ? (uint32_t)size : 0};
}

struct sb_rank sb_job_rank(void)
{
    const struct launcher *launcher =
        srun_starts_the_ranks(environ) ? slurm : find_launcher(environ);
    long rank = launcher ? number_in(environ, launcher->rank) : -1;
    long size = launcher ? size_under(launcher, environ) : -1;
    long local_rank = number_in(environ, "LOCAL_RANK");
    long world_size = number_in(environ, "WORLD_SIZE");
    bool is_distributed = world_size > 1 || sb_variable(environ, "MASTER_PORT");
    bool is_outer = local_rank > rank || (launcher != torchrun && size < world_size);
    if (local_rank >= 0 && is_distributed && is_outer)
        return rank_within_node(rank, size);
    return (struct sb_rank){(int32_t)rank, size > 0 ? (uint32_t)size : 0};
}

static void add_variable(struct sb_digest *digest, char *const *environment, const char *variable)
{
    const char *value = sb_variable(environment, variable);
    /* torchrun's id is "none" unless the user gives one. */
    if (value && strcmp(value, "none") != 0)
        sb_digest_add(digest, value, strlen(value));
}

static uint64_t launchers_id(char *const *environment)
{
    const struct launcher *launcher = find_launcher(environment);
    struct sb_digest digest = {0};
    for (size_t i = 0; launcher && i < SB_LENGTH(launcher->job); i++)
        add_variable(&digest, environment, launcher->job[i]);
    /* Two torchruns in one allocation meet at different places, unless one follows the other. */
    if (digest.halves[0] && launcher == torchrun) {
        add_variable(&digest, environment, "MASTER_PORT");
        long per_node = number_in(environment, "LOCAL_WORLD_SIZE");
        if (per_node > 0 && per_node == size_under(launcher, environment))
            add_variable(&digest, environment, "MASTER_ADDR");
    }
    return digest.halves[0];
}

uint64_t sb_job_launchers_id(void)
{
    return launchers_id(environ);
}

uint64_t sb_job_command_id(void)
{
    struct sb_digest digest = {0};
    add_variable(&digest, environ, SB_JOB_VARIABLE);
    if (digest.halves[0])
        return digest.halves[0];
    pid_t first = getpid();
    for (pid_t i = 0, parent; i < SB_MAX_ANCESTORS && (parent = sb_preloaded_parent(first)); i++)
        first = parent;
    char **environment = sb_environment_of(first);
    add_variable(&digest, environment, SB_JOB_VARIABLE);
    free(environment);
    if (!digest.halves[0]) {
        char name[64];
        int bytes = snprintf(name, sizeof name, "%d-%llu", first, sb_start_time(first));
        sb_digest_add(&digest, name, (size_t)bytes);
    }
    return digest.halves[0];
}

static bool has_peers(char *const *environment)
{
    const struct launcher *launcher = find_launcher(environment);
    return launcher && size_under(launcher, environment) != 1;
}

static bool name_by_job(char *const *environment, char name[NAME_MAX])
{
    uint64_t id = has_peers(environment) ? launchers_id(environment) : 0;
    snprintf(name, NAME_MAX, "stallblame-%010u-job", (unsigned)id);
    return id;
}

bool sb_job_fixed_folder(char *const *environment, char path[PATH_MAX])
{
    const char *named = sb_variable(environment, "STALLBLAME_OUTPUT");
    const char *chosen = named ? named : sb_variable(environment, "STALLBLAME_DEFAULT_OUTPUT");
    if (!chosen || chosen[0] != '/')
        return false;
    if (named || !has_peers(environment))
        return snprintf(path, PATH_MAX, "%s", chosen) < PATH_MAX;
    char name[NAME_MAX];
    int parent_bytes = (int)(strrchr(chosen, '/') - chosen);
    return name_by_job(environment, name) &&
           snprintf(path, PATH_MAX, "%.*s/%s", parent_bytes, chosen, name) < PATH_MAX;
}

void sb_job_folder_name(char name[NAME_MAX])
{
    if (name_by_job(environ, name))
        return;
    pid_t root = sb_root_process();
    if (has_peers(environ) && root == getpid())
        root = getppid();
    snprintf(name, NAME_MAX, "stallblame-%d-%llu", root, sb_start_time(root));
}
