/* Python's frames, which the stacks of a process with a readable CPython carry. */
#include "core/collector.h"
#include "loader/symbols.h"
#include "python/frames.h"

#include <dlfcn.h>

static void *find_global(const char *name)
{
    return sb_find_symbol(RTLD_DEFAULT, name);
}

static void attach(void)
{
    sb_python_attach(find_global);
}

const struct sb_collector sb_python_collector = {
    .start = attach,
};
