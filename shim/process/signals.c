#include "process/signals.h"

#include "core/threads.h"
#include "driver/driver.h"
#include "loader/libc_next.h"
#include "process/ancestors.h"
#include "process/session.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

struct caught {
    /* 0 until it is caught. A vfork's child has this memory, but actions of its own. */
    _Atomic pid_t pid;
    struct sigaction programs;
};

static struct caught bus_error;
static struct caught termination;

SB_BEFORE_SANITIZERS static struct caught *caught_as(int number)
{
    return number == SIGBUS ? &bus_error : number == SIGTERM ? &termination : NULL;
}

/* It is delivered again, as it came, once the handler returns. */
static void take_default_action(int number, siginfo_t *info)
{
    sb_libc()->sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info) != 0)
        raise(number);
}

static bool is_dismissal(const siginfo_t *info)
{
    return sb_session_is_ours() && info->si_code == SI_USER && sb_is_elder(info->si_pid) &&
           !sb_threads_activity(sb_now_ns()).in_call;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    bool is_fault = number == SIGBUS && info->si_code > 0;
    struct sigaction action = caught_as(number)->programs;
    if (is_fault && sb_log_survive_fault(info->si_addr)) {
        errno = saved_errno;
        return;
    }
    if (action.sa_handler == SIG_DFL || (action.sa_handler == SIG_IGN && is_fault)) {
        if (number == SIGTERM && is_dismissal(info))
            sb_session_end();
        take_default_action(number, info);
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
    if (action->sa_sigaction == on_signal) /* learnt past us, and now put back */
        return sb_libc()->sigaction(number, action, NULL);
    if (number == SIGTERM && action->sa_handler != SIG_DFL)
        return sb_libc()->sigaction(number, action, NULL);
    struct sigaction ours = *action;
    ours.sa_sigaction = on_signal;
    ours.sa_flags = (int)((action->sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
        ours.sa_flags = SA_SIGINFO | SA_RESTART | (number == SIGBUS ? SA_ONSTACK : 0);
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

void sb_catch_bus_errors(void)
{
    begin_catching(SIGBUS);
}

void sb_catch_dismissal(void)
{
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

SB_EXPORT SB_BEFORE_SANITIZERS sighandler_t signal(int sig, sighandler_t handler)
{
    struct caught *caught = caught_as(sig);
    if (!caught || !caught->pid || handler == SIG_ERR)
        return sb_libc()->signal(sig, handler);
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    struct sigaction previous;
    sigaddset(&action.sa_mask, sig);
    return exchange(sig, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}
