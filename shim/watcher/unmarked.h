/* Short launches that have no mark yet. They share the next short launch's, or get a late one.
 *
 * Only a legacy stream has any, and only while its context has no blocking stream. It can then be
 * neither destroyed nor captured, and orders nothing else, so any thread can mark it at any time.
 */
#pragma once

#include "watcher/marks.h"

static inline bool sb_may_leave_unmarked(const struct sb_stream *stream)
{
    return stream->is_legacy && !stream->context->blocking_streams && !stream->context->parent;
}

bool sb_gpu_keeps_up(const struct sb_stream *stream);

/* Writes a short launch's return, unless it needs a mark after all. Returns whether it did. */
bool sb_leave_unmarked(struct sb_stream *stream, struct sb_return_record *returned,
                       struct sb_enqueue_ticket ticket, sb_launch_kind kind);

/* Puts a mark behind them, if there are any. The stream's context must be the current one. Before a
 * query it waits a moment for the mark, which must not make an idle stream seem busy. */
void sb_mark_late(struct sb_stream *stream, bool is_for_query);

/* A thread counts itself here before it looks whether a late mark is due and safe. So whoever has
 * made it needless or unsafe, and then finds none under way, knows that none will follow. */
extern atomic_uint sb_late_marks_under_way;
void sb_await_late_marks(uint64_t most_ns);

/* Whether any launch has gone without a mark so far. */
bool sb_has_left_unmarked(void);

/* These two are for the watcher alone. The first marks launches after which the program has paused,
 * and returns when it did so, or 0. The second follows each poll. */
uint64_t sb_mark_if_left_unmarked(struct sb_stream *stream, bool is_last_chance);
void sb_learn_from_poll(struct sb_stream *stream);
