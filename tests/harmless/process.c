/* Trials of what the shim shares with the process: files, descriptors and signals. */
#include "trials.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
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

/* Looked up by name, since the headers hide or deprecate most of them. */
void trial_forms_of_signal(void)
{
    static const char *const names[] = {"signal",      "ssignal",       "bsd_signal",
                                        "sysv_signal", "__sysv_signal", "sigset"};
    open_stage();
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        __typeof__(signal) *set = dlsym(RTLD_DEFAULT, names[i]);
        require(set(SIGBUS, ignore) == SIG_DFL && set(SIGBUS, SIG_DFL) == ignore, names[i]);
    }
    int (*interrupt)(int, int) = dlsym(RTLD_DEFAULT, "siginterrupt");
    struct sigaction seen;
    interrupt(SIGBUS, 1);
    signal(SIGBUS, ignore);
    sigaction(SIGBUS, NULL, &seen);
    require(!(seen.sa_flags & SA_RESTART), "siginterrupt holds");
}

/* A worker lets its parent's SIGTERM in only while it waits. With trial_size it sends its own,
 * while it is being cancelled. */
void trial_dismissed(void)
{
    sigset_t termination, before;
    sigemptyset(&termination);
    sigaddset(&termination, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &termination, &before);
    pid_t worker = fork();
    if (!worker) {
        open_stage();
        if (trial_size) {
            kill(getpid(), SIGTERM);
            pthread_cancel(pthread_self());
            pthread_sigmask(SIG_SETMASK, &before, NULL);
        } else {
            sigsuspend(&before);
        }
        _exit(0);
    }
    int status = 0;
    require(worker > 0 && (trial_size || kill(worker, SIGTERM) == 0), "the worker is dismissed");
    waitpid(worker, &status, 0);
    require(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM, "the worker died of it");
}

static volatile sig_atomic_t calls_in_handler;

static void call_cuda(int signal)
{
    (void)signal;
    size_t free_bytes, total_bytes;
    CHECK(cuMemGetInfo(&free_bytes, &total_bytes));
    calls_in_handler++;
}

/* With no mark there is no watcher to wait for, so nearly all the time is spent inside exec. */
void trial_calls_during_exec(void)
{
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &timer, NULL); /* for the driver's threads */
    CHECK(cuInit(0));
    new_context(0);
    call_cuda(0);
    pthread_sigmask(SIG_UNBLOCK, &timer, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = call_cuda}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    while (calls_in_handler < 50)
        execlp("no such program", "none", NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(cuCtxSynchronize());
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
