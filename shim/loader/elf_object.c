#include "loader/elf_object.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#if defined(__x86_64__)
#define HOLDS_ADDRESS(type)                                                                        \
    ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#else
#define HOLDS_ADDRESS(type)                                                                        \
    ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT || (type) == R_AARCH64_ABS64)
#endif

struct gnu_hash {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
    uint64_t filter[]; /* followed by the buckets, and a word for each symbol from the first */
};

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *info, uint32_t type,
                                      const void *address)
{
    for (const Elf64_Phdr *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++)
        if (each->p_type == type &&
            (!address || (uintptr_t)address - info->dlpi_addr - each->p_vaddr < each->p_memsz))
            return each;
    return NULL;
}

bool sb_elf_object_holds(const struct dl_phdr_info *info, const void *address)
{
    return address && find_segment(info, PT_LOAD, address);
}

/* glibc has added the bias, unless the dynamic section is read-only, as the vDSO's is. */
static void *address_in(const struct dl_phdr_info *info, const Elf64_Dyn *entry)
{
    void *address = (void *)entry->d_un.d_ptr;
    return sb_elf_object_holds(info, address) ? address
                                              : (void *)(entry->d_un.d_ptr + info->dlpi_addr);
}

bool sb_elf_object_read(const struct dl_phdr_info *info, struct sb_elf_object *object)
{
    *object = (struct sb_elf_object){.info = info};
    const Elf64_Phdr *dynamic = find_segment(info, PT_DYNAMIC, NULL);
    if (!dynamic || !dynamic->p_filesz)
        return false;
    size_t soname_offset = 0;
    for (const Elf64_Dyn *entry = (void *)(info->dlpi_addr + dynamic->p_vaddr); entry->d_tag;
         entry++)
        if (entry->d_tag == DT_SONAME)
            soname_offset = entry->d_un.d_val;
        else if (entry->d_tag == DT_STRTAB)
            object->strings = address_in(info, entry);
        else if (entry->d_tag == DT_SYMTAB)
            object->symbols = address_in(info, entry);
        else if (entry->d_tag == DT_GNU_HASH)
            object->gnu_hash = address_in(info, entry);
        else if (entry->d_tag == DT_HASH)
            object->sysv_hash = address_in(info, entry);
        else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
            object->relocations[entry->d_tag == DT_JMPREL].first = address_in(info, entry);
        else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
            object->relocations[entry->d_tag == DT_PLTRELSZ].count =
                entry->d_un.d_val / sizeof(Elf64_Rela);
    if (!object->strings || !object->symbols)
        return false;
    object->soname = object->strings + soname_offset;
    return true;
}

static const uint32_t *buckets_of(const struct gnu_hash *table)
{
    return (const uint32_t *)(table->filter + table->filter_words);
}

static bool ends_chain(const struct gnu_hash *table, uint32_t symbol)
{
    return buckets_of(table)[table->bucket_count + symbol - table->first_symbol] & 1;
}

size_t sb_elf_object_symbol_count(const struct sb_elf_object *object)
{
    const struct gnu_hash *table = (const void *)object->gnu_hash;
    if (!table)
        return object->sysv_hash ? object->sysv_hash[1] : 0;
    uint32_t last = 0;
    for (uint32_t i = 0; i < table->bucket_count; i++)
        if (buckets_of(table)[i] > last)
            last = buckets_of(table)[i];
    while (last && !ends_chain(table, last))
        last++;
    return last + 1;
}

static bool is_named(const struct sb_elf_object *object, size_t symbol, const char *name)
{
    return strcmp(object->strings + object->symbols[symbol].st_name, name) == 0;
}

/* The few objects that have only the older hash table are searched from end to end. */
Elf64_Sym *sb_elf_object_find(const struct sb_elf_object *object, const char *name)
{
    const struct gnu_hash *table = (const void *)object->gnu_hash;
    if (!table || !table->bucket_count) {
        for (size_t i = sb_elf_object_symbol_count(object); i--;)
            if (is_named(object, i, name))
                return &object->symbols[i];
        return NULL;
    }
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t i = buckets_of(table)[hash % table->bucket_count]; i;
         i = ends_chain(table, i) ? 0 : i + 1)
        if (is_named(object, i, name))
            return &object->symbols[i];
    return NULL;
}

void *sb_elf_object_function(const struct sb_elf_object *object, const Elf64_Sym *symbol)
{
    if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
        return NULL;
    void *function = (void *)(object->info->dlpi_addr + symbol->st_value);
    return sb_elf_object_holds(object->info, function) ? function : NULL;
}

static uintptr_t page_of(uintptr_t address)
{
    return address & ~(getauxval(AT_PAGESZ) - 1);
}

/* The loader protects only the whole pages of what is read-only after relocation. */
static int protection_at(const struct dl_phdr_info *info, const void *address)
{
    const Elf64_Phdr *relro = find_segment(info, PT_GNU_RELRO, address);
    if (relro && (uintptr_t)address < page_of(info->dlpi_addr + relro->p_vaddr + relro->p_memsz))
        return PROT_READ;
    const Elf64_Phdr *segment = find_segment(info, PT_LOAD, address);
    uint32_t flags = segment ? segment->p_flags : 0;
    return PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
}

static bool protect(const struct sb_elf_object *object, void *start, size_t bytes, int added)
{
    int protection = protection_at(object->info, start);
    uintptr_t page = page_of((uintptr_t)start);
    return protection & PROT_WRITE ||
           mprotect((void *)page, (uintptr_t)start + bytes - page, protection | added) == 0;
}

bool sb_elf_object_unprotect(const struct sb_elf_object *object, void *start, size_t bytes)
{
    return protect(object, start, bytes, PROT_WRITE);
}

void sb_elf_object_protect(const struct sb_elf_object *object, void *start, size_t bytes)
{
    protect(object, start, bytes, 0);
}

void sb_elf_object_point_at(const struct sb_elf_object *object, Elf64_Sym *symbol, void *stand_in)
{
    if (stand_in)
        __atomic_store_n(&symbol->st_value, (uintptr_t)stand_in - object->info->dlpi_addr,
                         __ATOMIC_RELEASE);
}

static void rebind(const struct sb_elf_object *object, const Elf64_Rela *relocation,
                   const char *prefix, sb_replacer *replacement)
{
    if (!HOLDS_ADDRESS(ELF64_R_TYPE(relocation->r_info)))
        return;
    const char *name = object->strings + object->symbols[ELF64_R_SYM(relocation->r_info)].st_name;
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return;
    /* A pointer in a packed struct need not be aligned. */
    void *slot = (void *)(object->info->dlpi_addr + relocation->r_offset);
    void *function = NULL;
    memcpy(&function, slot, sizeof function);
    function = function ? replacement(name, function) : NULL;
    if (function && sb_elf_object_unprotect(object, slot, sizeof function)) {
        memcpy(slot, &function, sizeof function);
        sb_elf_object_protect(object, slot, sizeof function);
    }
}

void sb_elf_object_rebind(const struct sb_elf_object *object, const char *prefix,
                          sb_replacer *replacement)
{
    for (size_t table = 0; table < SB_LENGTH(object->relocations); table++)
        for (size_t i = 0; i < object->relocations[table].count; i++)
            rebind(object, &object->relocations[table].first[i], prefix, replacement);
}
