#include "live/hosts.h"

#include "live/snapshot.h"
#include "live/totals/totals_file.h"
#include "recording/reader/jobs.h"
#include "recording/reader/recorders.h"
#include "support/text.h"
#include "support/times.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FAILED_HOST "failed-host"
#define MOST_HOSTS_NAMED 16

void sb_note_failed_host(struct sb_partials *partials, const char *host, const char *why)
{
    sb_partials_add_warning(partials, FAILED_HOST, "Host %s is left out: %s.", host, why);
}

static void read_listed(struct sb_analysis *analysis, const struct sb_folder *listing)
{
    if (!sb_needs_detail(&analysis->options))
        sb_totals_load(analysis, listing);
    sb_analysis_read(analysis, listing->processes.items, listing->processes.count);
}

/* With none of its own, this host has another name than the job saw, as outside a container. */
static void leave_others(struct sb_folder *listing, struct sb_partials *partials)
{
    bool has_own = false;
    SB_EACH (files, listing->processes)
        has_own |= sb_recorder_local_pid(files) != 0;
    size_t kept = 0;
    SB_EACH (files, listing->processes) {
        if (!has_own || sb_recorder_local_pid(files)) {
            listing->processes.items[kept++] = *files;
            continue;
        }
        sb_partials_add_unread(partials, sb_file_name(files->prefix));
        free(files->prefix);
    }
    listing->processes.count = kept;
}

static struct sb_analysis *read_once(const struct sb_analysis_options *options, const char *host)
{
    struct sb_analysis *analysis = sb_analysis_open(options);
    struct sb_folder listing = {0};
    struct sb_error error;
    if (sb_list_job(options, &listing, &analysis->partials, &error) == 0) {
        leave_others(&listing, &analysis->partials);
        read_listed(analysis, &listing);
    } else {
        sb_note_failed_host(&analysis->partials, host, error.message);
    }
    sb_folder_free(&listing);
    return analysis;
}

/* Those that stay so must not fail the other hosts' report. */
static bool settle_stale(struct sb_partials *partials)
{
    bool has_any = false;
    SB_EACH (partial, partials->processes) {
        has_any |= partial->status == -ESTALE;
        partial->status = partial->status == -ESTALE ? -EAGAIN : partial->status;
    }
    return has_any;
}

void sb_read_this_host(const struct sb_analysis_options *options, const char *host, sb_bytes *out)
{
    struct sb_analysis *analysis = read_once(options, host);
    for (unsigned i = 1; settle_stale(&analysis->partials) && i < SB_READING_ATTEMPTS; i++) {
        sb_analysis_close(analysis);
        analysis = read_once(options, host);
    }
    sb_analysis_gather_symbols(analysis);
    sb_partials_add_symbols(&analysis->partials, sb_symbols_export(analysis->symbols, false));
    for (size_t i = 0; i < options->folder_count; i++)
        sb_symbols_save(analysis->symbols, options->folders[i]);
    sb_partials_save(&analysis->partials, out);
    sb_analysis_close(analysis);
}

/* What no host took lies in a shared folder, which may be seen from here too. */
static void read_leftovers(struct sb_analysis *analysis)
{
    struct sb_partials *partials = &analysis->partials;
    struct sb_index wanted = {0};
    SB_EACH (name, partials->unread)
        if (!sb_partials_find(partials, *name))
            sb_index_of(&wanted, SB_KEY(SB_WORD(*name)), 0);
    for (size_t i = 0; wanted.entries && i < analysis->options.folder_count; i++) {
        struct sb_folder listing = {0}, leftovers = {0};
        sb_folder_list(analysis->options.folders[i], &listing, &(struct sb_error){0});
        SB_EACH (files, listing.processes) {
            const char *name = sb_intern(&partials->strings, sb_file_name(files->prefix));
            if (sb_index_find(&wanted, SB_KEY(SB_WORD(name)), &(size_t){0}))
                *SB_APPEND(leftovers.processes) = *files;
        }
        read_listed(analysis, &leftovers);
        free(leftovers.processes.items);
        sb_folder_free(&listing);
    }
    sb_index_clear(&wanted);
    settle_stale(partials);
    SB_EACH (name, partials->unread) {
        if (sb_partials_find(partials, *name))
            continue;
        const char *problem = sb_intern_format(
            &partials->strings, "the host of %s did not answer, and its files are not here", *name);
        sb_partials_add(partials, (struct sb_packed_partial){*name, .rank = -1, .status = -ENOENT,
                                                             .problem = problem});
    }
}

/* A host that had no part in the last job still has an earlier one on its disk. */
static void drop_other_jobs(struct sb_partials *partials)
{
    const struct sb_packed_partial *latest = NULL;
    SB_EACH (partial, partials->processes)
        if (partial->launchers_id && (!latest || partial->start_unix_ns > latest->start_unix_ns))
            latest = partial;
    struct sb_index hosts = {0};
    SB_EACH (partial, partials->processes)
        if (latest && partial->launchers_id == latest->launchers_id)
            sb_index_of(&hosts, SB_KEY(SB_WORD(partial->host)), 0);
    size_t kept = 0;
    SB_EACH (partial, partials->processes) {
        if (partial->rank < 0 || !partial->launchers_id ||
            sb_index_find(&hosts, SB_KEY(SB_WORD(partial->host)), &(size_t){0})) {
            partials->processes.items[kept++] = *partial;
            continue;
        }
        sb_note_failed_host(partials, partial->host ? partial->host : "?",
                            "its recording is of an earlier job");
        free(partial->packed.items);
    }
    partials->processes.count = kept;
    sb_partials_sort(partials);
    sb_index_clear(&hosts);
}

static int by_text(const void *left, const void *right)
{
    return strcmp(((const struct sb_note *)left)->text, ((const struct sb_note *)right)->text);
}

/* Hosts answer in any order, and a thousand of them may fail alike. */
static void tidy_notes(struct sb_partials *partials)
{
    SB_SORT(partials->notes, by_text);
    size_t kept = 0, failed = 0;
    const char *previous = NULL;
    SB_EACH (note, partials->notes) {
        bool is_new = note->text != previous;
        previous = note->text;
        if (is_new && (strcmp(note->id, FAILED_HOST) != 0 || failed++ < MOST_HOSTS_NAMED))
            partials->notes.items[kept++] = *note;
    }
    partials->notes.count = kept;
    if (failed > MOST_HOSTS_NAMED)
        sb_partials_add_warning(partials, FAILED_HOST, "%zu more hosts are left out.",
                                failed - MOST_HOSTS_NAMED);
}

int sb_finish_gathering(struct sb_analysis *analysis, struct sb_result **out,
                        struct sb_error *error)
{
    struct sb_partials *partials = &analysis->partials;
    read_leftovers(analysis);
    if (analysis->options.job != SB_ALL_JOBS)
        drop_other_jobs(partials);
    tidy_notes(partials);
    if (partials->processes.count)
        return sb_analysis_finish(analysis, NULL, 0, out, error);
    int status =
        sb_fail(error, ENODATA, "no host sent a recording%s%s", partials->notes.count ? ". " : "",
                partials->notes.count ? partials->notes.items->text : "");
    sb_analysis_close(analysis);
    return status;
}
