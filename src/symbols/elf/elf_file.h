/* Opens the binaries that a recording names, and their separate debug files. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NULL unless the path names a regular ELF file. Holds no descriptor; elf_end() closes it. */
Elf *sb_elf_open(const char *path);

bool sb_elf_has_build_id(Elf *elf, const uint8_t *build_id, size_t bytes);

/* Finds the debug file of the binary at `path` on this machine, by build id or by debug link.
 * `binary` is NULL if that is gone. */
Elf *sb_elf_open_debug_file(Elf *binary, const char *path, const uint8_t *build_id, size_t bytes);

Elf_Scn *sb_elf_section(Elf *elf, const char *name);

/* The file's bytes from a virtual address to the end of its segment, or NULL. */
const uint8_t *sb_elf_bytes_at(Elf *elf, uint64_t address, size_t *bytes);
