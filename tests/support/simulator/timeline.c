#include "timeline.h"

#include "object.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define POLL_INTERVAL_NS (100 * SIM_US)
#define FAULT_CHECK_INTERVAL_NS SIM_MS

struct sim_operation {
    struct sim_operation *next;
    struct sim_moment after[2];
    uint64_t start_ns;
    uint64_t end_ns;
    size_t references;
    bool effect_done;
    struct sim_work work;
};

/* Operations with an unknown end or an effect still to come. They are in the order of enqueue, so
 * each stands after all that it depends on. */
static struct sim_operation *unsettled;
static struct sim_operation **unsettled_end = &unsettled;
/* When the list next needs a look. */
static _Atomic uint64_t next_due_ns = SIM_UNKNOWN_NS;

static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool has_worker[SIM_LANE_COUNT];

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static void release(struct sim_operation *operation)
{
    if (operation && !--operation->references)
        free(operation);
}

uint64_t sim_moment_ns(struct sim_moment *moment)
{
    if (!moment->operation)
        return moment->ns;
    if (moment->operation->end_ns == SIM_UNKNOWN_NS)
        return SIM_UNKNOWN_NS;
    moment->ns = later(moment->ns, moment->operation->end_ns);
    release(moment->operation);
    moment->operation = NULL;
    return moment->ns;
}

void sim_moment_clear(struct sim_moment *moment)
{
    release(moment->operation);
    *moment = (struct sim_moment){0};
}

void sim_moment_set(struct sim_moment *moment, struct sim_moment *other)
{
    if (other->operation)
        other->operation->references++;
    release(moment->operation);
    *moment = *other;
}

/* The new operation takes the moment's place, and follows what that was. */
static struct sim_operation *append(struct sim_moment *moment)
{
    struct sim_operation *operation = sim_zeroed(sizeof *operation);
    operation->after[0] = *moment;
    operation->start_ns = operation->end_ns = SIM_UNKNOWN_NS;
    operation->references = 2;
    *unsettled_end = operation;
    unsettled_end = &operation->next;
    *moment = (struct sim_moment){.operation = operation};
    return operation;
}

void sim_moment_join(struct sim_moment *moment, struct sim_moment *other)
{
    sim_moment_ns(moment);
    sim_moment_ns(other);
    if (moment->operation && other->operation && moment->operation != other->operation) {
        sim_moment_set(&append(moment)->after[1], other);
        return;
    }
    uint64_t ns = later(moment->ns, other->ns);
    if (other->operation)
        sim_moment_set(moment, other);
    moment->ns = ns;
}

static bool runs_on_a_worker(const struct sim_operation *operation)
{
    return operation->work.lane == SIM_LANE_CALLBACK || operation->work.lane == SIM_LANE_COPY;
}

/* Works out the times that can be known by now. */
static void schedule(struct sim_operation *operation, uint64_t now_ns)
{
    if (operation->start_ns == SIM_UNKNOWN_NS)
        operation->start_ns =
            later(sim_moment_ns(&operation->after[0]), sim_moment_ns(&operation->after[1]));
    if (operation->start_ns == SIM_UNKNOWN_NS || operation->end_ns != SIM_UNKNOWN_NS ||
        runs_on_a_worker(operation))
        return;
    if (!operation->work.is_released)
        operation->end_ns = operation->start_ns + operation->work.duration_ns;
    else if (operation->start_ns <= now_ns && operation->work.is_released(&operation->work))
        operation->end_ns = now_ns;
}

static void advance(uint64_t now_ns)
{
    uint64_t due_ns = SIM_UNKNOWN_NS;
    bool learned = false;
    struct sim_operation **link = &unsettled;
    for (struct sim_operation *operation; (operation = *link);) {
        uint64_t start_ns = operation->start_ns, end_ns = operation->end_ns;
        schedule(operation, now_ns);
        learned |= start_ns != operation->start_ns || end_ns != operation->end_ns;
        bool owes_effect = operation->work.effect && !operation->effect_done;
        if (operation->end_ns == SIM_UNKNOWN_NS || (owes_effect && operation->end_ns > now_ns)) {
            due_ns = earlier(due_ns, operation->end_ns);
            link = &operation->next;
            continue;
        }
        if (owes_effect)
            operation->work.effect(&operation->work, operation->start_ns);
        *link = operation->next;
        release(operation);
    }
    unsettled_end = link;
    next_due_ns = due_ns;
    if (learned)
        pthread_cond_broadcast(&changed);
}

static void wait_for_change(uint64_t deadline_ns)
{
    struct timespec deadline = {(time_t)(deadline_ns / (1000 * SIM_MS)),
                                (long)(deadline_ns % (1000 * SIM_MS))};
    if (deadline_ns == SIM_UNKNOWN_NS)
        pthread_cond_wait(&changed, &sim_lock);
    else
        pthread_cond_clockwait(&changed, &sim_lock, CLOCK_MONOTONIC, &deadline);
}

static struct sim_operation *first_to_start(enum sim_lane lane)
{
    struct sim_operation *first = NULL;
    for (struct sim_operation *operation = unsettled; operation; operation = operation->next)
        if (operation->work.lane == lane && (!first || operation->start_ns < first->start_ns))
            first = operation;
    return first;
}

static void run_unlocked(struct sim_operation *operation)
{
    pthread_mutex_unlock(&sim_lock);
    operation->work.effect(&operation->work, operation->start_ns);
    uint64_t end_ns = later(sim_now_ns(), operation->start_ns + operation->work.duration_ns);
    pthread_mutex_lock(&sim_lock);
    operation->end_ns = end_ns;
    operation->effect_done = true;
    pthread_cond_broadcast(&changed);
}

/* A look through a long list can outlast the interval, and would keep the lock from every call. */
static uint64_t next_poll_ns(uint64_t look_began_ns)
{
    uint64_t now_ns = sim_now_ns();
    return now_ns + later(POLL_INTERVAL_NS, now_ns - look_began_ns);
}

static void *work_in_lane(void *argument)
{
    enum sim_lane lane = (enum sim_lane)(uintptr_t)argument;
    sim_caller.in_host_function = true;
    pthread_mutex_lock(&sim_lock);
    for (;;) {
        uint64_t now_ns = sim_now_ns();
        advance(now_ns);
        struct sim_operation *next = first_to_start(lane);
        if (!next || next->start_ns > now_ns)
            wait_for_change(next ? next->start_ns : SIM_UNKNOWN_NS);
        else if (lane == SIM_LANE_POLL)
            wait_for_change(next_poll_ns(now_ns));
        else
            run_unlocked(next);
    }
    return NULL;
}

static void wake_worker(enum sim_lane lane)
{
    pthread_cond_broadcast(&changed);
    if (has_worker[lane])
        return;
    has_worker[lane] = true;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, work_in_lane, (void *)(uintptr_t)lane))
        sim_abort("cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_detach(thread);
}

void sim_moment_extend(struct sim_moment *moment, const struct sim_work *work)
{
    uint64_t now_ns = sim_now_ns();
    bool known = sim_moment_ns(moment) != SIM_UNKNOWN_NS;
    moment->ns = later(moment->ns, now_ns + sim_caller.owed_ns);
    if (known && !work->effect && !work->is_released) {
        moment->ns += work->duration_ns;
        return;
    }
    if (sim_effects_are_due(now_ns))
        advance(now_ns);
    struct sim_operation *operation = append(moment);
    operation->work = *work;
    schedule(operation, now_ns);
    next_due_ns = earlier(next_due_ns, operation->end_ns);
    if (work->lane != SIM_LANE_LAZY)
        wake_worker(work->lane);
}

bool sim_effects_are_due(uint64_t now_ns)
{
    return now_ns >= next_due_ns;
}

bool sim_moment_is_past(struct sim_moment *moment)
{
    uint64_t now_ns = sim_now_ns();
    if (sim_effects_are_due(now_ns))
        advance(now_ns);
    return sim_moment_ns(moment) <= now_ns;
}

CUresult sim_moment_await(struct sim_moment *moment, const _Atomic CUresult *fault)
{
    /* A copy, because other threads move the original while this one sleeps. */
    struct sim_moment awaited = {0};
    sim_moment_set(&awaited, moment);
    while (!sim_moment_is_past(&awaited) && !*fault) {
        uint64_t end_ns = sim_moment_ns(&awaited);
        uint64_t wake_ns = end_ns;
        if (sim_settings.fault_kernel)
            wake_ns = earlier(wake_ns, sim_now_ns() + FAULT_CHECK_INTERVAL_NS);
        if (end_ns == SIM_UNKNOWN_NS) {
            wait_for_change(wake_ns);
            continue;
        }
        pthread_mutex_unlock(&sim_lock);
        sim_sleep_until(wake_ns);
        pthread_mutex_lock(&sim_lock);
    }
    sim_moment_clear(&awaited);
    return *fault;
}
