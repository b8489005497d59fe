#include "recording/packing/column_model.h"

#include "support/memory.h"
#include "support/times.h"

#include <stdlib.h>

#define LANES_OF(word) (3U << 2 * (word))

const struct sb_record_form *sb_record_form(unsigned type)
{
    static const struct sb_record_form forms[] = {
        [SB_RECORD_CALL] = {1, {{1, SB_COLUMN_GAPS}}, LANES_OF(1)},
        [SB_RECORD_RETURN] = {1, {{1, SB_COLUMN_DURATIONS}}, LANES_OF(1)},
        [SB_RECORD_PROGRESS] = {2,
                                {{2, SB_COLUMN_DEVICE_TIMES}, {1, SB_COLUMN_DEVICE_TIMES}},
                                LANES_OF(1) | LANES_OF(2)},
        [SB_RECORD_ACTIVITY] = {3,
                                {{1, SB_COLUMN_CALL_NUMBERS},
                                 {2, SB_COLUMN_DEVICE_TIMES},
                                 {3, SB_COLUMN_DEVICE_TIMES}},
                                LANES_OF(1) | LANES_OF(2) | LANES_OF(3)},
    };
    if (type >= SB_RECORD_RANGE_BEGIN)
        return &forms[SB_RECORD_CALL];
    return &forms[type < SB_LENGTH(forms) ? type : SB_RECORD_UNWRITTEN];
}

struct sb_model *sb_model_for(struct sb_models *models, unsigned type, uint32_t key)
{
    if (type == SB_RECORD_RETURN)
        key = models->open_key[key];
    size_t row = type <= SB_RECORD_ACTIVITY
                     ? type - SB_RECORD_CALL
                     : SB_RECORD_ACTIVITY - SB_RECORD_CALL + 1 + type - SB_RECORD_RANGE_BEGIN;
    struct sb_model **model = &models->by_key[sb_min(row, SB_LENGTH(models->by_key) - 1)][key];
    if (!*model)
        *model = sb_allocate(sizeof **model);
    return *model;
}

static uint32_t thread_of(const union sb_model_record *record)
{
    return record->lanes[1] % SB_MODEL_KEYS;
}

uint64_t sb_clock_base(const struct sb_models *models, const union sb_model_record *record,
                       unsigned clock)
{
    if (record->header.type == SB_RECORD_ACTIVITY)
        return clock == 0   ? models->activity_call
               : clock == 1 ? models->activity_ns
                            : record->words[2];
    if (record->header.type == SB_RECORD_PROGRESS)
        return clock && record->words[2] ? record->words[2] : models->host_ns;
    uint64_t thread_ns = models->thread_ns[thread_of(record)];
    bool is_of_process = record->header.type >= SB_RECORD_RANGE_BEGIN && !record->lanes[1];
    return thread_ns && !is_of_process ? thread_ns : models->host_ns;
}

void sb_models_learn(struct sb_models *models, const union sb_model_record *record, uint32_t key)
{
    if (record->header.type == SB_RECORD_ACTIVITY) {
        models->activity_call = record->words[1] ? record->words[1] : models->activity_call;
        models->activity_ns = record->words[3];
    } else if (record->header.type == SB_RECORD_PROGRESS) {
        models->host_ns = record->words[2] ? record->words[2] : models->host_ns;
    } else {
        models->host_ns = models->thread_ns[thread_of(record)] = record->words[1];
        if (record->header.type == SB_RECORD_CALL)
            models->open_key[thread_of(record)] = (uint16_t)key;
    }
}

void sb_models_free(struct sb_models *models)
{
    for (size_t type = 0; type < SB_LENGTH(models->by_key); type++)
        for (size_t key = 0; key < SB_MODEL_KEYS; key++)
            free(models->by_key[type][key]);
    free(models);
}
