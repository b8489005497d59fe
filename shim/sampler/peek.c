#include "sampler/peek.h"

#include "recording/sampling_ways.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Not the process's id, which names no memory once the main thread has ended. */
static long own_tid;

void sb_peek_allow(bool is_allowed)
{
    own_tid = is_allowed && sb_sampling_way_works(SB_WAY_MEMORY) ? syscall(SYS_gettid) : 0;
}

bool sb_can_peek(void)
{
    return own_tid;
}

bool sb_peek(uintptr_t address, void *out, size_t bytes)
{
    struct iovec to = {out, bytes};
    struct iovec from = {(void *)address, bytes};
    return own_tid && address &&
           syscall(SYS_process_vm_readv, own_tid, &to, 1, &from, 1, 0) == (long)bytes;
}

uintptr_t sb_peek_word(uintptr_t address)
{
    uintptr_t word = 0;
    return sb_peek(address, &word, sizeof word) ? word : 0;
}

bool sb_window_read(struct sb_window *window, uintptr_t address, void *out, size_t bytes)
{
    size_t offset = address % SB_WINDOW_BYTES;
    uintptr_t start = address - offset;
    if (!start || offset + bytes > SB_WINDOW_BYTES)
        return sb_peek(address, out, bytes);
    if (window->start != start)
        window->start = sb_peek(start, window->bytes, SB_WINDOW_BYTES) ? start : 0;
    if (window->start)
        memcpy(out, window->bytes + offset, bytes);
    return window->start;
}
