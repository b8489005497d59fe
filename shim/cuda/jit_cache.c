#include "cuda/jit_cache.h"

#include "core/base.h"
#include "recording/format.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* File times may be that coarse, and a file server's clock that far off. */
#define CLOCK_SLACK_NS (5 * SB_SECOND)

atomic_uint sb_jit_count;

static bool is_switched_on(const char *name)
{
    const char *value = getenv(name);
    return value && strtol(value, NULL, 10) != 0;
}

static bool find_folder(char folder[PATH_MAX])
{
    const char *chosen = getenv("CUDA_CACHE_PATH");
    const char *home = getenv("HOME");
    int bytes = chosen && *chosen ? snprintf(folder, PATH_MAX, "%s", chosen)
                : home            ? snprintf(folder, PATH_MAX, "%s/.nv/ComputeCache", home)
                                  : -1;
    return bytes > 0 && bytes < PATH_MAX;
}

/* The driver rewrites its index with each entry that it adds. */
static bool took_an_entry(const char *folder, uint64_t call_ns)
{
    char path[PATH_MAX + sizeof "/index"];
    snprintf(path, sizeof path, "%s/index", folder);
    struct stat index;
    return stat(path, &index) == 0 && index.st_size > (off_t)sizeof(uint64_t) * 2 &&
           (uint64_t)index.st_mtime * SB_SECOND + call_ns + CLOCK_SLACK_NS >=
               sb_clock_ns(CLOCK_REALTIME);
}

SB_SELDOM uint32_t sb_jit_cache_flags(uint64_t call_ns)
{
    if (is_switched_on("CUDA_FORCE_PTX_JIT") || is_switched_on("CUDA_FORCE_JIT"))
        return SB_RETURN_JIT_FORCED;
    if (is_switched_on("CUDA_CACHE_DISABLE"))
        return SB_RETURN_JIT_CACHE_OFF;
    char folder[PATH_MAX];
    if (!find_folder(folder))
        return 0;
    /* The driver has made the folder by now, if it could. The dot makes a plain file fail too. */
    char inside[PATH_MAX + sizeof "/."];
    snprintf(inside, sizeof inside, "%s/.", folder);
    if (access(inside, W_OK | X_OK) != 0)
        return SB_RETURN_JIT_CACHE_DENIED;
    return getenv("CUDA_CACHE_MAXSIZE") && !took_an_entry(folder, call_ns)
               ? SB_RETURN_JIT_CACHE_SMALL
               : 0;
}
