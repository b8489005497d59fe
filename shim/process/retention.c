#include "process/retention.h"

#include "core/log.h"
#include "loader/installation.h"
#include "process/ancestors.h"
#include "process/detached.h"
#include "process/seccomp.h"
#include "recording/retention_files.h"
#include "support/clock.h"
#include "support/typed.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A recording that is smaller than both is read at exit in a moment, and needs no room made. */
#define LONG_RECORDING_BYTES (16U << 20)
#define LIMIT_FRACTION 8

/* One that was killed is replaced; one that keeps failing is not. */
#define MOST_STARTS 8
#define BETWEEN_STARTS_NS SB_SECOND

static char own_prefix[PATH_MAX];
static char host_claim[PATH_MAX];
static atomic_uint start_count;
static uint64_t next_start_ns;

/* From /proc, since another thread may be changing the program's own. */
static char **environment_without_preload(void)
{
    char **environment = sb_environment_of(getpid());
    char **kept = environment;
    for (char **entry = environment; entry && *entry; entry++)
        if (strncmp(*entry, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            *kept++ = *entry;
    if (kept)
        *kept = NULL;
    return environment;
}

static void start(const struct sb_log_size *size)
{
    static char command[PATH_MAX];
    char pid[16], segment_count[16], max_bytes[24];
    snprintf(pid, sizeof pid, "%d", getpid());
    snprintf(segment_count, sizeof segment_count, "%u", size->segment_count);
    snprintf(max_bytes, sizeof max_bytes, "%llu", (unsigned long long)size->max_bytes);
    char *words[] = {command, "retain", own_prefix, pid, segment_count, max_bytes, NULL};
    char **environment = sb_find_command(command) ? environment_without_preload() : NULL;
    if (environment)
        sb_start_detached(words, environment);
    free((void *)environment);
}

static void take_new_segment(const struct sb_log_size *size)
{
    static atomic_flag is_busy = ATOMIC_FLAG_INIT;
    bool is_long = size->written_bytes >= LONG_RECORDING_BYTES ||
                   size->written_bytes >= size->max_bytes / LIMIT_FRACTION;
    if (!is_long || start_count == MOST_STARTS || atomic_flag_test_and_set(&is_busy))
        return;
    int saved_errno = errno;
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (sb_clock_now_ns() >= next_start_ns && !sb_has_added_filter() &&
        !sb_claim_is_held(host_claim) && !sb_claim_is_held(own_prefix)) {
        start_count++;
        start(size);
        next_start_ns = sb_clock_now_ns() + BETWEEN_STARTS_NS;
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    atomic_flag_clear(&is_busy);
}

void sb_retention_prepare(const char *folder, const char *prefix)
{
    bool is_wanted = true;
    if (!sb_read_switch(SB_RETENTION_VARIABLE, &is_wanted))
        sb_log_note(SB_NOTE_BAD_SETTING, 0, SB_RETENTION_VARIABLE " is not " SB_SWITCH_ADVICE);
    if (!is_wanted)
        return;
    snprintf(own_prefix, sizeof own_prefix, "%s", prefix);
    sb_host_claim_name(folder, host_claim);
    sb_log_watch_segments(take_new_segment);
}

void sb_retention_await_totals(void)
{
    if (!start_count || sb_has_added_filter())
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    uint64_t deadline_ns = sb_clock_now_ns() + SB_TOTALS_WITHIN_MS * SB_MS;
    bool has_asked = false;
    /* One that was started just now may have yet to take its claim. */
    while (!(has_asked = sb_totals_ask(own_prefix)) && sb_clock_now_ns() < next_start_ns)
        usleep(SB_TOTALS_RETRY_MS * 1000);
    while (has_asked && sb_totals_are_awaited(own_prefix) && sb_clock_now_ns() < deadline_ns)
        usleep(SB_TOTALS_RETRY_MS * 1000);
}
