#include "analysis/workers.h"

#include "support/text.h"
#include "support/times.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each reads the program's debug information for itself, and a login node is shared. */
#define MOST_WORKERS_BY_DEFAULT 16
#define MOST_WORKERS 256

#define PROGRESS_EVERY_MS 100
#define READ_BYTES (64U << 10)

struct shared {
    atomic_size_t next_process;
    struct sb_reading_progress progress;
};

struct task {
    sb_process_list processes;
    const struct sb_analysis_options *options;
    struct sb_symbols *symbols;
    struct shared *shared;
    struct sb_arrival_hook hook;
};

struct worker {
    pid_t pid;
    sb_bytes received; /* saved sets of partials, each behind its length */
};

bool sb_worker_limit(size_t *out)
{
    cpu_set_t cores;
    long count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                                 : sysconf(_SC_NPROCESSORS_ONLN);
    *out = sb_min(count > 0 ? (size_t)count : 1, MOST_WORKERS_BY_DEFAULT);
    const char *text = getenv(SB_WORKERS_VARIABLE);
    if (!text || !*text)
        return true;
    char *end = NULL;
    count = strtol(text, &end, 10);
    if (*end || count < 1)
        return false;
    *out = sb_min((size_t)count, MOST_WORKERS);
    return true;
}

static void read_one(const struct task *task, const struct sb_process_files *files,
                     struct sb_partials *partials)
{
    sb_reading_finish(sb_reading_open(files->prefix, task->options, task->symbols),
                      files->segment_count, &task->shared->progress, partials);
}

static void send_and_free(FILE *pipe, struct sb_partials *partials)
{
    sb_bytes saved = {0};
    sb_partials_save(partials, &saved);
    fwrite(&saved.count, sizeof saved.count, 1, pipe);
    fwrite(saved.items, 1, saved.count, pipe);
    free(saved.items);
    sb_partials_free(partials);
}

static _Noreturn void work(struct task task, int descriptor)
{
    FILE *pipe = sb_allocated(fdopen(descriptor, "w"));
    struct sb_analysis_options options = *task.options;
    options.show_progress = NULL;
    task.options = &options;
    struct sb_partials partials = {0};
    for (size_t i; (i = task.shared->next_process++) < task.processes.count;) {
        read_one(&task, &task.processes.items[i], &partials);
        send_and_free(pipe, &partials);
    }
    sb_partials_add_symbols(&partials, sb_symbols_export(task.symbols, true));
    send_and_free(pipe, &partials);
    _exit(fflush(pipe) != 0);
}

/* Returns the end of its pipe to read from, or -1. */
static int start(const struct task *task, struct worker *worker)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    pid_t parent = getpid();
    worker->pid = fork();
    if (worker->pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent)
            _exit(1);
        close(ends[0]);
        work(*task, ends[1]);
    }
    close(ends[1]);
    if (worker->pid < 0)
        close(ends[0]);
    return worker->pid < 0 ? -1 : ends[0];
}

/* Returns false at the pipe's end. */
static bool receive(int descriptor, sb_bytes *received, struct sb_partials *partials)
{
    uint8_t block[READ_BYTES];
    ssize_t got = TEMP_FAILURE_RETRY(read(descriptor, block, sizeof block));
    if (got <= 0)
        return false;
    sb_bytes_append(received, block, (size_t)got);
    size_t used = 0;
    for (size_t bytes; received->count - used >= sizeof bytes; used += sizeof bytes + bytes) {
        memcpy(&bytes, received->items + used, sizeof bytes);
        if (bytes > received->count - used - sizeof bytes)
            break;
        sb_partials_load(partials, received->items + used + sizeof bytes, bytes);
    }
    received->count -= used;
    if (used)
        memmove(received->items, received->items + used, received->count);
    return true;
}

static void tell_of_arrivals(const struct task *task)
{
    if (task->hook.take)
        task->hook.take(task->hook.data);
}

static void share_out(const struct task *task, size_t count, struct sb_partials *partials)
{
    struct worker workers[MOST_WORKERS] = {0};
    struct pollfd pipes[MOST_WORKERS];
    size_t at_work = 0;
    for (size_t i = 0; i < count; i++) {
        pipes[i] = (struct pollfd){.fd = start(task, &workers[i]), .events = POLLIN};
        at_work += pipes[i].fd >= 0;
    }
    const struct sb_reading_progress *progress = &task->shared->progress;
    while (at_work) {
        int ready = poll(pipes, count, PROGRESS_EVERY_MS);
        for (size_t i = 0; ready > 0 && i < count; i++) {
            if (!pipes[i].revents || receive(pipes[i].fd, &workers[i].received, partials))
                continue;
            close(pipes[i].fd);
            pipes[i].fd = -1;
            TEMP_FAILURE_RETRY(waitpid(workers[i].pid, NULL, 0));
            free(workers[i].received.items);
            at_work--;
        }
        tell_of_arrivals(task);
        if (task->options->show_progress)
            task->options->show_progress(sb_min(progress->done, progress->total), progress->total);
    }
}

void sb_read_processes(sb_process_list processes, const struct sb_analysis_options *options,
                       struct sb_symbols *symbols, struct sb_partials *partials,
                       struct sb_arrival_hook hook)
{
    struct shared *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        sb_out_of_memory();
    SB_EACH (files, processes)
        shared->progress.total += files->segment_count;
    struct task task = {processes, options, symbols, shared, hook};
    size_t count = 1;
    sb_worker_limit(&count);
    /* What follows a running job leaves it its cores, and needs the cache again. */
    count = options->seek_cache ? 1 : sb_min(count, processes.count);
    if (count > 1)
        share_out(&task, count, partials);
    /* Also what a worker lost by being killed, as for want of memory. */
    SB_EACH (files, processes) {
        if (!sb_partials_find(partials, sb_file_name(files->prefix)))
            read_one(&task, files, partials);
        tell_of_arrivals(&task);
    }
    munmap(shared, sizeof *shared);
}
