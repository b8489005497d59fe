#include "process/signals.h"

#include "core/base.h"
#include "loader/libc_next.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

struct caught {
    /* 0 until it is caught. A vfork's child has this memory, but actions of its own. */
    _Atomic pid_t pid;
    struct sigaction programs;
    sb_fault_recovery *recover;
};

static struct caught bus_error;
static struct caught segmentation_fault;
static struct caught termination;
static sb_termination_listener *before_termination;

SB_BEFORE_SANITIZERS static struct caught *caught_as(int number)
{
    return number == SIGBUS    ? &bus_error
           : number == SIGSEGV ? &segmentation_fault
           : number == SIGTERM ? &termination
                               : NULL;
}

/* It is delivered again, as it came. A fault waits for the handler's return, so that a core shows
 * its place. Others cannot, as the return from sigsuspend or ppoll would block them again. */
static void take_default_action(int number, siginfo_t *info, bool is_fault)
{
    sb_libc()->sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info) != 0)
        raise(number);
    if (is_fault)
        return;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    bool is_fault = number != SIGTERM && info->si_code > 0;
    struct sigaction action = caught_as(number)->programs;
    if (is_fault && caught_as(number)->recover(info)) {
        errno = saved_errno;
        return;
    }
    if (action.sa_handler == SIG_DFL || (action.sa_handler == SIG_IGN && is_fault)) {
        if (number == SIGTERM)
            before_termination(info);
        take_default_action(number, info, is_fault);
    } else if (action.sa_handler != SIG_IGN) {
        if (action.sa_flags & SA_RESETHAND)
            caught_as(number)->programs.sa_handler = SIG_DFL;
        errno = saved_errno;
        if (action.sa_flags & SA_SIGINFO)
            action.sa_sigaction(number, info, context);
        else
            action.sa_handler(number);
    }
}

static int stand_before(int number, const struct sigaction *action)
{
    struct sigaction ours = *action;
    ours.sa_flags |= SA_SIGINFO;
    if (action->sa_sigaction == on_signal) /* learnt past us, and now put back */
        return sb_libc()->sigaction(number, &ours, NULL);
    /* A signal stays ignored across exec only if the kernel knows that it is. */
    if ((number == SIGTERM && action->sa_handler != SIG_DFL) ||
        (number == SIGSEGV && action->sa_handler == SIG_IGN))
        return sb_libc()->sigaction(number, action, NULL);
    ours.sa_sigaction = on_signal;
    ours.sa_flags = (int)(ours.sa_flags & ~SA_RESETHAND);
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
        ours.sa_flags = SA_SIGINFO | SA_RESTART | (number == SIGTERM ? 0 : SA_ONSTACK);
    caught_as(number)->programs = *action;
    return sb_libc()->sigaction(number, &ours, NULL);
}

static void begin_catching(int number)
{
    struct sigaction action;
    caught_as(number)->pid = getpid();
    if (sb_libc()->sigaction(number, NULL, &action) == 0)
        stand_before(number, &action);
}

void sb_catch_fault(int number, sb_fault_recovery *recover)
{
    caught_as(number)->recover = recover;
    begin_catching(number);
}

void sb_catch_termination(sb_termination_listener *listener)
{
    before_termination = listener;
    begin_catching(SIGTERM);
}

static int exchange(int number, const struct sigaction *action, struct sigaction *previous)
{
    struct caught *caught = caught_as(number);
    struct sigaction before;
    int result = sb_libc()->sigaction(number, NULL, &before);
    if (result == 0 && before.sa_sigaction == on_signal)
        before = caught->programs;
    if (result == 0 && action)
        result = caught->pid == getpid() ? stand_before(number, action)
                                         : sb_libc()->sigaction(number, action, NULL);
    if (result == 0 && previous)
        *previous = before;
    return result;
}

SB_EXPORT SB_BEFORE_SANITIZERS int sigaction(int sig, const struct sigaction *restrict act,
                                             struct sigaction *restrict oact)
{
    struct caught *caught = caught_as(sig);
    return caught && caught->pid ? exchange(sig, act, oact) : sb_libc()->sigaction(sig, act, oact);
}

/* libc sets the action, as only it knows each form's flags and what siginterrupt has asked for. */
SB_BEFORE_SANITIZERS static sighandler_t set_handler(__typeof__(signal) *set, int number,
                                                     sighandler_t handler)
{
    struct sigaction previous = {.sa_handler = set(number, handler)};
    struct caught *caught = caught_as(number);
    if (!caught || !caught->pid)
        return previous.sa_handler;
    if (previous.sa_sigaction == on_signal)
        previous = caught->programs;
    if (caught->pid == getpid())
        begin_catching(number);
    return previous.sa_handler;
}

SB_EXPORT SB_BEFORE_SANITIZERS sighandler_t signal(int sig, sighandler_t handler)
{
    return set_handler(sb_libc()->signal, sig, handler);
}

SB_EXPORT SB_BEFORE_SANITIZERS sighandler_t sysv_signal(int sig, sighandler_t handler)
{
    return set_handler(sb_libc()->sysv_signal, sig, handler);
}

SB_EXPORT SB_BEFORE_SANITIZERS sighandler_t sigset(int sig, sighandler_t disp)
{
    return set_handler(sb_libc()->sigset, sig, disp);
}

/* The last is what `signal` means to a program that is built as strict ISO C. */
#define SAME_AS(function) __attribute__((alias(#function), nothrow, leaf))
SB_EXPORT sighandler_t ssignal(int sig, sighandler_t handler) SAME_AS(signal);
SB_EXPORT sighandler_t bsd_signal(int sig, sighandler_t handler) SAME_AS(signal);
SB_EXPORT sighandler_t iso_signal(int sig, sighandler_t handler) __asm__("__sysv_signal")
    SAME_AS(sysv_signal);
