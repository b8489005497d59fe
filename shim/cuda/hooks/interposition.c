#include "cuda/hooks/interposition.h"

#include "autograd/hooks.h"
#include "core/collector.h"
#include "cuda/hooks/forwarders.h"
#include "cuda/hooks/hooks.h"
#include "cuda/hooks/unknown_calls.h"
#include "driver/driver.h"
#include "loader/elf_object.h"
#include "loader/module_list.h"
#include "loader/symbols.h"
#include "nccl/wrappers.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <string.h>

#define DRIVER_FILE "libcuda.so"

/* These change only inside dl_iterate_phdr, which lets one thread in at a time. */
static _Atomic unsigned long long loads_seen;
static const void *_Atomic driver_headers;

static atomic_bool sees_loads;

struct scan {
    size_t unchanged; /* of the objects still to come; the loader lists new ones last */
    bool has_driver;
    bool has_interposed;
    bool has_pytorch;
    bool has_nccl;
};

static void *stand_in_for_call(const char *name, void *function)
{
    enum sb_variant variant = 0;
    struct sb_hook *hook = sb_hook_exported_as(name, &variant);
    if (!hook)
        return sb_watch_if_unknown(name, function);
    hook->exported_targets[variant] = function;
    return hook->exported_wrappers[variant];
}

static void interpose_driver(const struct sb_elf_object *driver)
{
    size_t count = sb_elf_object_symbol_count(driver);
    if (!sb_elf_object_unprotect(driver, driver->symbols, count * sizeof *driver->symbols)) {
        sb_note_unknown_call(DRIVER_FILE);
        return;
    }
    for (Elf64_Sym *symbol = driver->symbols; symbol < driver->symbols + count; symbol++) {
        const char *name = driver->strings + symbol->st_name;
        void *function = sb_elf_object_function(driver, symbol);
        if (function && sb_is_driver_name(name))
            sb_elf_object_point_at(driver, symbol, stand_in_for_call(name, function));
    }
    sb_elf_object_protect(driver, driver->symbols, count * sizeof *driver->symbols);
}

/* They may be linked into any library, as CUPTI's are. */
static bool interpose_contested(const struct sb_elf_object *object,
                                const struct sb_collector *collector)
{
    bool has_interposed = false;
    for (const char *const *name = collector->contested_functions; name && *name; name++) {
        Elf64_Sym *symbol = sb_elf_object_find(object, *name);
        void *function = sb_elf_object_function(object, symbol);
        if (function && sb_elf_object_unprotect(object, symbol, sizeof *symbol)) {
            sb_elf_object_point_at(object, symbol,
                                   sb_forwarder_make(*name, function, collector->release));
            sb_elf_object_protect(object, symbol, sizeof *symbol);
            has_interposed = true;
        }
    }
    return has_interposed;
}

static bool names_driver(const char *path)
{
    return strncmp(basename(path), DRIVER_FILE, strlen(DRIVER_FILE)) == 0;
}

/* Of two drivers, the first is the one that its name finds. WSL's loads a second behind itself. */
static int examine(struct dl_phdr_info *info, size_t info_bytes, void *data)
{
    (void)info_bytes;
    struct scan *scan = data;
    struct sb_elf_object object;
    if (scan->unchanged) {
        scan->unchanged--;
        scan->has_driver |= info->dlpi_phdr == driver_headers;
    } else if (sb_elf_object_read(info, &object)) {
        const char *path = info->dlpi_name ? info->dlpi_name : "";
        if (!scan->has_driver && (names_driver(object.soname) || names_driver(path))) {
            sb_driver_was_loaded(path);
            driver_headers = info->dlpi_phdr;
            interpose_driver(&object);
            scan->has_driver = scan->has_interposed = true;
        }
        for (const struct sb_collector *const *each = sb_collectors; *each; each++)
            scan->has_interposed |= interpose_contested(&object, *each);
        if (sb_autograd_interpose(&object))
            scan->has_pytorch = scan->has_interposed = true;
        if (sb_nccl_interpose(&object))
            scan->has_nccl = scan->has_interposed = true;
    }
    return 0;
}

static int count_object(struct dl_phdr_info *info, size_t info_bytes, void *count)
{
    (void)info;
    (void)info_bytes;
    ++*(size_t *)count;
    return 0;
}

/* A shim that only NVTX has opened comes after libc, and must leave the program alone. */
static int is_preloaded(struct dl_phdr_info *info, size_t info_bytes, void *unused)
{
    (void)info_bytes;
    (void)unused;
    if (info->dlpi_name && strcmp(basename(info->dlpi_name), LIBC_SO) == 0)
        return -1;
    return sb_elf_object_holds(info, sb_collectors);
}

/* As a callback, so that the list of objects stays the same throughout. */
static int scan_new_objects(struct dl_phdr_info *info, size_t info_bytes, void *data)
{
    (void)info_bytes;
    struct scan *scan = data;
    size_t loads = info->dlpi_adds - atomic_exchange(&loads_seen, info->dlpi_adds);
    size_t count = 0;
    if (loads && dl_iterate_phdr(is_preloaded, NULL) > 0) {
        dl_iterate_phdr(count_object, &count);
        scan->unchanged = count > loads ? count - loads : 0;
        dl_iterate_phdr(examine, scan);
    }
    return 1;
}

static void *stand_in_for(const char *name, void *function)
{
    enum sb_variant variant = 0;
    struct sb_hook *hook = sb_hook_exported_as(name, &variant);
    if (!hook)
        return sb_forwarder_find(name, function);
    return function == hook->exported_targets[variant] ? hook->exported_wrappers[variant] : NULL;
}

static int rebind(struct dl_phdr_info *info, size_t info_bytes, void *data)
{
    (void)info_bytes;
    const struct scan *scan = data;
    struct sb_elf_object object;
    if (!sb_elf_object_read(info, &object))
        return 0;
    sb_elf_object_rebind(&object, "cu", stand_in_for);
    if (scan->has_pytorch)
        sb_autograd_rebind(&object);
    if (scan->has_nccl)
        sb_nccl_rebind(&object);
    return 0;
}

static void *original_of(const char *name, void *wrapper)
{
    enum sb_variant variant = 0;
    struct sb_hook *hook = sb_hook_exported_as(name, &variant);
    return hook ? hook->exported_targets[variant] : sb_forwarder_target(wrapper);
}

void sb_interpose_new_libraries(void)
{
    int saved_errno = errno;
    sb_set_unwrapper(original_of);
    struct scan scan = {0};
    sb_visit_modules(scan_new_objects, &scan);
    if (scan.has_interposed) {
        /* What was loaded along with the library is bound already. dladdr waits for any dlopen on
         * another thread, whose pages must not be protected while it still writes to them. */
        Dl_info unused;
        dladdr(sb_collectors, &unused);
        sb_visit_modules(rebind, &scan);
    }
    errno = saved_errno;
}

bool sb_library_loads_are_seen(void)
{
    return sees_loads;
}

/* Every library calls gprof's start-up hook, if there is one, between its relocation and its first
 * constructor. Standing in front of dlopen would come too late, and spoil the caller's RUNPATH. */
SB_EXPORT void on_library_start(void) __asm__("__gmon_start__");

SB_BEFORE_SANITIZERS void on_library_start(void)
{
    sb_start_sanitizer();
    if (sb_is_own_address(__builtin_return_address(0)))
        return;
    sees_loads = true;
    sb_interpose_new_libraries();
}

__attribute__((constructor)) static void interpose_at_load(void)
{
    sb_interpose_new_libraries();
}
