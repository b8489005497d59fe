#include "symbols/elf/symbol_index.h"

#include "support/memory.h"
#include "support/text.h"
#include "symbols/elf/elf_file.h"

#include <stdlib.h>

#define STUB_PREFIX "__device_stub__Z"

/* Names stay offsets, so that a string table of 100 MB is not paged in. */
struct entry {
    uint64_t start;
    uint32_t bytes;
    uint32_t name;
    uint32_t unit;
    bool local;
};

struct named {
    const char *name;
    union {
        uint64_t start;
        size_t kernel_bytes; /* how much of a stub's name is its kernel's */
    };
};

typedef SB_LIST(struct named) named_list;

struct sb_symbol_index {
    Elf_Data *table;
    const char *strings;
    size_t string_bytes;
    SB_LIST(struct entry) by_address;
    bool names_sorted;
    named_list by_name;
    named_list stubs; /* each from just after STUB_PREFIX */
};

/* Of several names for one address, an exported one comes last, where the lookup lands. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->local != b->local)
        return a->local ? -1 : 1;
    return (a->name < b->name) - (a->name > b->name);
}

static bool find_tables(struct sb_symbol_index *index, Elf *elf)
{
    Elf_Scn *section = sb_elf_section(elf, ".symtab");
    if (!section)
        section = sb_elf_section(elf, ".dynsym");
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return false;
    Elf_Data *strings = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
    if (!strings || !strings->d_buf || !strings->d_size ||
        ((const char *)strings->d_buf)[strings->d_size - 1] != '\0')
        return false;
    index->strings = strings->d_buf;
    index->string_bytes = strings->d_size;
    index->table = elf_getdata(section, NULL);
    return true;
}

struct sb_symbol_index *sb_symbol_index_open(Elf *elf)
{
    struct sb_symbol_index *index = sb_allocate(sizeof *index);
    if (!find_tables(index, elf))
        return index;
    uint32_t unit = 0;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(index->table, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        bool local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
        if (symbol.st_name >= index->string_bytes)
            continue;
        if (type == STT_FILE)
            unit = symbol.st_name;
        else if (type == STT_FUNC && symbol.st_shndx != SHN_UNDEF && symbol.st_size)
            *SB_APPEND(index->by_address) = (struct entry){
                symbol.st_value, (uint32_t)symbol.st_size, symbol.st_name, local ? unit : 0, local};
    }
    SB_SORT(index->by_address, compare_entries);
    return index;
}

void sb_symbol_index_close(struct sb_symbol_index *index)
{
    if (!index)
        return;
    free(index->by_address.items);
    free(index->by_name.items);
    free(index->stubs.items);
    free(index);
}

struct sb_symbol sb_symbol_at(const struct sb_symbol_index *index, uint64_t address)
{
    size_t low = 0;
    for (size_t high = index->by_address.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (index->by_address.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct entry *entry = low ? &index->by_address.items[low - 1] : NULL;
    if (!entry || address - entry->start >= entry->bytes)
        return (struct sb_symbol){0};
    return (struct sb_symbol){index->strings + entry->name,
                              entry->unit ? index->strings + entry->unit : NULL, entry->start};
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct named *)left)->name, ((const struct named *)right)->name);
}

/* A stub that was inlined everywhere still shows in the names of its static variables. */
static void sort_names(struct sb_symbol_index *index)
{
    if (index->names_sorted)
        return;
    index->names_sorted = true;
    SB_EACH (entry, index->by_address)
        *SB_APPEND(index->by_name) =
            (struct named){.name = index->strings + entry->name, .start = entry->start};
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(index->table, i, &symbol); i++) {
        const char *name =
            symbol.st_name < index->string_bytes ? index->strings + symbol.st_name : "";
        const char *stub = strstr(name, STUB_PREFIX);
        if (stub)
            *SB_APPEND(index->stubs) =
                (struct named){.name = stub + strlen(STUB_PREFIX),
                               .kernel_bytes = strtoul(name + strspn(name, "_ZL"), NULL, 10) -
                                               strlen(STUB_PREFIX)};
    }
    SB_SORT(index->by_name, compare_names);
    SB_SORT(index->stubs, compare_names);
}

static size_t first_not_before(const named_list *list, const char *name)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(list->items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t sb_symbol_named(struct sb_symbol_index *index, const char *name)
{
    sort_names(index);
    uint64_t start = 0;
    for (size_t i = first_not_before(&index->by_name, name); i < index->by_name.count; i++) {
        const char *suffix = sb_after(index->by_name.items[i].name, name);
        if (!suffix || (*suffix && *suffix != '.'))
            break;
        if (strstr(suffix, ".cold"))
            continue;
        if (start && start != index->by_name.items[i].start)
            return 0;
        start = index->by_name.items[i].start;
    }
    return start;
}

bool sb_symbol_has_stub(struct sb_symbol_index *index, const char *name)
{
    /* A stub's name holds its kernel's as if that were neither static nor extern "C". */
    sort_names(index);
    const char *encoding = sb_after(name, "_Z");
    char *wanted = encoding ? sb_duplicate(encoding + (*encoding == 'L'))
                            : sb_format("%zu%s", strlen(name), name);
    bool found = false;
    for (size_t i = first_not_before(&index->stubs, wanted); !found && i < index->stubs.count;
         i++) {
        if (!sb_starts_with(index->stubs.items[i].name, wanted))
            break;
        found = !encoding || index->stubs.items[i].kernel_bytes == strlen(wanted);
    }
    free(wanted);
    return found;
}
