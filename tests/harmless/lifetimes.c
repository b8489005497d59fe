/* Trials in which a thread, a context or the process ends at an awkward moment. */
#include "trials.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define RETAINING_THREADS 3

static struct stage *stage;
static CUfunction kernel;

static void use_primary(const char *kernel_name, uint64_t ns)
{
    CUcontext context;
    CUmodule module;
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(launch(load_kernel(&module, kernel_name), NULL, ns));
    CHECK(cuCtxSynchronize());
}

static void *retain_and_release(void *unused)
{
    for (int i = 0; i < trial_size; i++) {
        use_primary("brief", US);
        CHECK(cuDevicePrimaryCtxRelease(0));
        sleep_ns(now_ns() % (200 * US));
    }
    return unused;
}

/* The context ends whenever all threads happen to have released it. */
void trial_racing_retains(void)
{
    pthread_t threads[RETAINING_THREADS];
    CHECK(cuInit(0));
    for (int i = 0; i < RETAINING_THREADS; i++)
        threads[i] = start_thread(retain_and_release, NULL);
    for (int i = 0; i < RETAINING_THREADS; i++)
        pthread_join(threads[i], NULL);
    use_primary("last", 200 * MS);
}

/* The second context is made past the shim, which must not take it for the primary one. */
void trial_reset_beside_unseen_context(void)
{
    CHECK(cuInit(0));
    use_primary("brief", US);
    sleep_ns(20 * MS);
    CUresult (*create)(CUcontext *, unsigned, CUdevice) = dlsym(RTLD_NEXT, "cuCtxCreate_v2");
    void *(*plain_dlsym)(void *, const char *) =
        dlvsym(dlopen("libc.so.6", RTLD_LAZY), "dlsym", "GLIBC_2.34");
    if (plain_dlsym)
        create = plain_dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxCreate_v2");
    CUcontext unseen;
    CHECK(create(&unseen, 0, 0));
    CHECK(cuCtxSynchronize());
    CHECK(cuDevicePrimaryCtxReset(0));
    use_primary("last", 200 * MS);
}

static void release_primary(void)
{
    cuDevicePrimaryCtxRelease(0);
}

/* Only in the shim, so that the driver's own locks play no part. */
static void exit_if_in_shim(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
    void *address = (void *)machine->gregs[REG_RIP];
#else
    void *address = (void *)machine->pc;
#endif
    Dl_info module;
    if (dladdr(address, &module) && strstr(module.dli_fname, "libstallblame"))
        exit(0);
}

void trial_exit_in_signal_handler(void)
{
    open_stage();
    kernel = kernel_named("first");
    atexit(release_primary);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = exit_if_in_shim, .sa_flags = SA_SIGINFO},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{.tv_usec = 311}, {.tv_usec = 20000}}, NULL);
    for (;;)
        CHECK(launch(kernel, NULL, 0));
}

static pthread_key_t late_key;

static void synchronize_late(void *unused)
{
    (void)unused;
    CHECK(cuCtxSynchronize());
}

static void *launch_and_leave(void *unused)
{
    enter_stage(stage);
    pthread_setspecific(late_key, &late_key);
    CHECK(launch(kernel, CU_STREAM_PER_THREAD, 0));
    return unused;
}

static size_t heap_bytes_after(long threads)
{
    for (long i = 0; i < threads; i++)
        pthread_join(start_thread(launch_and_leave, NULL), NULL);
    sleep_ns(50 * MS);
    return mallinfo2().uordblks;
}

/* Prints by how many bytes the heap grows for each thread. */
void trial_late_destructors(void)
{
    stage = open_stage();
    kernel = kernel_named("first");
    pthread_key_create(&late_key, synchronize_late);
    size_t before_bytes = heap_bytes_after(trial_size);
    printf("%ld\n", ((long)heap_bytes_after(trial_size) - (long)before_bytes) / trial_size);
}

static void *wait_for_one(void *name)
{
    CHECK(cuInit(0));
    use_primary(name, 200 * MS);
    return NULL;
}

/* For a while no thread that has used CUDA lives, and in the end none at all. */
void trial_no_thread_left(void)
{
    pthread_join(start_thread(wait_for_one, "earlier"), NULL);
    sleep_ns(50 * MS);
    start_thread(wait_for_one, "last");
    pthread_exit(NULL);
}

/* Each way of trial_size ends with code 0, if its arguments arrive. */
void trial_leave(void)
{
    char *script = "test $0$WAY = 12";
    char *const words[] = {"sh", "-c", script, "1", NULL};
    char *const environment[] = {"WAY=2", NULL};
    open_stage();
    for (int i = 0; i < 2; i++) {
        sleep_ns(10 * MS);
        CHECK(launch(kernel_named("second"), NULL, 10 * MS));
        CHECK(cuCtxSynchronize());
    }
    if (trial_size < 4)
        setenv("WAY", "2", 1);
    switch (trial_size) {
    case 0:
        execl("/bin/sh", "sh", "-c", script, "1", NULL);
        break;
    case 1:
        execlp("sh", "sh", "-c", script, "1", NULL);
        break;
    case 2:
        execvp("sh", words);
        break;
    case 3:
        _Exit(0);
    case 4:
        execle("/bin/sh", "sh", "-c", script, "1", NULL, environment);
        break;
    case 5:
        fexecve(open("/bin/sh", O_RDONLY), words, environment);
        break;
    default:
        quick_exit(0);
    }
    abort();
}
