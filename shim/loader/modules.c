#include "loader/modules.h"

#include "core/log.h"
#include "loader/module_list.h"
#include "loader/symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct module {
    uintptr_t start;
    uintptr_t end;
    uintptr_t bias;
    uint32_t id;
    struct module *next;
};

struct search {
    uintptr_t address;
    struct module found;
    const char *name;
    struct sb_module_record record;
};

static pthread_mutex_t lock = SB_LOCK_INITIALIZER;
static struct module *modules;
static _Atomic uint64_t generation;

static size_t aligned(size_t bytes, size_t alignment)
{
    return (bytes + alignment - 1) & ~(alignment - 1);
}

static void read_build_id(const uint8_t *notes, size_t bytes, size_t alignment,
                          struct sb_module_record *record)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= bytes;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        size_t description = aligned(at + sizeof *note + note->n_namesz, alignment);
        at = aligned(description + note->n_descsz, alignment);
        if (at <= bytes && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            memcmp(note + 1, "GNU", sizeof "GNU") == 0 && note->n_descsz <= SB_MAX_BUILD_ID_BYTES) {
            memcpy(record->build_id, notes + description, note->n_descsz);
            record->build_id_bytes = note->n_descsz;
        }
    }
}

static int visit(struct dl_phdr_info *info, size_t info_bytes, void *data)
{
    (void)info_bytes;
    struct search *search = data;
    struct module module = {.start = UINTPTR_MAX, .bias = info->dlpi_addr};
    const ElfW(Phdr) *end = info->dlpi_phdr + info->dlpi_phnum;
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < end; header++) {
        uintptr_t start = module.bias + header->p_vaddr;
        if (header->p_type == PT_LOAD && start < module.start)
            module.start = start;
        if (header->p_type == PT_LOAD && start + header->p_memsz > module.end)
            module.end = start + header->p_memsz;
    }
    if (search->address < module.start || search->address >= module.end)
        return 0;
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < end; header++)
        if (header->p_type == PT_NOTE)
            read_build_id((const uint8_t *)(module.bias + header->p_vaddr), header->p_memsz,
                          header->p_align == 8 ? 8 : 4, &search->record);
    search->found = module;
    search->name = info->dlpi_name;
    return 1;
}

/* The loader has no name for the executable, and keeps a library's as it was given, which may be
 * relative to a folder that the program has left. The kernel's list of mappings has
 * neither fault. */
static uint32_t path_string(const struct search *search)
{
    if (search->name && search->name[0] == '/')
        return sb_log_string(search->name);
    uint32_t id = 0;
    /* "c" keeps a thread from being cancelled here, inside a call that is no cancellation point. */
    FILE *mappings = fopen("/proc/self/maps", "rce");
    char *line = NULL;
    size_t capacity = 0;
    while (!id && mappings && getline(&line, &capacity, mappings) > 0) {
        char *rest = NULL;
        uintptr_t start = strtoull(line, &rest, 16);
        uintptr_t end = strtoull(rest + 1, NULL, 16);
        const char *path = strchr(line, '/');
        if (start <= search->address && search->address < end && path)
            id = sb_log_string_bytes(path, strcspn(path, "\n"));
    }
    free(line);
    if (mappings)
        fclose(mappings);
    return id ? id : sb_log_string(search->name && search->name[0] ? search->name : "[program]");
}

static bool find_known(uintptr_t address, struct module *out)
{
    pthread_mutex_lock(&lock);
    struct module *module = modules;
    while (module && (address < module->start || address >= module->end))
        module = module->next;
    if (module)
        *out = *module;
    pthread_mutex_unlock(&lock);
    return module;
}

/* Threads that race define a module twice, which does no harm. */
static bool add(uintptr_t address, struct module *out)
{
    struct search search = {.address = address};
    struct module *module = sb_visit_modules(visit, &search) ? malloc(sizeof *module) : NULL;
    if (!module)
        return false;
    search.record.path_string = path_string(&search);
    *module = search.found;
    module->id = sb_log_define(SB_RECORD_MODULE, &search.record, sizeof search.record, NULL, 0);
    *out = *module;
    pthread_mutex_lock(&lock);
    module->next = modules;
    modules = module;
    pthread_mutex_unlock(&lock);
    return true;
}

struct sb_native_frame sb_module_frame(uintptr_t address)
{
    struct module module = {0};
    /* A return address can lie just past its module's last instruction. */
    if (!find_known(address - 1, &module) && !add(address - 1, &module))
        return (struct sb_native_frame){.address = address};
    return (struct sb_native_frame){.address = address - module.bias, .module = module.id};
}

uint64_t sb_modules_generation(void)
{
    return sb_load_relaxed(&generation);
}

const char *sb_own_module_path(void)
{
    struct search search = {.address = (uintptr_t)sb_own_module_path};
    sb_visit_modules(visit, &search);
    return search.name;
}

/* The loader's lock is never taken inside ours, so the list is taken out while it is checked. A
 * stack that is new meanwhile only defines its modules again. */
static void forget_unloaded(void)
{
    pthread_mutex_lock(&lock);
    struct module *module = modules;
    modules = NULL;
    pthread_mutex_unlock(&lock);
    while (module) {
        struct module *next = module->next;
        struct search search = {.address = module->start};
        if (sb_visit_modules(visit, &search) && search.found.end == module->end) {
            pthread_mutex_lock(&lock);
            module->next = modules;
            modules = module;
            pthread_mutex_unlock(&lock);
        } else {
            generation++;
            free(module);
        }
        module = next;
    }
}

SB_EXPORT int dlclose(void *handle)
{
    static int (*_Atomic next)(void *);
    if (!next)
        next = (int (*)(void *))sb_next_dlsym(RTLD_NEXT, "dlclose");
    int result = next ? next(handle) : -1;
    if (result == 0 && sb_load_relaxed(&sb_log_is_open))
        forget_unloaded();
    return result;
}
