#include "symbols/elf/line_program.h"

#include "support/times.h"

#include <dwarf.h>
#include <stdbool.h>
#include <string.h>

#define LENGTH_IS_64_BITS 0xffffffffU

/* Reads zeros past its end. */
struct cursor {
    const uint8_t *at;
    size_t left;
};

struct header {
    uint64_t version;
    size_t offset_bytes;
    uint64_t instruction_bytes;
    int line_base;
    unsigned line_range;
    unsigned opcode_base;
    struct cursor operand_counts; /* and after those, the tables of folders and files */
};

struct position {
    uint64_t address;
    uint64_t file;
    uint32_t line;
};

struct machine {
    uint64_t wanted;
    struct position now;
    struct position last_row;
    bool has_row;
    bool is_dropped;
    struct sb_line_row found;
};

static struct cursor take(struct cursor *from, uint64_t bytes)
{
    struct cursor part = {from->at, sb_min(bytes, from->left)};
    from->at += part.left;
    from->left -= part.left;
    return part;
}

static uint64_t take_number(struct cursor *from, size_t bytes)
{
    uint64_t number = 0;
    struct cursor part = take(from, sb_min(bytes, sizeof number));
    memcpy(&number, part.at, part.left);
    return number;
}

static uint64_t take_leb128(struct cursor *from, bool is_signed)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64;) {
        uint64_t byte = take_number(from, 1);
        number |= (byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 && shift < 64 ? number | UINT64_MAX << shift : number;
    }
    return number;
}

/* Leaves only the unit's instructions in *program. */
static struct header take_header(struct cursor *program)
{
    uint64_t length = take_number(program, 4);
    size_t offset_bytes = length == LENGTH_IS_64_BITS ? 8 : 4;
    *program = take(program, offset_bytes == 8 ? take_number(program, 8) : length);
    uint64_t version = take_number(program, 2);
    take(program, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
    struct cursor fields = take(program, take_number(program, offset_bytes));
    struct header header = {.version = version,
                            .offset_bytes = offset_bytes,
                            .instruction_bytes = take_number(&fields, 1)};
    take(&fields, version >= 4 ? 2 : 1); /* operations in an instruction, and default_is_stmt */
    header.line_base = (int8_t)take_number(&fields, 1);
    header.line_range = (unsigned)take_number(&fields, 1);
    header.opcode_base = (unsigned)take_number(&fields, 1);
    header.operand_counts = fields;
    return header;
}

static void begin_sequence(struct machine *machine)
{
    machine->now = (struct position){.file = 1, .line = 1};
    machine->has_row = false;
}

/* Each row holds up to the next one's address. */
static void add_row(struct machine *machine)
{
    const struct position *last = &machine->last_row;
    if (!machine->has_row)
        machine->is_dropped = machine->now.address <= 1;
    if (machine->is_dropped) {
        machine->found.dropped_below =
            sb_max(machine->found.dropped_below, machine->now.address + 1);
    } else if (machine->has_row && last->address <= machine->wanted &&
               machine->wanted < machine->now.address) {
        machine->found.file = last->file;
        machine->found.line = last->line;
    }
    machine->last_row = machine->now;
    machine->has_row = true;
}

static void run_extended(struct machine *machine, struct cursor instruction)
{
    uint64_t opcode = take_number(&instruction, 1);
    if (opcode == DW_LNE_set_address) {
        machine->now.address = take_number(&instruction, instruction.left);
    } else if (opcode == DW_LNE_end_sequence) {
        add_row(machine);
        begin_sequence(machine);
    }
}

static void skip_operands(struct cursor counts, unsigned opcode, struct cursor *program)
{
    take(&counts, opcode - 1);
    for (uint64_t count = take_number(&counts, 1); count; count--)
        take_leb128(program, false);
}

static void run(struct machine *machine, const struct header *header, struct cursor *program)
{
    struct position *now = &machine->now;
    unsigned opcode = (unsigned)take_number(program, 1);
    if (opcode >= header->opcode_base) {
        opcode -= header->opcode_base;
        now->address += opcode / header->line_range * header->instruction_bytes;
        now->line += (uint32_t)(header->line_base + (int)(opcode % header->line_range));
        add_row(machine);
        return;
    }
    switch (opcode) {
    case 0:
        run_extended(machine, take(program, take_leb128(program, false)));
        break;
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        now->address += take_leb128(program, false) * header->instruction_bytes;
        break;
    case DW_LNS_advance_line:
        now->line += (uint32_t)take_leb128(program, true);
        break;
    case DW_LNS_set_file:
        now->file = take_leb128(program, false);
        break;
    case DW_LNS_const_add_pc:
        now->address +=
            (UINT8_MAX - header->opcode_base) / header->line_range * header->instruction_bytes;
        break;
    case DW_LNS_fixed_advance_pc:
        now->address += take_number(program, 2);
        break;
    default:
        skip_operands(header->operand_counts, opcode, program);
    }
}

struct sb_line_row sb_find_live_row(const uint8_t *program, size_t bytes, uint64_t address)
{
    struct cursor rest = {program, bytes};
    struct header header = take_header(&rest);
    struct machine machine = {.wanted = address};
    begin_sequence(&machine);
    while (header.line_range && rest.left)
        run(&machine, &header, &rest);
    return machine.found;
}

/* After a form that is not known, nothing more can be read. */
static struct cursor take_form(struct cursor *from, uint64_t form, size_t offset_bytes)
{
    switch (form) {
    case DW_FORM_string:
        return take(from, strnlen((const char *)from->at, from->left) + 1);
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        return take(from, offset_bytes);
    case DW_FORM_data1:
        return take(from, 1);
    case DW_FORM_data2:
        return take(from, 2);
    case DW_FORM_data16:
        return take(from, SB_MD5_BYTES);
    case DW_FORM_udata:
        take_leb128(from, false);
        return take(from, 0);
    default:
        take(from, from->left);
        return take(from, 0);
    }
}

/* Passes a table's entries up to the wanted one, and returns that one's digest. */
static const uint8_t *take_table(struct cursor *from, size_t offset_bytes, uint64_t wanted)
{
    static const uint8_t none[SB_MD5_BYTES];
    uint64_t column_count = take_number(from, 1);
    struct cursor columns = *from;
    for (uint64_t i = 0; i < 2 * column_count; i++)
        take_leb128(from, false);
    uint64_t count = take_leb128(from, false);
    for (uint64_t entry = 0; entry < count && column_count && from->left; entry++) {
        struct cursor column = columns;
        for (uint64_t i = 0; i < column_count; i++) {
            uint64_t content = take_leb128(&column, false);
            struct cursor value = take_form(from, take_leb128(&column, false), offset_bytes);
            if (entry == wanted && content == DW_LNCT_MD5 && value.left == SB_MD5_BYTES)
                return memcmp(value.at, none, SB_MD5_BYTES) != 0 ? value.at : NULL;
        }
    }
    return NULL;
}

const uint8_t *sb_find_file_md5(const uint8_t *program, size_t bytes, uint64_t file)
{
    struct cursor rest = {program, bytes};
    struct header header = take_header(&rest);
    if (header.version < 5 || !header.opcode_base)
        return NULL;
    struct cursor tables = header.operand_counts;
    take(&tables, header.opcode_base - 1);
    take_table(&tables, header.offset_bytes, UINT64_MAX);
    return take_table(&tables, header.offset_bytes, file);
}
