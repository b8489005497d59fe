/* Enough of CUPTI for the shim, with the trouble that MOCK_CUPTI names. The simulated driver tells
 * it of launches. Each kernel starts as it is launched. */
#include "cupti/interface.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LAUNCH_ID 1
#define NO_MORE 12
#define MAX_KERNELS 256

#define DECLARE(field, symbol, ...) int field(__VA_ARGS__) __asm__(symbol);
SB_CUPTI_CALLS(DECLARE)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t subscriber_pid;
static sb_cupti_callback *on_call;
static sb_cupti_buffer_request *on_request;
static sb_cupti_buffer_done *on_done;
static struct sb_cupti_kernel kernels[MAX_KERNELS];
static uint32_t launched, delivered;

static bool is(const char *trouble)
{
    const char *chosen = getenv("MOCK_CUPTI");
    return chosen && strcmp(chosen, trouble) == 0;
}

int version(uint32_t *out)
{
    *out = is("too-new") ? 140000 : 130001;
    return 0;
}

int result_text(int result, const char **out)
{
    *out = "mock error";
    return 0;
}

int timestamp(uint64_t *out)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *out = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    return 0;
}

static void note_launch(const char *name, uint64_t ns)
{
    if (!on_call || launched == MAX_KERNELS)
        return;
    struct sb_cupti_kernel kernel = {
        .kind = SB_CUPTI_KIND_KERNEL, .correlation = launched + 1, .name = name};
    on_call(NULL, SB_CUPTI_DOMAIN_DRIVER, LAUNCH_ID,
            &(struct sb_cupti_callback_data){.correlation = kernel.correlation});
    timestamp(&kernel.start);
    kernel.end = kernel.start + ns;
    if (is("garbled")) {
        uint64_t starts[] = {0, 1, kernel.end + 1};
        kernel.start = starts[launched % 3];
    }
    pthread_mutex_lock(&lock);
    kernels[launched++] = kernel;
    pthread_mutex_unlock(&lock);
}

int subscribe(void **subscriber, sb_cupti_callback *callback, void *user)
{
    if (subscriber_pid || is("busy"))
        return SB_CUPTI_MULTIPLE_SUBSCRIBERS;
    subscriber_pid = getpid();
    on_call = callback;
    void (*listen)(__typeof__(&note_launch)) =
        dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "simcuda_listen_to_launches");
    listen(note_launch);
    return 0;
}

int unsubscribe(void *subscriber)
{
    subscriber_pid = 0;
    on_call = NULL;
    return 0;
}

int callback_name(unsigned domain, uint32_t id, const char **out)
{
    *out = id == LAUNCH_ID ? "cuLaunchKernel" : NULL;
    return !*out;
}

int register_buffers(sb_cupti_buffer_request *request, sb_cupti_buffer_done *done)
{
    on_request = request;
    on_done = done;
    return 0;
}

int enable_callback(uint32_t on, void *subscriber, unsigned domain, uint32_t id)
{
    return 0;
}
int enable(unsigned kind)
{
    return is("refuses");
}
int disable(unsigned kind)
{
    return 0;
}
int configure_counters(struct sb_cupti_counter *counters, uint32_t count)
{
    return 1;
}

int dropped_records(void *context, uint32_t stream, size_t *out)
{
    *out = is("drops");
    return 0;
}

int next_record(uint8_t *buffer, size_t bytes, void **record)
{
    *record = *record ? (uint8_t *)*record + sizeof *kernels : buffer;
    return (uint8_t *)*record < buffer + bytes ? 0 : NO_MORE;
}

int flush(uint32_t flags)
{
    /* The real one hangs in a forked child. */
    if (subscriber_pid && subscriber_pid != getpid())
        abort();
    uint8_t *buffer = NULL;
    size_t bytes = 0, max_records = 0, used = 0;
    uint64_t now = 0;
    timestamp(&now);
    on_request(&buffer, &bytes, &max_records);
    pthread_mutex_lock(&lock);
    for (; delivered < launched && kernels[delivered].end <= now; used += sizeof *kernels)
        memcpy(buffer + used, &kernels[delivered++], sizeof *kernels);
    pthread_mutex_unlock(&lock);
    on_done(NULL, 0, buffer, bytes, used);
    return 0;
}
