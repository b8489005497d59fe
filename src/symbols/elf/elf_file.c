#include "symbols/elf/elf_file.h"

#include "support/files/regular_file.h"
#include "support/memory.h"
#include "support/text.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

Elf *sb_elf_open(const char *path)
{
    int descriptor = sb_open_regular_file(path);
    if (descriptor < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    if (elf && (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) != 0)) {
        elf_end(elf);
        elf = NULL;
    }
    close(descriptor);
    return elf;
}

bool sb_elf_has_build_id(Elf *elf, const uint8_t *build_id, size_t bytes)
{
    /* A recording keeps only the start of a long id. */
    const void *found = NULL;
    return dwelf_elf_gnu_build_id(elf, &found) >= (ssize_t)bytes && found &&
           memcmp(found, build_id, bytes) == 0;
}

static bool has_checksum(Elf *elf, uint32_t checksum)
{
    size_t bytes = 0;
    const char *image = elf_rawfile(elf, &bytes);
    return image && crc32_z(0, (const Bytef *)image, bytes) == checksum;
}

/* Frees the path. */
static Elf *open_if_matching(char *path, const uint8_t *build_id, size_t bytes, uint32_t checksum)
{
    Elf *elf = sb_elf_open(path);
    free(path);
    if (!elf || (bytes ? sb_elf_has_build_id(elf, build_id, bytes) : has_checksum(elf, checksum)))
        return elf;
    elf_end(elf);
    return NULL;
}

static Elf *open_by_build_id(const uint8_t *build_id, size_t bytes)
{
    char *digits = sb_allocate(2 * bytes + 1);
    for (size_t i = 0; i < bytes; i++)
        snprintf(digits + 2 * i, 3, "%02x", build_id[i]);
    char *path = sb_format(DEBUG_ROOT "/.build-id/%.2s/%s.debug", digits, digits + 2);
    free(digits);
    return open_if_matching(path, build_id, bytes, 0);
}

Elf *sb_elf_open_debug_file(Elf *binary, const char *path, const uint8_t *build_id, size_t bytes)
{
    static const char *const places[] = {"%.*s%s", "%.*s.debug/%s", DEBUG_ROOT "%.*s%s"};
    Elf *found = bytes ? open_by_build_id(build_id, bytes) : NULL;
    GElf_Word checksum = 0;
    const char *link = binary ? dwelf_elf_gnu_debuglink(binary, &checksum) : NULL;
    int folder_bytes = (int)(sb_file_name(path) - path);
    for (size_t i = 0; link && !found && i < SB_LENGTH(places); i++)
        found = open_if_matching(sb_format(places[i], folder_bytes, path, link), build_id, bytes,
                                 checksum);
    return found;
}

Elf_Scn *sb_elf_section(Elf *elf, const char *name)
{
    size_t names = 0;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(elf, names, header.sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

const uint8_t *sb_elf_bytes_at(Elf *elf, uint64_t address, size_t *bytes)
{
    size_t file_bytes = 0;
    const char *image = elf ? elf_rawfile(elf, &file_bytes) : NULL;
    GElf_Phdr segment;
    for (int i = 0; image && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t offset = address - segment.p_vaddr;
        if (segment.p_type != PT_LOAD || address < segment.p_vaddr || offset >= segment.p_filesz)
            continue;
        if (segment.p_offset > file_bytes || segment.p_filesz > file_bytes - segment.p_offset)
            return NULL;
        *bytes = segment.p_filesz - offset;
        return (const uint8_t *)image + segment.p_offset + offset;
    }
    return NULL;
}
