/* One record as the reader gives it out. */
#pragma once

#include "recording/format.h"
#include "recording/nccl_records.h"

struct sb_range_begin {
    struct sb_range_begin_record record;
    const char *name; /* terminated, and within the format's limit; holds until the next record */
};

/* The records that are not definitions, each widened with zeros to its whole struct. */
union sb_record {
    struct sb_record_header header;
    struct sb_call_record call;
    struct sb_return_record returned;
    struct sb_progress_record progress;
    struct sb_late_mark_record late_mark;
    struct sb_activity_record activity;
    struct sb_range_begin range_begin;
    struct sb_range_end_record range_end;
    struct sb_heartbeat_record heartbeat;
    struct sb_host_sample_record sample;
    struct sb_nccl_operation_record nccl; /* an entry or a launch */
    struct sb_nccl_return_record nccl_return;
    struct sb_note_record note;
    struct sb_stream_end_record stream_end;
    struct sb_end_record end;
};
