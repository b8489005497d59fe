/* Keeps one process under the size limit. It analyses finished segments, saves the totals, and then
 * drops the oldest segments. It never lists the folder, which a whole cluster may share. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/reading.h"
#include "live/totals/disk_space.h"

/* What is retained in one folder shares this. */
struct sb_retention_setting {
    const char *folder;
    uint64_t max_bytes;
    struct sb_analysis *analysis; /* for its options and symbols; ended processes are added to it */
};

struct sb_retained {
    const struct sb_retention_setting *setting;
    struct sb_process_files files;
    /* Each counts segments from the first; they are dropped only once packed and summed. */
    uint32_t dropped;
    uint32_t packed;
    uint32_t summed;
    uint32_t analysed;
    uint32_t tried;        /* a drop that failed is not tried again until it would be larger */
    uint64_t packed_bytes; /* of those that are kept, and the checkpoint */
    uint64_t most_packed_bytes;
    struct sb_process_reading *reading; /* NULL before it is begun, and after its end */
    bool has_failed;
    bool has_ended;
    int claim; /* -1 until it has totals to keep up to date */
    uint64_t totals_due_ns;
};

/* `setting` must outlive it. */
struct sb_retained sb_retained_open(const struct sb_retention_setting *setting, const char *prefix,
                                    uint32_t segment_count);

/* Picks up what a retention process that was killed has done, and has left half done. */
void sb_retained_take_over(struct sb_retained *process);

/* Catches up with the segments that are there now, and with those that were packed. */
void sb_retained_look(struct sb_retained *process);

/* Whether analysis should begin if room is to be made in time. */
bool sb_retained_is_large(const struct sb_retained *process);

/* Reads a few finished segments, and returns whether there were any. */
bool sb_retained_analyse(struct sb_retained *process);
bool sb_retained_is_behind(const struct sb_retained *process);

/* Saves the totals if they are due or are asked for, and drops segments if room is needed. */
void sb_retained_tend(struct sb_retained *process);

/* Reads the rest, saves the last totals if it keeps any, and gives up the claim. */
void sb_retained_finish(struct sb_retained *process, struct sb_reading_progress *progress);

/* The same without reading or saving. The caller frees the prefix after either. */
void sb_retained_stop(struct sb_retained *process);

struct sb_room sb_retained_room(const struct sb_retained *process);

/* How long to pause between turns while the process records. */
uint64_t sb_retention_pause_ns(uint64_t max_bytes);
#define SB_LONGEST_RETENTION_PAUSE_NS (250 * SB_MS)
