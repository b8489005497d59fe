#include "symbols/elf/machine_code.h"

#include "symbols/elf/elf_file.h"
#include "symbols/names/runtime_names.h"

#include <dwarf.h>
#include <stdbool.h>
#include <string.h>

enum {
    X86_CALL = 0xe8,
    X86_CALL_BYTES = 5,
    X86_LEA_BYTES = 7,
    ARM_BRANCH_WITH_LINK = 0x25,
    MAX_API_FUNCTION_BYTES = 2048,
    MAX_API_NAME_BYTES = 96,
    FRAME_HEADER_BYTES = 12,
    FRAME_ROW_BYTES = 8,
};

static int32_t read_int32(const uint8_t *bytes)
{
    int32_t value = 0;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static int machine_of(Elf *elf)
{
    GElf_Ehdr header;
    return elf && gelf_getehdr(elf, &header) ? header.e_machine : EM_NONE;
}

uint64_t sb_code_call_target(Elf *elf, uint64_t return_address)
{
    size_t bytes = 0;
    const uint8_t *code = sb_elf_bytes_at(elf, return_address - X86_CALL_BYTES, &bytes);
    if (!code || bytes < X86_CALL_BYTES)
        return 0;
    int32_t last_word = read_int32(code + 1);
    if (machine_of(elf) == EM_X86_64 && code[0] == X86_CALL)
        return return_address + (uint64_t)(int64_t)last_word;
    if (machine_of(elf) == EM_AARCH64 && (uint32_t)last_word >> 26 == ARM_BRANCH_WITH_LINK) {
        int64_t words = (last_word & 0x01ffffff) - (last_word & 0x02000000);
        return return_address - 4 + (uint64_t)(words * 4);
    }
    return 0;
}

/* The unwinder's sorted table of functions survives stripping. */
static bool find_function(Elf *elf, uint64_t address, uint64_t *start, uint64_t *end)
{
    GElf_Shdr header;
    size_t bytes = 0;
    Elf_Scn *section = sb_elf_section(elf, ".eh_frame_hdr");
    const uint8_t *table = section && gelf_getshdr(section, &header)
                               ? sb_elf_bytes_at(elf, header.sh_addr, &bytes)
                               : NULL;
    if (!table || bytes < FRAME_HEADER_BYTES || table[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        table[2] != DW_EH_PE_udata4 || table[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    size_t high = (uint32_t)read_int32(table + FRAME_HEADER_BYTES - 4);
    if (high > (bytes - FRAME_HEADER_BYTES) / FRAME_ROW_BYTES)
        return false;
    *start = *end = 0;
    for (size_t low = 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        int64_t offset = read_int32(table + FRAME_HEADER_BYTES + middle * FRAME_ROW_BYTES);
        uint64_t function = header.sh_addr + (uint64_t)offset;
        if (function <= address) {
            *start = function;
            low = middle + 1;
        } else {
            *end = function;
            high = middle;
        }
    }
    return *start && *end;
}

/* lea disp32(%rip), %register */
static bool loads_address(const uint8_t *code)
{
    return (code[0] & 0xfb) == 0x48 && code[1] == 0x8d && (code[2] & 0xc7) == 0x05;
}

static const char *runtime_name_at(Elf *elf, uint64_t address)
{
    size_t bytes = 0;
    const char *text = (const char *)sb_elf_bytes_at(elf, address, &bytes);
    bool ends = text && memchr(text, '\0', bytes < MAX_API_NAME_BYTES ? bytes : MAX_API_NAME_BYTES);
    return ends && sb_is_runtime_call(text) ? text : NULL;
}

const char *sb_code_runtime_name(Elf *elf, uint64_t address)
{
    uint64_t start = 0;
    uint64_t end = 0;
    size_t bytes = 0;
    if (machine_of(elf) != EM_X86_64 || !find_function(elf, address, &start, &end) ||
        end - start > MAX_API_FUNCTION_BYTES)
        return NULL;
    const uint8_t *code = sb_elf_bytes_at(elf, start, &bytes);
    if (!code || bytes < end - start)
        return NULL;
    const char *found = NULL;
    for (size_t next = X86_LEA_BYTES; next <= end - start; next++) {
        if (!loads_address(code + next - X86_LEA_BYTES))
            continue;
        int64_t distance = read_int32(code + next - 4);
        const char *name = runtime_name_at(elf, start + next + (uint64_t)distance);
        if (name && found && name != found)
            return NULL;
        found = name ? name : found;
    }
    return found;
}
