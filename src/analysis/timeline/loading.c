#include "analysis/timeline/loading.h"

#include <stdlib.h>

void sb_loading_take_use(struct sb_loading *loading, const struct sb_timeline *timeline,
                         const struct sb_call_record *call, uint32_t context, uint32_t name_string,
                         struct sb_op *earlier)
{
    size_t next = loading->kernel_count;
    if (!name_string || !earlier ||
        timeline->definitions->contexts.items[context].flags & SB_CONTEXT_EAGER_LOADING ||
        sb_index_of(&loading->kernels, SB_KEY(context, name_string), next) != next)
        return;
    loading->kernel_count++;
    earlier->place = (struct sb_host_place){call->stack, call->api};
    earlier->detail.launch.name_string = name_string;
    struct sb_op **load = SB_ITEM_AT(loading->loads, context);
    sb_op_release(*load);
    *load = sb_op_hold(earlier);
}

static bool has_work_elsewhere(const struct sb_op *load, const struct sb_op *op)
{
    for (size_t i = 0; i < sb_op_edge_count(load); i++) {
        const struct sb_op *earlier = sb_op_edge(load, i).op;
        if (earlier->stream != op->stream && earlier->latest_ns > op->entered_ns)
            return true;
    }
    return false;
}

/* A stream's later launches follow its first anyway. */
void sb_loading_take_launch(struct sb_loading *loading, uint32_t context, struct sb_op *op)
{
    struct sb_op *load = *SB_ITEM_AT(loading->loads, context);
    uint64_t *followed = SB_ITEM_AT(loading->followed_loads, op->stream);
    if (!load || *followed == load->sequence)
        return;
    *followed = load->sequence;
    if (has_work_elsewhere(load, op))
        *SB_APPEND(loading->suspected) =
            (struct sb_suspected_load){sb_op_hold(op), sb_op_hold(load)};
}

/* The earlier work was seen pending after the launch, and the launch was not seen to get ahead. */
static bool was_held_back(const struct sb_op *op, const struct sb_op *load)
{
    if (!sb_op_is_bounded(load))
        return !sb_op_is_bounded(op) && !op->activities.count && !op->given_up && !load->given_up;
    uint64_t started_by_ns = op->latest_ns;
    SB_EACH (activity, op->activities)
        started_by_ns = sb_min(started_by_ns, activity->start_ns);
    return load->earliest_ns > op->from_ns && started_by_ns > load->earliest_ns;
}

static const struct sb_op_descriptor *last_work(const struct sb_op *op)
{
    while (op && !op->descriptor) {
        const struct sb_op *last = NULL;
        for (size_t i = 0; i < sb_op_edge_count(op); i++)
            if (!last || sb_op_edge(op, i).op->latest_ns > last->latest_ns)
                last = sb_op_edge(op, i).op;
        op = last;
    }
    return op ? op->descriptor : NULL;
}

static void let_go(const struct sb_suspected_load *suspected)
{
    sb_op_release(suspected->op);
    sb_op_release(suspected->load);
}

void sb_loading_confirm(struct sb_loading *loading, bool is_final)
{
    size_t kept = 0;
    SB_EACH (suspected, loading->suspected) {
        struct sb_op *op = suspected->op;
        if (!is_final && !sb_op_is_bounded(op)) {
            loading->suspected.items[kept++] = *suspected;
            continue;
        }
        if (op->descriptor && !op->resolved && was_held_back(op, suspected->load)) {
            sb_op_follow(op, suspected->load, SB_LINK_LOAD);
            if (!suspected->load->last_work)
                suspected->load->last_work = last_work(suspected->load);
        }
        let_go(suspected);
    }
    loading->suspected.count = kept;
}

void sb_loading_free(struct sb_loading *loading)
{
    SB_EACH (suspected, loading->suspected)
        let_go(suspected);
    SB_EACH (load, loading->loads)
        sb_op_release(*load);
    free(loading->suspected.items);
    free(loading->followed_loads.items);
    free((void *)loading->loads.items);
    sb_index_clear(&loading->kernels);
}
