#include "device_code/device_code.h"

#include "device_code/cuobjdump.h"
#include "support/fatbin.h"
#include "support/memory.h"
#include "support/text.h"
#include "symbols/elf/elf_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* These keep the search and the listing to tens of milliseconds. */
#define MAX_SECTION_BYTES (32U << 20)
#define MAX_LISTED_BYTES (4U << 20)

struct fatbin {
    const uint8_t *start;
    uint64_t bytes;
};

struct candidates {
    SB_LIST(struct fatbin) fatbins;
    bool is_certain; /* the kernel's name is there to be read; otherwise they are compressed */
};

static bool has_compressed_image(struct fatbin fatbin)
{
    struct sb_fatbin_image image;
    for (uint64_t at = 0; sb_fatbin_next(fatbin.start, fatbin.bytes, &at, &image);)
        if (image.flags & SB_FATBIN_COMPRESSED)
            return true;
    return false;
}

static void search_section(Elf *elf, const char *section_name, const char *kernel,
                           struct candidates *found)
{
    Elf_Scn *section = sb_elf_section(elf, section_name);
    Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    if (!data || !data->d_buf || data->d_size > MAX_SECTION_BYTES)
        return;
    const uint8_t *at = data->d_buf;
    const uint8_t *end = at + data->d_size;
    char *marker = sb_format(".text.%s", kernel);
    while (!found->is_certain &&
           (at = memmem(at, (size_t)(end - at), SB_FATBIN_MAGIC, SB_FATBIN_MAGIC_BYTES))) {
        struct fatbin fatbin = {at, sb_fatbin_bytes(at, (uint64_t)(end - at))};
        found->is_certain = memmem(at, fatbin.bytes, marker, strlen(marker) + 1);
        if (found->is_certain)
            found->fatbins.count = 0;
        if (found->is_certain || has_compressed_image(fatbin))
            *SB_APPEND(found->fatbins) = fatbin;
        at += fatbin.bytes ? fatbin.bytes : SB_FATBIN_MAGIC_BYTES;
    }
    free(marker);
}

struct contents {
    uint64_t bytes;
    bool has_ptx;
    uint32_t best_cubin; /* the newest that the GPU can run, or else the first */
};

static struct contents survey(const struct candidates *found, uint32_t capability)
{
    struct contents contents = {0};
    SB_EACH (fatbin, found->fatbins) {
        struct sb_fatbin_image image;
        contents.bytes += fatbin->bytes;
        for (uint64_t at = 0; sb_fatbin_next(fatbin->start, fatbin->bytes, &at, &image);) {
            uint32_t built_for = image.compute_capability;
            contents.has_ptx |= image.kind == SB_FATBIN_PTX;
            if (image.kind == SB_FATBIN_CUBIN &&
                (!contents.best_cubin ||
                 (built_for <= capability && built_for > contents.best_cubin)))
                contents.best_cubin = built_for;
        }
    }
    return contents;
}

/* cuobjdump is given only the fatbins that may hold the kernel, and knows no embedded ones. */
static char *list(const struct candidates *found, const struct sb_code_request *request)
{
    struct contents contents = survey(found, request->compute_capability);
    if (!contents.bytes || contents.bytes > MAX_LISTED_BYTES ||
        (!contents.has_ptx && !request->may_disassemble))
        return NULL;
    int file = memfd_create("fatbin", MFD_CLOEXEC);
    if (file < 0)
        return NULL;
    bool is_whole = true;
    SB_EACH (fatbin, found->fatbins)
        is_whole &= write(file, fatbin->start, fatbin->bytes) == (ssize_t)fatbin->bytes;
    char architecture[16];
    snprintf(architecture, sizeof architecture, "sm_%" PRIu32, contents.best_cubin);
    const char *const ptx[] = {"-ptx", NULL};
    const char *const sass[] = {"-sass", "-arch", architecture, "-fun", request->mangled, NULL};
    char *listing = is_whole ? sb_run_cuobjdump(contents.has_ptx ? ptx : sass, file) : NULL;
    close(file);
    return listing;
}

bool sb_read_device_code(const struct sb_binary *binary, const struct sb_code_request *request,
                         struct sb_instructions *out)
{
    /* nvcc's own section, and where a program that loads an image itself would keep it. */
    static const char *const sections[] = {".nv_fatbin", ".rodata", ".data"};
    const struct sb_module_record *module = &binary->module;
    /* The name comes from a recording, and goes on a command line. */
    if (!*request->mangled || request->mangled[sb_identifier_bytes(request->mangled)])
        return false;
    Elf *elf = sb_elf_open(binary->path);
    struct candidates found = {0};
    if (elf && (!module->build_id_bytes ||
                sb_elf_has_build_id(elf, module->build_id, module->build_id_bytes)))
        for (size_t i = 0; i < SB_LENGTH(sections); i++)
            search_section(elf, sections[i], request->mangled, &found);
    char *listing = list(&found, request);
    bool was_read = listing && sb_count_instructions(listing, request->mangled, out);
    free(listing);
    free(found.fatbins.items);
    elf_end(elf);
    return was_read;
}
