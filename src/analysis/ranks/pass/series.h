/* Builds the series of one process from its NCCL records and from its operations as they end. */
#pragma once

#include "analysis/ranks/pass/series_times.h"
#include "recording/reader/record.h"

void sb_series_take_record(struct sb_series_set *set, const union sb_record *record);

/* An sb_communication_hook for a set. */
void sb_series_take_end(void *data, struct sb_device_time *time, const struct sb_bucket *own,
                        const struct sb_busy *ended);

/* A launch that had not ended with the recording. It was ready to run from `ready_ns`, or never. */
void sb_series_take_unfinished(struct sb_series_set *set, const struct sb_carried *carried,
                               uint32_t device, uint64_t ready_ns);

/* Completes each sb_series, which the caller then takes over. */
void sb_series_finish(struct sb_series_set *set);
void sb_series_set_free(struct sb_series_set *set);
