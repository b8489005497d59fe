/* Python's frames, which the stacks of a process with a readable CPython carry. */
#include "core/collector.h"
#include "loader/symbols.h"
#include "process/signals.h"
#include "python/frames.h"

#include <dlfcn.h>

static void *find_global(const char *name)
{
    return sb_find_symbol(RTLD_DEFAULT, name);
}

static void attach(void)
{
    /* Python's finalisation may unmap what a daemon thread's call is reading. */
    if (sb_python_attach(find_global))
        sb_catch_fault(SIGSEGV, sb_python_survive_fault);
}

const struct sb_collector sb_python_collector = {
    .start = attach,
};
