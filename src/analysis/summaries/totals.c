#include "analysis/summaries/totals.h"

#include "analysis/blame/critical_path.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BYSTANDERS 32

enum key_kind {
    KEY_STALL,
    KEY_STALL_RANGE,
    KEY_RANGE,
    KEY_STARTUP,
    KEY_CAUSE, /* below its stall's number */
};

static void add_copies(struct sb_copies *sum, const struct sb_copies *copies)
{
    sum->count += copies->count;
    sum->bytes += copies->bytes;
    sum->own_ns += copies->own_ns;
    sum->timed_bytes += copies->timed_bytes;
    sum->file_ns += copies->file_ns;
    sum->estimated |= copies->estimated;
}

static void add_own_copies(struct sb_stall *stall, const struct sb_copies *copies)
{
    SB_EACH (sum, stall->copies) {
        if (sum->source == copies->source && sum->destination == copies->destination) {
            add_copies(sum, copies);
            return;
        }
    }
    *SB_APPEND(stall->copies) = *copies;
}

static void add_bystander(struct sb_cause *cause, const struct sb_part_bystander *bystander)
{
    __typeof__(cause->suspects) *list =
        bystander->is_suspect ? &cause->suspects : &cause->contended_with;
    SB_EACH (known, *list) {
        if (known->name == bystander->who.name && known->site == bystander->who.site) {
            known->ns += bystander->who.ns;
            return;
        }
    }
    if (list->count < MAX_BYSTANDERS)
        *SB_APPEND(*list) = bystander->who;
}

static void describe_cause(struct sb_cause *cause, struct sb_input *input,
                           const struct sb_part *part)
{
    cause->why = part->why;
    cause->in_graph = part->in_graph;
    cause->copies.source = part->copy.source;
    cause->copies.destination = part->copy.destination;
    if (part->key.kind == SB_CAUSE_THREAD)
        cause->via = sb_name_origin(input, part->holder.place.stack).via;
    if (!part->descriptor)
        return;
    cause->via = part->descriptor->via;
    cause->role = part->descriptor->role;
    cause->origin_operator = part->descriptor->origin_operator;
    cause->nodes = part->descriptor->nodes;
    cause->kernels = part->descriptor->kernels;
    cause->communication = part->descriptor->communication;
    sb_name_stack(input, part->descriptor->stack, &cause->stack, &cause->stack_depth);
}

/* A weighted majority vote, so that one launch of an odd size does not speak for the rest. */
static void vote_for_geometry(struct sb_result *result, struct sb_cause *cause,
                              struct sb_cause_tally *tally, const struct sb_part *part)
{
    if (!cause->geometry) {
        cause->geometry = *SB_APPEND(result->allocations) = sb_allocate(sizeof *cause->geometry);
    } else if (memcmp(cause->geometry, &part->geometry, sizeof part->geometry) == 0) {
        tally->geometry_lead_ns += part->ns;
        return;
    } else {
        cause->geometry_varies = true;
    }
    if (part->ns >= tally->geometry_lead_ns)
        *(struct sb_geometry *)cause->geometry = part->geometry;
    tally->geometry_lead_ns =
        sb_max(part->ns, tally->geometry_lead_ns) - sb_min(part->ns, tally->geometry_lead_ns);
}

static struct sb_cause *add_part(struct sb_totals *totals, struct sb_input *input, size_t number,
                                 const struct sb_part *part)
{
    struct sb_stall *stall = &totals->result->stalls.items[number];
    struct sb_stall_tally *tally = &totals->tallies->stalls.items[number];
    struct sb_cause_key key = part->key;
    struct sb_cause *cause = SB_ITEM_FOR(
        &totals->tallies->index,
        SB_KEY((uint64_t)number << 8 | KEY_CAUSE, SB_CAUSE_KEY_WORDS(&key)), stall->causes);
    if (!cause->count++)
        (void)SB_APPEND(tally->causes);
    cause->key = key;
    cause->ns += part->ns;
    cause->estimated_ns += part->estimated ? part->ns : 0;
    cause->queued_ns += part->queued_ns;
    cause->migration_ns += part->migration_ns;
    cause->ambiguous |= part->ambiguous;
    add_copies(&cause->copies, &part->copy);
    if (part->descriptor)
        sb_add_inner_line(&cause->inner_lines,
                          sb_name_inner_of_op(input, part->descriptor, part->ns));
    struct sb_cause_tally *cause_tally = &tally->causes.items[cause - stall->causes.items];
    if (part->has_geometry)
        vote_for_geometry(totals->result, cause, cause_tally, part);
    if (part->ns > cause_tally->largest_share_ns) {
        cause_tally->largest_share_ns = part->ns;
        describe_cause(cause, input, part);
    }
    stall->by_kind_ns[key.kind] += part->ns;

    if (key.kind == SB_CAUSE_STARTUP) {
        struct sb_startup *startup = SB_ITEM_FOR(
            &totals->tallies->index, SB_KEY(KEY_STARTUP, SB_WORD(key.name), SB_WORD(key.library)),
            totals->result->startup);
        *startup = (struct sb_startup){key.name, key.library, startup->ns + part->ns};
    }
    return cause;
}

void sb_merge_cause(struct sb_cause *cause, struct sb_cause_tally *tally, struct sb_cause other,
                    struct sb_cause_tally other_tally)
{
    if (other_tally.largest_share_ns > tally->largest_share_ns) {
        sb_merge_cause(&other, &other_tally, *cause, *tally);
        *cause = other;
        *tally = other_tally;
        return;
    }
    cause->count += other.count;
    cause->ns += other.ns;
    cause->estimated_ns += other.estimated_ns;
    cause->queued_ns += other.queued_ns;
    cause->migration_ns += other.migration_ns;
    cause->ambiguous |= other.ambiguous;
    cause->geometry_varies |= other.geometry_varies;
    add_copies(&cause->copies, &other.copies);
    if (cause->geometry && other.geometry)
        vote_for_geometry(
            NULL, cause, tally,
            &(struct sb_part){.geometry = *other.geometry, .ns = other_tally.geometry_lead_ns});
    SB_EACH (who, other.contended_with)
        add_bystander(cause, &(struct sb_part_bystander){.who = *who});
    SB_EACH (who, other.suspects)
        add_bystander(cause, &(struct sb_part_bystander){.who = *who, .is_suspect = true});
    SB_EACH (line, other.inner_lines)
        sb_add_inner_line(&cause->inner_lines, *line);
    free(other.inner_lines.items);
    free(other.contended_with.items);
    free(other.suspects.items);
}

static void fill_instance(struct sb_instance *instance, const struct sb_totals *totals,
                          const struct sb_input *input, const struct sb_blamed *blamed)
{
    instance->process = totals->process;
    instance->tid = input->definitions->threads.items[blamed->thread].tid;
    instance->at_ns = sb_minus_or_zero(blamed->entry_ns, input->definitions->process.start_ns);
    instance->ns = blamed->ns;
    instance->causes.count = 0;
    struct sb_index index = {0};
    SB_EACH (part, blamed->parts) {
        const struct sb_cause_key *key = &part->key;
        struct sb_share *share =
            SB_ITEM_FOR(&index, SB_KEY(SB_CAUSE_KEY_WORDS(key)), instance->causes);
        *share = (struct sb_share){*key, share->ns + part->ns};
    }
    sb_index_clear(&index);
}

static void add_instance(struct sb_totals *totals, struct sb_input *input, size_t number,
                         const struct sb_blamed *blamed)
{
    struct sb_stall *stall = &totals->result->stalls.items[number];
    struct sb_stall_tally *tally = &totals->tallies->stalls.items[number];
    /* Calls arrive in order of return, so another thread's earlier one may come later. */
    const struct sb_process *processes = totals->result->processes.items;
    bool is_first =
        !stall->count || (stall->first.process == totals->process
                              ? blamed->entry_ns < tally->first_entry_ns
                              : sb_compare_processes(&processes[totals->process],
                                                     &processes[stall->first.process]) < 0);
    tally->least_bytes = stall->count ? sb_min(tally->least_bytes, blamed->bytes) : blamed->bytes;
    tally->most_bytes = sb_max(tally->most_bytes, blamed->bytes);
    if (stall->count)
        sb_quantiles_add(&tally->later, is_first ? stall->first.ns : blamed->ns);
    if (is_first) {
        tally->first_entry_ns = blamed->entry_ns;
        fill_instance(&stall->first, totals, input, blamed);
    }

    struct sb_instance *least = NULL;
    SB_EACH (instance, stall->worst)
        if (!least || instance->ns < least->ns)
            least = instance;
    if (stall->worst.count < SB_WORST_COUNT)
        least = SB_APPEND(stall->worst);
    if (least && (!least->ns || blamed->ns > least->ns)) {
        fill_instance(least, totals, input, blamed);
        sb_keep_critical_path(least, blamed);
    }

    if (!stall->count || blamed->ns > stall->max_ns) {
        stall->max_ns = blamed->ns;
        stall->role = sb_name_origin(input, blamed->stack).role;
        sb_name_stack(input, blamed->stack, &stall->stack, &stall->stack_depth);
    }
}

struct sb_thread_totals *sb_totals_thread(struct sb_totals *totals, uint32_t thread)
{
    return SB_ITEM_AT(totals->threads, thread);
}

static void add_by_kind(uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT], const struct sb_blamed *blamed)
{
    SB_EACH (part, blamed->parts)
        by_kind_ns[part->key.kind] += part->ns;
}

static void add_to_thread(struct sb_totals *totals, const struct sb_input *input, size_t number,
                          const struct sb_blamed *blamed)
{
    struct sb_stall *stall = &totals->result->stalls.items[number];
    struct sb_stall_thread *share =
        SB_ITEM_FOR(&totals->thread_index, SB_KEY(number, blamed->thread), stall->threads);
    if (!share->count++)
        *SB_APPEND(totals->thread_stalls) = (struct sb_thread_stall){blamed->thread, number};
    share->process = totals->process;
    share->tid = input->definitions->threads.items[blamed->thread].tid;
    share->total_ns += blamed->ns;

    struct sb_thread_totals *thread = sb_totals_thread(totals, blamed->thread);
    thread->calls++;
    thread->total_ns += blamed->ns;
    add_by_kind(thread->by_kind_ns, blamed);
}

static void add_to_range(struct sb_totals *totals, size_t number, const struct sb_blamed *blamed)
{
    struct sb_stall *stall = &totals->result->stalls.items[number];
    struct sb_stall_range *share =
        SB_ITEM_FOR(&totals->tallies->index,
                    SB_KEY(KEY_STALL_RANGE, number, SB_WORD(blamed->range)), stall->ranges);
    *share = (struct sb_stall_range){blamed->range, share->count + 1, share->total_ns + blamed->ns};

    struct sb_range_totals *range = SB_ITEM_FOR(
        &totals->tallies->index, SB_KEY(KEY_RANGE, SB_WORD(blamed->range)), totals->result->ranges);
    range->name = blamed->range;
    range->calls++;
    range->total_ns += blamed->ns;
    add_by_kind(range->by_kind_ns, blamed);
}

void sb_totals_add(struct sb_totals *totals, struct sb_input *input, const struct sb_blamed *blamed)
{
    struct sb_origin origin = sb_name_origin(input, blamed->stack);
    struct sb_result *result = totals->result;
    size_t number = sb_index_of(
        &totals->tallies->index,
        SB_KEY(KEY_STALL, SB_WORD(blamed->call), SB_WORD(origin.site), SB_WORD(origin.via)),
        result->stalls.count);
    if (number == result->stalls.count) {
        *SB_APPEND(result->stalls) =
            (struct sb_stall){.call = blamed->call, .site = origin.site, .via = origin.via};
        (void)SB_APPEND(totals->tallies->stalls);
    }
    add_instance(totals, input, number, blamed);
    struct sb_stall *stall = &result->stalls.items[number];
    stall->count++;
    stall->total_ns += blamed->ns;
    stall->failed += blamed->failed;
    stall->polls += blamed->polls;
    SB_EACH (copies, blamed->copies)
        add_own_copies(stall, copies);

    size_t next_bystander = 0;
    uint64_t startup_before_ns = stall->by_kind_ns[SB_CAUSE_STARTUP];
    for (size_t i = 0; i < blamed->parts.count; i++) {
        struct sb_cause *cause = add_part(totals, input, number, &blamed->parts.items[i]);
        for (; next_bystander < blamed->bystanders.count &&
               blamed->bystanders.items[next_bystander].part == i;
             next_bystander++)
            add_bystander(cause, &blamed->bystanders.items[next_bystander]);
    }
    uint64_t startup_ns = stall->by_kind_ns[SB_CAUSE_STARTUP] - startup_before_ns;
    sb_add_inner_line(&stall->inner_lines,
                      sb_name_inner(input, blamed->stack, blamed->ns - startup_ns));
    add_to_thread(totals, input, number, blamed);
    if (blamed->range)
        add_to_range(totals, number, blamed);
}

void sb_totals_end_process(struct sb_totals *totals, struct sb_input *input)
{
    const struct sb_definitions *definitions = input->definitions;
    struct sb_process *process = &totals->result->processes.items[totals->process];
    SB_EACH (pair, totals->thread_stalls)
        totals->tallies->stalls.items[pair->stall].has_foreground_thread |=
            !totals->threads.items[pair->thread].background;
    for (size_t id = 1; id < totals->threads.count; id++) {
        struct sb_thread_totals thread = totals->threads.items[id];
        thread.tid = definitions->threads.items[id].tid;
        thread.name = sb_name_string(input, definitions->threads.items[id].name_string);
        thread.main = thread.tid == definitions->process.pid;
        if (thread.calls)
            *SB_APPEND(process->threads) = thread;
    }
    free(totals->threads.items);
    free(totals->thread_stalls.items);
    sb_index_clear(&totals->thread_index);
    *totals = (struct sb_totals){
        .result = totals->result, .tallies = totals->tallies, .process = totals->process};
}

void sb_tallies_free(struct sb_tallies *tallies)
{
    SB_EACH (tally, tallies->stalls) {
        sb_quantiles_free(&tally->later);
        free(tally->causes.items);
    }
    free(tallies->stalls.items);
    sb_index_clear(&tallies->index);
    sb_range_paths_free(&tallies->range_paths);
}
