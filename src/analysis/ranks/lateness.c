#include "analysis/ranks/lateness.h"

#include "analysis/ranks/buckets.h"
#include "analysis/ranks/rounds.h"
#include "support/times.h"

#include <stdlib.h>

#define LEAST_ONCE_NS (2 * SB_MS)
#define LEAST_ONCE_ONE_IN 5
#define SURELY_LATE_NS (50 * SB_MS) /* with the next, for a pause in a long step */
#define SURELY_LATE_ONE_IN 20
#define LEAST_IN_ALL_ONE_IN 30
#define LEAST_EACH_NS (20 * SB_US)

/* Processes that share a GPU take turns on it, so one's work lasts as long as the others' let it.
 */
#define SHARED_LEAST_ONCE_NS (25 * SB_MS)
#define SHARED_LEAST_EACH_NS (8 * SB_MS)
#define SHARED_LEAST_ONE_IN 5

bool sb_is_late_once(uint64_t extra_ns, uint64_t others_ns, bool shares_gpu)
{
    if (shares_gpu)
        return extra_ns >= sb_max(SHARED_LEAST_ONCE_NS, others_ns / SHARED_LEAST_ONE_IN);
    return extra_ns >= sb_max(LEAST_ONCE_NS, others_ns / LEAST_ONCE_ONE_IN) ||
           extra_ns >= sb_max(SURELY_LATE_NS, others_ns / SURELY_LATE_ONE_IN);
}

bool sb_is_late_in_all(uint64_t extra_ns, uint64_t others_ns, uint64_t count, bool shares_gpu)
{
    return count && extra_ns / count >= (shares_gpu ? SHARED_LEAST_EACH_NS : LEAST_EACH_NS) &&
           extra_ns >= others_ns / (shares_gpu ? SHARED_LEAST_ONE_IN : LEAST_IN_ALL_ONE_IN);
}

struct sb_baseline sb_find_baseline(const struct sb_bucket *sums, size_t count)
{
    struct sb_baseline baseline = {0};
    uint64_t *values = sb_allocate(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = sums[i].own_ns;
    baseline.own_ns = sb_lower_third(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = sums[i].host_ns;
    baseline.host_ns = sb_lower_third(values, count);
    free(values);
    for (size_t i = 0; i < count; i++) {
        if (sums[i].own_ns > baseline.own_ns)
            continue;
        baseline.ns = sb_max(baseline.ns, sums[i].ns);
        baseline.exposed_ns = sb_max(baseline.exposed_ns, sums[i].exposed_ns);
        baseline.member = sums[i].own_ns == baseline.own_ns ? i : baseline.member;
    }
    return baseline;
}

/* A rank whose host works on while its GPU waits would not have been ready any sooner. */
uint64_t sb_extra_ns(const struct sb_bucket *sum, const struct sb_baseline *baseline)
{
    return sb_min(sb_minus_or_zero(sum->own_ns, baseline->own_ns),
                  sb_minus_or_zero(sb_max(sum->own_ns, sum->host_ns), baseline->host_ns));
}

uint64_t sb_cost_ns(const struct sb_bucket *sum, const struct sb_baseline *baseline)
{
    return sb_min(sb_extra_ns(sum, baseline),
                  sb_min(baseline->exposed_ns, sb_minus_or_zero(baseline->ns, sum->ns)));
}

/* One member, over all rounds. */
struct standing {
    struct sb_late late;
    uint64_t costliest_ns;
    uint64_t counted_ns; /* the cost of the round that late.held_up_count is from */
    double lead_ns;      /* over the others' mean, summed, and the same for its square */
    double lead_squared;
};

struct comparison {
    const struct sb_job_ranks *job;
    const struct sb_group *group;
    struct standing *standings;
    struct sb_bucket *totals;
    bool shares_gpu;
    uint64_t all_cost_ns;
};

static const struct sb_extra_cause *cause_of(const struct comparison *comparison, size_t member,
                                             uint16_t cause)
{
    uint32_t rank = comparison->group->members.items[member].rank;
    const struct sb_rank_account *account = comparison->job->ranks.items[rank].account;
    return cause < account->causes.count ? &account->causes.items[cause].cause : NULL;
}

static bool are_one_cause(const struct sb_extra_cause *a, const struct sb_extra_cause *b)
{
    return a && b && a->on_host == b->on_host && a->name == b->name && a->site == b->site &&
           (a->on_host ? a->host_kind == b->host_kind : a->kind == b->kind);
}

static void add_causes(struct comparison *comparison, const struct sb_bucket *sums, size_t member,
                       size_t other)
{
    for (size_t i = 0; i < SB_BUCKET_CAUSES; i++) {
        float ns = sums[member].cause_ns[i];
        for (size_t j = 0; j < SB_BUCKET_CAUSES; j++)
            if (are_one_cause(cause_of(comparison, member, sums[member].causes[i]),
                              cause_of(comparison, other, sums[other].causes[j])))
                ns -= sums[other].cause_ns[j];
        if (ns > 0)
            sb_bucket_add_cause(&comparison->standings[member].late.rounds, sums[member].causes[i],
                                ns);
    }
}

static void name_operation(struct sb_late *late, const struct sb_series *series, uint16_t number)
{
    const struct sb_series_call *call = NULL;
    SB_EACH (each, series->calls)
        if (!call || each->exposed_ns > call->exposed_ns)
            call = each;
    call = number < series->calls.count ? &series->calls.items[number] : call;
    late->operation = call ? sb_operation_name(call->kind) : NULL;
    late->site = call ? call->site : NULL;
}

static uint64_t count_longer(const struct sb_bucket *sums, size_t count, uint64_t than_ns)
{
    uint64_t longer = 0;
    for (size_t i = 0; i < count; i++)
        longer += sums[i].ns > than_ns;
    return longer;
}

static void take_round(struct comparison *comparison, const struct sb_bucket *sums)
{
    size_t count = comparison->group->members.count;
    struct sb_baseline baseline = sb_find_baseline(sums, count);
    uint64_t most_ns = 0;
    double own_ns = 0;
    for (size_t i = 0; i < count; i++)
        own_ns += (double)sums[i].own_ns;
    for (size_t i = 0; i < count; i++) {
        struct standing *standing = &comparison->standings[i];
        double lead_ns = ((double)sums[i].own_ns * (double)count - own_ns) / (double)(count - 1);
        standing->lead_ns += lead_ns;
        standing->lead_squared += lead_ns * lead_ns;
        sb_bucket_add(&comparison->totals[i], &sums[i]);
        uint64_t extra_ns = sb_extra_ns(&sums[i], &baseline);
        uint64_t cost_ns = sb_cost_ns(&sums[i], &baseline);
        if (!sb_is_late_once(extra_ns, baseline.own_ns, comparison->shares_gpu))
            continue;
        standing->late.extra_ns += extra_ns;
        if (cost_ns < extra_ns / 10)
            continue;
        standing->late.cost_ns += cost_ns;
        standing->late.late_count += sums[i].count;
        add_causes(comparison, sums, i, baseline.member);
        if (cost_ns > 2 * standing->counted_ns) {
            standing->counted_ns = cost_ns;
            standing->late.held_up_count = count_longer(sums, count, sums[i].ns + cost_ns / 2);
        }
        if (cost_ns > standing->costliest_ns)
            name_operation(&standing->late,
                           comparison->group->members.items[baseline.member].series,
                           sums[baseline.member].call);
        standing->costliest_ns = sb_max(standing->costliest_ns, cost_ns);
        most_ns = sb_max(most_ns, cost_ns);
    }
    comparison->all_cost_ns += most_ns;
}

/* Among many ranks, one is ahead of the mean by chance. This is a sign-flip test of its rounds. */
static bool is_consistent(const struct standing *standing, size_t members)
{
    double z_squared = 4 + 2 * (63 - __builtin_clzll(members));
    return standing->lead_ns > 0 &&
           standing->lead_ns * standing->lead_ns > z_squared * standing->lead_squared;
}

static void take_totals(struct comparison *comparison, size_t rounds)
{
    size_t count = comparison->group->members.count;
    struct sb_baseline baseline = sb_find_baseline(comparison->totals, count);
    const struct sb_result *result = comparison->job->result;
    uint64_t steps = result->steps ? sb_min(rounds, result->steps->count) : rounds;
    for (size_t i = 0; i < count; i++) {
        struct sb_late *late = &comparison->standings[i].late;
        const struct sb_bucket *total = &comparison->totals[i];
        uint64_t extra_ns = sb_extra_ns(total, &baseline);
        uint64_t cost_ns = sb_cost_ns(total, &baseline);
        late->span_ns = total->period_ns;
        late->count = total->count;
        bool has_late_rounds = late->cost_ns > cost_ns / 4;
        if (!sb_is_late_in_all(cost_ns, baseline.own_ns, steps, comparison->shares_gpu) ||
            !(has_late_rounds || is_consistent(&comparison->standings[i], count)))
            continue;
        late->is_steady = !has_late_rounds;
        late->cost_ns = sb_max(late->cost_ns, cost_ns);
        late->extra_ns = sb_max(late->extra_ns, extra_ns);
        if (late->is_steady)
            name_operation(late, comparison->group->members.items[baseline.member].series,
                           SB_MIXED_CALLS);
    }
}

static struct standing *compare(const struct sb_job_ranks *job, const struct sb_group *group,
                                bool uses_recent)
{
    size_t count = group->members.count;
    struct comparison comparison = {job,
                                    group,
                                    sb_allocate(count * sizeof(struct standing)),
                                    sb_allocate(count * sizeof(struct sb_bucket)),
                                    false,
                                    0};
    SB_EACH (member, group->members)
        comparison.shares_gpu |= job->ranks.items[member->rank].shares_gpu;
    size_t taken = 0;
    for (struct sb_rounds rounds = {group, uses_recent, .sums = NULL}; sb_next_round(&rounds);
         taken++)
        take_round(&comparison, rounds.sums);
    if (!uses_recent)
        take_totals(&comparison, taken);
    for (size_t i = 0; i < count; i++)
        comparison.standings[i].late.all_cost_ns = comparison.all_cost_ns;
    free(comparison.totals);
    return comparison.standings;
}

/* Pauses that ranks take in turn even out within a wide bucket. The latest operations still show
 * them, and a rank's total time in such a pause tells how much more of them there was. */
static void add_recent(const struct sb_rank_account *account, const struct sb_series *series,
                       struct sb_late *late, const struct sb_late *recent)
{
    size_t main = 0;
    for (size_t i = 1; i < SB_BUCKET_CAUSES; i++)
        main = recent->rounds.cause_ns[i] > recent->rounds.cause_ns[main] ? i : main;
    uint16_t cause = recent->rounds.causes[main];
    uint64_t lately_ns = 0;
    SB_EACH (bucket, series->recent.list)
        for (size_t i = 0; i < SB_BUCKET_CAUSES; i++)
            lately_ns += bucket->causes[i] == cause ? (uint64_t)bucket->cause_ns[i] : 0;
    uint64_t all_ns = cause < account->causes.count ? account->causes.items[cause].cause.ns : 0;
    /* One late round in a cause that is always there says nothing about the rest of the run. */
    if (!cause || (uint64_t)recent->rounds.cause_ns[main] < lately_ns / 4 || all_ns < lately_ns)
        all_ns = lately_ns = 1;
    uint64_t cost_ns = sb_min(sb_scale(recent->cost_ns, all_ns, lately_ns), late->span_ns);
    if (cost_ns / 2 <= late->cost_ns)
        return;
    late->cost_ns = cost_ns;
    late->all_cost_ns = sb_scale(recent->all_cost_ns, cost_ns, recent->cost_ns);
    late->extra_ns = sb_max(late->extra_ns, cost_ns);
    late->late_count = sb_min(sb_scale(recent->late_count, all_ns, lately_ns), late->count);
    late->is_steady = false;
    late->rounds = recent->rounds;
    late->operation = recent->operation;
    late->site = recent->site;
}

/* Takes those with the least cost, from all over the group. */
static void choose_peers(const struct sb_group *group, const struct standing *standings,
                         struct sb_late *out)
{
    size_t count = group->members.count;
    uint64_t *costs = sb_allocate(count * sizeof *costs);
    for (size_t i = 0; i < count; i++)
        costs[i] = standings[i].late.cost_ns;
    uint64_t typical_ns = sb_lower_third(costs, count);
    free(costs);
    for (size_t i = 0, next = 0; i < count && out->peer_count < SB_MAX_PEERS; i++) {
        if (i < next || standings[i].late.cost_ns > typical_ns)
            continue;
        out->peers[out->peer_count++] = group->members.items[i].rank;
        next = i + count / SB_MAX_PEERS / 2;
    }
}

void sb_find_late_members(const struct sb_job_ranks *job, const struct sb_group *group,
                          sb_late_list *found)
{
    struct standing *standings = compare(job, group, false);
    struct standing *recent = compare(job, group, true);
    for (size_t i = 0; i < group->members.count; i++)
        if (recent[i].late.cost_ns)
            add_recent(job->ranks.items[group->members.items[i].rank].account,
                       group->members.items[i].series, &standings[i].late, &recent[i].late);
    struct sb_late common = {0};
    choose_peers(group, standings, &common);
    for (size_t i = 0; i < group->members.count; i++) {
        if (!standings[i].late.extra_ns)
            continue;
        struct sb_late *late = SB_APPEND(*found);
        *late = standings[i].late;
        late->rank = group->members.items[i].rank;
        for (size_t j = 0; j < common.peer_count; j++)
            if (common.peers[j] != late->rank)
                late->peers[late->peer_count++] = common.peers[j];
    }
    free(standings);
    free(recent);
}
