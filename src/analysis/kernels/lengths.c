#include "analysis/kernels/lengths.h"

#include <math.h>
#include <stdlib.h>

#define MOST_PASSES 24

/* A fit ends once a pass moves less than this part of all the time. One that only follows on from
 * earlier batches needs less. */
#define SETTLED 0.001
#define SETTLED_AGAIN 0.005
#define FEW_NEW_ONE_IN 50

/* Standard deviations, as parts of the mean. A fit begins loose and tightens, so that it does not
 * stick at the first lengths that suit some of the polls. */
#define FIRST_SPREAD 0.25
#define USUAL_SPREAD 0.07
#define LEAST_SPREAD 0.01
#define JITTER_NS 500.0
#define FASTEST_TIGHTENING 0.6 /* of the variance, in a pass */

#define OUTLIER_DEVIATIONS 3.0

/* Kinds that run between the same polls are told apart only slowly by plain steps. */
#define MOMENTUM 0.8

/* Lengths change as a program goes on, so earlier fits count for no more runs than this. */
#define MOST_WEIGHT 8.0
#define DAMPING_WEIGHT 0.1

typedef SB_LIST(struct sb_length *) length_list;

static double variance_at(double mean_ns, double spread)
{
    double deviation_ns = spread * mean_ns + JITTER_NS;
    return deviation_ns * deviation_ns;
}

static double within_limits(const struct sb_length *length, double mean_ns)
{
    return fmax(fmin(mean_ns, length->most_ns), SB_SHORTEST_RUN_NS);
}

static void begin_fit(struct sb_length *length)
{
    length->mean_ns = within_limits(length, length->mean_ns);
    if (length->variance <= 0)
        length->variance = variance_at(length->mean_ns, FIRST_SPREAD);
    length->earlier_mean_ns = length->mean_ns;
    length->earlier_variance = length->variance;
    length->step_ns = 0;
}

double sb_difference_ns(const struct sb_chain_link *link)
{
    return link->pull * link->length.variance;
}

bool sb_is_outlier(const struct sb_chain_link *link, const struct sb_length *length)
{
    return fabs(sb_difference_ns(link)) > OUTLIER_DEVIATIONS * sqrt(length->variance);
}

/* An outlier gets a variance to suit it, so that it neither moves the mean nor its neighbours. */
static void give_length(struct sb_chain_link *link, const struct sb_length *length)
{
    double deviation_ns = sb_difference_ns(link) / OUTLIER_DEVIATIONS;
    link->length =
        (struct sb_normal){length->mean_ns, fmax(length->variance, deviation_ns * deviation_ns)};
}

static void take_link(struct sb_length *length, const struct sb_chain_link *link)
{
    double variance = link->length.variance;
    length->pull += link->pull;
    length->stiffness += link->constraint / variance;
    length->exact_runs += link->stiffness * variance;
    length->squares +=
        fmin(link->pull * link->pull * variance, OUTLIER_DEVIATIONS * OUTLIER_DEVIATIONS);
}

/* Returns by how much its runs' total moved. */
static double update(struct sb_length *length)
{
    double mean_ns = length->mean_ns;
    double variance = length->variance;
    double pull = length->pull + length->weight * (length->earlier_mean_ns - mean_ns) / variance;
    double step_ns = pull / (length->stiffness + (length->weight + DAMPING_WEIGHT) / variance);
    if (step_ns * length->step_ns > 0)
        step_ns += MOMENTUM * length->step_ns;
    length->mean_ns = within_limits(length, fmax(mean_ns + step_ns, mean_ns / 2));
    length->step_ns = length->mean_ns - mean_ns;

    double squares = length->squares * variance + length->weight * length->earlier_variance +
                     variance_at(length->mean_ns, USUAL_SPREAD);
    variance =
        fmax(squares / (length->exact_runs + length->weight + 1),
             fmax(variance * FASTEST_TIGHTENING, variance_at(length->mean_ns, LEAST_SPREAD)));
    double moved_ns = fabs(length->step_ns) + fabs(sqrt(variance) - sqrt(length->variance)) / 4;
    length->variance = fmin(variance, variance_at(length->mean_ns, 1));
    return length->runs * moved_ns;
}

static void pass(struct sb_chain_link *links, struct sb_length *const *lengths, size_t count,
                 const length_list *kinds)
{
    SB_EACH (kind, *kinds)
        (*kind)->pull = (*kind)->stiffness = (*kind)->exact_runs = (*kind)->squares = 0;
    for (size_t i = 0; i < count; i++)
        if (lengths[i])
            give_length(&links[i], lengths[i]);
    sb_refine_chain(links, count);
    for (size_t i = 0; i < count; i++)
        if (lengths[i])
            take_link(lengths[i], &links[i]);
}

static bool update_all(const length_list *kinds, double tolerance)
{
    double moved_ns = 0;
    double total_ns = 0;
    SB_EACH (kind, *kinds) {
        moved_ns += update(*kind);
        total_ns += (*kind)->runs * (*kind)->mean_ns;
    }
    return moved_ns <= tolerance * total_ns;
}

size_t sb_fit_lengths(struct sb_chain_link *links, struct sb_length *const *lengths, size_t count,
                      size_t most_passes)
{
    length_list kinds = {0};
    size_t new_runs = 0;
    for (size_t i = 0; i < count; i++) {
        if (!lengths[i])
            continue;
        lengths[i]->runs = 0;
        new_runs += !lengths[i]->was_fitted;
    }
    for (size_t i = 0; i < count; i++)
        if (lengths[i] && lengths[i]->runs++ == 0)
            begin_fit(*SB_APPEND(kinds) = lengths[i]);

    double tolerance = new_runs > count / FEW_NEW_ONE_IN ? SETTLED : SETTLED_AGAIN;
    bool is_settled = !kinds.count;
    size_t passes = 1;
    for (; !is_settled && passes < most_passes && passes <= MOST_PASSES; passes++) {
        pass(links, lengths, count, &kinds);
        is_settled = update_all(&kinds, tolerance);
    }
    pass(links, lengths, count, &kinds);
    SB_EACH (kind, kinds) {
        (*kind)->weight = fmin((*kind)->weight + (*kind)->exact_runs, MOST_WEIGHT);
        (*kind)->was_fitted = true;
    }
    free((void *)kinds.items);
    return passes;
}
