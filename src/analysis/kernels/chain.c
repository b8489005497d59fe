#include "analysis/kernels/chain.h"

#include <math.h>

/* Beyond this many standard deviations, a normal distribution has nothing. */
#define FAR 4.0

/* Keeps precisions finite. No clock here tells such times apart. */
#define LEAST_VARIANCE 100.0

static double density(double z)
{
    return exp(-z * z / 2) * (M_2_SQRTPI * M_SQRT1_2 / 2);
}

static double chance_below(double z)
{
    return erfc(-z * M_SQRT1_2) / 2;
}

/* The later of its launch and its predecessor's end. */
static struct sb_normal start_of(struct sb_chain_link *link)
{
    struct sb_normal before = link->before ? link->before->end_so_far : (struct sb_normal){0};
    double ahead_ns = before.mean - link->launch_ns;
    if (!link->before || ahead_ns * ahead_ns >= FAR * FAR * before.variance) {
        link->queued = link->before && ahead_ns > 0;
        return link->queued > 0 ? before : (struct sb_normal){link->launch_ns, 0};
    }
    double deviation_ns = sqrt(before.variance);
    double z = ahead_ns / deviation_ns;
    double at_launch = density(z);
    link->queued = chance_below(z);
    double mean = z * link->queued + at_launch;
    double square = (z * z + 1) * link->queued + z * at_launch;
    return (struct sb_normal){link->launch_ns + mean * deviation_ns,
                              fmax(square - mean * mean, 0) * before.variance};
}

/* The mean and variance of the standard normal distribution's part between two bounds. */
static struct sb_normal standard_part(double low, double high)
{
    if (low + high > 0) {
        struct sb_normal mirrored = standard_part(-high, -low);
        return (struct sb_normal){-mirrored.mean, mirrored.variance};
    }
    double width = high - low;
    if (width * fmax(-low, 1) < 1)
        return (struct sb_normal){(low + high) / 2, width * width / 12};
    if (high < -FAR) /* a far tail is exponential */
        return (struct sb_normal){high - fmin(-1 / high, width / 2),
                                  fmin(1 / (high * high), width * width / 12)};
    double at_high = density(high);
    double at_low = low < -2 * FAR ? 0 : density(low);
    double chance = chance_below(high) - (low < -2 * FAR ? 0 : chance_below(low));
    double mean = (at_low - at_high) / chance;
    return (struct sb_normal){mean, 1 + (low * at_low - high * at_high) / chance - mean * mean};
}

static struct sb_normal combine(struct sb_normal prior, struct sb_likelihood more)
{
    double shrink = 1 / (1 + prior.variance * more.precision);
    return (struct sb_normal){(prior.mean + prior.variance * more.weighted_mean) * shrink,
                              prior.variance * shrink};
}

/* Puts in place of the polls' bounds the normal distribution that has the same effect. */
static void apply_polls(struct sb_chain_link *link)
{
    struct sb_normal others = combine(link->expected_end, link->by_later);
    double deviation_ns = sqrt(others.variance);
    double low = (link->low_ns - others.mean) / deviation_ns;
    double high = (link->high_ns - others.mean) / deviation_ns;
    link->by_polls = (struct sb_likelihood){0};
    link->constraint = 0;
    if (low < -FAR && high > FAR)
        return;
    struct sb_normal part = standard_part(low, high);
    double kept = fmin(fmax(part.variance, LEAST_VARIANCE / others.variance), 1);
    double precision = (1 / kept - 1) / others.variance;
    link->by_polls = (struct sb_likelihood){precision, precision * others.mean +
                                                           part.mean / kept / deviation_ns};
    link->constraint = 1 - kept;
}

static void pass_forward(struct sb_chain_link *link)
{
    struct sb_normal start = start_of(link);
    link->expected_end = (struct sb_normal){
        start.mean + link->length.mean, start.variance + link->length.variance + LEAST_VARIANCE};
    apply_polls(link);
    link->end_so_far = combine(link->expected_end, link->by_polls);
    link->by_later = (struct sb_likelihood){0};
}

static void pass_back(struct sb_chain_link *link)
{
    struct sb_normal end = link->expected_end;
    double precision = link->by_polls.precision + link->by_later.precision;
    double weighted_mean = link->by_polls.weighted_mean + link->by_later.weighted_mean;
    double shrink = 1 / (1 + precision * end.variance);
    link->stiffness = precision * shrink;
    link->pull = (weighted_mean - precision * end.mean) * shrink;
    link->end_ns = end.mean + link->pull * end.variance;

    struct sb_chain_link *before = link->before;
    if (!before || link->queued <= 0)
        return;
    double stiffness = link->queued * link->queued * link->stiffness;
    double growth = 1 / fmax(1 - stiffness * before->end_so_far.variance, 1e-12);
    before->by_later.precision += stiffness * growth;
    before->by_later.weighted_mean +=
        (link->queued * link->pull + stiffness * before->end_so_far.mean) * growth;
    before->constraint = fmax(before->constraint, link->queued * link->constraint);
}

void sb_refine_chain(struct sb_chain_link *links, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pass_forward(&links[i]);
    for (size_t i = count; i-- > 0;)
        pass_back(&links[i]);
}
