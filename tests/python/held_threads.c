/* Holds threads at chosen instructions of the shim's walk of Python frames, as a scheduler might,
 * until Python has been finalised. It single-steps them, so it is for x86-64 only. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TRAP_FLAG 0x100

void prepare(void);
void call_held(int (*call)(void), int steps);
bool await_hold(void);

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    bool is_walking;
    int steps_left;
} walk;

static uintptr_t walk_start;
static sem_t arrived, released, returned;
static atomic_int held_count;
static atomic_bool met_lock;

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

/* A thread held with a lock would keep the others from their places, so none goes that far. */
static void on_step(int signal, siginfo_t *details, void *context)
{
    (void)signal, (void)details;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t address = (uintptr_t)registers[REG_RIP];
    walk.is_walking |= address == walk_start;
    if (!walk.is_walking)
        return;
    met_lock = address == (uintptr_t)pthread_mutex_lock;
    if (!met_lock && walk.steps_left--)
        return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    held_count++;
    sem_post(&arrived);
    await(&released);
}

static void release_all(void)
{
    for (int i = 0; i < held_count; i++)
        sem_post(&released);
    for (int i = 0; i < held_count; i++)
        await(&returned);
    printf("%d calls returned\n", held_count);
}

void prepare(void)
{
    void *is_finalizing = dlsym(RTLD_DEFAULT, "Py_IsFinalizing");
    walk_start =
        (uintptr_t)(is_finalizing ? is_finalizing : dlsym(RTLD_DEFAULT, "_Py_IsFinalizing"));
    sem_init(&arrived, 0, 0);
    sem_init(&released, 0, 0);
    sem_init(&returned, 0, 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    atexit(release_all);
}

/* Never goes back to Python, which has races of its own with a daemon thread at exit. */
void call_held(int (*call)(void), int steps)
{
    walk.steps_left = steps;
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    if (call() != 0)
        abort();
    sem_post(&returned);
    for (;;)
        pause();
}

/* False once a thread has come to the end of what can be stepped through. */
bool await_hold(void)
{
    await(&arrived);
    return !met_lock;
}
