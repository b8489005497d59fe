#include "analysis/summaries/faults.h"

#include "analysis/timeline/unfinished.h"

#include <stdlib.h>

#define MAX_IN_FLIGHT 64
#define ANY_DEVICE UINT32_MAX

/* The results after which a context is dead, and every call in it fails alike. */
static const char *sticky_error_name(uint64_t result)
{
    static const struct {
        uint32_t result;
        const char *name;
    } errors[] = {
        {214, "CUDA_ERROR_ECC_UNCORRECTABLE"},
        {220, "CUDA_ERROR_NVLINK_UNCORRECTABLE"},
        {226, "CUDA_ERROR_CONTAINED"},
        {700, "CUDA_ERROR_ILLEGAL_ADDRESS"},
        {702, "CUDA_ERROR_LAUNCH_TIMEOUT"},
        {710, "CUDA_ERROR_ASSERT"},
        {714, "CUDA_ERROR_HARDWARE_STACK_ERROR"},
        {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION"},
        {716, "CUDA_ERROR_MISALIGNED_ADDRESS"},
        {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE"},
        {718, "CUDA_ERROR_INVALID_PC"},
        {719, "CUDA_ERROR_LAUNCH_FAILED"},
        {721, "CUDA_ERROR_TENSOR_MEMORY_LEAK"},
    };
    for (size_t i = 0; result != SB_RESULT_SUCCESS && i < SB_LENGTH(errors); i++)
        if (errors[i].result == result)
            return errors[i].name;
    return NULL;
}

/* Only a process's first fault is kept. */
static struct sb_fault *note_fault(struct sb_fault_watch *watch, const char *error)
{
    struct sb_fault *fault = &watch->fault;
    if (!fault->error)
        *fault = (struct sb_fault){
            .error = error,
            .process = watch->tracker->input->process_index,
            .at_ns = sb_minus_or_zero(watch->tracker->input->now_ns,
                                      watch->tracker->input->definitions->process.start_ns),
        };
    return fault;
}

/* A fast kernel can fault before its launch returns. A copy that is still blocked has not begun. */
static bool can_have_faulted(struct sb_timeline *timeline, const struct sb_op *op)
{
    (void)timeline;
    return op->returned_ns || op->action == SB_ACTION_KERNEL || op->action == SB_ACTION_GRAPH;
}

static void add_in_flight(struct sb_fault *fault, const struct sb_op_descriptor *descriptor,
                          bool first)
{
    fault->operations++;
    SB_EACH (known, fault->in_flight) {
        if (known->key.name == descriptor->key.name && known->key.site == descriptor->key.site &&
            known->key.kind == descriptor->key.kind) {
            known->count++;
            return;
        }
    }
    if (fault->in_flight.count < MAX_IN_FLIGHT)
        *SB_APPEND(fault->in_flight) =
            (struct sb_in_flight){.key = descriptor->key, .count = 1, .first_in_line = first};
}

bool sb_was_lost_in_fault(const struct sb_fault_watch *watch, const struct sb_op *op)
{
    uint32_t device = watch->faulted_device;
    return op->sequence <= watch->ops_before_fault &&
           (device == ANY_DEVICE ||
            device == sb_timeline_device(&watch->tracker->timeline, op->stream));
}

/* After a fault even finished marks give the error, so work that was queued at the last poll may
 * have run since. `refused` is that of a call which only passed the error on. */
static void list_in_flight(struct sb_fault_watch *watch, uint32_t device,
                           const struct sb_op *refused)
{
    if (!watch->fault.error || watch->has_listed_fault)
        return;
    watch->has_listed_fault = true;
    watch->faulted_device = device;
    watch->ops_before_fault = watch->tracker->timeline.op_count;
    sb_unfinished_list all = sb_find_unfinished(&watch->tracker->timeline, can_have_faulted);
    for (int blockers = 1; blockers >= 0; blockers--)
        SB_EACH (item, all)
            if ((item->blocker == item) == blockers && item->op->descriptor &&
                item->op != refused && can_have_faulted(&watch->tracker->timeline, item->op) &&
                sb_was_lost_in_fault(watch, item->op))
                add_in_flight(&watch->fault, item->op->descriptor, blockers);
    free(all.items);
}

static uint32_t device_of_call(const struct sb_fault_watch *watch, const struct sb_call *call)
{
    uint32_t context = call->entry.detail.subject.context;
    if (call->entry.stream)
        return sb_timeline_device(&watch->tracker->timeline, call->entry.stream);
    if (call->scope == SB_SCOPE_CONTEXT && !sb_action_enqueues(call->action) && context)
        return watch->tracker->input->definitions->contexts.items[context].device;
    return ANY_DEVICE;
}

static void take_return(struct sb_fault_watch *watch, const struct sb_return_record *record)
{
    const char *error = sticky_error_name(record->result);
    struct sb_fault *fault = error ? note_fault(watch, error) : NULL;
    if (!fault || fault->call)
        return;
    const struct sb_call *call = &watch->tracker->threads.items[record->thread].open;
    struct sb_origin origin = sb_name_origin(watch->tracker->input, call->entry.stack);
    fault->call = sb_name_call(watch->tracker->input, call->entry.api, call->entry.stack);
    fault->site = origin.site;
    fault->via = origin.via;
    list_in_flight(watch, device_of_call(watch, call), call->waits_for_own_op ? NULL : call->op);
}

void sb_watch_for_fault(struct sb_fault_watch *watch, const union sb_record *record)
{
    enum sb_record_type type = record->header.type;
    if (type == SB_RECORD_RETURN)
        take_return(watch, &record->returned);
    if (type == SB_RECORD_NOTE && record->note.kind == SB_NOTE_DEVICE_FAULT &&
        sticky_error_name(record->note.count))
        note_fault(watch, sticky_error_name(record->note.count));
    /* The watcher's note does not say where; the marks that it gives up next do. */
    if (type == SB_RECORD_PROGRESS && !record->progress.done_ns)
        list_in_flight(
            watch, sb_timeline_device(&watch->tracker->timeline, record->progress.stream), NULL);
}

void sb_finish_fault(struct sb_fault_watch *watch)
{
    list_in_flight(watch, ANY_DEVICE, NULL);
    if (watch->fault.error)
        *SB_APPEND(watch->tracker->input->result->faults) = watch->fault;
}
