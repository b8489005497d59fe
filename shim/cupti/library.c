#include "cupti/library.h"

#include "loader/module_list.h"
#include "loader/symbols.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* CUPTI 12 numbers its interface from 18 up; 13 gives 13xxxx. */
#define FIRST_VERSION_OF_12 18U
#define FIRST_VERSION_OF_14 140000U

struct sb_cupti sb_cupti;

static const char *const sonames[] = {"libcupti.so.13", "libcupti.so.12"};

static void *try_open(const char *path, int flags)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | flags);
    if (!library)
        dlerror();
    return library;
}

/* An empty folder leaves the search to the loader. */
static void *open_in(const char *folder, const char *subfolder, int flags)
{
    void *library = NULL;
    for (size_t i = 0; folder && !library && i < SB_LENGTH(sonames); i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s%s%s", folder, subfolder, sonames[i]) < PATH_MAX)
            library = try_open(path, flags);
    }
    return library;
}

static int find_runtime_folder(struct dl_phdr_info *info, size_t info_bytes, void *folder)
{
    (void)info_bytes;
    const char *name = info->dlpi_name ? strstr(info->dlpi_name, "/libcudart") : NULL;
    if (name)
        snprintf(folder, PATH_MAX, "%.*s", (int)(name - info->dlpi_name), info->dlpi_name);
    return name != NULL;
}

/* The program may load a CUPTI later, and would get ours for its own if their names were the same.
 * So its own comes first: one that is loaded, then the one that came with its runtime. */
static void *search(void)
{
    char runtime_folder[PATH_MAX];
    void *library = open_in("", "", RTLD_NOLOAD);
    if (!library && sb_visit_modules(find_runtime_folder, runtime_folder)) {
        library = open_in(runtime_folder, "/", 0);
        if (!library)
            library = open_in(runtime_folder, "/../../cuda_cupti/lib/", 0);
    }
    if (!library)
        library = open_in("", "", 0);
    const char *toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    for (size_t i = 0; !library && i < SB_LENGTH(toolkits); i++) {
        library = open_in(toolkits[i], "/extras/CUPTI/lib64/", 0);
        if (!library)
            library = open_in(toolkits[i], "/lib64/", 0);
    }
    return library;
}

const char *sb_cupti_load(uint32_t *version)
{
    const char *path = getenv("STALLBLAME_CUPTI_LIBRARY");
    bool is_named = path && *path;
    void *library = is_named ? try_open(path, 0) : search();
    if (!library)
        return is_named
                   ? "the library in STALLBLAME_CUPTI_LIBRARY does not load"
                   : "libcupti.so.12 or .13 was not found; STALLBLAME_CUPTI_LIBRARY can name it";
#define SB_FIND_CUPTI_CALL(field, symbol, ...)                                                     \
    sb_cupti.field = (int (*)(__VA_ARGS__))sb_find_symbol(library, symbol);                        \
    if (!sb_cupti.field)                                                                           \
        return "the library lacks " symbol;
    SB_CUPTI_CALLS(SB_FIND_CUPTI_CALL)
    if (sb_cupti.version(version) != SB_CUPTI_SUCCESS || *version < FIRST_VERSION_OF_12 ||
        *version >= FIRST_VERSION_OF_14)
        return "its version is neither 12 nor 13";
    return NULL;
}
