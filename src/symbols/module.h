/* The binaries of all processes, and the facts read from them. Each is opened at most once and only
 * when asked about, and each address is looked up once. */
#pragma once

#include "recording/format.h"
#include "symbols/elf/debug_info.h"
#include "symbols/ownership.h"

#include <uthash.h>

enum sb_module_state {
    SB_MODULE_UNOPENED,
    SB_MODULE_READABLE,
    SB_MODULE_MISSING,
    SB_MODULE_REBUILT,
};

/* What is known of one return address. Its strings are interned. */
struct sb_location {
    uint64_t address;
    const char *symbol;       /* of the function around it, mangled */
    const char *unit;         /* that function's source file, if it is static */
    const char *runtime_name; /* no symbol, but the code of this function of the runtime's API */
    uint64_t start;
    bool located; /* false if the module could not be read */

    bool detailed; /* whether the next four were read */
    bool has_stub; /* no lines, but it is known for a kernel's host function */
    sb_source_lines lines;
    struct sb_callee callee;
    sb_tail_calls tail_calls; /* only where the address is the function's start plus one */

    struct sb_frame_kinds *frame_kinds; /* one block, worked out from the above on first need */
    UT_hash_handle hh;
};

struct sb_module_key {
    const char *path; /* interned */
    uint64_t build_id_bytes;
    uint8_t build_id[SB_MAX_BUILD_ID_BYTES];
};

struct sb_module {
    struct sb_module_key key;
    enum sb_module_kind kind;
    enum sb_module_state state;
    bool noted;
    struct sb_location *locations;

    struct sb_string_pool *strings;
    Elf *binary;
    Elf *debug_file;
    struct sb_symbol_index *symbols;
    struct sb_debug_info *debug_info;
    bool debug_info_opened;
    UT_hash_handle hh;
};

/* Finds it in the table, or adds it. */
struct sb_module *sb_module_get(struct sb_module **table, struct sb_string_pool *strings,
                                const char *path, const uint8_t *build_id, size_t build_id_bytes);
void sb_modules_close(struct sb_module **table);

/* With its symbol, which is cheap. */
struct sb_location *sb_module_locate(struct sb_module *module, uint64_t return_address);

/* NULL if it has none, or cannot be read. */
struct sb_debug_info *sb_module_debug_info(struct sb_module *module);

/* Adds lines and calls, which takes debug information. */
void sb_module_detail(struct sb_module *module, struct sb_location *location);

/* An empty location, for facts that come from elsewhere. NULL if the address is known already. */
struct sb_location *sb_module_add_location(struct sb_module *module, uint64_t return_address);
