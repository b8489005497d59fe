#include "process/command_line.h"

#include "command_line/invocation.h"
#include "command_line/launchers.h"
#include "core/log.h"
#include "support/text.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_ANCESTORS 32
#define PROC_PATH_BYTES 32

/* Both are one block each. */
struct command {
    char *folder;
    char **words;
};

/* Of the processes above this one, up to the `stallblame run` that supervises it. */
struct ancestors {
    struct command cluster; /* the outermost of each kind of launcher */
    struct command local;
    struct command employer; /* a worker's: the nearest Python that a user could have started */
    bool is_supervised;
};

static char *_Atomic kept_text;
static size_t kept_bytes;

/* Before main() can write over them, as a process that sets its title does. */
static void keep_arguments(int count, char **words)
{
    int saved_errno = errno;
    size_t bytes = 0;
    for (int i = 0; i < count && words[i]; i++)
        bytes += strlen(words[i]) + 1;
    char *text = bytes ? malloc(bytes) : NULL;
    char *end = text;
    for (int i = 0; text && i < count && words[i]; i++)
        end = stpcpy(end, words[i]) + 1;
    kept_bytes = bytes;
    kept_text = text;
    errno = saved_errno;
}

/* glibc calls each of these with the arguments of main(). A constructor would not get them:
 * link-time optimisation calls all of those from one function of its own. */
__attribute__((section(".init_array"), used)) static void (*keep_at_load)(int,
                                                                          char **) = keep_arguments;

static FILE *open_in_proc(pid_t pid, const char *name)
{
    char path[PROC_PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

/* NULL if they cannot be read whole. */
static char **words_of(pid_t pid)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *file = open_in_proc(pid, "cmdline");
    FILE *memory = file ? open_memstream(&text, &bytes) : NULL;
    bool is_whole = memory;
    for (int byte; is_whole && (byte = getc(file)) != EOF;)
        is_whole = putc(byte, memory) != EOF;
    is_whole = memory && fclose(memory) == 0 && is_whole && !ferror(file);
    if (file)
        fclose(file);
    char **words = is_whole && bytes ? sb_split_words(text, bytes) : NULL;
    free(text);
    return words;
}

static pid_t parent_of(pid_t pid)
{
    FILE *file = open_in_proc(pid, "status");
    char line[NAME_MAX];
    const char *number = NULL;
    while (!number && file && fgets(line, sizeof line, file))
        number = sb_after(line, "PPid:");
    if (file)
        fclose(file);
    return number ? (pid_t)strtol(number, NULL, 10) : 0;
}

static bool runs_our_program(pid_t pid)
{
    char path[PROC_PATH_BYTES];
    struct stat theirs;
    struct stat ours;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return stat(path, &theirs) == 0 && stat("/proc/self/exe", &ours) == 0 &&
           theirs.st_ino == ours.st_ino && theirs.st_dev == ours.st_dev;
}

static void free_command(struct command *command)
{
    free(command->folder);
    free(command->words);
}

static void take_command(struct command *command, pid_t pid, char **words)
{
    char path[PROC_PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/cwd", pid);
    free_command(command);
    *command = (struct command){calloc(PATH_MAX, 1), words};
    if (command->folder && readlink(path, command->folder, PATH_MAX - 1) < 0)
        command->folder[0] = '\0';
}

/* A title is one word, and blanks where the others were. */
static bool is_title(char *const *words)
{
    return !words[1] || !*words[1];
}

static struct ancestors find_ancestors(bool is_worker)
{
    struct ancestors found = {0};
    pid_t pid = getppid();
    for (int i = 0; pid > 0 && i < MAX_ANCESTORS && !found.is_supervised; i++) {
        char **words = words_of(pid);
        if (!words)
            break;
        is_worker = is_worker && !found.employer.words && runs_our_program(pid);
        found.is_supervised = strcmp(sb_file_name(words[0]), "stallblame") == 0;
        if (sb_is_cluster_launcher(words[0]))
            take_command(&found.cluster, pid, words);
        else if (sb_is_local_launcher(words))
            take_command(&found.local, pid, words);
        else if (is_worker && !sb_is_worker(words) && !is_title(words))
            take_command(&found.employer, pid, words);
        else
            free(words);
        pid = parent_of(pid);
    }
    return found;
}

static uint32_t log_and_free(char *text)
{
    uint32_t id = sb_log_string(text);
    free(text);
    return id;
}

/* The first `count` of `front`, and then all of `rest`. */
static uint32_t log_command(const char *folder, char *const *front, size_t count, char *const *rest)
{
    size_t rest_count = rest ? sb_word_count(rest) : 0;
    char **words = calloc(count + rest_count + 1, sizeof *words);
    for (size_t i = 0; words && i < count + rest_count; i++)
        words[i] = i < count ? front[i] : rest[i - count];
    uint32_t id = words ? log_and_free(sb_invocation_encode(folder ? folder : "", words)) : 0;
    free(words);
    return id;
}

/* The folder, and then the words. */
static char **command_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? sb_invocation_decode(text) : NULL;
}

static bool names_cluster_launcher(char *const *words)
{
    for (; *words; words++)
        if (sb_is_cluster_launcher(*words))
            return true;
    return false;
}

/* srun, and an mpirun on another host, are no ancestors; their variables give the job's size.
 * Returns the number of words. A step of one task may be the shell that the user works in. */
static size_t imagine_launcher(bool is_supervised, char *words[5])
{
    char *ranks = getenv("OMPI_COMM_WORLD_SIZE");
    char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    char *nodes = getenv("SLURM_STEP_NUM_NODES");
    if (is_supervised)
        return 0;
    ranks = ranks || tasks ? ranks : getenv("PMI_SIZE");
    if (!ranks && (!tasks || (strcmp(tasks, "1") == 0 && getenv("SLURM_PTY_PORT"))))
        return 0;
    words[0] = ranks ? "mpirun" : "srun";
    words[1] = "-n";
    words[2] = ranks ? ranks : tasks;
    words[3] = "-N";
    words[4] = nodes;
    return !ranks && nodes ? 5 : 3;
}

/* With the command that `stallblame run` was given in each rank, in place of that run. */
static uint32_t log_cluster_launcher(const struct command *launcher, char *const *in_rank)
{
    size_t count = 0;
    while (launcher->words[count] &&
           !(in_rank && strcmp(sb_file_name(launcher->words[count]), "stallblame") == 0))
        count++;
    return log_command(launcher->folder, launcher->words, count,
                       launcher->words[count] ? in_rank + 1 : NULL);
}

/* The outermost command that is known to start this process again; 0 if that is its own. */
static uint32_t log_launcher(const struct command *own)
{
    struct ancestors found = find_ancestors(sb_is_worker(own->words));
    char **given = command_in(SB_COMMAND_VARIABLE);
    char **in_rank = command_in(SB_RANK_COMMAND_VARIABLE);
    struct command inner = in_rank                ? (struct command){in_rank[0], in_rank + 1}
                           : found.local.words    ? found.local
                           : found.employer.words ? found.employer
                                                  : *own;
    char *imagined[5];
    size_t imagined_count = imagine_launcher(found.is_supervised, imagined);
    /* A script that runs a cluster launcher gives way to it: no tool in front sees other hosts. */
    bool is_cluster_job = found.cluster.words || imagined_count;
    uint32_t id = 0;
    if (given && (!is_cluster_job || names_cluster_launcher(given + 1)))
        id = log_command(given[0], NULL, 0, given + 1);
    else if (found.cluster.words)
        id = log_cluster_launcher(&found.cluster, in_rank);
    else if (inner.words[0] && (imagined_count || inner.words != own->words))
        id = log_command(inner.folder, imagined, imagined_count, inner.words);
    free(given);
    free(in_rank);
    free_command(&found.cluster);
    free_command(&found.local);
    free_command(&found.employer);
    return id;
}

void sb_command_line_record(const char *start_folder, struct sb_process_record *process)
{
    /* Another library's constructor may call CUDA before ours has run. */
    const char *text = kept_text;
    struct command own = {(char *)start_folder,
                          text ? sb_split_words(text, kept_bytes) : words_of(getpid())};
    if (!own.words)
        return;
    process->command_string = log_and_free(sb_invocation_join(own.words));
    process->program_string = log_command(start_folder, NULL, 0, own.words);
    process->launcher_string = log_launcher(&own);
    free(own.words);
}
