#include "symbols/elf/debug_info.h"

#include "support/files/path_text.h"
#include "support/text.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/line_program.h"
#include "symbols/names/demangle.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

enum {
    MAX_DEPTH = 256
};

struct range;
typedef SB_LIST(struct range) range_list;

struct range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
    size_t unit; /* index into the units, in a unit's own ranges */
};

struct unit {
    Dwarf_Die die;
    bool indexed;
    range_list functions;
    uint64_t dropped_below; /* see sb_line_row; UINT64_MAX until it is known */
};

struct sb_debug_info {
    Dwarf *dwarf;
    struct sb_string_pool *strings;
    SB_LIST(struct unit) units;
    range_list unit_ranges; /* our own index, as clang writes no .debug_aranges */
};

/* Both give an entry whose addr is NULL when there is no more. */
static Dwarf_Die first_child(Dwarf_Die *parent)
{
    Dwarf_Die child;
    return dwarf_child(parent, &child) == 0 ? child : (Dwarf_Die){0};
}

static Dwarf_Die next_sibling(Dwarf_Die *die)
{
    Dwarf_Die sibling;
    return dwarf_siblingof(die, &sibling) == 0 ? sibling : (Dwarf_Die){0};
}

static void add_ranges(range_list *ranges, Dwarf_Die *die, size_t unit)
{
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    /* The linker leaves the ranges of code that it dropped at address 0 or 1. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end)
            *SB_APPEND(*ranges) = (struct range){start, end, *die, unit};
}

/* Every unit that had a copy of a template may claim it. The linker keeps the first unit's, so that
 * one sorts last, where the lookup lands. */
static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->unit < b->unit) - (a->unit > b->unit);
}

static struct range *find_range(const range_list *ranges, uint64_t address)
{
    size_t low = 0;
    for (size_t high = ranges->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < ranges->items[low - 1].end ? &ranges->items[low - 1] : NULL;
}

struct sb_debug_info *sb_debug_info_open(Elf *elf, struct sb_string_pool *strings)
{
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        return NULL;
    struct sb_debug_info *info = sb_allocate(sizeof *info);
    info->dwarf = dwarf;
    info->strings = strings;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        if (!die.addr)
            continue;
        add_ranges(&info->unit_ranges, &die, info->units.count);
        *SB_APPEND(info->units) = (struct unit){.die = die, .dropped_below = UINT64_MAX};
    }
    SB_SORT(info->unit_ranges, compare_ranges);
    return info;
}

void sb_debug_info_close(struct sb_debug_info *info)
{
    if (!info)
        return;
    SB_EACH (unit, info->units)
        free(unit->functions.items);
    free(info->units.items);
    free(info->unit_ranges.items);
    dwarf_end(info->dwarf);
    free(info);
}

static bool is_named_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_module || tag == DW_TAG_subprogram;
}

/* Lambdas and OpenMP regions are described inside their function, but their code lies elsewhere. */
static void index_functions(range_list *functions, Dwarf_Die *scope, unsigned depth)
{
    for (Dwarf_Die child = first_child(scope); child.addr; child = next_sibling(&child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram)
            add_ranges(functions, &child, 0);
        if (depth < MAX_DEPTH && (is_named_scope(tag) || tag == DW_TAG_lexical_block))
            index_functions(functions, &child, depth + 1);
    }
}

static struct unit *find_unit(struct sb_debug_info *info, uint64_t address)
{
    struct range *range = info ? find_range(&info->unit_ranges, address) : NULL;
    if (!range)
        return NULL;
    struct unit *unit = &info->units.items[range->unit];
    if (!unit->indexed) {
        unit->indexed = true;
        uint8_t type = 0;
        Dwarf_Die split = {0};
        dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
        index_functions(&unit->functions,
                        type == DW_UT_skeleton && split.addr ? &split : &unit->die, 0);
        SB_SORT(unit->functions, compare_ranges);
    }
    return unit;
}

static Dwarf_Die *find_function(struct unit *unit, uint64_t address)
{
    struct range *range = unit ? find_range(&unit->functions, address) : NULL;
    return range ? &range->die : NULL;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

static uint64_t address_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address = 0;
    return dwarf_formaddr(dwarf_attr(die, name, &attribute), &address) == 0 ? address : 0;
}

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(die, name, &attribute), target) != NULL;
}

static const char *linkage_name(Dwarf_Die *die)
{
    const char *name = text_of(die, DW_AT_linkage_name);
    return name ? name : text_of(die, DW_AT_MIPS_linkage_name);
}

/* Steps down from a scope to its child that holds the entry at `offset`, or is that entry. */
static bool descend_towards(Dwarf_Die *scope, Dwarf_Off offset)
{
    bool found = false;
    for (Dwarf_Die child = first_child(scope); child.addr; child = next_sibling(&child)) {
        if (dwarf_dieoffset(&child) > offset)
            break;
        *scope = child;
        found = true;
    }
    return found;
}

static const char *scope_name(Dwarf_Die *scope)
{
    const char *name = text_of(scope, DW_AT_name);
    if (name)
        return name;
    return dwarf_tag(scope) == DW_TAG_namespace ? "(anonymous namespace)" : "{lambda()}";
}

/* gcc gives no linkage name to what is local to a file, such as Thrust used with a lambda. */
static char *qualified_name(Dwarf_Die function)
{
    for (unsigned hops = 0; hops < MAX_DEPTH; hops++)
        if (!follow(&function, DW_AT_abstract_origin, &function) &&
            !follow(&function, DW_AT_specification, &function))
            break;
    Dwarf_Die scope;
    if (!text_of(&function, DW_AT_name) || !dwarf_diecu(&function, &scope, NULL, NULL))
        return NULL;
    char *name = NULL;
    Dwarf_Off offset = dwarf_dieoffset(&function);
    while (dwarf_dieoffset(&scope) != offset && descend_towards(&scope, offset)) {
        if (!is_named_scope(dwarf_tag(&scope)))
            continue;
        char *longer = sb_format("%s%s%s", name ? name : "", name ? "::" : "", scope_name(&scope));
        free(name);
        name = longer;
    }
    return name;
}

static const char *function_name(struct sb_debug_info *info, Dwarf_Die *die, const char *symbol)
{
    const char *mangled = die ? linkage_name(die) : NULL;
    if (!mangled && symbol && (!die || sb_starts_with(symbol, "_Z")))
        mangled = symbol;
    char *name = NULL;
    if (mangled)
        name = sb_demangle_symbol(mangled);
    else if (die)
        name = qualified_name(*die);
    return sb_intern_and_free(info->strings, name);
}

static const char *source_path(struct sb_debug_info *info, struct unit *unit, const char *file)
{
    if (!file)
        return NULL;
    /* libdw has put a relative folder in front already if the file lies directly in it. */
    const char *folder = text_of(&unit->die, DW_AT_comp_dir);
    if (folder && *folder != '/' && sb_path_is_under(file, folder))
        folder = NULL;
    return sb_intern_and_free(info->strings, sb_path_join(folder, file));
}

static struct sb_source_line call_line(struct sb_debug_info *info, struct unit *unit,
                                       Dwarf_Die *inlined)
{
    Dwarf_Die own_unit;
    Dwarf_Files *files = NULL;
    const char *file = NULL;
    if (dwarf_diecu(inlined, &own_unit, NULL, NULL) &&
        (dwarf_getsrcfiles(&own_unit, &files, NULL) == 0 ||
         dwarf_getsrcfiles(&unit->die, &files, NULL) == 0))
        file = dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL);
    return (struct sb_source_line){.file = source_path(info, unit, file),
                                   .line = (uint32_t)number_of(inlined, DW_AT_call_line)};
}

/* Blocks without addresses of their own may still hold inlined code. */
static bool find_inlined(Dwarf_Die *scope, uint64_t address, Dwarf_Die *inlined, unsigned depth)
{
    for (Dwarf_Die child = first_child(scope); child.addr; child = next_sibling(&child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
            *inlined = child;
            return true;
        }
        if (tag == DW_TAG_lexical_block && depth < MAX_DEPTH &&
            find_inlined(&child, address, inlined, depth + 1))
            return true;
    }
    return false;
}

/* The unit's line program and all that follows it, or NULL. libdw has unpacked the section by now,
 * if it was compressed. */
static const uint8_t *line_program(struct sb_debug_info *info, struct unit *unit, size_t *bytes)
{
    Elf_Scn *section = sb_elf_section(dwarf_getelf(info->dwarf), ".debug_line");
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    uint64_t offset = number_of(&unit->die, DW_AT_stmt_list);
    if (!data || !data->d_buf || offset >= data->d_size)
        return NULL;
    *bytes = data->d_size - offset;
    return (const uint8_t *)data->d_buf + offset;
}

static struct sb_line_row live_row(struct sb_debug_info *info, struct unit *unit, uint64_t address)
{
    size_t bytes = 0;
    const uint8_t *program = line_program(info, unit, &bytes);
    return program ? sb_find_live_row(program, bytes, address) : (struct sb_line_row){0};
}

static bool find_line(struct sb_debug_info *info, struct unit *unit, uint64_t address,
                      struct sb_source_line *line)
{
    struct sb_line_row live = {0};
    if (address < unit->dropped_below) {
        live = live_row(info, unit, address);
        unit->dropped_below = live.dropped_below;
    }
    const char *file = NULL;
    int number = (int)live.line;
    if (address < unit->dropped_below) {
        Dwarf_Files *files = NULL;
        if (!live.line || dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
            return false;
        file = dwarf_filesrc(files, live.file, NULL, NULL);
    } else {
        Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
        if (!row || dwarf_lineno(row, &number) != 0)
            return false;
        file = dwarf_linesrc(row, NULL, NULL);
    }
    *line =
        (struct sb_source_line){.file = source_path(info, unit, file), .line = (uint32_t)number};
    return true;
}

void sb_debug_info_lines(struct sb_debug_info *info, uint64_t address, const char *symbol,
                         sb_source_lines *lines)
{
    struct unit *unit = find_unit(info, address);
    struct sb_source_line line;
    if (!unit || !find_line(info, unit, address, &line))
        return;
    Dwarf_Die *function = find_function(unit, address);
    Dwarf_Die chain[MAX_DEPTH];
    size_t depth = 0;
    for (Dwarf_Die *scope = function;
         scope && depth < MAX_DEPTH && find_inlined(scope, address, &chain[depth], 0);)
        scope = &chain[depth++];
    while (depth--) {
        line.function = function_name(info, &chain[depth], NULL);
        *SB_APPEND(*lines) = line;
        line = call_line(info, unit, &chain[depth]);
    }
    line.function = function_name(info, function, symbol);
    *SB_APPEND(*lines) = line;
}

/* DWARF 4 has call sites as a GNU extension, with other attribute names. */
static struct sb_tail_call read_call_site(struct sb_debug_info *info, Dwarf_Die *site)
{
    struct sb_tail_call call = {.return_address = address_of(site, DW_AT_call_return_pc)};
    if (!call.return_address)
        call.return_address = address_of(site, DW_AT_low_pc);
    if (!call.return_address && address_of(site, DW_AT_call_pc))
        call.return_address = address_of(site, DW_AT_call_pc) + 1;
    Dwarf_Die origin;
    if (follow(site, DW_AT_call_origin, &origin) || follow(site, DW_AT_abstract_origin, &origin)) {
        const char *name = linkage_name(&origin);
        call.callee.name = sb_intern(info->strings, name ? name : text_of(&origin, DW_AT_name));
        call.callee.start = address_of(&origin, DW_AT_low_pc);
    }
    return call;
}

/* Collects the call that returns to return_address, or all tail calls if that is 0. */
static void collect_calls(struct sb_debug_info *info, Dwarf_Die *scope, uint64_t return_address,
                          sb_tail_calls *calls, unsigned depth)
{
    for (Dwarf_Die child = first_child(scope); child.addr; child = next_sibling(&child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) {
            bool tail = dwarf_hasattr(&child, DW_AT_call_tail_call) ||
                        dwarf_hasattr(&child, DW_AT_GNU_tail_call);
            bool returns_there = address_of(&child, DW_AT_call_return_pc) == return_address ||
                                 address_of(&child, DW_AT_low_pc) == return_address;
            if (return_address ? returns_there && !tail : tail)
                *SB_APPEND(*calls) = read_call_site(info, &child);
        } else if (depth < MAX_DEPTH &&
                   (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)) {
            collect_calls(info, &child, return_address, calls, depth + 1);
        }
    }
}

struct sb_callee sb_debug_info_callee(struct sb_debug_info *info, uint64_t return_address)
{
    Dwarf_Die *function = find_function(find_unit(info, return_address - 1), return_address - 1);
    sb_tail_calls calls = {0};
    if (function)
        collect_calls(info, function, return_address, &calls, 0);
    struct sb_callee callee = calls.count ? calls.items[0].callee : (struct sb_callee){0};
    free(calls.items);
    return callee;
}

void sb_debug_info_tail_calls(struct sb_debug_info *info, uint64_t address, sb_tail_calls *calls)
{
    Dwarf_Die *function = find_function(find_unit(info, address), address);
    if (function)
        collect_calls(info, function, 0, calls, 0);
}

const char *sb_debug_info_md5(struct sb_debug_info *info, uint64_t address, const char *file)
{
    struct unit *unit = find_unit(info, address);
    Dwarf_Files *files = NULL;
    size_t count = 0;
    size_t bytes = 0;
    const uint8_t *program = unit ? line_program(info, unit, &bytes) : NULL;
    if (!program || dwarf_getsrcfiles(&unit->die, &files, &count) != 0)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (source_path(info, unit, dwarf_filesrc(files, i, NULL, NULL)) != file)
            continue;
        const uint8_t *md5 = sb_find_file_md5(program, bytes, i);
        char digits[2 * SB_MD5_BYTES + 1];
        for (size_t j = 0; md5 && j < SB_MD5_BYTES; j++)
            snprintf(digits + 2 * j, 3, "%02x", md5[j]);
        if (md5)
            return sb_intern(info->strings, digits);
    }
    return NULL;
}

static void add_declaration(struct sb_debug_info *info, struct unit *unit, Dwarf_Die *die,
                            const char *file, sb_declarations *declarations)
{
    const char *name = text_of(die, DW_AT_name);
    int line = 0;
    /* The compiler makes up names like these, and places them where it likes. */
    if (!name || !sb_identifier_bytes(name) || sb_starts_with(name, "__") ||
        sb_starts_with(name, "operator") || dwarf_hasattr_integrate(die, DW_AT_artificial))
        return;
    if (dwarf_decl_line(die, &line) == 0 && line > 0 &&
        source_path(info, unit, dwarf_decl_file(die)) == file)
        *SB_APPEND(*declarations) =
            (struct sb_declaration){name, (uint32_t)line, dwarf_tag(die) == DW_TAG_subprogram};
}

void sb_debug_info_declarations(struct sb_debug_info *info, uint64_t address, const char *file,
                                sb_declarations *declarations)
{
    struct unit *unit = find_unit(info, address);
    if (!unit)
        return;
    SB_EACH (function, unit->functions) {
        add_declaration(info, unit, &function->die, file, declarations);
        for (Dwarf_Die child = first_child(&function->die); child.addr;
             child = next_sibling(&child))
            if (dwarf_tag(&child) == DW_TAG_variable)
                add_declaration(info, unit, &child, file, declarations);
    }
}
