#include "entry.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LONGEST_SPIN_NS (100 * SIM_US)
#define INIT_COST_NS (10 * SIM_MS)

struct sim_settings sim_settings;
_Thread_local struct sim_caller sim_caller;
pthread_mutex_t sim_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

static atomic_bool initialized;
static bool forked;
static uint64_t calls_before_failure;
static CUresult failure_result;

static uint64_t number_setting(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return fallback;
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (*end || *text == '-')
        sim_abort("%s must be a whole number, not '%s'", name, text);
    return value;
}

static void choose_failing_calls(const char *names)
{
    while (names && *names) {
        size_t length = strcspn(names, ",");
        bool found = false;
        for (size_t i = 0; i < SIM_ENTRY_COUNT; i++) {
            struct sim_entry *entry = __start_sim_entries[i];
            if (strlen(entry->name) == length && !strncmp(entry->name, names, length))
                found = entry->fails = true;
        }
        if (!found)
            sim_abort("SIMCUDA_FAIL names '%.*s', which is no call", (int)length, names);
        names += length + (names[length] == ',');
    }
}

static void disown_after_fork(void)
{
    forked = atomic_exchange(&initialized, false) || forked;
}

__attribute__((constructor)) static void read_settings(void)
{
    uint64_t devices = number_setting("SIMCUDA_DEVICES", 1);
    if (devices > SIM_MAX_DEVICES)
        sim_abort("SIMCUDA_DEVICES is at most %d", SIM_MAX_DEVICES);
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    const char *loading = getenv("CUDA_MODULE_LOADING");
    sim_settings = (struct sim_settings){
        .devices = (int)devices,
        .uuid_seed = number_setting("SIMCUDA_UUID_SEED", 0),
        .context_ns = number_setting("SIMCUDA_CONTEXT_MS", 200) * SIM_MS,
        .hung_query_ns = number_setting("SIMCUDA_HUNG_QUERY_MS", 0) * SIM_MS,
        .error_name_ns = number_setting("SIMCUDA_ERROR_NAME_MS", 0) * SIM_MS,
        .costs = number_setting("SIMCUDA_COSTS", 1),
        .spins = number_setting("SIMCUDA_SPIN", 0),
        .launch_blocking = blocking && *blocking == '1',
        .staging_lock = number_setting("SIMCUDA_STAGING_LOCK", 0),
        .concurrent_managed = number_setting("SIMCUDA_CONCURRENT_MANAGED", 1),
        .eager_loading = loading && !strcmp(loading, "EAGER"),
        .fault_kernel = getenv("SIMCUDA_FAULT_KERNEL"),
        .fault_after = number_setting("SIMCUDA_FAULT_AFTER", 0),
        .future_abi = getenv("SIMCUDA_FUTURE_ABI"),
    };
    calls_before_failure = number_setting("SIMCUDA_FAIL_AFTER", 0);
    failure_result = (CUresult)number_setting("SIMCUDA_FAIL_RESULT", CUDA_ERROR_UNKNOWN);
    choose_failing_calls(getenv("SIMCUDA_FAIL"));
    pthread_atfork(NULL, NULL, disown_after_fork);
}

SIM_EXPORT uint64_t simcuda_call_count(const char *name);
uint64_t simcuda_call_count(const char *name)
{
    uint64_t calls = 0;
    for (size_t i = 0; i < SIM_ENTRY_COUNT; i++)
        if (!strcmp(__start_sim_entries[i]->name, name))
            calls += __start_sim_entries[i]->calls;
    return calls;
}

static bool is_first_of_its_name(size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (!strcmp(__start_sim_entries[i]->name, __start_sim_entries[index]->name))
            return false;
    return true;
}

__attribute__((destructor)) static void write_call_counts(void)
{
    const char *path = getenv("SIMCUDA_COUNTS");
    if (!path || !initialized)
        return;
    FILE *file = fopen(path, "ae");
    if (!file)
        sim_abort("cannot write %s: %s", path, strerror(errno));
    for (size_t i = 0; i < SIM_ENTRY_COUNT; i++) {
        const char *name = __start_sim_entries[i]->name;
        uint64_t calls = simcuda_call_count(name);
        if (calls && is_first_of_its_name(i))
            fprintf(file, "%s %" PRIu64 "\n", name, calls);
    }
    fclose(file);
}

void sim_abort(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("simulated driver: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

uint64_t sim_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 * SIM_MS + (uint64_t)now.tv_nsec;
}

void sim_sleep_until(uint64_t deadline_ns)
{
    uint64_t spin_ns = sim_settings.costs ? LONGEST_SPIN_NS : 0;
    for (uint64_t now_ns; (now_ns = sim_now_ns()) < deadline_ns;) {
        if (sim_settings.spins || deadline_ns - now_ns <= spin_ns)
            continue;
        uint64_t wake_ns = deadline_ns - spin_ns;
        struct timespec wake = {(time_t)(wake_ns / (1000 * SIM_MS)),
                                (long)(wake_ns % (1000 * SIM_MS))};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    }
}

void sim_charge(uint64_t cost_ns)
{
    if (sim_settings.costs || cost_ns >= LONGEST_SPIN_NS)
        sim_caller.owed_ns += cost_ns;
}

bool sim_is_initialized(void)
{
    return initialized;
}

CUresult sim_enter(struct sim_entry *entry, bool locked)
{
    uint64_t earlier_calls = atomic_fetch_add_explicit(&entry->calls, 1, memory_order_relaxed);
    if (entry->fails && earlier_calls >= calls_before_failure)
        return failure_result;
    if (sim_caller.in_host_function)
        return CUDA_ERROR_NOT_PERMITTED;
    if (locked && !initialized)
        return CUDA_ERROR_NOT_INITIALIZED;
    sim_caller.entry = entry;
    if (locked)
        pthread_mutex_lock(&sim_lock);
    return CUDA_SUCCESS;
}

CUresult sim_leave(CUresult result, bool locked)
{
    if (locked)
        pthread_mutex_unlock(&sim_lock);
    if (sim_caller.owed_ns) {
        uint64_t deadline_ns = sim_now_ns() + sim_caller.owed_ns;
        sim_caller.owed_ns = 0;
        sim_sleep_until(deadline_ns);
    }
    return result;
}

static CUresult initialize(unsigned flags)
{
    if (forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (!sim_settings.devices)
        return CUDA_ERROR_NO_DEVICE;
    if (!atomic_exchange(&initialized, true))
        sim_charge(INIT_COST_NS);
    return CUDA_SUCCESS;
}

SIM_UNLOCKED_CALL(cuInit, , 2000, (unsigned flags), initialize(flags));
