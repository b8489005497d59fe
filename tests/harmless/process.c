/* Trials of what the shim shares with the process: files, descriptors and signals. */
#include "trials.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#define REUSED_DESCRIPTORS 16
#define CALLS_FOR_A_FEW_SEGMENTS 10000

static void fill_segments(void)
{
    size_t free_bytes, total_bytes;
    for (int i = 0; i < CALLS_FOR_A_FEW_SEGMENTS; i++)
        CHECK(cuMemGetInfo(&free_bytes, &total_bytes));
}

/* Counts the launches that have returned in the file TRIAL_COUNT, where a kill cannot lose it. */
static volatile long *shared_count(void)
{
    static long unshared;
    const char *path = getenv("TRIAL_COUNT");
    if (!path)
        return &unshared;
    void *count = mmap(NULL, sizeof(long), PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    require(count != MAP_FAILED, "the count is mapped");
    return count;
}

/* Says when CUDA has begun, waits for stdin to close, and makes trial_size launches. */
void trial_steady(void)
{
    CUmodule module;
    CUfunction kernel;
    volatile long *count = shared_count();
    CHECK(cuInit(0));
    puts("begun");
    fflush(stdout);
    getchar();
    CUcontext context = new_context(0);
    CHECK(cuModuleLoadData(&module, "any image"));
    CHECK(cuModuleGetFunction(&kernel, module, "steady"));
    while (*count < trial_size) {
        errno = EDOM;
        CHECK(launch(kernel, NULL, US));
        require(errno == EDOM, "errno is kept");
        if (++*count % 100 == 0)
            CHECK(cuCtxSynchronize());
    }
    CHECK(launch(kernel, NULL, 10 * MS));
    CHECK(cuCtxDestroy(context));
    puts("done");
}

static void ignore(int signal)
{
    (void)signal;
}

void trial_signals(void)
{
    sigset_t before, after, user;
    sigemptyset(&before);
    sigemptyset(&after);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    open_stage();
    pthread_sigmask(SIG_SETMASK, NULL, &after);
    require(sigisemptyset(&after), "no signal has been blocked");

    /* A thread of the shim's that left it unblocked would take it, and the process would die. */
    sigemptyset(&user);
    sigaddset(&user, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &user, NULL);
    kill(getpid(), SIGUSR1);
    sleep_ns(50 * MS);
    require(sigtimedwait(&user, NULL, &(struct timespec){0}) == SIGUSR1, "the signal waited");

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    fill_segments();
    CHECK(launch(kernel_named("second"), NULL, 200 * MS));
    CHECK(cuCtxSynchronize());
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

/* A new thread's stack is new to the unwinder, which then tests its pages. */
static void *call_from_a_new_stack(void *stage)
{
    enter_stage(stage);
    fill_segments();
    return NULL;
}

void trial_reused_descriptors(void)
{
    struct stage *stage = open_stage();
    int files[REUSED_DESCRIPTORS];
    for (int descriptor = STDERR_FILENO + 1; descriptor < 1024; descriptor++)
        close(descriptor);
    for (int i = 0; i < REUSED_DESCRIPTORS; i++) {
        files[i] = memfd_create("data", 0);
        require(pwrite(files[i], "data", 4, 0) == 4, "a file is written");
    }
    pthread_join(start_thread(call_from_a_new_stack, stage), NULL);
    for (int i = 0; i < REUSED_DESCRIPTORS; i++)
        require(lseek(files[i], 0, SEEK_CUR) == 0 && lseek(files[i], 0, SEEK_END) == 4,
                "the program's files were neither read, written nor closed");
}

static volatile char *volatile own_page;

static void mend_own_page(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)context;
    if (info->si_addr != own_page ||
        mmap(info->si_addr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
            MAP_FAILED)
        _exit(1);
}

static char read_past_end(void)
{
    own_page = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    return *own_page;
}

/* Waits as `steady` does. Its handler serves once, so it dies of its second fault. */
void trial_own_bus_errors(void)
{
    struct sigaction seen;
    struct sigaction own = {.sa_sigaction = mend_own_page, .sa_flags = SA_SIGINFO | SA_RESETHAND};
    open_stage();
    require(signal(SIGBUS, SIG_IGN) == SIG_DFL, "no handler shows");
    sigaction(SIGBUS, &own, NULL);
    sigaction(SIGBUS, NULL, &seen);
    require(seen.sa_sigaction == mend_own_page, "its own handler shows");
    puts("begun");
    fflush(stdout);
    getchar();
    fill_segments();
    printf("read %d\n", read_past_end());
    fflush(stdout);
    read_past_end();
}

void trial_reused_stderr(void)
{
    open_stage();
    close(STDERR_FILENO);
    require(open("data", O_WRONLY | O_CREAT, 0600) == STDERR_FILENO, "the number is reused");
}

void trial_changed_folder(void)
{
    require(mkdir("first", 0700) == 0 && chdir("first") == 0, "the folder changes");
    open_stage();
    require(mkdir("second", 0700) == 0 && chdir("second") == 0, "the folder changes again");
    fill_segments();
}

static bool survived;

static void *call_while_cancelled(void *stage)
{
    enter_stage(stage);
    pthread_cancel(pthread_self());
    for (int round = 0; round <= trial_size; round++)
        fill_segments();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    survived = true;
    return NULL;
}

/* These calls are no cancellation points, though the shim opens files in some of them. */
void trial_cancelled_thread(void)
{
    pthread_join(start_thread(call_while_cancelled, open_stage()), NULL);
    if (!survived)
        _exit(1);
    fill_segments();
}
