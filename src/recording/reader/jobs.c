/* The processes that one command started are one job. So are commands that were its ranks, and
 * commands without ranks that ran at the same time. */
#include "recording/reader/jobs.h"

#include "recording/reader/reader.h"
#include "recording/reader/recorders.h"
#include "support/index.h"
#include "support/times.h"

#include <stdlib.h>

struct member {
    struct sb_process_files files;
    struct sb_process_record process; /* zeros if it cannot be read */
    struct member *job;               /* towards the member that stands for it */
    struct member *earlier_sibling;   /* of the same command, and launched alike */
    bool has_cohort;
    size_t place; /* in the listing */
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
        member->place = members.count - 1;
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
    struct sb_index firsts = {0};
    for (size_t i = 0; i < members.count; i++) {
        struct member *member = &members.items[i];
        size_t first = is_readable(member)
                           ? sb_index_of(&firsts, SB_KEY(member->process.command_id), i)
                           : sb_minus_or_zero(i, 1);
        unite(&members.items[first], member);
    }
    sb_index_clear(&firsts);
}

/* The latest member that was met for each key. All zeros is empty. */
struct latest {
    struct sb_index index;
    SB_LIST(struct member *) members;
};

static struct member **latest_alike(struct latest *latest, const struct member *member,
                                    uint64_t command_id)
{
    return SB_ITEM_FOR(&latest->index,
                       SB_KEY(member->process.launchers_id, member->process.world_size, command_id),
                       latest->members);
}

static void free_latest(struct latest *latest)
{
    sb_index_clear(&latest->index);
    free((void *)latest->members.items);
}

static void link_siblings(member_list members)
{
    struct latest siblings = {0};
    SB_EACH (member, members) {
        if (!has_peers(member))
            continue;
        struct member **latest = latest_alike(&siblings, member, member->process.command_id);
        member->earlier_sibling = *latest;
        *latest = member;
    }
    free_latest(&siblings);
}

#define RANK_KEY(cohort, member) SB_KEY(SB_WORD(cohort), (uint64_t)(member)->process.rank)

static bool has_a_rank_already(const struct sb_index *ranks, const struct member *cohort,
                               const struct member *newcomer)
{
    for (const struct member *sibling = newcomer; sibling; sibling = sibling->earlier_sibling)
        if (sb_index_find(ranks, RANK_KEY(cohort, sibling), &(size_t){0}))
            return true;
    return false;
}

/* Two launches may have the same variables, but one launch has each rank once. Going backwards
 * keeps the last job whole when an earlier one lacks a rank. A launch's latest rank stands for its
 * cohort. */
static void unite_ranks(member_list members)
{
    struct latest cohorts = {0};
    struct sb_index ranks = {0};
    link_siblings(members);
    for (size_t i = members.count; i-- > 0;) {
        struct member *member = &members.items[i];
        if (!has_peers(member) || member->has_cohort)
            continue;
        struct member **cohort = latest_alike(&cohorts, member, 0);
        if (!*cohort || has_a_rank_already(&ranks, *cohort, member))
            *cohort = member;
        unite(*cohort, member);
        for (struct member *sibling = member; sibling; sibling = sibling->earlier_sibling) {
            sibling->has_cohort = true;
            sb_index_of(&ranks, RANK_KEY(*cohort, sibling), 0);
        }
    }
    free_latest(&cohorts);
    sb_index_clear(&ranks);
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
        if (has_peers(member))
            continue;
        for (struct member *earlier = members.items; earlier < member; earlier++) {
            if (has_peers(earlier) || job_of(earlier) == job_of(member) ||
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

    SB_EACH (member, members) {
        if (member->number == choice.number)
            continue;
        free(member->files.prefix);
        listing->processes.items[member->place].prefix = NULL;
    }
    size_t kept = 0;
    SB_EACH (files, listing->processes)
        if (files->prefix)
            listing->processes.items[kept++] = *files;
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
