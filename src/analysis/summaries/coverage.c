#include "analysis/summaries/coverage.h"

#include "analysis/summaries/notes.h"
#include "recording/budget.h"
#include "support/times.h"
#include "support/units.h"

#include <string.h>

/* Without these notes the figures mislead, and the text report may have room for only one. */
static void move_to_front(struct sb_result *result, const char *id)
{
    struct sb_note *front = result->notes.items;
    SB_EACH (note, result->notes) {
        if (strcmp(note->id, id) == 0) {
            struct sb_note moved = *note;
            memmove(front + 1, front, (size_t)(note - front) * sizeof *note);
            *front++ = moved;
        }
    }
}

/* Whatever was under way when old totals were saved is no hang, unless it had lasted. */
static void forget_passing_work(struct sb_result *result)
{
    SB_EACH (wait, result->waiting)
        if (wait->for_ns >= SB_SECOND)
            return;
    SB_EACH (work, result->running)
        if (work->for_ns >= SB_SECOND)
            return;
    result->waiting.count = result->running.count = 0;
}

void sb_note_summary_behind(struct sb_result *result, uint64_t behind_ns)
{
    forget_passing_work(result);
    sb_add_note(result, SB_LEVEL_WARNING, "summary-behind",
                "These totals leave out the last %s, which had not been added to them. "
                "To see that part, add --last %llums.",
                sb_duration(behind_ns).text, (unsigned long long)(behind_ns / SB_MS + 1));
    move_to_front(result, "summary-behind");
}

void sb_note_coverage(struct sb_result *result, const struct sb_analysis_options *options)
{
    uint64_t dropped_ns = 0;
    uint64_t stopped_after_ns = SB_NEVER;
    SB_EACH (process, result->processes) {
        dropped_ns = sb_max(dropped_ns, process->dropped_ns);
        if (process->reached_max_size)
            stopped_after_ns = sb_min(stopped_after_ns, process->wall_ns);
    }
    bool several = result->processes.count > 1;
    if (stopped_after_ns != SB_NEVER)
        sb_add_note(result, SB_LEVEL_WARNING, "size-limit",
                    "%s recording reached its size limit, so this report covers only its first %s. "
                    "The program ran on. Raise --max-size or " SB_MAX_SIZE_VARIABLE ".",
                    several ? "A process's" : "The", sb_duration(stopped_after_ns).text);
    if (dropped_ns)
        sb_add_note(result, SB_LEVEL_WARNING, "detail-dropped",
                    "This covers only the detail kept under --max-size, which leaves out %sthe "
                    "first %s. %s",
                    several ? "up to " : "", sb_duration(dropped_ns).text,
                    sb_needs_detail(options) ? "A report with no filter covers the whole run."
                                             : "The totals of that part were lost.");
    static const char *const least_urgent_first[] = {
        "failed-launcher", "missing-ranks", "cut-off",        "damaged-process",
        "failed-host",     "size-limit",    "detail-dropped",
    };
    for (size_t i = 0; i < SB_LENGTH(least_urgent_first); i++)
        move_to_front(result, least_urgent_first[i]);
}
