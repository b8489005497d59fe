#include "stacks/frame_rules.h"

#include "core/digest.h"
#include "loader/module_list.h"
#include "loader/modules.h"

#include <link.h>
#include <string.h>

#if defined(__x86_64__)
#define FRAME_POINTER 6
#define STACK_POINTER 7
#else
#define FRAME_POINTER 29
#define STACK_POINTER 31
#endif

#define CACHE_SLOTS 8192U
#define RULE_WORDS (sizeof(struct sb_frame_rule) / sizeof(uint64_t))
#define MOST_REMEMBERED 8

/* DWARF's encodings of pointers. */
#define FORM_MASK 0x0fU
#define FORM_SIGNED 0x08U
#define RELATIVE_TO_ITSELF 0x10U
#define SEARCH_TABLE_ENCODING 0x3bU

/* Its call frame instructions. The first three have an operand in their low six bits. */
enum operation {
    ADVANCE = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
    NOTHING = 0x00,
    ADVANCE_1 = 0x02,
    ADVANCE_2 = 0x03,
    ADVANCE_4 = 0x04,
    OFFSET_EXTENDED = 0x05,
    RESTORE_EXTENDED = 0x06,
    UNDEFINED = 0x07,
    SAME_VALUE = 0x08,
    IN_REGISTER = 0x09,
    REMEMBER_STATE = 0x0a,
    RESTORE_STATE = 0x0b,
    DEFINE_BASE = 0x0c,
    DEFINE_BASE_REGISTER = 0x0d,
    DEFINE_BASE_OFFSET = 0x0e,
    DEFINE_BASE_EXPRESSION = 0x0f,
    EXPRESSION = 0x10,
    OFFSET_EXTENDED_SIGNED = 0x11,
    VALUE_EXPRESSION = 0x16,
    NEGATE_SIGNING = 0x2d,
    ARGUMENTS_SIZE = 0x2e,
};

/* Reading past the end yields zeros. */
struct cursor {
    const uint8_t *at;
    const uint8_t *end;
};

struct machine {
    uint64_t code_unit;
    int64_t data_unit;
    uint64_t return_register;
    uint8_t pointer_encoding;
    uintptr_t location;
    struct sb_frame_rule rule;
    struct sb_frame_rule initial;
    struct sb_frame_rule remembered[MOST_REMEMBERED];
    size_t remembered_count;
};

struct search {
    uintptr_t address;
    struct sb_frame_rule rule;
};

/* A slot takes no lock. One that is read while it is being replaced fails its check. */
struct slot {
    _Atomic uint64_t words[RULE_WORDS];
    _Atomic uint64_t check;
};

union stored_rule {
    struct sb_frame_rule rule;
    uint64_t words[RULE_WORDS];
};

static void skip(struct cursor *cursor, uint64_t bytes)
{
    cursor->at = bytes < (uint64_t)(cursor->end - cursor->at) ? cursor->at + bytes : cursor->end;
}

static uint64_t take(struct cursor *cursor, size_t bytes)
{
    uint64_t value = 0;
    if (bytes <= (size_t)(cursor->end - cursor->at))
        memcpy(&value, cursor->at, bytes);
    skip(cursor, bytes);
    return value;
}

static uint64_t take_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = take(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed && byte & 0x40 && shift < 57 ? value | ~0ULL << (shift + 7) : value;
    }
    return value;
}

static uintptr_t take_pointer(struct cursor *cursor, unsigned encoding)
{
    uintptr_t base = encoding & RELATIVE_TO_ITSELF ? (uintptr_t)cursor->at : 0;
    bool is_signed = encoding & FORM_SIGNED;
    switch (encoding & FORM_MASK & ~FORM_SIGNED) {
    case 1:
        return base + take_leb(cursor, is_signed);
    case 2:
        return base + (is_signed ? (uint64_t)(int16_t)take(cursor, 2) : take(cursor, 2));
    case 3:
        return base + (is_signed ? (uint64_t)(int32_t)take(cursor, 4) : take(cursor, 4));
    default:
        return base + take(cursor, 8);
    }
}

/* An entry begins with its length. It is empty unless it lies in the segment. */
static struct cursor entry_at(uintptr_t address, struct cursor segment)
{
    if (address < (uintptr_t)segment.at || address >= (uintptr_t)segment.end)
        return (struct cursor){segment.end, segment.end};
    struct cursor rest = {(const uint8_t *)address, segment.end};
    uint64_t bytes = take(&rest, 4);
    const uint8_t *start = rest.at;
    skip(&rest, bytes);
    return (struct cursor){start, rest.at};
}

static void set_register(struct machine *machine, uint64_t number, enum sb_register_place place,
                         uint64_t units)
{
    struct sb_saved_register saved = {place, (int32_t)(units * (uint64_t)machine->data_unit)};
    if (number == FRAME_POINTER)
        machine->rule.frame_pointer = saved;
    else if (number == machine->return_register)
        machine->rule.return_address = saved;
}

static void restore_register(struct machine *machine, uint64_t number)
{
    if (number == FRAME_POINTER)
        machine->rule.frame_pointer = machine->initial.frame_pointer;
    else if (number == machine->return_register)
        machine->rule.return_address = machine->initial.return_address;
}

static enum sb_frame_base base_of(uint64_t number)
{
    return number == STACK_POINTER   ? SB_BASE_STACK_POINTER
           : number == FRAME_POINTER ? SB_BASE_FRAME_POINTER
                                     : SB_BASE_UNKNOWN;
}

/* Returns false for an instruction that is not known. */
static bool step(struct machine *machine, struct cursor *code)
{
    unsigned byte = (unsigned)take(code, 1);
    unsigned operation = byte >= ADVANCE ? byte & RESTORE : byte;
    bool names_register = (operation >= OFFSET_EXTENDED && operation <= IN_REGISTER) ||
                          operation == DEFINE_BASE || operation == DEFINE_BASE_REGISTER ||
                          operation == EXPRESSION || operation == OFFSET_EXTENDED_SIGNED ||
                          operation == VALUE_EXPRESSION;
    uint64_t operand = names_register ? take_leb(code, false) : byte % ADVANCE;
    switch (operation) {
    case ADVANCE_1:
    case ADVANCE_2:
    case ADVANCE_4:
        machine->location += take(code, 1U << (operation - ADVANCE_1)) * machine->code_unit;
        return true;
    case ADVANCE:
        machine->location += operand * machine->code_unit;
        return true;
    case OFFSET:
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SIGNED:
        set_register(machine, operand, SB_REGISTER_SAVED,
                     take_leb(code, operation == OFFSET_EXTENDED_SIGNED));
        return true;
    case RESTORE:
    case RESTORE_EXTENDED:
        restore_register(machine, operand);
        return true;
    case SAME_VALUE:
        set_register(machine, operand, SB_REGISTER_UNCHANGED, 0);
        return true;
    case UNDEFINED:
        set_register(machine, operand, SB_REGISTER_LOST, 0);
        return true;
    case IN_REGISTER:
        set_register(machine, operand, SB_REGISTER_LOST, take_leb(code, false));
        return true;
    case EXPRESSION:
    case VALUE_EXPRESSION:
        set_register(machine, operand, SB_REGISTER_LOST, 0);
        skip(code, take_leb(code, false));
        return true;
    case REMEMBER_STATE:
        if (machine->remembered_count == MOST_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = machine->rule;
        return true;
    case RESTORE_STATE:
        if (!machine->remembered_count)
            return false;
        machine->rule = machine->remembered[--machine->remembered_count];
        return true;
    case DEFINE_BASE:
        machine->rule.base = base_of(operand);
        machine->rule.offset = (int32_t)take_leb(code, false);
        return true;
    case DEFINE_BASE_REGISTER:
        machine->rule.base = base_of(operand);
        return true;
    case DEFINE_BASE_OFFSET:
        machine->rule.offset = (int32_t)take_leb(code, false);
        return true;
    case DEFINE_BASE_EXPRESSION:
        machine->rule.base = SB_BASE_UNKNOWN;
        skip(code, take_leb(code, false));
        return true;
    case ARGUMENTS_SIZE:
        take_leb(code, false);
        return true;
    default:
        return operation == NOTHING || operation == NEGATE_SIGNING;
    }
}

static bool run_until(struct machine *machine, struct cursor code, uintptr_t address)
{
    while (code.at < code.end && machine->location <= address)
        if (!step(machine, &code))
            return false;
    return true;
}

/* Reads what several functions' entries share. */
static bool start_machine(struct machine *machine, struct cursor common)
{
    skip(&common, 5); /* its id and version */
    struct cursor letters = common;
    while (take(&common, 1))
        continue;
    machine->code_unit = take_leb(&common, false);
    machine->data_unit = (int64_t)take_leb(&common, true);
    machine->return_register = take(&common, 1);
    if (take(&letters, 1) != 'z')
        return false;
    uint64_t data_bytes = take_leb(&common, false);
    struct cursor data = common;
    skip(&common, data_bytes);
    for (uint64_t letter; (letter = take(&letters, 1));) {
        if (letter == 'R')
            machine->pointer_encoding = (uint8_t)take(&data, 1);
        else if (letter == 'P')
            take_pointer(&data, (unsigned)take(&data, 1));
        else if (letter == 'L')
            skip(&data, 1);
    }
    bool is_known = run_until(machine, common, UINTPTR_MAX);
    machine->initial = machine->rule;
    return is_known;
}

static struct sb_frame_rule rule_in_entry(struct cursor entry, struct cursor segment,
                                          uintptr_t address)
{
    struct machine machine = {0};
    uintptr_t common = (uintptr_t)entry.at;
    common -= take(&entry, 4);
    if (!start_machine(&machine, entry_at(common, segment)))
        return (struct sb_frame_rule){0};
    uintptr_t function = machine.location = take_pointer(&entry, machine.pointer_encoding);
    uintptr_t bytes = take_pointer(&entry, machine.pointer_encoding & FORM_MASK);
    skip(&entry, take_leb(&entry, false));
    if (address - function >= bytes)
        return (struct sb_frame_rule){0};
    if (!run_until(&machine, entry, address))
        machine.rule.base = SB_BASE_UNKNOWN;
    machine.rule.function = function;
    return machine.rule;
}

static struct cursor segment_around(const struct dl_phdr_info *module, uintptr_t address)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD && address - start < header->p_memsz)
            return (struct cursor){(uint8_t *)start, (uint8_t *)(start + header->p_memsz)};
    }
    return (struct cursor){0};
}

/* The index has a sorted pair for each function: where it starts, and where its entry is. */
static uintptr_t find_entry(struct cursor index, uintptr_t address)
{
    uintptr_t base = (uintptr_t)index.at;
    uint64_t encodings = take(&index, 4);
    take_pointer(&index, encodings >> 8 & 0xff);
    size_t count = take_pointer(&index, encodings >> 16 & 0xff);
    int32_t pair[2];
    if (encodings >> 24 != SEARCH_TABLE_ENCODING || !count ||
        count > (size_t)(index.end - index.at) / sizeof pair)
        return 0;
    size_t low = 0;
    for (size_t high = count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        memcpy(pair, index.at + middle * sizeof pair, sizeof pair);
        *(base + (uintptr_t)pair[0] <= address ? &low : &high) = middle;
    }
    memcpy(pair, index.at + low * sizeof pair, sizeof pair);
    return base + (uintptr_t)pair[1];
}

/* The loader unmaps nothing while this runs, so the tables are read here. */
static int visit(struct dl_phdr_info *module, size_t module_bytes, void *data)
{
    (void)module_bytes;
    struct search *search = data;
    if (!segment_around(module, search->address).at)
        return 0;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &module->dlpi_phdr[i];
        uintptr_t index = module->dlpi_addr + header->p_vaddr;
        if (header->p_type != PT_GNU_EH_FRAME || !segment_around(module, index).at)
            continue;
        uintptr_t entry =
            find_entry((struct cursor){(uint8_t *)index, (uint8_t *)(index + header->p_memsz)},
                       search->address);
        struct cursor segment = segment_around(module, entry);
        if (segment.at)
            search->rule = rule_in_entry(entry_at(entry, segment), segment, search->address);
    }
    return 1;
}

static uint64_t check_of(struct sb_digest key, const union stored_rule *stored)
{
    for (size_t i = 0; i < RULE_WORDS; i++)
        sb_digest_add_word(&key, stored->words[i]);
    return key.halves[1] | 1;
}

struct sb_frame_rule sb_frame_rule_at(uintptr_t address)
{
    static struct slot cache[CACHE_SLOTS];
    struct sb_digest key = {0};
    sb_digest_add_word(&key, address);
    sb_digest_add_word(&key, sb_modules_generation());
    struct slot *slot = &cache[key.halves[0] % CACHE_SLOTS];
    union stored_rule stored;
    for (size_t i = 0; i < RULE_WORDS; i++)
        stored.words[i] = sb_load_relaxed(&slot->words[i]);
    if (sb_load_relaxed(&slot->check) == check_of(key, &stored))
        return stored.rule;
    struct search search = {.address = address};
    sb_visit_modules(visit, &search);
    stored.rule = search.rule;
    for (size_t i = 0; i < RULE_WORDS; i++)
        sb_store_relaxed(&slot->words[i], stored.words[i]);
    sb_store_relaxed(&slot->check, check_of(key, &stored));
    return stored.rule;
}
