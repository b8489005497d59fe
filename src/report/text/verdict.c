/* The sentence that can be read alone. */
#include "report/text/opening.h"
#include "report/text/phrases.h"
#include "result/call_table.h"
#include "result/cause_rows.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

/* With this much of its time spent waiting, the call itself is acquitted. */
#define ACQUITTAL_FRACTION 0.8
/* With this much of a wait, one operation is named alone. */
#define SOLE_CULPRIT_FRACTION 0.9
/* A bus moves this much in about the time that one call costs. */
#define LATENCY_BOUND_COPY_BYTES 32768
#define MANY_COPIES 100
/* Stalls that are a smaller part than this of start-up, or of the time in which the program used
 * the GPU, are not the thing to know. */
#define STARTUP_LEADS_ONE_IN 20
#define HARDLY_WAITED_ONE_IN 100

#define SAY(text, ...) sb_page_add(&(text)->page, SB_STRONG, __VA_ARGS__)
#define ACCUSE(text, ...) sb_page_add(&(text)->page, SB_CULPRIT, __VA_ARGS__)

/* What an entry mostly waited for. */
struct culprit {
    const char *what;
    const char *where; /* a clause with its comma, or empty */
    uint64_t ns;
    bool single;
};

static bool is_at_least(uint64_t part, double fraction, uint64_t whole)
{
    return (double)part >= fraction * (double)whole;
}

static enum sb_cause_kind largest_kind(const struct sb_entry *entry, enum sb_cause_kind first,
                                       enum sb_cause_kind last)
{
    enum sb_cause_kind largest = first;
    for (enum sb_cause_kind kind = first; kind <= last; kind++)
        if (kind != SB_CAUSE_STARTUP && entry->by_kind_ns[kind] > entry->by_kind_ns[largest])
            largest = kind;
    return largest;
}

static const char *last_rank_clause(struct sb_text *text, const struct sb_cause_key *key)
{
    SB_EACH (collective, text->result->collectives)
        if (collective->has_last_process && collective->name == key->name &&
            collective->site == key->site)
            return SB_PHRASE(text, "; %s came last",
                             sb_process_phrase(text, collective->last_process));
    return "";
}

static struct culprit name_culprit(struct sb_text *text, const struct sb_entry *entry,
                                   const struct sb_cause_rows *names,
                                   const struct sb_cause_rows *lines)
{
    enum sb_cause_kind kind = largest_kind(entry, SB_CAUSE_KERNEL, SB_CAUSE_EXTERNAL);
    uint64_t kind_ns = entry->by_kind_ns[kind];
    const struct sb_cause_row *name = sb_first_row(names, kind);
    const struct sb_cause_row *line = sb_first_row(lines, kind);
    size_t name_count = 0;
    uint64_t communication_ns = 0;
    const struct sb_cause_row *collective = NULL;
    SB_EACH (row, names->list) {
        name_count += row->key.kind == kind;
        communication_ns += row->largest->communication ? row->ns : 0;
        if (row->largest->communication && !collective)
            collective = row;
    }

    if (collective && is_at_least(communication_ns, 0.5, entry->awaited_ns))
        return (struct culprit){
            SB_PHRASE(text, "communication (%s)", sb_kernel_phrase(text, collective->key.name)),
            SB_PHRASE(text, ", %s%s", sb_launch_phrase(text, &collective->key),
                      last_rank_clause(text, &collective->key)),
            communication_ns, false};
    if (is_at_least(name->ns, SOLE_CULPRIT_FRACTION, kind_ns))
        return (struct culprit){sb_cause_phrase(text, &name->key),
                                SB_PHRASE(text, ", %s%s", name->one_site ? "" : "chiefly ",
                                          sb_launch_phrase(text, &name->key)),
                                name->ns, true};

    struct culprit many = {
        SB_PHRASE(text, "%s %s", sb_number(name_count).text, sb_kind_plural(kind)), "", kind_ns,
        false};
    if (kind != SB_CAUSE_KERNEL && kind != SB_CAUSE_GRAPH)
        many.what = sb_kind_plural(kind); /* their names are calls, so the count says nothing */
    if (line->name_count > 1 && line->ns > kind_ns / 2)
        many.where = SB_PHRASE(text, ", %s %s", line->ns == kind_ns ? "all" : "most",
                               sb_launch_phrase(text, &line->key));
    else
        many.where =
            SB_PHRASE(text, ", the longest being %s (%s), %s",
                      kind == SB_CAUSE_KERNEL ? sb_kernel_phrase(text, name->key.name)
                                              : sb_cause_phrase(text, &name->key),
                      sb_percent(name->ns, kind_ns).text, sb_launch_phrase(text, &name->key));
    return many;
}

static struct culprit find_culprit(struct sb_text *text, const struct sb_entry *entry)
{
    struct sb_cause_rows names = sb_roll_up(entry, SB_GROUP_BY_KERNEL);
    struct sb_cause_rows lines = sb_roll_up(entry, SB_GROUP_BY_LINE);
    struct culprit culprit = name_culprit(text, entry, &names, &lines);
    free(names.list.items);
    free(lines.list.items);
    return culprit;
}

/* Nobody takes a synchronize for slow, so there is no need to say that it is not. */
static bool is_meant_to_wait(const struct sb_entry *entry)
{
    const struct sb_stall *stall = entry->largest;
    bool waits = stall->polls || sb_call_traits(stall->call) & SB_TRAIT_SYNCHRONIZES;
    return stall->site->python || (waits && entry->copies.count == 0);
}

static void say_wait(struct sb_text *text, const struct sb_entry *entry)
{
    struct culprit culprit = find_culprit(text, entry);
    if (is_meant_to_wait(entry)) {
        SAY(text, "%s %s for ", entry->largest->polls ? "polled" : "waited",
            sb_duration(culprit.ns).text);
    } else if (is_at_least(entry->awaited_ns, ACQUITTAL_FRACTION, entry->ns)) {
        bool is_most = is_at_least(culprit.ns, ACQUITTAL_FRACTION, entry->ns);
        SAY(text, "is not slow: %s of its %s was a wait%s for ",
            sb_percent(is_most ? culprit.ns : entry->awaited_ns, entry->ns).text,
            sb_duration(entry->ns).text, is_most ? "" : ", above all");
        culprit.where = culprit.single ? "" : culprit.where;
    } else {
        SAY(text, "spent %s of its %s waiting for ", sb_percent(culprit.ns, entry->ns).text,
            sb_duration(entry->ns).text);
    }
    ACCUSE(text, "%s", culprit.what);
    SAY(text, "%s", culprit.where);
}

static bool copies_are_small(const struct sb_copies *copies)
{
    return copies->count && copies->bytes / copies->count <= LATENCY_BOUND_COPY_BYTES;
}

/* In a loop of tiny copies each may wait for the one before it, which is still the loop's cost. */
static bool is_loop_of_small_copies(const struct sb_entry *entry)
{
    struct sb_copies copies = sb_entry_copies(entry);
    uint64_t ns = entry->by_kind_ns[SB_CAUSE_TRANSFER] + entry->by_kind_ns[SB_CAUSE_DRIVER];
    SB_EACH (stall, entry->stalls)
        SB_EACH (cause, (*stall)->causes)
            if (sb_key_in_entry(entry, cause).kind == SB_CAUSE_COPY &&
                cause->key.site == entry->largest->site)
                ns += cause->ns;
    return copies.count >= MANY_COPIES && copies.count >= entry->count / 2 &&
           copies_are_small(&copies) && is_at_least(ns, 0.5, entry->ns);
}

static void say_small_copies(struct sb_text *text, const struct sb_entry *entry)
{
    struct sb_copies copies = sb_entry_copies(entry);
    SAY(text, "spent %s on ", sb_duration(entry->ns).text);
    ACCUSE(text, "%s copies of %s", sb_number(copies.count).text,
           sb_size((double)copies.bytes / (double)copies.count).text);
    SAY(text, ": the cost is per call (%s each), not bandwidth",
        sb_duration(entry->ns / copies.count).text);
}

static void say_transfer(struct sb_text *text, const struct sb_entry *entry)
{
    struct sb_copies copies = sb_entry_copies(entry);
    SAY(text, "spent %s on ", sb_duration(entry->by_kind_ns[SB_CAUSE_TRANSFER]).text);
    ACCUSE(text, "its own transfer");
    if (copies.count == 0)
        return;
    SAY(text, " of %s%s", sb_size((double)copies.bytes).text,
        entry->copies.count == 1 ? sb_route_phrase(text, &copies) : "");
    SAY(text, "%s",
        copies_are_small(&copies) ? ": at this size the cost is per call, not bandwidth"
                                  : sb_rate_phrase(text, &copies));
    if (copies.file_ns > copies.own_ns / 2)
        SAY(text, ": the pace of the disk or the page cache, as the host memory is a mapped file");
}

static void say_driver_work(struct sb_text *text, const struct sb_entry *entry)
{
    bool overslept = entry->awaited_ns && entry->largest->polls > entry->largest->count;
    SAY(text, "spent %s %s", sb_duration(entry->by_kind_ns[SB_CAUSE_DRIVER]).text,
        overslept ? "" : "on ");
    ACCUSE(text, overslept ? "asleep after the work had ended" : "its own work in the driver");
    if (entry->count > 1)
        SAY(text, ", over %s calls", sb_number(entry->count).text);
    if (entry->awaited_ns)
        SAY(text, ", and %s waiting for the GPU", sb_duration(entry->awaited_ns).text);
    else
        SAY(text, "; it did not wait for the GPU");
}

static void say_held_up(struct sb_text *text, const struct sb_entry *entry)
{
    struct sb_cause_rows rows = sb_roll_up(entry, SB_GROUP_AUTOMATIC);
    const struct sb_cause_row *row = sb_first_row(&rows, SB_CAUSE_THREAD);
    SAY(text, "was held up for %s of its %s by ", sb_percent(row->ns, entry->ns).text,
        sb_duration(entry->ns).text);
    ACCUSE(text, "%s", sb_cause_phrase(text, &row->key));
    free(rows.list.items);
}

static void say_unexplained(struct sb_text *text, const struct sb_entry *entry)
{
    SAY(text, "took %s, of which ", sb_duration(entry->ns).text);
    ACCUSE(text, "%s is unexplained",
           sb_percent(entry->by_kind_ns[SB_CAUSE_UNEXPLAINED], entry->ns).text);
    struct sb_cause_rows rows = sb_roll_up(entry, SB_GROUP_AUTOMATIC);
    const struct sb_cause *cause = sb_first_row(&rows, SB_CAUSE_UNEXPLAINED)->largest;
    if (cause->suspects.count) {
        const struct sb_bystander *suspect = &cause->suspects.items[0];
        SAY(text, "; %s %s may have held it up", sb_call_phrase(suspect->name, NULL),
            sb_at(text, suspect->site));
    }
    free(rows.list.items);
}

static size_t count_processes(const struct sb_stall *stall)
{
    size_t count = 0;
    SB_EACH (thread, stall->threads)
        count += thread == stall->threads.items || thread->process != thread[-1].process;
    return count;
}

static void say_entry(struct sb_text *text, const struct sb_entry *entry)
{
    const struct sb_stall *stall = entry->largest;
    size_t processes = count_processes(stall);
    if (processes > 1) {
        bool ranks = text->result->processes.items[stall->threads.items[0].process].rank >= 0;
        SAY(text, "Summed over %s %s, ", sb_number(processes).text, ranks ? "ranks" : "processes");
    }
    SAY(text, "%s %s ", sb_call_phrase(stall->call, stall->via), sb_at(text, stall->site));

    enum sb_cause_kind own = largest_kind(entry, SB_CAUSE_TRANSFER, SB_CAUSE_UNEXPLAINED);
    if (is_loop_of_small_copies(entry))
        say_small_copies(text, entry);
    else if (entry->awaited_ns >= entry->by_kind_ns[own])
        say_wait(text, entry);
    else if (own == SB_CAUSE_TRANSFER)
        say_transfer(text, entry);
    else if (own == SB_CAUSE_DRIVER)
        say_driver_work(text, entry);
    else if (own == SB_CAUSE_THREAD)
        say_held_up(text, entry);
    else
        say_unexplained(text, entry);
}

static void say_starved(struct sb_text *text, const struct sb_entry *entry)
{
    uint64_t span_ns = 0;
    uint64_t busy_ns = 0;
    bool exact = true;
    SB_EACH (process, text->result->processes) {
        exact &= process->cupti;
        SB_EACH (device, process->devices) {
            span_ns += device->span_ns;
            busy_ns += device->busy_ns;
        }
    }
    ACCUSE(text, "The GPU is starved");
    SAY(text, ": it had work %s %s of the time, and the host hardly waited for it",
        exact ? "only" : "only about", sb_percent(busy_ns, span_ns).text);
    if (entry)
        SAY(text, "; the largest stall is %s %s, %s",
            sb_call_phrase(entry->largest->call, entry->largest->via),
            sb_at(text, entry->largest->site), sb_duration(entry->ns).text);
}

static void say_no_stall(struct sb_text *text)
{
    uint64_t startup_ns = 0;
    SB_EACH (entry, text->entries.list)
        startup_ns += entry->by_kind_ns[SB_CAUSE_STARTUP];
    if (startup_ns)
        SAY(text, "Nothing stalled but start-up, which took %s", sb_duration(startup_ns).text);
    else if (text->entries.list.count)
        SAY(text, "Nothing stalled: no thread that gave the GPU work waited for it");
    else
        SAY(text, "No CUDA call returned in the part of the run that this report covers");
}

const struct sb_entry *sb_main_entry(const struct sb_text *text)
{
    const struct sb_entry *largest = NULL;
    SB_EACH (entry, text->entries.list)
        if (!entry->largest->background && entry->ns > (largest ? largest->ns : 0))
            largest = entry;
    return largest;
}

const struct sb_finding *sb_leading_finding(const struct sb_result *result)
{
    const struct sb_finding *leader = NULL;
    SB_EACH (finding, result->findings)
        if (finding->leads && (!leader || finding->stake_ns > leader->stake_ns))
            leader = finding;
    return leader;
}

/* The process whose start-up is most of its run and dwarfs all stalls, and how long that took. */
static const struct sb_process *slow_starter(const struct sb_result *result, uint64_t stalled_ns,
                                             uint64_t *startup_ns)
{
    const struct sb_process *longest = NULL;
    SB_EACH (process, result->processes)
        if (!longest || process->covered_ns > longest->covered_ns)
            longest = process;
    *startup_ns = 0;
    for (size_t i = 0; longest && i < longest->threads.count; i++)
        *startup_ns = sb_max(*startup_ns, longest->threads.items[i].by_kind_ns[SB_CAUSE_STARTUP]);
    return longest && *startup_ns > longest->covered_ns / 2 &&
                   *startup_ns / STARTUP_LEADS_ONE_IN > stalled_ns
               ? longest
               : NULL;
}

/* Says so if the stalls are a trifle, and returns whether it did. */
static bool say_what_outweighs_stalls(struct sb_text *text)
{
    uint64_t stalled_ns = 0;
    SB_EACH (entry, text->entries.list)
        stalled_ns += entry->largest->background ? 0 : entry->ns;
    uint64_t startup_ns = 0;
    const struct sb_process *starter = slow_starter(text->result, stalled_ns, &startup_ns);
    if (starter) {
        ACCUSE(text, "Start-up");
        SAY(text, " took %s of the run, %s; all stalls after it came to %s.",
            sb_percent(startup_ns, starter->covered_ns).text, sb_duration(startup_ns).text,
            sb_duration(stalled_ns).text);
        return true;
    }
    uint64_t span_ns = 0;
    SB_EACH (process, text->result->processes) {
        SB_EACH (device, process->devices)
            span_ns = sb_max(span_ns, process->waits_outside_cuda ? 0 : device->span_ns);
    }
    if (stalled_ns >= span_ns / HARDLY_WAITED_ONE_IN)
        return false;
    SAY(text, "The host hardly waited in CUDA calls: %s in %s.", sb_duration(stalled_ns).text,
        sb_duration(span_ns).text);
    return true;
}

void sb_write_verdict(struct sb_text *text)
{
    const struct sb_entry *entry = sb_main_entry(text);
    const struct sb_finding *leader = sb_leading_finding(text->result);
    bool after_waiting = sb_has_unfinished(text->result);
    if (leader) {
        SAY(text, "%s", leader->evidence);
    } else if (text->result->gpu_starved) {
        say_starved(text, entry);
    } else if (entry) {
        if (after_waiting)
            SAY(text, "Before that: ");
        else if (say_what_outweighs_stalls(text))
            sb_page_end_headline(&text->page);
        say_entry(text, entry);
    } else if (after_waiting) {
        return;
    } else {
        say_no_stall(text);
    }
    SAY(text, "%s", leader ? "" : ".");
    sb_page_end_headline(&text->page);
    sb_page_gap(&text->page);
}
