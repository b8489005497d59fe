#include "recording/packing/columns.h"

#include "recording/nccl_records.h"
#include "recording/range_name_hash.h"

#include <stdlib.h>
#include <string.h>

struct splitter {
    struct sb_models *models;
    sb_bytes *columns;
    uint64_t spare_bits;
    unsigned spare_count;
    bool is_rounded;
};

static void put_byte(sb_bytes *column, uint8_t byte)
{
    if (column->count < column->capacity)
        column->items[column->count++] = byte;
    else
        *SB_APPEND(*column) = byte;
}

static void put_varint(sb_bytes *column, uint32_t number)
{
    for (; number >= 0x80; number >>= 7)
        put_byte(column, (uint8_t)(number | 0x80));
    put_byte(column, (uint8_t)number);
}

static void put_bits(struct splitter *splitter, uint64_t bits, unsigned count)
{
    for (unsigned part; count; count -= part, bits >>= part) {
        part = count < 32 ? count : 32;
        splitter->spare_bits |= (bits & ((1ULL << part) - 1)) << splitter->spare_count;
        for (splitter->spare_count += part; splitter->spare_count >= 8;) {
            put_byte(&splitter->columns[SB_COLUMN_LOW_BITS], (uint8_t)splitter->spare_bits);
            splitter->spare_bits >>= 8;
            splitter->spare_count -= 8;
        }
    }
}

/* A time's low bits are noise, which would only blunt the compressor's tables. */
static void put_error(struct splitter *splitter, enum sb_column column, uint64_t error)
{
    uint64_t number = error << 1 ^ -(error >> 63);
    if (number < SB_LITERAL_SYMBOLS) {
        put_byte(&splitter->columns[column], (uint8_t)number);
        return;
    }
    unsigned low_count = 61 - (unsigned)__builtin_clzll(number);
    put_byte(&splitter->columns[column], (uint8_t)(4ULL * (low_count + 1) + (number >> low_count)));
    put_bits(splitter, number, low_count);
}

/* A started range's handle only counts, while a pushed one's tells its depth. */
static uint32_t key_of_range(const union sb_model_record *record)
{
    const size_t name_offset = sizeof(struct sb_range_begin_record);
    uint32_t thread = record->lanes[1];
    uint64_t handle = record->words[offsetof(struct sb_range_end_record, handle) / SB_WORD_BYTES];
    uint32_t place = thread ? 61 * thread + sb_range_domain(handle) + (uint32_t)handle : 0;
    if (record->header.type == SB_RECORD_RANGE_END)
        return place;
    return thread +
           sb_range_name_hash((const char *)record + name_offset, sizeof *record - name_offset);
}

/* One line may serve many communicators and peers, each with numbers of its own. */
static uint32_t key_of_operation(const union sb_model_record *record)
{
    struct sb_nccl_operation_record operation;
    memcpy(&operation, record, sizeof operation);
    return operation.header.type + 2 * operation.stack + 199 * operation.communicator +
           62 * operation.peer;
}

static uint32_t key_of(const union sb_model_record *record)
{
    if (record->header.type == SB_RECORD_RANGE_BEGIN || record->header.type == SB_RECORD_RANGE_END)
        return key_of_range(record);
    if (record->header.type == SB_RECORD_CALL)
        return record->lanes[offsetof(struct sb_call_record, stack) / sizeof(uint32_t)];
    if (record->header.type == SB_RECORD_ACTIVITY && record->lanes[1] == SB_ACTIVITY_KERNEL)
        return record->lanes[offsetof(struct sb_activity_record, detail) / sizeof(uint32_t)];
    if (record->header.type == SB_RECORD_NCCL_ENTRY || record->header.type == SB_RECORD_NCCL_LAUNCH)
        return key_of_operation(record);
    return record->lanes[1];
}

/* Returns false if a clock has a bit set that would be dropped. */
static bool put_modelled(struct splitter *splitter, const struct sb_record_form *form,
                         const union sb_model_record *record)
{
    uint32_t key = key_of(record) % SB_MODEL_KEYS;
    struct sb_model *model = sb_model_for(splitter->models, record->header.type, key);
    uint32_t mask = 0;
    for (unsigned i = 0; i < 2U * record->header.words; i++) {
        if (form->clock_lanes >> i & 1)
            continue;
        uint32_t error = record->lanes[i] - sb_lane_expect(&model->lanes[i]);
        sb_lane_learn(&model->lanes[i], record->lanes[i]);
        if (error) {
            mask |= 1U << i;
            put_varint(&splitter->columns[SB_COLUMN_LANES], error << 1 ^ -(error >> 31));
        }
    }
    for (unsigned i = 0; i < form->clock_count; i++) {
        const struct sb_model_clock *clock = &form->clocks[i];
        if (!record->words[clock->word]) {
            mask |= 1U << 2 * clock->word;
            continue;
        }
        uint64_t base = sb_clock_base(splitter->models, record, i);
        uint64_t step = record->words[clock->word] - base;
        unsigned bits = sb_dropped_bits(splitter->is_rounded, record->header.type);
        if (step >> bits << bits != step)
            return false;
        int64_t error = (int64_t)(step - sb_step_expect(model->baseline_steps[i], bits));
        put_error(splitter, clock->column, (uint64_t)(error >> bits));
        sb_step_learn(&model->baseline_steps[i], step);
    }
    put_byte(&splitter->columns[SB_COLUMN_TYPES], (uint8_t)record->header.type);
    put_varint(&splitter->columns[SB_COLUMN_KEYS], key);
    put_varint(&splitter->columns[SB_COLUMN_MASKS], mask);
    sb_models_learn(splitter->models, record, key);
    return true;
}

static bool put_records(struct splitter *splitter, const uint8_t *at, const uint8_t *end)
{
    for (size_t bytes; end - at >= (ptrdiff_t)SB_WORD_BYTES; at += bytes) {
        union sb_model_record record = {0};
        memcpy(&record, at, SB_WORD_BYTES);
        bytes = (size_t)record.header.words * SB_WORD_BYTES;
        if (!bytes || bytes > (size_t)(end - at))
            return false;
        const struct sb_record_form *form = sb_record_form(record.header.type);
        /* Other types could be modelled too, but need not have a time where the form has one. */
        bool fits_form = record.header.type <= SB_RECORD_RANGE_END ||
                         record.header.type == SB_RECORD_HOST_SAMPLE ||
                         (record.header.type >= SB_RECORD_NCCL_ENTRY &&
                          record.header.type <= SB_RECORD_NCCL_RETURN);
        if (form->clock_count && fits_form && bytes <= sizeof record) {
            memcpy(&record, at, bytes);
            if (!put_modelled(splitter, form, &record))
                return false;
            continue;
        }
        put_byte(&splitter->columns[SB_COLUMN_TYPES], SB_RECORD_UNWRITTEN);
        sb_bytes_append(&splitter->columns[SB_COLUMN_PLAIN], at, bytes);
    }
    return at == end;
}

static bool split(const uint8_t *segment, size_t size, bool is_rounded, struct sb_columns *out)
{
    *out = (struct sb_columns){0};
    if (size < sizeof out->header.segment)
        return false;
    memcpy(out->header.magic, is_rounded ? SB_ROUNDED_COLUMNS_MAGIC : SB_COLUMNS_MAGIC,
           sizeof out->header.magic);
    memcpy(&out->header.segment, segment, sizeof out->header.segment);
    struct splitter splitter = {
        .models = sb_allocate(sizeof *splitter.models),
        .columns = out->columns,
        .is_rounded = is_rounded,
    };
    bool whole = put_records(&splitter, segment + sizeof out->header.segment, segment + size);
    put_bits(&splitter, 0, 7);
    sb_models_free(splitter.models);

    size_t total_bytes = sizeof out->header;
    for (size_t i = 0; i < SB_COLUMN_COUNT; i++)
        total_bytes += out->header.column_bytes[i] = (uint32_t)out->columns[i].count;
    return whole && total_bytes < size;
}

bool sb_columns_split(const uint8_t *segment, size_t size, struct sb_columns *out)
{
    if (split(segment, size, true, out))
        return true;
    sb_columns_free(out);
    return split(segment, size, false, out);
}

void sb_columns_free(struct sb_columns *columns)
{
    for (size_t i = 0; i < SB_COLUMN_COUNT; i++)
        free(columns->columns[i].items);
}
