/* What every scenario needs: a context with warm kernels, streams, and the GPU's clock. */
#pragma once

#include <cuda.h>

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define US 1000ULL
#define MS 1000000ULL
#define MIB ((size_t)1 << 20)

struct site {
    const char *file;
    int line;
};

/* A macro that uses this must be written on one line, or the debug line may differ from it. */
#define HERE ((struct site){__FILE__, __LINE__})
#define CHECK(call) check(call, #call, HERE)

void check(CUresult result, const char *what, struct site site);
void require(bool condition, const char *what);
/* Ends the scenario, because this machine cannot show what it is about. */
_Noreturn void skip(const char *reason);

uint64_t now_ns(void);
void sleep_ns(uint64_t ns);
pthread_t start_thread(void *(*function)(void *), void *argument);

struct stage {
    CUcontext context;
    CUmodule module;
    CUstream stream; /* non-blocking, like the next */
    CUstream aside;  /* for innocent work */
    CUdeviceptr word;
    CUdeviceptr stamps;
};

/* Opens device 0's primary context and makes it current. */
struct stage *open_stage(void);
/* Creates a further context and makes it current. */
struct stage *open_second_stage(CUdevice device);
void enter_stage(struct stage *stage);
/* Waits for the first stage's work and reads the clocks once more, unless its context is gone. */
void close_stage(void);

CUstream new_stream(unsigned flags);
CUevent new_event(void);
CUfunction kernel_named(const char *name);
int device_attribute(CUdevice_attribute attribute);

/* A start and an end for one kernel to fill in. They outlive the context. */
struct stamps {
    volatile uint64_t *host;
    CUdeviceptr device;
};
struct stamps new_stamps(void);
/* A stamp on the host's clock, to within a few microseconds. */
uint64_t host_ns_of(uint64_t gpu_ns);
