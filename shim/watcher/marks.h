/* Marks: untimed events recorded after each operation, and queued by stream until they are done. */
#pragma once

#include "driver/streams.h"
#include "recording/format.h"

/* A mark covers all that its stream holds, so these two, around the call and its mark, tell whether
 * another thread enqueued there meanwhile. Publishing a mark does the second. */
uint64_t sb_marks_announce(struct sb_stream *stream);
bool sb_marks_were_overlapped(struct sb_stream *stream, uint64_t ticket);

/* Returns a mark that has been recorded into the stream, or NULL after noting why not. */
struct sb_mark *sb_mark_record(struct sb_stream *stream, CUstream handle);

/* Writes the call's return and queues its mark in one step, which keeps the two in one order. */
void sb_mark_publish(struct sb_stream *stream, struct sb_mark *mark,
                     struct sb_return_record *returned, uint64_t ticket);

struct sb_poll_outcome {
    bool completed; /* some mark was newly seen done */
    bool pending;
    bool lags;   /* some mark was already pending at the poll before */
    bool yields; /* a context with pending marks wants no spinning */
};

/* For the watcher alone: asks about each stream's oldest marks, and records what has finished. */
struct sb_poll_outcome sb_marks_poll(void);

/* For the watcher alone: whether any stream has, or has just been given, marks to poll. */
bool sb_marks_are_watched(void);

/* Whether any stream has been given marks since the last poll, having had none. */
bool sb_marks_have_arrived(void);
