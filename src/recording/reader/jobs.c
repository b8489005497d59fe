/* The processes that one command started are one job. So are commands that were its ranks, and
 * commands without ranks that ran at the same time. */
#include "recording/reader/jobs.h"

#include "recording/reader/reader.h"
#include "recording/reader/recorders.h"
#include "support/times.h"

#include <stdlib.h>

struct member {
    struct sb_process_files files;
    struct sb_process_record process; /* zeros if it cannot be read */
    struct member *job;               /* towards the member that stands for it */
    const struct member *cohort;      /* the latest rank of the same launch */
    uint32_t number;
};

typedef SB_LIST(struct member) member_list;

static struct member *job_of(struct member *member)
{
    while (member->job != member)
        member = member->job = member->job->job;
    return member;
}

/* The earliest member stands for a job. */
static void unite(struct member *one, struct member *other)
{
    one = job_of(one);
    other = job_of(other);
    if (one < other)
        other->job = one;
    else
        one->job = other;
}

static bool is_readable(const struct member *member)
{
    return member->process.header.type;
}

static bool has_peers(const struct member *member)
{
    return is_readable(member) && member->process.rank >= 0 && member->process.world_size != 1;
}

static int by_start(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = sb_order(is_readable(b), is_readable(a));
    return order ? order : sb_order(a->process.start_unix_ns, b->process.start_unix_ns);
}

static member_list read_members(const struct sb_folder *listing)
{
    member_list members = {0};
    SB_EACH (files, listing->processes) {
        struct member *member = SB_APPEND(members);
        struct sb_reader *reader = NULL;
        member->files = *files;
        if (sb_reader_open(files, &reader, &(struct sb_error){0}) == 0)
            member->process = sb_reader_definitions(reader)->process;
        sb_reader_close(reader);
    }
    SB_SORT(members, by_start);
    SB_EACH (member, members)
        member->job = member;
    return members;
}

/* What is wrong with a process that cannot be read is for the last job's report to say. */
static void unite_commands(member_list members)
{
    SB_EACH (member, members) {
        for (struct member *earlier = member; earlier-- > members.items;) {
            if (!is_readable(member) || earlier->process.command_id == member->process.command_id) {
                unite(earlier, member);
                break;
            }
        }
    }
}

static bool were_launched_alike(const struct member *one, const struct member *other)
{
    return has_peers(one) && has_peers(other) &&
           one->process.launchers_id == other->process.launchers_id &&
           one->process.world_size == other->process.world_size;
}

static bool are_siblings(const struct member *one, const struct member *other)
{
    return one->process.command_id == other->process.command_id && were_launched_alike(one, other);
}

static bool has_a_rank_already(member_list members, const struct member *cohort,
                               const struct member *newcomer)
{
    SB_EACH (sibling, members)
        if (are_siblings(sibling, newcomer))
            SB_EACH (member, members)
                if (member->cohort == cohort && member->process.rank == sibling->process.rank)
                    return true;
    return false;
}

/* Two launches may have the same variables, but one launch has each rank once. Going backwards
 * keeps the last job whole when an earlier one lacks a rank. */
static void unite_ranks(member_list members)
{
    for (size_t i = members.count; i-- > 0;) {
        struct member *member = &members.items[i], *end = members.items + members.count;
        if (!has_peers(member) || member->cohort)
            continue;
        struct member *cohort = member + 1;
        while (cohort < end && (cohort->cohort != cohort || !were_launched_alike(cohort, member)))
            cohort++;
        if (cohort == end || has_a_rank_already(members, cohort, member))
            cohort = member;
        unite(cohort, member);
        SB_EACH (sibling, members)
            if (are_siblings(sibling, member))
                sibling->cohort = cohort;
    }
}

static uint64_t end_unix_ns(const struct member *member)
{
    if (sb_recorder_local_pid(&member->files) && !sb_recorder_has_finished(&member->files))
        return SB_NEVER;
    return member->process.start_unix_ns +
           sb_minus_or_zero(sb_last_recorded_ns(&member->files), member->process.start_ns);
}

static void unite_contemporaries(member_list members)
{
    uint64_t *ends_ns = sb_allocate(members.count * sizeof *ends_ns); /* each is read if needed */
    SB_EACH (member, members) {
        for (struct member *earlier = members.items; earlier < member; earlier++) {
            if (has_peers(member) || has_peers(earlier) || job_of(earlier) == job_of(member) ||
                earlier->process.launchers_id != member->process.launchers_id)
                continue;
            uint64_t *end_ns = &ends_ns[earlier - members.items];
            *end_ns = *end_ns ? *end_ns : end_unix_ns(earlier);
            if (member->process.start_unix_ns < *end_ns)
                unite(earlier, member);
        }
    }
    free(ends_ns);
}

static struct sb_job_choice keep(struct sb_folder *listing, uint32_t number, pid_t pid)
{
    member_list members = read_members(listing);
    unite_commands(members);
    unite_ranks(members);
    unite_contemporaries(members);

    struct sb_job_choice choice = {.number = number};
    SB_EACH (member, members) {
        member->number = job_of(member) == member ? ++choice.count : job_of(member)->number;
        if (pid && sb_recorder_local_pid(&member->files) == pid)
            choice.number = member->number;
    }
    if (choice.number == SB_LAST_JOB)
        choice.number = choice.count;
    SB_EACH (member, members)
        if (member->number == choice.number && job_of(member) == member)
            choice.id = member->process.command_id;

    size_t kept = 0;
    SB_EACH (files, listing->processes) {
        const struct member *member = members.items;
        while (member->files.prefix != files->prefix)
            member++;
        if (member->number == choice.number)
            listing->processes.items[kept++] = *files;
    }
    SB_EACH (member, members)
        if (member->number != choice.number)
            free(member->files.prefix);
    listing->processes.count = kept;
    free(members.items);
    return choice;
}

struct sb_job_choice sb_keep_job(struct sb_folder *listing, uint32_t number)
{
    return number == SB_ALL_JOBS ? (struct sb_job_choice){1, 1, 0} : keep(listing, number, 0);
}

struct sb_job_choice sb_keep_job_of(struct sb_folder *listing, pid_t pid)
{
    return keep(listing, SB_LAST_JOB, pid);
}
