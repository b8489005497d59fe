/* Runs a unit's DWARF line program, for the two things that libdw cannot tell. The linker leaves
 * the rows of code that it dropped at address 0 and upwards, and libdw sorts them in among the
 * others; and it passes over the files' digests. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SB_MD5_BYTES 16

struct sb_line_row {
    uint64_t file;          /* the index in the unit's table */
    uint32_t line;          /* 0 if no live code is at the address */
    uint64_t dropped_below; /* from here on, no row is of dropped code */
};

/* `program` starts at the unit's header, and is not trusted. */
struct sb_line_row sb_find_live_row(const uint8_t *program, size_t bytes, uint64_t address);

/* The digest of the file with that index, within `program`; NULL if it has none. */
const uint8_t *sb_find_file_md5(const uint8_t *program, size_t bytes, uint64_t file);
