#include "report/html/step_timelines.h"

#include "result/extra_phrases.h"
#include "result/phrases.h"
#include "support/times.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ROWS 16
#define MAX_OTHER_PROCESSES 8 /* each takes a pass */
#define FINEST_RESOLUTION 240
#define COARSEST_RESOLUTION 60
#define RESOLUTION_OF_ALL_STEPS 30000

/* Without overlaps, a row has at most one long block and one joined block for each part. */
#define BLOCKS_PER_PART_KEPT 3
#define BLOCKS_PER_PART_BEFORE_JOINING 4

enum key_kind {
    KEY_ROW,
    KEY_CALL,
    KEY_OPERATION,
    KEY_IDLE,
};

static int by_index(const void *left, const void *right)
{
    const struct sb_step_timeline *a = left, *b = right;
    return a->index != b->index ? sb_order(a->index, b->index) : sb_order(b->is_slow, a->is_slow);
}

static int by_process(const void *left, const void *right)
{
    const struct sb_step_timeline *a = left, *b = right;
    return a->process != b->process ? sb_order(a->process, b->process) : by_index(a, b);
}

/* In a job, a slow step is shown in the process that held the others up. */
static void choose_steps(struct sb_step_timelines *timelines, const struct sb_steps *steps)
{
    size_t resolution = sb_clamp(RESOLUTION_OF_ALL_STEPS / sb_max(steps->series.count, 1),
                                 COARSEST_RESOLUTION, FINEST_RESOLUTION);
    struct sb_index others = {0};
    size_t other_count = 0;
    SB_EACH (slow, steps->slow) {
        size_t number = slow->process == steps->process
                            ? 0
                            : 1 + sb_index_of(&others, SB_KEY(slow->process), other_count);
        other_count = sb_max(other_count, number);
        *SB_APPEND(timelines->steps) = (struct sb_step_timeline){
            slow->process,   slow->index,
            slow->at_ns,     slow->ns,
            .is_slow = true, .resolution = number > MAX_OTHER_PROCESSES ? 0 : FINEST_RESOLUTION};
    }
    sb_index_clear(&others);
    SB_EACH (point, steps->series)
        *SB_APPEND(timelines->steps) =
            (struct sb_step_timeline){steps->process, point->max_index, point->max_at_ns,
                                      point->max_ns, .resolution = resolution};
    SB_SORT(timelines->steps, by_index);
    size_t kept = 0;
    uint64_t last_index = SB_NEVER;
    SB_EACH (step, timelines->steps) {
        if (step->ns && step->resolution && step->index != last_index)
            timelines->steps.items[kept++] = *step;
        last_index = step->index;
    }
    timelines->steps.count = kept;
    SB_SORT(timelines->steps, by_process);
}

struct sb_step_timelines *sb_step_timelines_new(const struct sb_result *result)
{
    struct sb_step_timelines *timelines = sb_allocate(sizeof *timelines);
    timelines->result = result;
    choose_steps(timelines, result->steps);
    return timelines;
}

static bool is_namesake(const struct sb_step_timelines *timelines, const struct sb_process *process)
{
    const struct sb_process *own = &timelines->result->processes.items[timelines->process];
    return process->pid == own->pid && process->rank == own->rank &&
           strcmp(process->host ? process->host : "", own->host ? own->host : "") == 0;
}

const struct sb_process *sb_step_timelines_next(struct sb_step_timelines *timelines)
{
    const struct sb_step_timeline *steps = timelines->steps.items;
    timelines->first = timelines->end;
    if (timelines->first == timelines->steps.count)
        return NULL;
    timelines->process = steps[timelines->first].process;
    while (timelines->end < timelines->steps.count &&
           steps[timelines->end].process == timelines->process)
        timelines->end++;
    /* The keys hold pointers into the last analysis's result, which has been freed. */
    sb_index_clear(&timelines->index);
    timelines->namesakes_to_skip = 0;
    timelines->start_ns = SB_NEVER;
    const struct sb_process *processes = timelines->result->processes.items;
    for (size_t i = 0; i < timelines->process; i++)
        timelines->namesakes_to_skip += is_namesake(timelines, &processes[i]);
    return &processes[timelines->process];
}

static void begin_process(void *data, const struct sb_process *identity)
{
    struct sb_step_timelines *timelines = data;
    timelines->is_listening = is_namesake(timelines, identity) && !timelines->namesakes_to_skip--;
    if (timelines->is_listening)
        timelines->start_ns = identity->start_ns;
}

static int by_start(const void *left, const void *right)
{
    const struct sb_step_block *a = left, *b = right;
    return a->from_ns != b->from_ns ? sb_order(a->from_ns, b->from_ns)
                                    : sb_order(b->to_ns, a->to_ns);
}

void sb_join_short_blocks(sb_step_blocks *blocks, uint64_t step_ns, size_t resolution)
{
    uint64_t part_ns = step_ns / resolution + 1;
    struct sb_step_block *last = NULL;
    size_t kept = 0;
    SB_SORT(*blocks, by_start);
    SB_EACH (block, *blocks) {
        if (!last || last->from_ns / part_ns != block->from_ns / part_ns ||
            sb_max(last->longest_ns, block->longest_ns) >= part_ns) {
            last = &blocks->items[kept++];
            *last = *block;
            continue;
        }
        last->to_ns = sb_max(last->to_ns, block->to_ns);
        last->busy_ns += block->busy_ns;
        last->count += block->count;
        if (block->longest_ns > last->longest_ns) {
            last->longest_ns = block->longest_ns;
            last->label = block->label;
        }
    }
    blocks->count = kept;
}

/* Each sample begins a new stretch of idle time, though the host may be doing the same. */
static bool extend(sb_step_blocks *blocks, struct sb_step_block next)
{
    struct sb_step_block *last = blocks->count ? &blocks->items[blocks->count - 1] : NULL;
    if (!last || last->count > 1 || last->label != next.label || last->to_ns != next.from_ns)
        return false;
    last->to_ns = next.to_ns;
    last->longest_ns = last->busy_ns += next.busy_ns;
    return true;
}

static void add_block(struct sb_step_timeline *step, uint32_t row_label, bool is_idle,
                      struct sb_step_block block)
{
    size_t number = 0;
    while (number < step->rows.count && step->rows.items[number].label != row_label)
        number++;
    if (number == MAX_ROWS) {
        step->is_partial = true;
        return;
    }
    struct sb_step_row *row = SB_ITEM_AT(step->rows, number);
    row->label = row_label;
    if (is_idle && extend(&row->blocks, block))
        return;
    *SB_APPEND(row->blocks) = block;
    if (row->blocks.count < BLOCKS_PER_PART_BEFORE_JOINING * step->resolution)
        return;
    sb_join_short_blocks(&row->blocks, step->ns, step->resolution);
    step->is_partial |= row->blocks.count > BLOCKS_PER_PART_KEPT * step->resolution;
    row->blocks.count = sb_min(row->blocks.count, BLOCKS_PER_PART_KEPT * step->resolution);
}

/* A time on the host's clock, and the first chosen step that it reaches into. */
struct interval {
    uint64_t from_ns;
    uint64_t to_ns;
    size_t step;
};

static bool find_step(const struct sb_step_timelines *timelines, struct interval *interval)
{
    if (!timelines->is_listening)
        return false;
    interval->from_ns = sb_minus_or_zero(interval->from_ns, timelines->start_ns);
    interval->to_ns = sb_minus_or_zero(interval->to_ns, timelines->start_ns);
    const struct sb_step_timeline *steps = timelines->steps.items;
    size_t low = timelines->first;
    for (size_t high = timelines->end; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (steps[middle].at_ns + steps[middle].ns <= interval->from_ns)
            low = middle + 1;
        else
            high = middle;
    }
    interval->step = low;
    return low < timelines->end && steps[low].at_ns < interval->to_ns;
}

static void add_to_steps(struct sb_step_timelines *timelines, struct interval interval,
                         uint32_t row_label, const struct sb_block_label *label)
{
    for (size_t i = interval.step;
         i < timelines->end && timelines->steps.items[i].at_ns < interval.to_ns; i++) {
        struct sb_step_timeline *step = &timelines->steps.items[i];
        uint64_t from_ns = sb_minus_or_zero(interval.from_ns, step->at_ns);
        uint64_t ns =
            sb_overlap(interval.from_ns, interval.to_ns, step->at_ns, step->at_ns + step->ns);
        add_block(step, row_label, timelines->row_labels.items[row_label].kind == SB_ROW_IDLE,
                  (struct sb_step_block){from_ns, from_ns + ns, ns, ns, 1,
                                         (uint32_t)(label - timelines->block_labels.items)});
    }
}

static uint32_t thread_row(struct sb_step_timelines *timelines, enum sb_row_kind kind, uint32_t tid)
{
    struct sb_row_label *row =
        SB_ITEM_FOR(&timelines->index, SB_KEY(KEY_ROW, kind, tid), timelines->row_labels);
    const struct sb_result *result = timelines->result;
    if (!row->text)
        *row = (struct sb_row_label){
            kind, kind == SB_ROW_IDLE
                      ? "GPU idle"
                      : sb_thread_phrase(&timelines->strings, result, timelines->process, tid)};
    return (uint32_t)(row - timelines->row_labels.items);
}

static void take_call(void *data, const struct sb_seen_call *call)
{
    struct sb_step_timelines *timelines = data;
    struct interval interval = {call->entry_ns, call->entry_ns + call->ns, 0};
    if (!find_step(timelines, &interval))
        return;
    const char *name = sb_call_phrase(call->name ? call->name : "a call", call->via);
    struct sb_block_label *label =
        SB_ITEM_FOR(&timelines->index, SB_KEY(KEY_CALL, SB_WORD(name), SB_WORD(call->site)),
                    timelines->block_labels);
    struct sb_string_pool *pool = &timelines->strings;
    if (!label->text)
        *label = (struct sb_block_label){
            "timer", sb_intern_format(pool, "%s %s", name, sb_at(pool, call->site))};
    add_to_steps(timelines, interval, thread_row(timelines, SB_ROW_CALLS, call->thread.tid), label);
}

static uint32_t stream_row(struct sb_step_timelines *timelines,
                           const struct sb_seen_operation *operation)
{
    struct sb_row_label *row = SB_ITEM_FOR(
        &timelines->index,
        SB_KEY(KEY_ROW, SB_ROW_STREAM, operation->device, operation->stream, operation->in_graph),
        timelines->row_labels);
    if (!row->text)
        *row = (struct sb_row_label){SB_ROW_STREAM,
                                     sb_intern_format(&timelines->strings,
                                                      "stream %" PRIu64 " (GPU %" PRIu32 ")%s",
                                                      operation->stream, operation->device,
                                                      operation->in_graph ? ", nodes" : "")};
    return (uint32_t)(row - timelines->row_labels.items);
}

static void take_operation(void *data, const struct sb_seen_operation *operation)
{
    struct sb_step_timelines *timelines = data;
    struct interval interval = {operation->start_ns, operation->end_ns, 0};
    if (!find_step(timelines, &interval))
        return;
    const struct sb_cause_key *key = &operation->key;
    struct sb_block_label *label = SB_ITEM_FOR(&timelines->index,
                                               SB_KEY(KEY_OPERATION, key->kind, SB_WORD(key->name),
                                                      SB_WORD(sb_made_at(key)), key->origin_kind),
                                               timelines->block_labels);
    struct sb_string_pool *pool = &timelines->strings;
    if (!label->text) {
        const char *name =
            key->kind == SB_CAUSE_COPY && key->name ? key->name : sb_cause_phrase(pool, key);
        *label = (struct sb_block_label){
            sb_cause_kind_name(key->kind),
            sb_intern_format(pool, "%s %s", name, sb_launch_phrase(pool, key))};
    }
    add_to_steps(timelines, interval, stream_row(timelines, operation), label);
}

static void take_idle(void *data, const struct sb_seen_idle *idle)
{
    struct sb_step_timelines *timelines = data;
    const struct sb_host_stretch *stretch = idle->stretch;
    struct interval interval = {stretch->from_ns, stretch->to_ns, 0};
    if (!find_step(timelines, &interval))
        return;
    /* An activity is one thing to the user, whichever lines it passes through. */
    struct sb_extra_cause part = {.on_host = true,
                                  .host_kind = stretch->kind,
                                  .activity = stretch->activity,
                                  .site = stretch->outer ? stretch->outer : stretch->site,
                                  .after = stretch->after,
                                  .inner = stretch->activity ? NULL : stretch->inner};
    struct sb_block_label *label =
        SB_ITEM_FOR(&timelines->index,
                    SB_KEY(KEY_IDLE, part.host_kind, part.activity, SB_WORD(part.site),
                           SB_WORD(part.after), SB_WORD(part.inner)),
                    timelines->block_labels);
    struct sb_string_pool *pool = &timelines->strings;
    if (!label->text)
        *label = (struct sb_block_label){
            sb_intern_format(pool, "host-%s", sb_host_kind_name(stretch->kind)),
            sb_extra_cause_phrase(pool, &part)};
    add_to_steps(timelines, interval, thread_row(timelines, SB_ROW_IDLE, 0), label);
}

struct sb_observer sb_step_timelines_observer(struct sb_step_timelines *timelines)
{
    return (struct sb_observer){.data = timelines,
                                .begin_process = begin_process,
                                .take_call = take_call,
                                .take_operation = take_operation,
                                .take_idle = take_idle};
}

void sb_step_timelines_take(struct sb_step_timelines *timelines, const struct sb_result *second)
{
    uint64_t kept_from_ns = SB_NEVER;
    SB_EACH (process, second->processes)
        if (is_namesake(timelines, process) && process->start_ns == timelines->start_ns)
            kept_from_ns = process->dropped_ns;
    for (size_t i = timelines->first; i < timelines->end; i++) {
        struct sb_step_timeline *step = &timelines->steps.items[i];
        step->detail = step->at_ns < kept_from_ns ? SB_DETAIL_DROPPED : SB_DETAIL_READ;
    }
}

void sb_step_timelines_free(struct sb_step_timelines *timelines)
{
    if (!timelines)
        return;
    SB_EACH (step, timelines->steps) {
        SB_EACH (row, step->rows)
            free(row->blocks.items);
        free(step->rows.items);
    }
    free(timelines->steps.items);
    free(timelines->block_labels.items);
    free(timelines->row_labels.items);
    sb_index_clear(&timelines->index);
    sb_string_pool_clear(&timelines->strings);
    free(timelines);
}
