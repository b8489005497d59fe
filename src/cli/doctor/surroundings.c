/* The checks of what a program would inherit: its folder, its limits and its environment. */
#include "cli/doctor/checkup.h"
#include "recording/format.h"
#include "support/files/paths.h"
#include "support/memory.h"
#include "support/units.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <unistd.h>

#define LOW_SPACE_BYTES 256e6
#define LUSTRE_MAGIC 0x0bd00bd0
#define GPFS_MAGIC 0x47504653

static void judge_output(struct sb_checkup *checkup, const char *path)
{
    struct statfs disk = {0};
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    bool has_size = statfs(path, &disk) == 0 && disk.f_blocks;
    getrlimit(RLIMIT_FSIZE, &limit);
    double free_bytes = (double)disk.f_bavail * (double)disk.f_bsize;
    if (limit.rlim_cur < SB_MAX_SEGMENT_BYTES)
        sb_diagnose(checkup, SB_HEALTH_WARNING, "output", "Raise the limit with ulimit -f.",
                    "files may hold only %s, so a recording would need very many",
                    sb_size((double)limit.rlim_cur).text);
    else if (has_size && free_bytes < LOW_SPACE_BYTES)
        sb_diagnose(checkup, SB_HEALTH_WARNING, "output", "Name a roomier folder with -o.",
                    "%s has only %s free", path, sb_size(free_bytes).text);
    else if (disk.f_type == NFS_SUPER_MAGIC || disk.f_type == LUSTRE_MAGIC ||
             disk.f_type == GPFS_MAGIC)
        sb_diagnose(checkup, SB_HEALTH_WARNING, "output",
                    "Record on a local disk with -o, and copy the folder afterwards.",
                    "%s is on a network file system, whose delays would be the program's", path);
    else
        sb_diagnose(checkup, SB_HEALTH_OK, "output", NULL, "%s is writable", path);
}

char *sb_check_output(struct sb_checkup *checkup, const char *path)
{
    /* A folder that is not there yet would be made inside the nearest one that is. */
    char *nearest = sb_absolute_path(path);
    for (char *slash; access(nearest, F_OK) < 0 && (slash = strrchr(nearest + 1, '/'));)
        *slash = '\0';
    char *trial = sb_format("%s/.stallblame-doctor-XXXXXX", access(nearest, F_OK) ? "" : nearest);
    if (mkdtemp(trial)) {
        judge_output(checkup, nearest);
    } else {
        sb_diagnose(checkup, SB_HEALTH_FAILURE, "output",
                    "Name a writable folder with -o or STALLBLAME_OUTPUT.",
                    "cannot write in %s: %s", nearest, strerror(errno));
        free(trial);
        trial = NULL;
    }
    free(nearest);
    return trial;
}

static bool is_same_file(const char *a, const char *b)
{
    char *first = sb_absolute_path(a);
    char *second = sb_absolute_path(b ? b : "");
    bool same = strcmp(first, second) == 0;
    free(first);
    free(second);
    return same;
}

/* The first function that the shim stands in for and the library defines too, or NULL. */
static const char *contested_function(void *library, const struct link_map *map)
{
    static const char *const names[] = {"cuGetProcAddress_v2", "cuGetProcAddress", "cuLaunchKernel",
                                        "cuInit", "dlsym"};
    for (size_t i = 0; i < SB_LENGTH(names); i++) {
        Dl_info owner;
        void *address = dlsym(library, names[i]);
        if (address && dladdr(address, &owner) && strcmp(owner.dli_fname, map->l_name) == 0)
            return names[i];
    }
    return NULL;
}

/* This process has the user's preloads too, so the loader has already looked for each. */
static void check_preload(struct sb_checkup *checkup, const char *name, const char *shim)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map = NULL;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) < 0) {
        sb_diagnose(checkup, SB_HEALTH_WARNING, "preloads", "Take it out of LD_PRELOAD.",
                    "%s cannot be loaded", name);
        return;
    }
    const char *function = contested_function(library, map);
    if (function && !is_same_file(map->l_name, shim))
        sb_diagnose(checkup, SB_HEALTH_WARNING, "preloads",
                    "Take it out of LD_PRELOAD if calls are missing from the report.",
                    "%s also defines %s, and comes first", name, function);
    dlclose(library);
}

void sb_check_environment(struct sb_checkup *checkup, const char *shim)
{
    static const struct {
        const char *name;
        const char *effect;
    } rivals[] = {
        {"NVTX_INJECTION64_PATH", "so NVTX ranges will be missing"},
        {"CUDA_INJECTION64_PATH", "a tool that may take CUPTI and change the timing"},
        {"LD_AUDIT", "which can bind calls past the preload"},
    };
    unsigned warnings = checkup->warnings;
    const char *preloads = getenv("LD_PRELOAD");
    char *names = sb_duplicate(preloads ? preloads : "");
    for (char *rest = names, *name; (name = strsep(&rest, " :"));)
        if (*name)
            check_preload(checkup, name, shim);
    free(names);
    for (size_t i = 0; i < SB_LENGTH(rivals); i++) {
        const char *value = getenv(rivals[i].name);
        if (value && *value && !is_same_file(value, shim))
            sb_diagnose(checkup, SB_HEALTH_WARNING, "preloads",
                        "Unset it, or run outside the tool that set it.", "%s names %s, %s",
                        rivals[i].name, value, rivals[i].effect);
    }
    if (checkup->warnings == warnings)
        sb_diagnose(checkup, SB_HEALTH_OK, "preloads", NULL, "nothing clashes");
}
