#include "symbols/store.h"

#include "support/files/path_text.h"
#include "symbols/names/demangle.h"

#include <stdlib.h>
#include <sys/stat.h>

struct sb_site_entry {
    struct sb_site site;
    UT_hash_handle hh;
};

struct sb_demangled {
    const char *mangled;
    const char *demangled;
    UT_hash_handle hh;
};

#define FREE_TABLE(table)                                                                          \
    do {                                                                                           \
        __typeof__(table) entry = (table);                                                         \
        HASH_CLEAR(hh, table);                                                                     \
        for (void *next; entry; entry = next) {                                                    \
            next = entry->hh.next;                                                                 \
            free(entry);                                                                           \
        }                                                                                          \
    } while (0)

struct sb_symbols *sb_symbols_open(const struct sb_symbol_options *options)
{
    struct sb_symbols *symbols = sb_allocate(sizeof *symbols);
    sb_ownership_init(&symbols->ownership, options);
    return symbols;
}

void sb_symbols_close(struct sb_symbols *symbols)
{
    if (!symbols)
        return;
    sb_modules_close(&symbols->modules);
    FREE_TABLE(symbols->sites);
    FREE_TABLE(symbols->python_files);
    FREE_TABLE(symbols->demangled);
    free(symbols->versions.uses.items);
    sb_index_clear(&symbols->versions.index);
    free(symbols->notes.items);
    sb_ownership_clear(&symbols->ownership);
    sb_string_pool_clear(&symbols->strings);
    free(symbols);
}

const struct sb_site *sb_store_site(struct sb_symbols *symbols, struct sb_site site)
{
    /* The key ends before the struct's padding, whose bytes are unspecified. */
    const size_t key_bytes = offsetof(struct sb_site, approximate) + sizeof site.approximate;
    struct sb_site_entry *entry = NULL;
    HASH_FIND(hh, symbols->sites, &site, key_bytes, entry);
    if (!entry) {
        entry = sb_allocate(sizeof *entry);
        entry->site = site;
        HASH_ADD(hh, symbols->sites, site, key_bytes, entry);
    }
    return &entry->site;
}

const struct sb_site *sb_symbols_site(struct sb_symbols *symbols, struct sb_site site)
{
    site.file = sb_intern(&symbols->strings, site.file);
    site.function = sb_intern(&symbols->strings, site.function);
    site.module = sb_intern(&symbols->strings, site.module);
    return sb_store_site(symbols, site);
}

const struct sb_python_file *sb_store_python_file(struct sb_symbols *symbols, const char *path)
{
    struct sb_python_file *file = NULL;
    HASH_FIND_STR(symbols->python_files, path, file);
    if (file)
        return file;
    file = sb_allocate(sizeof *file);
    file->path = sb_intern(&symbols->strings, path);
    file->normal_path =
        *path == '/' ? sb_intern_and_free(&symbols->strings, sb_path_join(NULL, path)) : file->path;
    enum sb_choice choice = sb_ownership_choice(&symbols->ownership, path);
    file->own =
        choice ? choice == SB_CHOICE_OWN : *path && !sb_is_python_library(file->normal_path);
    HASH_ADD_KEYPTR(hh, symbols->python_files, file->path, strlen(file->path), file);
    return file;
}

struct sb_source_use *sb_store_source_use(struct sb_versions *versions, const char *file,
                                          const char *name)
{
    struct sb_source_use *use =
        SB_ITEM_FOR(&versions->index, SB_KEY(SB_WORD(file), SB_WORD(name)), versions->uses);
    use->digest.file = file;
    use->name = name;
    return use;
}

const char *sb_symbols_demangle(struct sb_symbols *symbols, const char *name)
{
    if (!name)
        return NULL;
    struct sb_demangled *entry = NULL;
    HASH_FIND_STR(symbols->demangled, name, entry);
    if (!entry) {
        entry = sb_allocate(sizeof *entry);
        entry->mangled = sb_intern(&symbols->strings, name);
        entry->demangled = sb_intern_and_free(&symbols->strings, sb_demangle(name));
        HASH_ADD_KEYPTR(hh, symbols->demangled, entry->mangled, strlen(name), entry);
    }
    return entry->demangled;
}

size_t sb_symbols_own_frames(struct sb_symbols *symbols, const struct sb_definitions *definitions,
                             uint32_t stack, struct sb_frame **frames)
{
    size_t depth = sb_symbols_frames(symbols, definitions, stack, frames);
    size_t count = 0;
    for (size_t i = 0; i < depth; i++)
        if ((*frames)[i].own)
            (*frames)[count++] = (*frames)[i];
    return count;
}

static void note(struct sb_symbols *symbols, struct sb_module *module, const char *format)
{
    module->noted = true;
    *SB_APPEND(symbols->notes) = sb_intern_format(&symbols->strings, format, module->key.path);
}

void sb_store_note_no_lines(struct sb_symbols *symbols, struct sb_module *module,
                            const struct sb_location *location)
{
    /* The entry point comes from the C library, and is the site of what the runtime does at exit.
     */
    if (module->noted || (location && location->symbol && strcmp(location->symbol, "_start") == 0))
        return;
    /* Where the answer was saved, it is chance whether the module has been opened. */
    bool was_needed =
        !location || !(module->kind == SB_MODULE_OWN ? location->detailed : location->located);
    if (was_needed && module->state == SB_MODULE_REBUILT)
        note(symbols, module,
             "%s was rebuilt after the recording (its build id differs), so its names and lines "
             "are left out. Record again, or put the old file back.");
    else if (was_needed && module->state == SB_MODULE_MISSING)
        note(symbols, module,
             "%s is missing or unreadable, so its names and lines are left out. Make the report "
             "where the program ran.");
    else if (module->kind == SB_MODULE_OWN)
        note(symbols, module,
             "%s has no debug lines for some calls. Compile it with -g (nvcc's -lineinfo covers "
             "device code only), and do not strip it.");
}

void sb_store_note_if_changed(struct sb_symbols *symbols, struct sb_module *module,
                              uint64_t start_unix_ns)
{
    struct stat status;
    if (module->noted || module->key.build_id_bytes || !module->binary || !start_unix_ns ||
        stat(module->key.path, &status) != 0)
        return;
    if ((uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec >
        start_unix_ns)
        note(symbols, module,
             "%s has no build id and was written after the program started, so its lines may be "
             "wrong. Link it with -Wl,--build-id.");
}

size_t sb_symbols_notes(const struct sb_symbols *symbols, const char *const **notes)
{
    *notes = symbols->notes.items;
    return symbols->notes.count;
}
