/* Makes the NVTX and CUDA calls that its arguments spell out. It is for the simulated driver.
 *
 *     nvtx_script init repeat=100 'push=step {}' launch=k sync pop done
 *
 * "{}" is the turn of the innermost `repeat`. `repeat`, `thread`, `worker` and `fork` run the words
 * up to their `done`, and wait for them. `end=N` ends the Nth range that was started, from 0.
 * `domain=NAME` and `as=ascii`, `wide` or `registered` hold for the ranges that follow. */
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>

#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEXT_BYTES 1024
#define MAX_STARTED (1U << 17)

struct block {
    char **words;
    long turn;
};

static CUcontext context;
static CUmodule module;
static nvtxDomainHandle_t domain;
static const char *form = "ascii";
static nvtxRangeId_t started[MAX_STARTED];
static size_t started_count;

static void run(struct block block);

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "a driver call failed with error %d\n", result);
        exit(1);
    }
}

static bool is(const char *word, const char *verb)
{
    return strcspn(word, "=") == strlen(verb) && strncmp(word, verb, strlen(verb)) == 0;
}

static void launch(const char *name, uint64_t ns)
{
    CUfunction kernel = NULL;
    static struct {
        char name[TEXT_BYTES];
        CUfunction kernel;
    } known[64];
    size_t i = 0;
    while (i < 63 && known[i].kernel && strcmp(known[i].name, name) != 0)
        i++;
    if (!known[i].kernel) {
        check(cuModuleGetFunction(&kernel, module, name));
        strcpy(known[i].name, name);
        known[i].kernel = kernel;
    }
    check(cuLaunchKernel(known[i].kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&ns, NULL}, NULL));
}

static void begin(bool pushes, const char *text)
{
    wchar_t wide[TEXT_BYTES];
    nvtxEventAttributes_t range = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = text};
    if (is(form, "wide")) {
        mbstowcs(wide, text, TEXT_BYTES);
        range.messageType = NVTX_MESSAGE_TYPE_UNICODE;
        range.message.unicode = wide;
    } else if (is(form, "registered")) {
        range.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        range.message.registered = nvtxDomainRegisterStringA(domain, text);
    } else if (!*text) {
        range.messageType = NVTX_MESSAGE_UNKNOWN;
    }
    bool is_plain = !domain && range.messageType == NVTX_MESSAGE_TYPE_ASCII;
    if (!pushes)
        started[started_count++ % MAX_STARTED] =
            is_plain ? nvtxRangeStartA(text) : nvtxDomainRangeStartEx(domain, &range);
    else if (is_plain)
        nvtxRangePushA(text);
    else
        nvtxDomainRangePushEx(domain, &range);
}

static bool marks_forks;

static void mark_fork(void)
{
    if (marks_forks)
        nvtxRangeEnd(nvtxRangeStartA("fork"));
}

/* Before the shim's constructors, as a linked library would. */
static void watch_forks(void)
{
    pthread_atfork(mark_fork, mark_fork, mark_fork);
}

__attribute__((used, section(".preinit_array"))) static void (*early)(void) = watch_forks;

static void do_word(const char *word, const char *text)
{
    if (is(word, "push") || is(word, "start")) {
        begin(is(word, "push"), text);
    } else if (is(word, "pop")) {
        (void)(domain ? nvtxDomainRangePop(domain) : nvtxRangePop());
    } else if (is(word, "end")) {
        nvtxRangeEnd(started[strtoul(text, NULL, 10) % MAX_STARTED]);
    } else if (is(word, "launch")) {
        launch(text, 3000);
    } else if (is(word, "long")) {
        launch(text, 30000000);
    } else if (is(word, "sync")) {
        check(cuCtxSynchronize());
    } else if (is(word, "domain")) {
        domain = *text ? nvtxDomainCreateA(text) : NULL;
    } else if (is(word, "as")) {
        form = word + strlen("as=");
    } else if (is(word, "init")) {
        check(cuInit(0));
        check(cuDevicePrimaryCtxRetain(&context, 0));
        check(cuCtxSetCurrent(context));
        check(cuModuleLoadData(&module, "any image"));
    } else if (is(word, "sleep")) {
        usleep(1000 * (unsigned)strtoul(text, NULL, 10));
    } else if (is(word, "mark_forks")) {
        marks_forks = true;
    } else if (is(word, "kill")) {
        raise(SIGKILL);
    } else if (is(word, "peak")) {
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("%ld\n", usage.ru_maxrss * 1024);
    } else {
        fprintf(stderr, "unknown word: %s\n", word);
        exit(2);
    }
}

static void *plain_thread(void *block)
{
    if (context)
        check(cuCtxSetCurrent(context));
    run(*(struct block *)block);
    return NULL;
}

/* It looks like PyTorch's backward thread. */
void *worker_thread(void *block) __asm__("_ZN5torch8autograd6Engine11thread_mainEv");

void *worker_thread(void *block)
{
    return plain_thread(block);
}

static void do_block(const char *word, const char *text, struct block block)
{
    if (is(word, "repeat")) {
        long turns = strtol(text, NULL, 10);
        for (block.turn = 0; block.turn < turns; block.turn++)
            run(block);
    } else if (!is(word, "fork")) {
        pthread_t thread;
        pthread_create(&thread, NULL, is(word, "worker") ? worker_thread : plain_thread, &block);
        pthread_join(thread, NULL);
    } else if (fork()) {
        wait(NULL);
    } else {
        run(block);
        exit(0);
    }
}

static bool opens_block(const char *word)
{
    return is(word, "repeat") || is(word, "thread") || is(word, "worker") || is(word, "fork");
}

static void run(struct block block)
{
    for (char **word = block.words; *word && !is(*word, "done"); word++) {
        const char *value = strchr(*word, '=') ? strchr(*word, '=') + 1 : "";
        const char *slot = strstr(value, "{}");
        char filled[TEXT_BYTES];
        if (slot)
            snprintf(filled, sizeof filled, "%.*s%ld%s", (int)(slot - value), value, block.turn,
                     slot + 2);
        if (!opens_block(*word)) {
            do_word(*word, slot ? filled : value);
            continue;
        }
        do_block(*word, value, (struct block){word + 1, block.turn});
        for (int depth = 1; depth && word[1];) {
            word++;
            depth += opens_block(*word) - is(*word, "done");
        }
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    setlocale(LC_CTYPE, "C.UTF-8");
    run((struct block){argv + 1, 0});
    return 0;
}
