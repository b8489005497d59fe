#include "analysis/kernels/table.h"

#include "analysis/kernels/run_times.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_KERNELS 1000
#define MOST_GROUPS 300

/* What a total that is not marked as an estimate may be off by. */
#define TOLERANCE 0.05

/* Finds, for each of a list's items, the value that has most of its time. */
struct election {
    struct sb_index index;
    SB_LIST(uint64_t) votes_ns;
    SB_LIST(uint64_t) most_ns;
};

/* Returns whether the value now leads. */
static bool vote(struct election *election, size_t item, const void *value, const void *more,
                 uint64_t ns)
{
    uint64_t *votes_ns = SB_ITEM_FOR(&election->index, SB_KEY(item, SB_WORD(value), SB_WORD(more)),
                                     election->votes_ns);
    uint64_t *most_ns = SB_ITEM_AT(election->most_ns, item);
    *votes_ns += ns;
    bool leads = *votes_ns > *most_ns || !*most_ns;
    *most_ns = sb_max(*most_ns, *votes_ns);
    return leads;
}

static void election_free(struct election *election)
{
    sb_index_clear(&election->index);
    free(election->votes_ns.items);
    free(election->most_ns.items);
}

static bool is_estimated(const struct sb_kernel_time *time)
{
    double doubt_ns =
        (double)time->doubt_ns + SB_STANDARD_DEVIATIONS * SB_US * sqrt((double)time->variance_us2);
    return doubt_ns > TOLERANCE * ((double)time->ns - doubt_ns);
}

static int compare_text(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

static int compare_sites(const struct sb_site *a, const struct sb_site *b)
{
    if (!a || !b)
        return sb_order(a != NULL, b != NULL);
    int order = compare_text(a->file, b->file);
    order = order ? order : sb_order(a->line, b->line);
    order = order ? order : compare_text(a->function, b->function);
    return order ? order : sb_order(a->offset, b->offset);
}

static int by_kernel_time(const void *left, const void *right)
{
    const struct sb_kernel_total *a = left, *b = right;
    int order = sb_order(b->total_ns, a->total_ns);
    order = order ? order : compare_text(a->name, b->name);
    order = order ? order : compare_sites(a->site, b->site);
    order = order ? order : compare_sites(a->origin, b->origin);
    return order ? order : sb_order(a->origin_kind, b->origin_kind);
}

static int by_group_time(const void *left, const void *right)
{
    const struct sb_kernel_group *a = left, *b = right;
    int order = sb_order(b->total_ns, a->total_ns);
    order = order ? order : sb_order(a->self_ns, b->self_ns);
    order = order ? order : compare_text(a->name, b->name);
    order = order ? order : compare_sites(a->site, b->site);
    return order ? order : compare_sites(a->inner, b->inner);
}

static const char *innermost_module(struct sb_result *result, const char *modules)
{
    const char *slash = modules ? strrchr(modules, '/') : NULL;
    return sb_intern(&result->strings, slash ? slash + 1 : modules);
}

static void cut_kernels(struct sb_result *result)
{
    SB_SORT(result->kernels, by_kernel_time);
    while (result->kernels.count > MOST_KERNELS) {
        struct sb_kernel_total *last = &result->kernels.items[--result->kernels.count];
        result->kernel_summary->unlisted_ns += last->total_ns;
        free(last->inner_lines.items);
    }
    SB_EACH (kernel, result->kernels)
        sb_rank_inner_lines(&kernel->inner_lines);
}

static void list_kernels(const struct sb_kernel_tallies *tallies, struct sb_result *result)
{
    struct sb_index index = {0};
    SB_LIST(struct sb_kernel_time) times = {0};
    struct election modules = {0}, operators = {0}, origin_operators = {0};
    SB_EACH (tally, tallies->all) {
        if (tally->kind == SB_CAUSE_COPY)
            continue;
        struct sb_kernel_total *kernel =
            SB_ITEM_FOR(&index,
                        SB_KEY(tally->kind, tally->in_graph, SB_WORD(tally->name),
                               SB_WORD(tally->site), SB_WORD(tally->origin), tally->origin_kind),
                        result->kernels);
        size_t number = (size_t)(kernel - result->kernels.items);
        if (!kernel->count)
            *kernel = (struct sb_kernel_total){.kind = tally->kind,
                                               .name = tally->name,
                                               .site = tally->site,
                                               .origin = tally->origin,
                                               .origin_kind = tally->origin_kind,
                                               .in_graph = tally->in_graph,
                                               .communication = tally->communication};
        struct sb_kernel_time *time = SB_ITEM_AT(times, number);
        sb_add_kernel_time(time, &tally->time);
        kernel->count = time->count;
        kernel->total_ns = time->ns;
        kernel->estimated = is_estimated(time);
        const char *module = innermost_module(result, tally->modules);
        if (vote(&modules, number, module, NULL, tally->time.ns))
            kernel->module = module;
        if (vote(&operators, number, tally->operator_name, NULL, tally->time.ns))
            kernel->operator_name = tally->operator_name;
        if (vote(&origin_operators, number, tally->origin_operator, NULL, tally->time.ns))
            kernel->origin_operator = tally->origin_operator;
        sb_add_inner_line(&kernel->inner_lines,
                          (struct sb_inner_line){tally->inner, tally->inner_via, tally->time.ns});
    }
    election_free(&modules);
    election_free(&operators);
    election_free(&origin_operators);
    free(times.items);
    sb_index_clear(&index);
    cut_kernels(result);
}

/* One list of groups, while it is being made. */
struct grouping {
    sb_kernel_groups *groups;
    bool by_line;
    struct sb_index index;
    SB_LIST(struct sb_kernel_time) times;
    struct election election;
};

static void add_to_group(struct grouping *grouping, const char *name,
                         const struct sb_kernel_tally *tally, bool is_self)
{
    const struct sb_site *site = tally->origin ? tally->origin : tally->site;
    struct sb_key key =
        grouping->by_line ? *SB_KEY(SB_WORD(site), SB_WORD(tally->inner)) : *SB_KEY(SB_WORD(name));
    struct sb_kernel_group *group = SB_ITEM_FOR(&grouping->index, &key, *grouping->groups);
    size_t number = (size_t)(group - grouping->groups->items);
    struct sb_kernel_time *time = SB_ITEM_AT(grouping->times, number);
    sb_add_kernel_time(time, &tally->time);
    group->count = time->count;
    group->total_ns = time->ns;
    group->self_ns = sb_min(group->self_ns + (is_self ? tally->time.ns : 0), time->ns);
    group->estimated = is_estimated(time);
    if (grouping->by_line ? vote(&grouping->election, number, name, NULL, tally->time.ns)
                          : vote(&grouping->election, number, site, tally->inner, tally->time.ns)) {
        group->name = name;
        group->site = site;
        group->inner = tally->inner;
    }
}

/* A class that lies within itself, as Sequential often does, counts once. */
static void add_to_modules(struct grouping *grouping, const struct sb_kernel_tally *tally,
                           struct sb_result *result)
{
    const char *innermost = innermost_module(result, tally->modules);
    SB_LIST(const char *) counted = {0};
    char *path = sb_duplicate(tally->modules);
    for (char *rest = path, *word; (word = strtok_r(rest, "/", &rest));) {
        const char *name = sb_intern(&result->strings, word);
        bool is_counted = false;
        SB_EACH (earlier, counted)
            is_counted |= *earlier == name;
        if (!is_counted)
            add_to_group(grouping, *SB_APPEND(counted) = name, tally, name == innermost);
    }
    free((void *)counted.items);
    free(path);
}

static void end_grouping(struct grouping *grouping)
{
    SB_SORT(*grouping->groups, by_group_time);
    grouping->groups->count = sb_min(grouping->groups->count, MOST_GROUPS);
    sb_index_clear(&grouping->index);
    free(grouping->times.items);
    election_free(&grouping->election);
}

static void summarise(const struct sb_kernel_tallies *tallies, struct sb_result *result)
{
    struct sb_kernel_summary *summary = result->kernel_summary;
    struct grouping kernels = {.groups = &summary->by_kernel};
    struct grouping lines = {.groups = &summary->by_line, .by_line = true};
    struct grouping modules = {.groups = &summary->by_module};
    struct grouping operators = {.groups = &summary->by_operator};
    struct sb_kernel_time all = {0};
    SB_EACH (tally, tallies->all) {
        if (tally->kind == SB_CAUSE_COPY) {
            summary->copies_ns += tally->time.ns;
            continue;
        }
        sb_add_kernel_time(&all, &tally->time);
        /* Its launches are counted in their own rows. */
        all.count -= sb_group_kernels(tally->name) ? tally->time.count : 0;
        add_to_group(&kernels, tally->name, tally, true);
        add_to_group(&lines, tally->name, tally, true);
        if (tally->modules)
            add_to_modules(&modules, tally, result);
        if (tally->operator_name)
            add_to_group(&operators, tally->operator_name, tally, true);
    }
    summary->count = all.count;
    summary->total_ns = all.ns;
    summary->estimated = is_estimated(&all);
    end_grouping(&kernels);
    end_grouping(&lines);
    end_grouping(&modules);
    end_grouping(&operators);
}

static bool is_gpu_shared(const struct sb_result *result)
{
    bool is_shared = result->shared_gpus.count;
    SB_EACH (finding, result->findings)
        is_shared |= strcmp(finding->rule, "shared-gpu") == 0;
    return is_shared;
}

void sb_make_kernel_table(struct sb_kernel_tallies *tallies, struct sb_result *result)
{
    /* To marks, another process's turn on the GPU looks like the next kernel's time. */
    bool is_shared = is_gpu_shared(result);
    SB_EACH (tally, tallies->all)
        if (is_shared && tally->by_marks)
            tally->time.doubt_ns = tally->time.ns;
    result->kernel_summary = sb_allocate(sizeof *result->kernel_summary);
    *SB_APPEND(result->allocations) = result->kernel_summary;
    summarise(tallies, result);
    list_kernels(tallies, result);
}
