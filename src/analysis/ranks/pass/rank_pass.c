#include "analysis/ranks/pass/rank_pass.h"

#include "analysis/ranks/pass/closing.h"
#include "analysis/ranks/pass/mpi_lines.h"
#include "analysis/ranks/pass/whereabouts.h"
#include "analysis/timeline/unfinished.h"

#include <stdlib.h>
#include <string.h>

/* One operation that never ends must not keep all later ones in memory. */
#define MAX_BUSY_HELD 262144
#define MAX_DEVICES 64

/* A call into NCCL that takes this long is connecting to other ranks. */
#define LEAST_WAIT_IN_NCCL_NS SB_MS
#define LEAST_CALL_NS (50 * SB_US)

struct open_entry {
    uint64_t at_ns;
    uint32_t stack;
};

struct sb_rank_pass {
    struct sb_tracker *tracker;
    struct sb_input *input;
    bool is_rank;
    struct sb_cause_table table;
    sb_busy_list busy;
    SB_LIST(struct sb_device_time) devices;
    struct sb_series_set series;
    struct sb_whereabouts whereabouts;
    struct sb_mpi_lines mpi_lines;
    SB_LIST(struct open_entry) in_nccl; /* by thread */
    uint64_t host_ns;
};

struct sb_rank_pass *sb_rank_pass_begin(struct sb_tracker *tracker)
{
    struct sb_rank_pass *pass = sb_allocate(sizeof *pass);
    pass->tracker = tracker;
    pass->input = tracker->input;
    pass->is_rank = pass->input->process->rank >= 0;
    pass->series = (struct sb_series_set){.input = pass->input, .table = &pass->table};
    sb_cause_number(&pass->table, (struct sb_extra_cause){0});
    return pass;
}

static void add_on_host(struct sb_rank_pass *pass, enum sb_busy_kind kind, uint64_t from_ns,
                        uint64_t to_ns, struct sb_extra_cause cause)
{
    cause.on_host = true;
    if (from_ns < to_ns)
        *SB_APPEND(pass->busy) = (struct sb_busy){.from_ns = from_ns,
                                                  .to_ns = to_ns,
                                                  .kind = kind,
                                                  .is_on_host = true,
                                                  .cause = sb_cause_number(&pass->table, cause)};
}

/* PyTorch's backward thread has no line of the user's. The thread that it serves has, at its last
 * call, which is made by backward() itself. */
static void take_users_stack(struct sb_rank_pass *pass, struct sb_nccl_operation_record *operation)
{
    uint32_t stack = pass->whereabouts.call_stack;
    struct sb_origin origin = sb_name_origin(pass->input, operation->stack);
    if (!origin.role || origin.is_own || !stack || !sb_name_origin(pass->input, stack).is_own)
        return;
    operation->stack = stack;
    const struct sb_thread_state *thread = SB_ITEM_AT(pass->tracker->threads, operation->thread);
    struct sb_carried *carried =
        thread->is_open && thread->open.op ? thread->open.op->carried : NULL;
    if (carried && operation->header.type == SB_RECORD_NCCL_LAUNCH)
        carried->operations[carried->count - 1].stack = stack;
}

static void take_nccl_record(struct sb_rank_pass *pass, union sb_record *record)
{
    pass->is_rank = true;
    if (record->header.type != SB_RECORD_NCCL_RETURN)
        take_users_stack(pass, &record->nccl);
    sb_series_take_record(&pass->series, record);
    if (record->header.type == SB_RECORD_NCCL_RETURN) {
        struct open_entry *open = SB_ITEM_AT(pass->in_nccl, record->nccl_return.thread);
        if (open->at_ns && record->nccl_return.return_ns >= open->at_ns + LEAST_WAIT_IN_NCCL_NS)
            add_on_host(
                pass, SB_BUSY_IN_NCCL, open->at_ns, record->nccl_return.return_ns,
                (struct sb_extra_cause){.site = sb_name_origin(pass->input, open->stack).site});
        open->at_ns = 0;
    } else if (record->header.type == SB_RECORD_NCCL_ENTRY &&
               !(record->nccl.flags & (SB_NCCL_REPLAYED | SB_NCCL_FINISHED))) {
        *SB_ITEM_AT(pass->in_nccl, record->nccl.thread) =
            (struct open_entry){record->nccl.at_ns, record->nccl.stack};
    }
}

void sb_rank_pass_take_record(struct sb_rank_pass *pass, const union sb_record *record)
{
    enum sb_record_type type = record->header.type;
    if (type == SB_RECORD_NCCL_ENTRY || type == SB_RECORD_NCCL_LAUNCH ||
        type == SB_RECORD_NCCL_RETURN) {
        union sb_record copy = *record;
        take_nccl_record(pass, &copy);
    }
    if (pass->is_rank)
        sb_whereabouts_take_record(&pass->whereabouts, pass->input, record);
}

/* A lock, or what could not be told, may be a wait for the GPU that is no CUDA call. */
static bool is_surely_at_work(const struct sb_host_stretch *stretch)
{
    if (stretch->after)
        return false;
    if (stretch->activity)
        return true;
    return stretch->kind != SB_HOST_LOCK && stretch->kind != SB_HOST_UNKNOWN &&
           stretch->kind != SB_HOST_DRIVER;
}

static void take_stretch(struct sb_rank_pass *pass, const struct sb_host_stretch *stretch,
                         bool polls)
{
    bool waits = stretch->activity == SB_HOST_ACTIVITY_COMMUNICATION ||
                 (!stretch->activity && !stretch->via && !stretch->after &&
                  sb_line_calls_mpi(&pass->mpi_lines, stretch->site));
    if (!waits && (stretch->idle_ns || (!polls && is_surely_at_work(stretch))))
        pass->host_ns += stretch->to_ns - stretch->from_ns;
    enum sb_busy_kind kind = SB_BUSY_OTHER;
    if (stretch->idle_ns)
        kind = waits ? SB_BUSY_HOST_WAIT : SB_BUSY_HOST_IDLE;
    bool has_holder = stretch->kind == SB_HOST_GIL && stretch->holder;
    add_on_host(pass, kind, stretch->from_ns, stretch->to_ns,
                (struct sb_extra_cause){.host_kind = stretch->kind,
                                        .activity = stretch->activity,
                                        .name = has_holder ? NULL : stretch->via,
                                        .site = has_holder ? stretch->holder : stretch->site});
}

void sb_rank_pass_take_call(struct sb_rank_pass *pass, const struct sb_call *call,
                            const struct sb_host_time *host)
{
    if (!pass->is_rank)
        return;
    for (size_t i = 0; i < host->stretch_count; i++)
        take_stretch(pass, &host->stretches[i], call->action == SB_ACTION_POLL);
    if (host->idle_inside_ns >= LEAST_CALL_NS)
        add_on_host(pass, SB_BUSY_OTHER, call->entry.entry_ns, call->exit.return_ns,
                    (struct sb_extra_cause){
                        .host_kind = SB_HOST_DRIVER,
                        .name = sb_name_call(pass->input, call->entry.api, call->entry.stack),
                        .site = sb_name_origin(pass->input, call->entry.stack).site});
    if (call->op && call->op->carried)
        call->op->carried->host_ns = pass->host_ns;
}

static void meet_device(struct sb_rank_pass *pass, uint32_t device)
{
    SB_EACH (time, pass->devices)
        if (time->device == device)
            return;
    if (pass->devices.count < MAX_DEVICES)
        *SB_APPEND(pass->devices) =
            (struct sb_device_time){.device = device, .table = &pass->table};
}

static struct sb_carried *copy_carried(const struct sb_carried *carried, size_t first, size_t count)
{
    size_t bytes = count * sizeof *carried->operations;
    struct sb_carried *copy = sb_allocate(sizeof *copy + bytes);
    copy->host_ns = carried->host_ns;
    copy->count = count;
    memcpy(copy->operations, carried->operations + first, bytes);
    return copy;
}

static uint64_t threads_of(const struct sb_geometry *geometry)
{
    uint64_t threads = 1;
    for (size_t i = 0; i < SB_LENGTH(geometry->grid); i++)
        threads *= (uint64_t)geometry->grid[i] * geometry->block[i];
    return threads;
}

static struct sb_busy *add_on_gpu(struct sb_rank_pass *pass, const struct sb_op *op,
                                  const struct sb_activity *work)
{
    const struct sb_cause_key *key = &work->descriptor->key;
    struct sb_busy *busy = SB_APPEND(pass->busy);
    *busy = (struct sb_busy){
        .from_ns = sb_max(work->start_ns, 1),
        .to_ns = sb_max(sb_max(work->start_ns, 1), work->end_ns),
        .kind = key->kind <= SB_CAUSE_COPY ? SB_BUSY_COMPUTE : SB_BUSY_OTHER,
        .is_selected = op->selected,
        .device = sb_timeline_device(&pass->tracker->timeline, op->stream),
        .cause = sb_cause_number(
            &pass->table,
            (struct sb_extra_cause){.kind = key->kind, .name = key->name, .site = key->site}),
        .threads =
            sb_action_moves_bytes(op->action) ? op->detail.copy.bytes : threads_of(&work->geometry),
    };
    if (work->descriptor->communication)
        busy->kind = SB_BUSY_COMMUNICATION;
    meet_device(pass, busy->device);
    return busy;
}

static int by_start(const void *left, const void *right)
{
    const struct sb_busy *a = left;
    const struct sb_busy *b = right;
    if (a->from_ns != b->from_ns)
        return sb_order(a->from_ns, b->from_ns);
    return a->to_ns != b->to_ns ? sb_order(a->to_ns, b->to_ns) : sb_order(a->cause, b->cause);
}

/* CUPTI shows a graph's nodes. Returns false if its operations cannot be told to their kernels. */
static bool take_nodes(struct sb_rank_pass *pass, const struct sb_op *op)
{
    size_t kernels = 0;
    SB_EACH (activity, op->activities)
        kernels += activity->descriptor->communication;
    if (!op->activities.count || (op->carried && kernels != op->carried->count))
        return false;
    size_t first = pass->busy.count;
    SB_EACH (activity, op->activities)
        add_on_gpu(pass, op, activity);
    qsort(pass->busy.items + first, op->activities.count, sizeof *pass->busy.items, by_start);
    for (size_t i = first, next = 0; op->carried && i < pass->busy.count; i++)
        if (pass->busy.items[i].kind == SB_BUSY_COMMUNICATION)
            pass->busy.items[i].carried = copy_carried(op->carried, next++, 1);
    return true;
}

void sb_rank_pass_take_op(struct sb_rank_pass *pass, const struct sb_op *op)
{
    pass->is_rank |= op->descriptor->communication;
    if (!pass->is_rank || (op->action == SB_ACTION_GRAPH && take_nodes(pass, op)))
        return;
    struct sb_activity work = {op->start_ns, op->end_ns, .descriptor = op->descriptor};
    if (op->action == SB_ACTION_KERNEL)
        work.geometry = op->detail.launch.geometry;
    if (op->activities.count == 1 && op->action != SB_ACTION_GRAPH) {
        work.start_ns = op->activities.items->start_ns;
        work.end_ns = op->activities.items->end_ns;
    }
    struct sb_busy *busy = add_on_gpu(pass, op, &work);
    if (!op->carried)
        return;
    busy->kind = SB_BUSY_COMMUNICATION;
    busy->carried = copy_carried(op->carried, 0, op->carried->count);
    busy->is_shared = op->action == SB_ACTION_GRAPH;
    for (size_t i = 1; i < op->carried->count; i++)
        busy->is_shared |= op->carried->operations[i].kind != op->carried->operations->kind;
}

void sb_rank_pass_advance(struct sb_rank_pass *pass, uint64_t until_ns)
{
    SB_SORT(pass->busy, by_start);
    until_ns = sb_min(until_ns, pass->input->now_ns);
    if (pass->busy.count > MAX_BUSY_HELD)
        until_ns = sb_max(until_ns, pass->busy.items[pass->busy.count - MAX_BUSY_HELD / 2].from_ns);
    SB_EACH (time, pass->devices)
        sb_device_time_advance(time, &pass->busy, until_ns, sb_series_take_end, &pass->series);
    size_t kept = 0;
    SB_EACH (busy, pass->busy) {
        if (busy->to_ns > until_ns)
            pass->busy.items[kept++] = *busy;
        else
            free(busy->carried);
    }
    pass->busy.count = kept;
}

/* Work with no mark is never seen to end, and would seem to hold up all that follows it. */
static bool can_hold_up(struct sb_timeline *timeline, const struct sb_op *op)
{
    (void)timeline;
    return !op->brief;
}

static void take_unfinished(struct sb_rank_pass *pass)
{
    struct sb_timeline *timeline = &pass->tracker->timeline;
    sb_unfinished_list all = sb_find_unfinished(timeline, can_hold_up);
    SB_EACH (item, all) {
        const struct sb_op *op = item->op;
        if (!op->carried || !op->descriptor)
            continue;
        uint32_t device = sb_timeline_device(timeline, op->stream);
        meet_device(pass, device);
        sb_series_take_unfinished(&pass->series, op->carried, device,
                                  item->blocker == item ? sb_max(item->ready_ns, op->from_ns)
                                                        : SB_NEVER);
    }
    free(all.items);
}

void sb_rank_pass_end(struct sb_rank_pass *pass, sb_rank_accounts *accounts)
{
    if (pass->is_rank) {
        sb_rank_pass_advance(pass, SB_NEVER);
        take_unfinished(pass);
        if (!pass->devices.count)
            meet_device(pass, 0);
        sb_series_finish(&pass->series);
        struct sb_extra_cause where = sb_last_whereabouts(&pass->whereabouts, pass->input);
        SB_EACH (time, pass->devices) {
            struct sb_rank_account *account = SB_APPEND(*accounts);
            *account = sb_close_account(&pass->series, time, time == pass->devices.items);
            account->where = where;
            account->longest_stay = pass->whereabouts.longest_stay;
        }
    }
    SB_EACH (time, pass->devices)
        sb_device_time_free(time);
    SB_EACH (busy, pass->busy)
        free(busy->carried);
    sb_series_set_free(&pass->series);
    sb_index_clear(&pass->table.index);
    sb_index_clear(&pass->mpi_lines.known);
    free(pass->table.list.items);
    free(pass->busy.items);
    free(pass->devices.items);
    free(pass->in_nccl.items);
    free(pass);
}
