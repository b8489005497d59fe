#include "analysis/ranks/absence.h"

#include "support/times.h"

/* A living process writes a record more often than this. Samples thin out while a thread stays put.
 */
#define SHORTEST_SILENCE_NS (150 * SB_MS)
#define LONGEST_SILENCE_NS SB_SECOND

const struct sb_series_entry *sb_entry_at(const struct sb_series *series, uint64_t sequence)
{
    SB_EACH (entry, series->entries)
        if (entry->sequence == sequence)
            return entry;
    return NULL;
}

const struct sb_series_entry *sb_first_unfinished(const struct sb_series *series)
{
    SB_EACH (entry, series->entries)
        if (entry->state != SB_ENTRY_FINISHED)
            return entry;
    return NULL;
}

/* The members ended the previous operation together, so times since then can be compared. */
bool sb_has_died(const struct sb_job_rank *rank, const struct sb_series *series,
                 const struct sb_waiter *waiter)
{
    const struct sb_rank_account *account = rank->account;
    if (rank->process->ended || !series || !series->since_ns || !waiter->member->series->since_ns)
        return false;
    bool had_work = sb_first_unfinished(series) || account->running.ns;
    uint64_t silence_ns = sb_clamp(account->where.ns, SHORTEST_SILENCE_NS, LONGEST_SILENCE_NS);
    uint64_t waited_ns = sb_minus_or_zero(series->since_ns, waiter->entry->after_ns);
    /* One that lived through most of the wait was absent for another reason. */
    return (account->is_sampled || had_work) && waited_ns < waiter->entry->ns / 2 &&
           waited_ns + silence_ns < waiter->entry->ns;
}

static bool outlived(const struct sb_rank_account *account, const struct sb_series *series,
                     const struct sb_waiter *waiter)
{
    if (series && series->since_ns && waiter->member->series->since_ns)
        return series->since_ns > waiter->entry->after_ns + waiter->entry->ns;
    return sb_max(account->longest_stay.ns, account->where.ns) > waiter->entry->ns / 2;
}

/* Its longest wait in an operation of another series. */
static struct sb_extra_cause other_collective(const struct sb_rank_account *account,
                                              const struct sb_series *except)
{
    struct sb_extra_cause found = {.kind = SB_CAUSE_KERNEL};
    SB_EACH (series, account->series) {
        const struct sb_series_entry *entry = sb_first_unfinished(series);
        if (series == except || !entry || entry->state != SB_ENTRY_WAITING || entry->ns < found.ns)
            continue;
        found.name = sb_operation_name(entry->kind);
        found.site = entry->site;
        found.ns = entry->ns;
    }
    return found;
}

static bool is_blocked(const struct sb_extra_cause *where)
{
    return where->host_kind == SB_HOST_DRIVER || where->host_kind == SB_HOST_UNKNOWN ||
           where->activity == SB_HOST_ACTIVITY_COMMUNICATION ||
           (where->host_kind == SB_HOST_LOCK && !where->activity);
}

/* The waiter has finished an operation that needed every member, and that this one's records do not
 * reach. So they were read earlier, or were cut short. */
static bool is_out_of_date(const struct sb_series *series, const struct sb_waiter *waiter)
{
    const struct sb_series_entry *previous =
        sb_entry_at(waiter->member->series, waiter->entry->sequence - 1);
    return series && series->entered && previous && previous->kind <= SB_NCCL_ALL_TO_ALL &&
           series->entered < previous->sequence;
}

struct sb_absent_rank sb_place_absent(const struct sb_job_rank *rank,
                                      const struct sb_series *series,
                                      const struct sb_waiter *waiter)
{
    const struct sb_rank_account *account = rank->account;
    struct sb_absent_rank absent = {rank->rank, SB_ABSENT_ON_HOST, account->where};
    bool is_queued = series && series->entered >= waiter->entry->sequence;
    bool has_long_stay =
        account->longest_stay.ns > sb_max(waiter->entry->ns / 2, account->where.ns);
    struct sb_extra_cause other = other_collective(account, series);
    if (is_out_of_date(series, waiter))
        absent.state = SB_ABSENT_UNRECORDED;
    else if (sb_has_died(rank, series, waiter))
        absent.state = SB_ABSENT_DIED;
    else if (other.name && (is_queued || is_blocked(&account->where)))
        absent = (struct sb_absent_rank){rank->rank, SB_ABSENT_IN_COLLECTIVE, other};
    else if (account->running.ns && (is_queued || is_blocked(&account->where)))
        absent = (struct sb_absent_rank){rank->rank, SB_ABSENT_ON_GPU, account->running};
    else if (rank->process->complete && !outlived(account, series, waiter))
        absent.state = SB_ABSENT_EXITED;
    else if (rank->process->ended && !rank->process->complete)
        absent.state = SB_ABSENT_UNRECORDED;
    if (has_long_stay && (absent.state == SB_ABSENT_ON_HOST || absent.state == SB_ABSENT_EXITED))
        absent.where = account->longest_stay;
    return absent;
}
