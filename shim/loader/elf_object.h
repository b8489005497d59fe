/* Reads and edits the dynamic symbols and the bindings of a loaded program or library. Nothing here
 * allocates or calls the loader, so it serves before any constructor and leaves dlerror alone. */
#pragma once

#include "core/base.h"

#include <link.h>

/* Valid for as long as the call of dl_iterate_phdr that gave `info` lasts. */
struct sb_elf_object {
    const struct dl_phdr_info *info;
    const char *soname; /* or "" */
    const char *strings;
    Elf64_Sym *symbols;
    const uint32_t *gnu_hash;
    const uint32_t *sysv_hash;
    struct {
        const Elf64_Rela *first;
        size_t count;
    } relocations[2]; /* of data, and of calls */
};

/* Returns false if the object has no dynamic symbols. */
bool sb_elf_object_read(const struct dl_phdr_info *info, struct sb_elf_object *object);

bool sb_elf_object_holds(const struct dl_phdr_info *info, const void *address);
size_t sb_elf_object_symbol_count(const struct sb_elf_object *object);

/* Returns the symbol of this name, which need not be defined, or NULL. */
Elf64_Sym *sb_elf_object_find(const struct sb_elf_object *object, const char *name);

/* Returns NULL unless the symbol is a function of the object's own. `symbol` may be NULL. */
void *sb_elf_object_function(const struct sb_elf_object *object, const Elf64_Sym *symbol);

/* Lets these bytes, which lie in one segment, be written, and then protects them as the loader did.
 * The first returns false if the system refuses. */
bool sb_elf_object_unprotect(const struct sb_elf_object *object, void *start, size_t bytes);
void sb_elf_object_protect(const struct sb_elf_object *object, void *start, size_t bytes);

/* The loader gives out `stand_in` for the symbol from now on, unless that is NULL. The symbol must
 * have been unprotected. */
void sb_elf_object_point_at(const struct sb_elf_object *object, Elf64_Sym *symbol, void *stand_in);

/* Returns what is to be called in place of `function`, or NULL. */
typedef void *sb_replacer(const char *name, void *function);

/* Offers each reference that the loader has bound, to a name with this prefix, for replacement. */
void sb_elf_object_rebind(const struct sb_elf_object *object, const char *prefix,
                          sb_replacer *replacement);
