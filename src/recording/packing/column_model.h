/* What the two directions of packing share: the columns' layout, and the predictions that only a
 * record's differences from are stored. docs/internals/packing.md describes both. */
#pragma once

#include "recording/format.h"

#include <stddef.h>

#define SB_COLUMNS_MAGIC "STALLCOL"
/* The host's times are stored without their SB_ROUNDED_TIME_BITS, which were all zero. */
#define SB_ROUNDED_COLUMNS_MAGIC "STALLCOR"

enum sb_column {
    SB_COLUMN_PLAIN,
    SB_COLUMN_TYPES,
    SB_COLUMN_KEYS,
    SB_COLUMN_MASKS,
    SB_COLUMN_LANES,
    SB_COLUMN_GAPS,
    SB_COLUMN_DURATIONS,
    SB_COLUMN_DEVICE_TIMES,
    SB_COLUMN_CALL_NUMBERS,
    SB_COLUMN_LOW_BITS,
    SB_COLUMN_COUNT
};

struct sb_columns_header {
    char magic[8];
    struct sb_segment_header segment;
    uint32_t column_bytes[SB_COLUMN_COUNT];
};

#define SB_MODEL_WORDS 12U
#define SB_MODEL_LANES (2 * SB_MODEL_WORDS)
#define SB_MODEL_KEYS 4096U
#define SB_MAX_CLOCKS 3U

/* A number is coded as one of 256 symbols, and the bits below its leading three. */
#define SB_LITERAL_SYMBOLS 16U

/* A word that keeps growing, such as a time. Its step from some earlier word is what repeats. */
struct sb_model_clock {
    unsigned word;
    enum sb_column column;
};

struct sb_record_form {
    unsigned clock_count; /* 0 for a type that is stored plainly */
    struct sb_model_clock clocks[SB_MAX_CLOCKS];
    uint32_t clock_lanes;
};

struct sb_model_lane {
    uint32_t last;
    uint32_t last_step;
    uint32_t stride;
};

/* What records of one type and key looked like so far. */
struct sb_model {
    struct sb_model_lane lanes[SB_MODEL_LANES];
    uint64_t baseline_steps[SB_MAX_CLOCKS];
};

struct sb_models {
    /* Calls to activities, and then ranges' begins, their ends, and all later types together. */
    struct sb_model *by_key[7][SB_MODEL_KEYS];
    uint16_t open_key[SB_MODEL_KEYS]; /* by thread: the key of its last call */
    uint64_t thread_ns[SB_MODEL_KEYS];
    uint64_t host_ns;
    uint64_t activity_ns;
    uint64_t activity_call;
};

union sb_model_record {
    struct sb_record_header header;
    uint64_t words[SB_MODEL_WORDS];
    uint32_t lanes[SB_MODEL_LANES];
};

/* Every type since format 1 has the same form, so that one that is unknown can be unpacked. */
const struct sb_record_form *sb_record_form(unsigned type);

/* The low bits that a record's clocks are stored without. CUPTI's times are never rounded. */
static inline unsigned sb_dropped_bits(bool is_rounded, unsigned type)
{
    return is_rounded && type != SB_RECORD_ACTIVITY ? SB_ROUNDED_TIME_BITS : 0;
}

/* The type must have clocks, and the key be below SB_MODEL_KEYS. */
struct sb_model *sb_model_for(struct sb_models *models, unsigned type, uint32_t key);

/* What a clock's step counts from. Needs the record's first word, and its earlier clocks. */
uint64_t sb_clock_base(const struct sb_models *models, const union sb_model_record *record,
                       unsigned clock);

/* After each record. */
void sb_models_learn(struct sb_models *models, const union sb_model_record *record, uint32_t key);
void sb_models_free(struct sb_models *models);

static inline uint32_t sb_lane_expect(const struct sb_model_lane *lane)
{
    return lane->last + lane->stride;
}

/* A step is expected again only once it has been seen twice running. */
static inline void sb_lane_learn(struct sb_model_lane *lane, uint32_t value)
{
    uint32_t step = value - lane->last;
    *lane = (struct sb_model_lane){value, step, step == lane->last_step ? step : 0};
}

/* The multiple of the clock's unit that is nearest to the baseline step. */
static inline uint64_t sb_step_expect(uint64_t baseline, unsigned dropped_bits)
{
    return (baseline + (1ULL << dropped_bits) / 2) >> dropped_bits << dropped_bits;
}

/* Follows the baseline step, but one long stall moves it little. Sums wrap. */
static inline void sb_step_learn(uint64_t *baseline, uint64_t step)
{
    int64_t most = (int64_t)((*baseline >> 63 ? -*baseline : *baseline) / 8 + 16);
    int64_t error = (int64_t)(step - *baseline);
    if (!*baseline || error < -4 * most)
        *baseline = step;
    else
        *baseline += (uint64_t)((error > most ? most : error) / 4);
}
