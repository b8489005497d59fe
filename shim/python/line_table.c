#include "python/line_table.h"

#define CODE_UNIT_BYTES 2U
#define PAIR_HAS_NO_LINE (-128)

#define LOCATION_STARTS 0x80U
#define VARINT_CONTINUES 0x40U
#define VARINT_BITS 6U

/* Forms below the first of these stay on the line, as does the one above the last. */
enum location_form {
    LOCATION_SAME_LINE = 10,
    LOCATION_NEXT_LINE = 11,
    LOCATION_SECOND_NEXT_LINE = 12,
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
};

struct cursor {
    const uint8_t *next;
    const uint8_t *end;
};

/* 3.10: pairs of a length in bytes and a change of line. */
static int64_t line_change_in_pairs(struct cursor *cursor, uint32_t instruction)
{
    int64_t change = 0;
    uint64_t covered_bytes = 0;
    while (cursor->end - cursor->next >= 2 && covered_bytes / CODE_UNIT_BYTES <= instruction) {
        covered_bytes += *cursor->next++;
        int8_t step = (int8_t)*cursor->next++;
        if (step != PAIR_HAS_NO_LINE)
            change += step;
    }
    return change;
}

static int64_t read_signed_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; cursor->next < cursor->end && shift < 32; shift += VARINT_BITS) {
        uint8_t byte = *cursor->next++;
        value |= (uint64_t)(byte & (VARINT_CONTINUES - 1)) << shift;
        if (!(byte & VARINT_CONTINUES))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: an entry's first byte is 1, four bits of form, and three of its length less one. */
static int64_t line_change_in_locations(struct cursor *cursor, uint32_t instruction)
{
    int64_t change = 0;
    uint64_t covered_units = 0;
    while (cursor->next < cursor->end && covered_units <= instruction) {
        uint8_t byte = *cursor->next++;
        if (!(byte & LOCATION_STARTS))
            continue; /* the last entry's columns */
        covered_units += (byte & 7U) + 1;
        unsigned form = (byte >> 3) & 15U;
        if (form == LOCATION_NO_COLUMNS || form == LOCATION_LONG)
            change += read_signed_varint(cursor);
        else if (form == LOCATION_NEXT_LINE || form == LOCATION_SECOND_NEXT_LINE)
            change += form - LOCATION_SAME_LINE;
    }
    return change;
}

struct sb_python_line sb_python_find_line(unsigned minor_version, const uint8_t *table,
                                          size_t table_bytes, int32_t first_line,
                                          uint32_t instruction)
{
    struct cursor cursor = {table, table + table_bytes};
    int64_t line = first_line;
    if (minor_version == 10)
        line += line_change_in_pairs(&cursor, instruction);
    else
        line += line_change_in_locations(&cursor, instruction);
    return (struct sb_python_line){
        .line = line > 0 && line <= INT32_MAX ? (uint32_t)line : 0,
        .table_bytes = (uint32_t)(cursor.next - table),
    };
}
