#include "analysis/verdict/stall_sentence.h"

#include "result/call_table.h"
#include "result/cause_rows.h"

#include <stdlib.h>

/* With this much of its time spent waiting, the call itself is acquitted. */
#define ACQUITTAL_FRACTION 0.8
/* With this much of a wait, one operation is named alone. */
#define SOLE_CULPRIT_FRACTION 0.9
/* A bus moves this much in about the time that one call costs. */
#define LATENCY_BOUND_COPY_BYTES 32768
#define MANY_COPIES 100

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

static const char *launch_clause(struct sb_draft *draft, const struct sb_entry *entry,
                                 const struct sb_cause_row *row)
{
    struct sb_place_phrase phrase = sb_row_place(draft->pool, row, entry->largest->site);
    return sb_intern_format(draft->pool, "%s %s", phrase.lead, phrase.place);
}

static struct culprit name_culprit(struct sb_draft *draft, const struct sb_entry *entry,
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
            sb_intern_format(draft->pool, "communication (%s)",
                             sb_kernel_phrase(draft->pool, collective->key.name)),
            sb_intern_format(draft->pool, ", %s", sb_launch_phrase(draft->pool, &collective->key)),
            communication_ns, false};
    if (is_at_least(name->ns, SOLE_CULPRIT_FRACTION, kind_ns))
        return (struct culprit){
            sb_cause_phrase(draft->pool, &name->key),
            sb_intern_format(draft->pool, ", %s", launch_clause(draft, entry, name)), name->ns,
            true};

    struct culprit many = {
        sb_intern_format(draft->pool, "%s %s", sb_number(name_count).text, sb_kind_plural(kind)),
        "", kind_ns, false};
    if (kind != SB_CAUSE_KERNEL && kind != SB_CAUSE_GRAPH)
        many.what = sb_kind_plural(kind); /* their names are calls, so the count says nothing */
    /* The user's one line around a library says less than a kernel's own line inside it. */
    if (line->name_count > 1 && line->ns > kind_ns / 2 && !name->inner.site &&
        !sb_group_kernels(line->key.name))
        many.where = sb_intern_format(draft->pool, ", %s %s", line->ns == kind_ns ? "all" : "most",
                                      sb_launch_phrase(draft->pool, &line->key));
    else
        many.where =
            sb_intern_format(draft->pool, ", the longest being %s (%s), %s",
                             kind == SB_CAUSE_KERNEL ? sb_kernel_phrase(draft->pool, name->key.name)
                                                     : sb_cause_phrase(draft->pool, &name->key),
                             sb_percent(name->ns, kind_ns).text,
                             name->inner.site ? launch_clause(draft, entry, name)
                                              : sb_launch_phrase(draft->pool, &name->key));
    return many;
}

static struct culprit find_culprit(struct sb_draft *draft, const struct sb_entry *entry)
{
    struct sb_cause_rows names = sb_roll_up(entry, SB_GROUP_BY_KERNEL);
    struct sb_cause_rows lines = sb_roll_up(entry, SB_GROUP_BY_LINE);
    struct culprit culprit = name_culprit(draft, entry, &names, &lines);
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

static struct sb_judgement say_wait(struct sb_draft *draft, const struct sb_entry *entry)
{
    struct culprit culprit = find_culprit(draft, entry);
    if (is_meant_to_wait(entry)) {
        sb_draft_say(draft, "%s %s for ", entry->largest->polls ? "polled" : "waited",
                     sb_duration(culprit.ns).text);
    } else if (is_at_least(entry->awaited_ns, ACQUITTAL_FRACTION, entry->ns)) {
        bool is_most = is_at_least(culprit.ns, ACQUITTAL_FRACTION, entry->ns);
        sb_draft_say(draft, "is not slow: %s of its %s was a wait%s for ",
                     sb_percent(is_most ? culprit.ns : entry->awaited_ns, entry->ns).text,
                     sb_duration(entry->ns).text, is_most ? "" : ", above all");
        culprit.where = culprit.single ? "" : culprit.where;
    } else {
        sb_draft_say(draft, "spent %s of its %s waiting for ",
                     sb_percent(culprit.ns, entry->ns).text, sb_duration(entry->ns).text);
    }
    sb_draft_accuse(draft, "%s", culprit.what);
    sb_draft_say(draft, "%s", culprit.where);
    return (struct sb_judgement){SB_VERDICT_GPU, entry->largest->site};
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

static void say_small_copies(struct sb_draft *draft, const struct sb_entry *entry)
{
    struct sb_copies copies = sb_entry_copies(entry);
    sb_draft_say(draft, "spent %s on ", sb_duration(entry->ns).text);
    sb_draft_accuse(draft, "%s copies of %s", sb_number(copies.count).text,
                    sb_size((double)copies.bytes / (double)copies.count).text);
    sb_draft_say(draft, ": the cost is per call (%s each), not bandwidth",
                 sb_duration(entry->ns / copies.count).text);
}

static void say_transfer(struct sb_draft *draft, const struct sb_entry *entry)
{
    struct sb_copies copies = sb_entry_copies(entry);
    sb_draft_say(draft, "spent %s on ", sb_duration(entry->by_kind_ns[SB_CAUSE_TRANSFER]).text);
    sb_draft_accuse(draft, "its own transfer");
    if (copies.count == 0)
        return;
    sb_draft_say(draft, " of %s%s", sb_size((double)copies.bytes).text,
                 entry->copies.count == 1 ? sb_route_phrase(draft->pool, &copies) : "");
    sb_draft_say(draft, "%s",
                 copies_are_small(&copies) ? ": at this size the cost is per call, not bandwidth"
                                           : sb_rate_phrase(draft->pool, &copies));
    if (copies.file_ns > copies.own_ns / 2)
        sb_draft_say(
            draft, ": the pace of the disk or the page cache, as the host memory is a mapped file");
}

static void say_driver_work(struct sb_draft *draft, const struct sb_entry *entry)
{
    bool overslept = entry->awaited_ns && entry->largest->polls > entry->largest->count;
    sb_draft_say(draft, "spent %s %s", sb_duration(entry->by_kind_ns[SB_CAUSE_DRIVER]).text,
                 overslept ? "" : "on ");
    sb_draft_accuse(draft,
                    overslept ? "asleep after the work had ended" : "its own work in the driver");
    if (entry->count > 1)
        sb_draft_say(draft, ", over %s calls", sb_number(entry->count).text);
    if (entry->awaited_ns)
        sb_draft_say(draft, ", and %s waiting for the GPU", sb_duration(entry->awaited_ns).text);
    else
        sb_draft_say(draft, "; it did not wait for the GPU");
}

/* Returns the line of the call that held it up. */
static const struct sb_site *say_held_up(struct sb_draft *draft, const struct sb_entry *entry)
{
    struct sb_cause_rows rows = sb_roll_up(entry, SB_GROUP_AUTOMATIC);
    const struct sb_cause_row *row = sb_first_row(&rows, SB_CAUSE_THREAD);
    sb_draft_say(draft, "was held up for %s of its %s by ", sb_percent(row->ns, entry->ns).text,
                 sb_duration(entry->ns).text);
    sb_draft_accuse(draft, "%s", sb_cause_phrase(draft->pool, &row->key));
    const struct sb_site *holder = row->key.site;
    free(rows.list.items);
    return holder;
}

static void say_unexplained(struct sb_draft *draft, const struct sb_entry *entry)
{
    sb_draft_say(draft, "took %s, of which ", sb_duration(entry->ns).text);
    sb_draft_accuse(draft, "%s is unexplained",
                    sb_percent(entry->by_kind_ns[SB_CAUSE_UNEXPLAINED], entry->ns).text);
    struct sb_cause_rows rows = sb_roll_up(entry, SB_GROUP_AUTOMATIC);
    const struct sb_cause *cause = sb_first_row(&rows, SB_CAUSE_UNEXPLAINED)->largest;
    if (cause->suspects.count) {
        const struct sb_bystander *suspect = &cause->suspects.items[0];
        sb_draft_say(draft, "; %s %s may have held it up", sb_call_phrase(suspect->name, NULL),
                     sb_at(draft->pool, suspect->site));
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

static void say_inner_line(struct sb_draft *draft, const struct sb_entry *entry)
{
    sb_inner_lines lines = sb_entry_inner_lines(entry);
    const char *clause = sb_inner_clause(draft->pool, &lines, entry->ns);
    if (*clause) {
        sb_draft_say(draft, "(%s) ", clause);
        draft->inner = lines.items->site;
    }
    free(lines.items);
}

struct sb_judgement sb_say_stall(struct sb_draft *draft, const struct sb_entry *entry)
{
    const struct sb_stall *stall = entry->largest;
    size_t processes = count_processes(stall);
    if (processes > 1) {
        bool ranks = draft->result->processes.items[stall->threads.items[0].process].rank >= 0;
        sb_draft_say(draft, "Summed over %s %s, ", sb_number(processes).text,
                     ranks ? "ranks" : "processes");
    }
    sb_draft_say(draft, "%s %s ", sb_call_phrase(stall->call, stall->via),
                 sb_at(draft->pool, stall->site));
    say_inner_line(draft, entry);

    enum sb_cause_kind own = largest_kind(entry, SB_CAUSE_TRANSFER, SB_CAUSE_UNEXPLAINED);
    struct sb_judgement judgement = {SB_VERDICT_CALLS, stall->site};
    if (is_loop_of_small_copies(entry))
        say_small_copies(draft, entry);
    else if (entry->awaited_ns >= entry->by_kind_ns[own])
        judgement = say_wait(draft, entry);
    else if (own == SB_CAUSE_TRANSFER)
        say_transfer(draft, entry);
    else if (own == SB_CAUSE_DRIVER)
        say_driver_work(draft, entry);
    else if (own == SB_CAUSE_THREAD)
        judgement.site = say_held_up(draft, entry);
    else
        say_unexplained(draft, entry);
    return judgement;
}
