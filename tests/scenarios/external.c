/* Streams that wait for something that the recording cannot see. */
#include "scenarios.h"
#include "truth.h"

#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void *raise_flag_later(void *flag)
{
    sleep_ns(130 * MS);
    *(_Atomic uint32_t *)flag = 1;
    return NULL;
}

void scenario_wait_value(void)
{
    struct stage *stage = open_stage();
    CUstream stream = stage->stream;
    void *flag;
    CUdeviceptr device_flag;
    CHECK(cuMemHostAlloc(&flag, sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&device_flag, flag, 0));
    *(_Atomic uint32_t *)flag = 0;

    struct work *innocent = LAUNCH("innocent", stage->aside, 220 * MS);
    pthread_t thread = start_thread(raise_flag_later, flag);
    struct work *gate = new_work("external", "cuStreamWaitValue32");
    gate->site = CALLED_AT(cuStreamWaitValue32(stream, device_flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    struct work *behind = LAUNCH("first", stream, 70 * MS);
    struct stall *wait = STALL(cuStreamSynchronize, stream);
    blame(wait, gate, NULL);
    blame(wait, behind, NULL);
    spare(wait, innocent);
    pthread_join(thread, NULL);
}

static void hold_stream(void *unused)
{
    (void)unused;
    sleep_ns(180 * MS);
}

static void signal_peer(int peer)
{
    require(write(peer, "", 1) == 1, "the other process listens");
}

static void await_peer(int peer)
{
    char byte;
    require(read(peer, &byte, 1) == 1, "the other process answers");
}

/* A host function delays the event, since a kernel would compete with the parent's for the GPU. */
static _Noreturn void produce(int peer)
{
    struct stage *stage = open_stage();
    CUevent event;
    CUipcEventHandle handle;
    if (cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING) ||
        cuIpcGetEventHandle(&handle, event))
        _exit(0);
    require(write(peer, &handle, sizeof handle) == sizeof handle, "the handle is sent");
    await_peer(peer);
    CHECK(cuLaunchHostFunc(stage->stream, hold_stream, NULL));
    CHECK(cuEventRecord(event, stage->stream));
    signal_peer(peer);
    CHECK(cuStreamSynchronize(stage->stream));
    await_peer(peer);
    _exit(0);
}

void scenario_other_process(void)
{
    int ends[2];
    require(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), "a socket pair can be made");
    /* Before CUDA starts, or the child could not use it. */
    pid_t child = fork();
    require(child >= 0, "a process starts");
    close(ends[child ? 1 : 0]);
    int peer = ends[child ? 0 : 1];
    if (!child)
        produce(peer);

    struct stage *stage = open_stage();
    CUstream stream = stage->stream;
    CUipcEventHandle handle;
    CUevent event;
    if (read(peer, &handle, sizeof handle) != sizeof handle)
        skip("a second process cannot share an event here");
    CHECK(cuIpcOpenEventHandle(&event, handle));
    signal_peer(peer);
    await_peer(peer);

    struct work *innocent = LAUNCH("innocent", stage->aside, 270 * MS);
    struct work *gate = new_work("external", "cuStreamWaitEvent");
    gate->site = CALLED_AT(cuStreamWaitEvent(stream, event, 0));
    struct work *behind = LAUNCH("first", stream, 70 * MS);
    struct stall *wait = STALL(cuStreamSynchronize, stream);
    blame(wait, gate, NULL);
    blame(wait, behind, NULL);
    spare(wait, innocent);

    CHECK(cuEventDestroy(event));
    signal_peer(peer);
    int status;
    require(waitpid(child, &status, 0) == child && !status, "the other process succeeds");
}
