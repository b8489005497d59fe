#include "live/totals/totals_file.h"

#include "recording/budget.h"
#include "recording/reader/reader.h"
#include "recording/reader/recorders.h"
#include "recording/retention_files.h"
#include "support/clock.h"
#include "support/files/own_file.h"
#include "support/files/regular_file.h"
#include "support/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_TOTALS_BYTES (256U << 20)

struct saved {
    const struct sb_process_files *files;
    char *path;
    bool has_lost_detail;
    bool was_asked;
    uint64_t claim_stamp;
    struct stat before; /* zeros if it was not there */
};

typedef SB_LIST(struct saved) saved_list;

static void hold_room(struct sb_room room, uint64_t bytes)
{
    if (!sb_recorder_is_gone(&room.files))
        sb_held_set(room.files.prefix, SB_HELD_FOR_TOTALS, bytes);
}

int sb_totals_save(const struct sb_partials *partials, struct sb_room room)
{
    sb_bytes bytes = {0};
    sb_partials_save(partials, &bytes);
    char *path = sb_format("%s" SB_TOTALS_SUFFIX, room.files.prefix);
    uint64_t new_bytes = sb_disk_bytes(bytes.count);
    int status = bytes.count > MAX_TOTALS_BYTES || new_bytes > sb_free_bytes(room) ? -ENOSPC : 0;
    if (status == 0) {
        hold_room(room, sb_file_disk_bytes(path) + new_bytes);
        status = sb_replace_file(path, bytes.items, bytes.count);
        hold_room(room, sb_file_disk_bytes(path));
    }
    free(path);
    free(bytes.items);
    return status;
}

/* A backlog that a process left at its end only shrinks, and nobody could read it sooner. */
static bool is_worth_more_time(struct saved *saved)
{
    uint64_t earlier = saved->claim_stamp;
    saved->claim_stamp = sb_claim_stamp(saved->files->prefix);
    return saved->claim_stamp != earlier && sb_recorder_has_finished(saved->files);
}

static void await_answer(struct saved *saved, uint64_t deadline_ns)
{
    while (saved->was_asked && sb_totals_are_awaited(saved->files->prefix)) {
        if (sb_clock_now_ns() < deadline_ns)
            usleep(SB_TOTALS_RETRY_MS * 1000);
        else if (is_worth_more_time(saved))
            deadline_ns = sb_clock_now_ns() + SB_TOTALS_WITHIN_MS * SB_MS;
        else
            saved->was_asked = false;
    }
}

/* All are asked first, so that they work side by side. */
static void bring_up_to_date(saved_list all)
{
    SB_EACH (saved, all) {
        stat(saved->path, &saved->before);
        saved->was_asked = sb_totals_ask(saved->files->prefix);
        saved->claim_stamp = saved->was_asked ? sb_claim_stamp(saved->files->prefix) : 0;
    }
    uint64_t deadline_ns = sb_clock_now_ns() + SB_TOTALS_WITHIN_MS * SB_MS;
    SB_EACH (saved, all)
        await_answer(saved, deadline_ns);
}

/* Returns 0, -ENOENT if there is no such file, or -EBADMSG. */
static int read_file(const char *path, sb_bytes *out, struct stat *status)
{
    int descriptor = sb_open_regular_file(path);
    if (descriptor < 0)
        return descriptor == -ENOENT ? -ENOENT : -EBADMSG;
    bool fits = fstat(descriptor, status) == 0 && status->st_size <= MAX_TOTALS_BYTES;
    if (fits) {
        out->count = (size_t)status->st_size;
        out->items = sb_allocate(out->count + 1);
        sb_read_start(descriptor, (char *)out->items, out->count + 1);
    }
    close(descriptor);
    return fits ? 0 : -EBADMSG;
}

static uint64_t behind_ns(const struct saved *saved, const struct sb_packed_partial *partial,
                          const struct stat *now)
{
    bool is_new = now->st_ino != saved->before.st_ino ||
                  sb_timespec_ns(now->st_mtim) != sb_timespec_ns(saved->before.st_mtim);
    if (partial->ended || (saved->was_asked && is_new))
        return 0;
    return sb_minus_or_zero(sb_last_recorded_ns(saved->files),
                            partial->start_ns + partial->wall_ns);
}

static int load(struct sb_analysis *analysis, const struct saved *saved)
{
    struct sb_partials own = {0};
    sb_bytes bytes = {0};
    struct stat now;
    int status = read_file(saved->path, &bytes, &now);
    if (status == 0 && (!sb_partials_load(&own, bytes.items, bytes.count) ||
                        own.processes.count != 1 || own.processes.items->status))
        status = -EBADMSG;
    if (status == 0) {
        struct sb_packed_partial *partial = own.processes.items;
        partial->name = sb_file_name(saved->files->prefix);
        partial->behind_ns = behind_ns(saved, partial, &now);
        if (saved->has_lost_detail || !partial->behind_ns) {
            sb_partials_add(&analysis->partials, *partial);
            own.processes.count = 0;
            SB_EACH (exported, own.symbols)
                sb_partials_add_symbols(&analysis->partials, *exported);
        }
    }
    sb_partials_free(&own);
    free(bytes.items);
    return status;
}

size_t sb_totals_load(struct sb_analysis *analysis, const struct sb_folder *listing)
{
    saved_list all = {0};
    SB_EACH (files, listing->processes) {
        /* Totals have no stacks, and a first segment alone is read in no time. */
        bool has_lost_detail = files->segment_count > 1 && sb_has_checkpoint(files);
        if ((has_lost_detail || (files->segment_count > 1 && !analysis->options.stacks)) &&
            !sb_partials_find(&analysis->partials, sb_file_name(files->prefix)))
            *SB_APPEND(all) = (struct saved){files, sb_format("%s" SB_TOTALS_SUFFIX, files->prefix),
                                             .has_lost_detail = has_lost_detail};
    }
    bring_up_to_date(all);
    size_t lacking = 0;
    SB_EACH (saved, all) {
        int status = load(analysis, saved);
        lacking += status && saved->has_lost_detail;
        if (status == -EBADMSG && saved->has_lost_detail)
            sb_partials_add_warning(&analysis->partials, "damaged-totals",
                                    "%s is damaged, so that process's dropped detail is not "
                                    "counted.",
                                    saved->path);
        free(saved->path);
    }
    free(all.items);
    return lacking;
}
