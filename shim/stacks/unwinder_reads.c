#include "stacks/unwinder_reads.h"

#include "core/safe_read.h"
#include "loader/symbols.h"

#if defined(__x86_64__)
#define ARCHITECTURE "x86_64"
#else
#define ARCHITECTURE "aarch64"
#endif

#define SMALLEST_PAGE_BYTES 4096U

typedef int memory_accessor(void *space, uintptr_t address, uintptr_t *value, int writes,
                            void *argument);

/* The start of unw_accessors_t. */
struct accessors {
    void *unused[3];
    memory_accessor *_Atomic access_memory;
};

__attribute__((no_sanitize("address", "thread"))) static int
access_memory(void *space, uintptr_t address, uintptr_t *value, int writes, void *argument)
{
    static _Thread_local uintptr_t readable_page;
    (void)space;
    (void)argument;
    uintptr_t page = address / SMALLEST_PAGE_BYTES;
    bool is_known =
        page == readable_page && (address + sizeof *value - 1) / SMALLEST_PAGE_BYTES == page;
    if (!page || !(is_known || sb_is_readable(address)))
        return -1;
    readable_page = page;
    if (writes)
        __builtin_memcpy((void *)address, value, sizeof *value);
    else
        __builtin_memcpy(value, (const void *)address, sizeof *value);
    return 0;
}

void sb_unwinder_replace_reads(void *library)
{
    void **space = sb_find_symbol(library, "_UL" ARCHITECTURE "_local_addr_space");
    struct accessors *(*accessors_of)(void *) =
        sb_find_symbol(library, "_U" ARCHITECTURE "_get_accessors");
    if (space && accessors_of && sb_can_tell_readable())
        accessors_of(*space)->access_memory = access_memory;
}
