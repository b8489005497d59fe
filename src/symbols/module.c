#include "symbols/module.h"

#include "symbols/elf/elf_file.h"
#include "symbols/elf/machine_code.h"
#include "symbols/elf/symbol_index.h"

struct sb_module *sb_module_get(struct sb_module **table, struct sb_string_pool *strings,
                                const char *path, const uint8_t *build_id, size_t build_id_bytes)
{
    struct sb_module_key key = {.path = sb_intern(strings, path)};
    key.build_id_bytes =
        build_id_bytes < sizeof key.build_id ? build_id_bytes : sizeof key.build_id;
    memcpy(key.build_id, build_id, key.build_id_bytes);
    struct sb_module *module = NULL;
    HASH_FIND(hh, *table, &key, sizeof key, module);
    if (!module) {
        module = sb_allocate(sizeof *module);
        module->key = key;
        module->kind = sb_module_kind_of(path);
        module->strings = strings;
        HASH_ADD(hh, *table, key, sizeof key, module);
    }
    return module;
}

static void close_module(struct sb_module *module)
{
    struct sb_location *location = module->locations;
    HASH_CLEAR(hh, module->locations);
    while (location) {
        struct sb_location *next = location->hh.next;
        free(location->lines.items);
        free(location->tail_calls.items);
        free(location->frame_kinds);
        free(location);
        location = next;
    }
    sb_debug_info_close(module->debug_info);
    sb_symbol_index_close(module->symbols);
    elf_end(module->debug_file);
    elf_end(module->binary);
    free(module);
}

void sb_modules_close(struct sb_module **table)
{
    struct sb_module *module = *table;
    HASH_CLEAR(hh, *table);
    while (module) {
        struct sb_module *next = module->hh.next;
        close_module(module);
        module = next;
    }
}

static bool has_debug_info(Elf *elf)
{
    return sb_elf_section(elf, ".debug_info") || sb_elf_section(elf, ".zdebug_info");
}

static void open_files(struct sb_module *module)
{
    const struct sb_module_key *key = &module->key;
    module->binary = sb_elf_open(key->path);
    module->state = module->binary ? SB_MODULE_READABLE : SB_MODULE_MISSING;
    if (module->binary && key->build_id_bytes &&
        !sb_elf_has_build_id(module->binary, key->build_id, key->build_id_bytes)) {
        elf_end(module->binary);
        module->binary = NULL;
        module->state = SB_MODULE_REBUILT;
    }
    if (!has_debug_info(module->binary))
        module->debug_file =
            sb_elf_open_debug_file(module->binary, key->path, key->build_id, key->build_id_bytes);
    if (module->debug_file)
        module->state = SB_MODULE_READABLE;
    bool richer = sb_elf_section(module->debug_file, ".symtab") != NULL;
    module->symbols = sb_symbol_index_open(richer ? module->debug_file : module->binary);
}

static bool is_readable(struct sb_module *module)
{
    if (module->state == SB_MODULE_UNOPENED)
        open_files(module);
    return module->state == SB_MODULE_READABLE;
}

static struct sb_location *find_location(struct sb_module *module, uint64_t return_address)
{
    struct sb_location *location = NULL;
    HASH_FIND(hh, module->locations, &return_address, sizeof return_address, location);
    return location;
}

struct sb_location *sb_module_add_location(struct sb_module *module, uint64_t return_address)
{
    if (find_location(module, return_address))
        return NULL;
    struct sb_location *location = sb_allocate(sizeof *location);
    location->address = return_address;
    HASH_ADD(hh, module->locations, address, sizeof location->address, location);
    return location;
}

struct sb_location *sb_module_locate(struct sb_module *module, uint64_t return_address)
{
    struct sb_location *location = find_location(module, return_address);
    if (location)
        return location;
    location = sb_module_add_location(module, return_address);
    if (!is_readable(module))
        return location;
    /* A return address may belong to the next line or function; the byte before is the call. */
    struct sb_symbol symbol = sb_symbol_at(module->symbols, return_address - 1);
    location->symbol = sb_intern(module->strings, symbol.name);
    location->unit = sb_intern(module->strings, symbol.unit);
    location->start = symbol.start;
    location->located = true;
    if (!symbol.name && (module->kind == SB_MODULE_OWN || module->kind == SB_MODULE_LIBRARY))
        location->runtime_name =
            sb_intern(module->strings, sb_code_runtime_name(module->binary, return_address - 1));
    return location;
}

/* Debug information names what the source calls; the symbol at its address names what runs. */
static struct sb_callee resolve(struct sb_module *module, struct sb_callee callee)
{
    if (!callee.start && callee.name)
        callee.start = sb_symbol_named(module->symbols, callee.name);
    struct sb_symbol symbol = sb_symbol_at(module->symbols, callee.start);
    if (!symbol.name || symbol.start != callee.start)
        return (struct sb_callee){.name = callee.name};
    return (struct sb_callee){sb_intern(module->strings, symbol.name), symbol.start};
}

struct sb_debug_info *sb_module_debug_info(struct sb_module *module)
{
    if (module->state == SB_MODULE_UNOPENED)
        open_files(module);
    if (module->state == SB_MODULE_READABLE && !module->debug_info_opened) {
        module->debug_info_opened = true;
        module->debug_info = sb_debug_info_open(
            module->debug_file ? module->debug_file : module->binary, module->strings);
    }
    return module->debug_info;
}

void sb_module_detail(struct sb_module *module, struct sb_location *location)
{
    if (location->detailed || !is_readable(module))
        return;
    location->detailed = true;
    sb_module_debug_info(module);
    uint64_t call = location->address - 1;
    sb_debug_info_lines(module->debug_info, call, location->symbol, &location->lines);
    if (!location->lines.count && location->symbol && module->kind == SB_MODULE_OWN)
        location->has_stub = sb_symbol_has_stub(module->symbols, location->symbol);
    if (call == location->start) {
        sb_debug_info_tail_calls(module->debug_info, call, &location->tail_calls);
        SB_EACH (tail_call, location->tail_calls)
            tail_call->callee = resolve(module, tail_call->callee);
        return;
    }
    uint64_t target = sb_code_call_target(module->binary, location->address);
    location->callee = resolve(module, (struct sb_callee){.start = target});
    if (!location->callee.name)
        location->callee =
            resolve(module, sb_debug_info_callee(module->debug_info, location->address));
}
