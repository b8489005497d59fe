#include "recording/packing/columns.h"

#include <string.h>

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
};

struct joiner {
    struct sb_models *models;
    struct cursor columns[SB_COLUMN_COUNT];
    uint64_t spare_bits;
    unsigned spare_count;
    bool is_rounded;
    bool damaged; /* reading past a column's end sets this and yields zeros */
};

static uint8_t take_byte(struct joiner *joiner, enum sb_column column)
{
    struct cursor *cursor = &joiner->columns[column];
    if (cursor->at < cursor->end)
        return *cursor->at++;
    joiner->damaged = true;
    return 0;
}

static inline uint32_t take_varint(struct joiner *joiner, enum sb_column column)
{
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint32_t byte = take_byte(joiner, column);
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    joiner->damaged = true;
    return 0;
}

static uint64_t take_bits(struct joiner *joiner, unsigned count)
{
    uint64_t bits = 0;
    for (unsigned done = 0, part; done < count; done += part) {
        part = count - done < 32 ? count - done : 32;
        for (; joiner->spare_count < part; joiner->spare_count += 8)
            joiner->spare_bits |= (uint64_t)take_byte(joiner, SB_COLUMN_LOW_BITS)
                                  << joiner->spare_count;
        bits |= (joiner->spare_bits & ((1ULL << part) - 1)) << done;
        joiner->spare_bits >>= part;
        joiner->spare_count -= part;
    }
    return bits;
}

static uint64_t take_error(struct joiner *joiner, enum sb_column column)
{
    uint64_t number = take_byte(joiner, column);
    if (number >= SB_LITERAL_SYMBOLS) {
        unsigned low_count = (unsigned)number / 4 - 2;
        number = (4 + number % 4) << low_count | take_bits(joiner, low_count);
    }
    return number >> 1 ^ -(number & 1);
}

static inline uint32_t take_lane(struct joiner *joiner, struct sb_model_lane *lane, bool differs)
{
    uint32_t number = differs ? take_varint(joiner, SB_COLUMN_LANES) : 0;
    sb_lane_learn(lane, sb_lane_expect(lane) + (number >> 1 ^ -(number & 1)));
    return lane->last;
}

/* These two return the record's size, or 0 if it is damaged or does not fit. */
static size_t take_modelled(struct joiner *joiner, unsigned type, uint8_t *out, size_t capacity)
{
    const struct sb_record_form *form = sb_record_form(type);
    uint32_t key = take_varint(joiner, SB_COLUMN_KEYS);
    uint32_t mask = take_varint(joiner, SB_COLUMN_MASKS);
    if (!form->clock_count || key >= SB_MODEL_KEYS)
        return 0;
    struct sb_model *model = sb_model_for(joiner->models, type, key);
    union sb_model_record record = {0};
    record.lanes[0] = take_lane(joiner, &model->lanes[0], mask & 1);
    size_t bytes = (size_t)record.header.words * SB_WORD_BYTES;
    if (record.header.type != type || bytes > sizeof record || bytes > capacity)
        return 0;
    for (unsigned i = 1; i < 2U * record.header.words; i++)
        if (!(form->clock_lanes >> i & 1))
            record.lanes[i] = take_lane(joiner, &model->lanes[i], mask >> i & 1);
    for (unsigned i = 0; i < form->clock_count; i++) {
        const struct sb_model_clock *clock = &form->clocks[i];
        if (mask >> 2 * clock->word & 1)
            continue;
        unsigned bits = sb_dropped_bits(joiner->is_rounded, type);
        uint64_t step = sb_step_expect(model->baseline_steps[i], bits) +
                        (take_error(joiner, clock->column) << bits);
        record.words[clock->word] = sb_clock_base(joiner->models, &record, i) + step;
        sb_step_learn(&model->baseline_steps[i], step);
    }
    sb_models_learn(joiner->models, &record, key);
    memcpy(out, &record, bytes);
    return bytes;
}

static size_t take_plain(struct joiner *joiner, uint8_t *out, size_t capacity)
{
    struct cursor *plain = &joiner->columns[SB_COLUMN_PLAIN];
    size_t left_bytes = (size_t)(plain->end - plain->at);
    struct sb_record_header header;
    if (left_bytes < sizeof header)
        return 0;
    memcpy(&header, plain->at, sizeof header);
    size_t bytes = (size_t)header.words * SB_WORD_BYTES;
    if (bytes > left_bytes || bytes > capacity)
        return 0;
    memcpy(out, plain->at, bytes);
    plain->at += bytes;
    return bytes;
}

static bool begins_with(const uint8_t *packed, size_t size, const char *magic)
{
    return size >= strlen(magic) && memcmp(packed, magic, strlen(magic)) == 0;
}

bool sb_are_columns(const uint8_t *packed, size_t size)
{
    return begins_with(packed, size, SB_COLUMNS_MAGIC) ||
           begins_with(packed, size, SB_ROUNDED_COLUMNS_MAGIC);
}

size_t sb_columns_join(const uint8_t *packed, size_t size, uint8_t *segment, size_t capacity)
{
    struct sb_columns_header header;
    if (size < sizeof header || capacity < sizeof header.segment)
        return 0;
    memcpy(&header, packed, sizeof header);
    struct joiner joiner = {.is_rounded = begins_with(packed, size, SB_ROUNDED_COLUMNS_MAGIC)};
    size_t offset = sizeof header;
    for (size_t i = 0; i < SB_COLUMN_COUNT; offset += header.column_bytes[i++]) {
        if (header.column_bytes[i] > size - offset)
            return 0;
        joiner.columns[i] =
            (struct cursor){packed + offset, packed + offset + header.column_bytes[i]};
    }

    memcpy(segment, &header.segment, sizeof header.segment);
    size_t filled = sizeof header.segment;
    joiner.models = sb_allocate(sizeof *joiner.models);
    for (uint32_t i = 0; i < header.column_bytes[SB_COLUMN_TYPES] && !joiner.damaged; i++) {
        unsigned type = take_byte(&joiner, SB_COLUMN_TYPES);
        size_t bytes = type ? take_modelled(&joiner, type, segment + filled, capacity - filled)
                            : take_plain(&joiner, segment + filled, capacity - filled);
        joiner.damaged |= !bytes;
        filled += bytes;
    }
    sb_models_free(joiner.models);
    for (size_t i = 0; i < SB_COLUMN_COUNT; i++)
        joiner.damaged |= joiner.columns[i].at != joiner.columns[i].end;
    return joiner.damaged || offset != size ? 0 : filled;
}
