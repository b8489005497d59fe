#include "analysis/kernels/tally.h"

#include <stdlib.h>

struct sb_counted_work {
    const struct sb_op_descriptor *descriptor;
    bool in_graph;
    bool by_marks;
    struct sb_kernel_time time;
};

/* A damaged recording can give any number of runs the longest time. */
static uint64_t plus(uint64_t a_ns, uint64_t b_ns)
{
    return sb_min(a_ns + sb_min(b_ns, SB_MAX_TIME_NS), SB_MAX_TIME_NS);
}

void sb_add_kernel_time(struct sb_kernel_time *sum, const struct sb_kernel_time *time)
{
    sum->count += time->count;
    sum->ns = plus(sum->ns, time->ns);
    sum->doubt_ns = plus(sum->doubt_ns, time->doubt_ns);
    sum->variance_us2 = plus(sum->variance_us2, time->variance_us2);
}

static void count(struct sb_kernel_counter *counter, const struct sb_counted_work *run)
{
    struct sb_counted_work *work =
        SB_ITEM_FOR(&counter->index, SB_KEY(SB_WORD(run->descriptor)), counter->all);
    work->descriptor = run->descriptor;
    work->in_graph = run->in_graph;
    work->by_marks |= run->by_marks;
    sb_add_kernel_time(&work->time, &run->time);
}

/* Any of them may have had the group's time. The last is counted here, as its operation has become
 * the group's. */
static void count_members(struct sb_kernel_counter *counter, const struct sb_op *op)
{
    SB_EACH (member, op->descriptor->members)
        count(counter,
              &(struct sb_counted_work){
                  .descriptor = *member,
                  .by_marks = true,
                  .time = {.count = *member == op->descriptor->last, .doubt_ns = op->own.ns},
              });
}

void sb_count_kernels(struct sb_kernel_counter *counter, const struct sb_op *op)
{
    if (!op->descriptor || !op->selected || op->descriptor->key.kind > SB_CAUSE_COPY)
        return;
    SB_EACH (activity, op->activities)
        count(counter, &(struct sb_counted_work){
                           .descriptor = activity->descriptor,
                           .in_graph = op->action == SB_ACTION_GRAPH,
                           .time = {.count = 1,
                                    .ns = sb_minus_or_zero(activity->end_ns, activity->start_ns)},
                       });
    if (op->activities.count || !op->own.has_begun)
        return;
    count_members(counter, op);
    /* A graph's time takes in the gaps between its nodes, and nodes that are no kernels. */
    uint64_t doubt_ns = op->action == SB_ACTION_GRAPH ? op->own.ns : op->own.doubt_ns;
    count(counter, &(struct sb_counted_work){
                       .descriptor = op->descriptor,
                       .by_marks = true,
                       .time = {1, op->own.ns, doubt_ns, op->own.variance_us2},
                   });
}

static struct sb_framework_place place_of(struct sb_input *input,
                                          const struct sb_op_descriptor *descriptor)
{
    struct sb_symbols *symbols = input->result->symbols;
    if (!descriptor->origin_stack)
        return sb_symbols_framework(symbols, input->definitions, descriptor->stack);
    /* A backward pass calls operators of its own, such as two of aten::mm for one aten::addmm. */
    return (struct sb_framework_place){
        sb_symbols_framework(symbols, input->definitions, descriptor->origin_stack).modules,
        sb_symbols_framework(symbols, input->definitions, descriptor->call_stack).operator_name,
    };
}

static struct sb_kernel_tally describe(struct sb_input *input, const struct sb_counted_work *work)
{
    const struct sb_op_descriptor *descriptor = work->descriptor;
    if (descriptor->key.kind == SB_CAUSE_COPY)
        return (struct sb_kernel_tally){.kind = SB_CAUSE_COPY};
    struct sb_inner_line inner = sb_name_inner_of_op(input, descriptor, 0);
    struct sb_framework_place place = place_of(input, descriptor);
    return (struct sb_kernel_tally){
        .kind = descriptor->key.kind,
        .name = descriptor->key.name,
        .site = descriptor->key.site,
        .origin = descriptor->key.origin,
        .origin_kind = descriptor->key.origin_kind,
        .origin_operator = descriptor->origin_operator,
        .inner = inner.site,
        .inner_via = inner.via,
        .modules = place.modules,
        .operator_name = place.operator_name,
        .in_graph = work->in_graph,
        .communication = descriptor->communication,
    };
}

void sb_end_kernel_count(struct sb_kernel_counter *counter, struct sb_input *input,
                         struct sb_kernel_tallies *tallies)
{
    SB_EACH (work, counter->all) {
        struct sb_kernel_tally like = describe(input, work);
        size_t row = sb_index_of(&tallies->row_index,
                                 SB_KEY(like.kind, like.in_graph, SB_WORD(like.name),
                                        SB_WORD(like.site), SB_WORD(like.origin), like.origin_kind),
                                 tallies->all.count);
        struct sb_kernel_tally *tally =
            SB_ITEM_FOR(&tallies->index,
                        SB_KEY(row, SB_WORD(like.inner), SB_WORD(like.modules),
                               SB_WORD(like.operator_name), SB_WORD(like.origin_operator)),
                        tallies->all);
        if (!tally->time.count && !tally->time.doubt_ns)
            *tally = like;
        tally->by_marks |= work->by_marks;
        sb_add_kernel_time(&tally->time, &work->time);
    }
    free(counter->all.items);
    sb_index_clear(&counter->index);
}

void sb_kernel_tallies_free(struct sb_kernel_tallies *tallies)
{
    free(tallies->all.items);
    sb_index_clear(&tallies->index);
    sb_index_clear(&tallies->row_index);
}
