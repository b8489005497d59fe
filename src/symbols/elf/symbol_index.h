/* One ELF file's function symbols, sorted. libdwfl's own lookup scans them all each time. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

/* The strings lie in the file, and live as long as it is open. */
struct sb_symbol {
    const char *name; /* NULL if there is no such symbol */
    const char *unit; /* the source file of a static function */
    uint64_t start;
};

struct sb_symbol_index;

/* Reads the full table, or else the dynamic one. A NULL file gives an empty index. */
struct sb_symbol_index *sb_symbol_index_open(Elf *elf);
void sb_symbol_index_close(struct sb_symbol_index *index);

struct sb_symbol sb_symbol_at(const struct sb_symbol_index *index, uint64_t address);

/* The start of the one function of that name, or of its one clone; else 0. */
uint64_t sb_symbol_named(struct sb_symbol_index *index, const char *name);

/* Whether nvcc made a launch stub for this symbol, which is then a kernel's host function. */
bool sb_symbol_has_stub(struct sb_symbol_index *index, const char *name);
