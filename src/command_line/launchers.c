#include "command_line/launchers.h"

#include "support/text.h"

/* An interpreter, its options, and then the script or the module. */
#define MAX_LEADING_WORDS 6

/* Most options take one value. These, without their dashes, take none or two. */
static const char srun_switches[] =
    "E H I K O Q X Z k l s u v vv vvv bcast compress contiguous disable-status exact exclusive "
    "hold immediate kill-on-bad-exit label multi-prog nice no-allocate no-kill overcommit overlap "
    "oversubscribe preserve-env propagate pty quiet quit-on-interrupt reboot resv-ports send-libs "
    "spread-job unbuffered use-min-nodes verbose x11 container-mount-home no-container-mount-home "
    "container-remap-root no-container-remap-root container-writable";
static const char mpirun_switches[] =
    "d l q s v allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot continuous "
    "debug-daemons display-allocation display-map enable-recovery envall envnone genvall genvnone "
    "leave-session-attached merge-stderr-to-stdout nolocal nooversubscribe noprefix oversubscribe "
    "pernode preload-binary prepend-rank print-rank-map quiet report-bindings show-progress "
    "tag-output timestamp-output use-hwthread-cpus verbose xml";
static const char mpirun_pairs[] = "mca gmca omca pmixmca gpmixmca prtemca env genv";

bool sb_is_cluster_launcher(const char *word)
{
    const char *name = sb_file_name(word);
    return sb_is_one_of(name, "srun mpirun mpiexec orterun prterun mpirun.openmpi mpirun.mpich "
                              "mpiexec.openmpi mpiexec.mpich mpiexec.hydra");
}

static bool is_python(const char *word)
{
    return sb_starts_with(sb_file_name(word), "python");
}

/* The script, the module or the code that an interpreter runs; or else the program itself. */
static const char *main_word(char *const *words)
{
    for (size_t i = 1; is_python(words[0]) && i < MAX_LEADING_WORDS && words[i]; i++)
        if (words[i][0] != '-' && !sb_is_one_of(words[i - 1], "-W -X"))
            return words[i];
    return words[0];
}

bool sb_is_local_launcher(char *const *words)
{
    return words[0] &&
           sb_is_one_of(sb_file_name(main_word(words)),
                        "torchrun torch.distributed.run torch.distributed.launch accelerate "
                        "accelerate-launch accelerate.commands.launch deepspeed "
                        "deepspeed.launcher.runner deepspeed.launcher.launch");
}

bool sb_is_worker(char *const *words)
{
    if (!words[0])
        return true;
    for (size_t i = 1; words[i]; i++)
        if (strcmp(words[i], "--multiprocessing-fork") == 0 ||
            (strcmp(words[i - 1], "-c") == 0 && strstr(words[i], "from multiprocessing.")))
            return true;
    const char *name = sb_file_name(main_word(words));
    return strcmp(name, "default_worker.py") == 0 || sb_ends_with(name, ".popen_loky_posix");
}

static size_t value_count(const char *option, bool is_slurm)
{
    const char *name = option + strspn(option, "-");
    /* Slurm's -n4 has its value with it; Open MPI's -np is a long option. */
    if (!*name || strchr(name, '=') || (is_slurm && name == option + 1 && name[1]) ||
        sb_is_one_of(name, is_slurm ? srun_switches : mpirun_switches))
        return 0;
    return !is_slurm && sb_is_one_of(name, mpirun_pairs) ? 2 : 1;
}

size_t sb_launched_index(char *const *words)
{
    bool is_slurm = !strstr(sb_file_name(words[0]), "mpi") && !sb_ends_with(words[0], "terun");
    size_t values = 0;
    for (size_t i = 1; words[i]; i++) {
        if (words[i][0] == '-')
            values = value_count(words[i], is_slurm);
        /* MPICH has both -env NAME VALUE and -env NAME=VALUE. */
        else if (values)
            values = strchr(words[i], '=') ? 0 : values - 1;
        else
            return i;
    }
    return 0;
}
