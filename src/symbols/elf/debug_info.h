/* Reads lines, inlined frames and call sites from one file's DWARF. */
#pragma once

#include "support/memory.h"
#include "support/string_pool.h"

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

/* Its strings are interned. */
struct sb_source_line {
    const char *file;
    const char *function; /* demangled; NULL if unknown */
    uint32_t line;
};

/* Both are unknown for a call through a pointer. */
struct sb_callee {
    const char *name; /* as its symbol, or as in the source if the compiler noted no more */
    uint64_t start;   /* 0 if it is not in this file */
};

struct sb_tail_call {
    uint64_t return_address; /* as if the jump were a call */
    struct sb_callee callee;
};

/* A name that the compiler read on a line. It lives as long as the debug information. */
struct sb_declaration {
    const char *name;
    uint32_t line;
    bool is_function;
};

typedef SB_LIST(struct sb_declaration) sb_declarations;
typedef SB_LIST(struct sb_source_line) sb_source_lines;
typedef SB_LIST(struct sb_tail_call) sb_tail_calls;

struct sb_debug_info;

/* NULL if the file has none. The functions below accept that, and then find nothing. */
struct sb_debug_info *sb_debug_info_open(Elf *elf, struct sb_string_pool *strings);
void sb_debug_info_close(struct sb_debug_info *info);

/* Appends a line for each function inlined at the address, innermost first, and then one for the
 * function around them, whose ELF symbol, if known, is `symbol`. */
void sb_debug_info_lines(struct sb_debug_info *info, uint64_t address, const char *symbol,
                         sb_source_lines *lines);

struct sb_callee sb_debug_info_callee(struct sb_debug_info *info, uint64_t return_address);

/* Appends the jumps by which the function around the address leaves for another. */
void sb_debug_info_tail_calls(struct sb_debug_info *info, uint64_t address, sb_tail_calls *calls);

/* These two ask the unit around the address about one of its files, whose name is interned. */

/* Interned, in hexadecimal; NULL unless the compiler gave it, as clang does in DWARF 5. */
const char *sb_debug_info_md5(struct sb_debug_info *info, uint64_t address, const char *file);

/* Appends the functions that the file defines, and their outermost variables. */
void sb_debug_info_declarations(struct sb_debug_info *info, uint64_t address, const char *file,
                                sb_declarations *declarations);
