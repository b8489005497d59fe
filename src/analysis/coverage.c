#include "analysis/coverage.h"

#include "analysis/notes.h"
#include "analysis/times.h"
#include "recording/budget.h"
#include "support/units.h"

void sb_note_coverage(struct sb_result *result)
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
                    "first %s. A report on one folder, with no filter, covers the whole run.",
                    several ? "up to " : "", sb_duration(dropped_ns).text);
}
