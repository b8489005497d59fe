#include "live/ended_ranks.h"

#include "recording/reader/jobs.h"
#include "recording/reader/recorders.h"
#include "support/index.h"

static bool has_unrecorded(const struct sb_result *result)
{
    SB_EACH (missing, result->missing)
        SB_EACH (absent, missing->absent)
            if (absent->state == SB_ABSENT_UNRECORDED && absent->rank >= 0)
                return true;
    return false;
}

void sb_mark_ended_ranks(const char *folder, struct sb_result *result)
{
    if (!has_unrecorded(result))
        return;
    struct sb_folder listing = {0};
    struct sb_index ended = {0};
    struct sb_index running = {0};
    sb_folder_list(folder, &listing, &(struct sb_error){0});
    sb_keep_job(&listing, SB_LAST_JOB);
    SB_EACH (files, listing.processes)
        if (sb_recorder_has_finished(files))
            sb_index_of(&ended, SB_KEY((uint64_t)sb_recorder_rank(files, &(uint32_t){0})), 0);
    /* A rank's helper processes have its number too. */
    SB_EACH (process, result->processes)
        if (process->devices.count)
            sb_index_of(&running, SB_KEY((uint64_t)process->rank), 0);
    SB_EACH (missing, result->missing) {
        SB_EACH (absent, missing->absent) {
            const struct sb_key *rank = SB_KEY((uint64_t)absent->rank);
            if (absent->state == SB_ABSENT_UNRECORDED && absent->rank >= 0 &&
                sb_index_find(&ended, rank, &(size_t){0}) &&
                !sb_index_find(&running, rank, &(size_t){0}))
                absent->state = SB_ABSENT_DIED;
        }
    }
    sb_index_clear(&ended);
    sb_index_clear(&running);
    sb_folder_free(&listing);
}
