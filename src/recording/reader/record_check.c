#include "recording/reader/record_check.h"

#define UNDEFINED "a record uses an id that was not defined"
#define BAD_KIND "a record is of an unknown kind"

const char sb_unknown_type[] = "a record is of an unknown type";

static struct sb_checked_thread *open_call_of(struct sb_record_checker *checker, uint32_t thread)
{
    if (!thread || thread >= checker->definitions->threads.count)
        return NULL;
    return SB_ITEM_AT(checker->threads, thread);
}

static const char *check_detail(const struct sb_definitions *all, const struct sb_call_record *call)
{
    const union sb_call_detail *detail = &call->detail;
    enum sb_action action = all->apis.items[call->api].action;
    if (action == SB_ACTION_KERNEL)
        return detail->launch.name_string < all->strings.count ? NULL : UNDEFINED;
    if (sb_action_moves_bytes(action))
        return detail->copy.source_kind < SB_MEMORY_KIND_COUNT &&
                       detail->copy.destination_kind < SB_MEMORY_KIND_COUNT
                   ? NULL
                   : BAD_KIND;
    if (action == SB_ACTION_GRAPH && (detail->subject.handle >= all->graphs.count ||
                                      all->graphs.items[detail->subject.handle].is_part))
        return UNDEFINED;
    if (action == SB_ACTION_CALLBACK && detail->subject.handle >= all->stacks.count)
        return UNDEFINED;
    return detail->subject.context < all->contexts.count &&
                   detail->subject.name_string < all->strings.count
               ? NULL
               : UNDEFINED;
}

static const char *check_call(struct sb_record_checker *checker, const struct sb_call_record *call)
{
    const struct sb_definitions *all = checker->definitions;
    struct sb_checked_thread *open = open_call_of(checker, call->thread);
    if (!open || !call->api || call->api >= all->apis.count || call->stack >= all->stacks.count ||
        call->stream >= all->streams.count)
        return UNDEFINED;
    if (call->flags & SB_CALL_BACKWARD ? call->forward_stack >= all->stacks.count
                                       : call->range >= all->ranges.count)
        return UNDEFINED;
    if (open->is_open)
        return "a thread is in two calls at once";
    if (call->entry_ns >= SB_MAX_TIME_NS)
        return SB_BAD_TIME;
    *open = (struct sb_checked_thread){.is_open = true, .entry_ns = call->entry_ns};
    return check_detail(all, call);
}

static const char *check_return(struct sb_record_checker *checker,
                                const struct sb_return_record *returned)
{
    struct sb_checked_thread *open = open_call_of(checker, returned->thread);
    if (!open || returned->detail.poll.stream >= checker->definitions->streams.count)
        return UNDEFINED;
    if (!open->is_open)
        return "a return has no call";
    open->is_open = false;
    bool in_range = returned->return_ns >= open->entry_ns && returned->return_ns < SB_MAX_TIME_NS;
    return in_range ? NULL : SB_BAD_TIME;
}

static const char *check_stream(const struct sb_record_checker *checker, uint32_t stream)
{
    return stream && stream < checker->definitions->streams.count ? NULL : UNDEFINED;
}

static const char *check_activity(const struct sb_record_checker *checker,
                                  const struct sb_activity_record *activity)
{
    if (activity->kind >= SB_ACTIVITY_KIND_COUNT)
        return BAD_KIND;
    if (activity->kind == SB_ACTIVITY_KERNEL &&
        activity->detail.launch.name_string >= checker->definitions->strings.count)
        return UNDEFINED;
    return activity->start_ns <= activity->end_ns && activity->end_ns < SB_MAX_TIME_NS
               ? NULL
               : SB_BAD_TIME;
}

static const char *check_range(const struct sb_definitions *all, uint32_t thread, uint64_t at_ns)
{
    if (thread >= all->threads.count)
        return UNDEFINED;
    return at_ns < SB_MAX_TIME_NS ? NULL : SB_BAD_TIME;
}

static const char *check_range_begin(const struct sb_definitions *all,
                                     const struct sb_range_begin_record *begin)
{
    size_t bytes = (size_t)begin->header.words * SB_WORD_BYTES;
    if (begin->name_bytes && sizeof *begin + begin->name_bytes > bytes)
        return "a range's name has a bad length";
    if (!begin->handle)
        return "a range has no handle";
    if (begin->name_string >= all->strings.count)
        return UNDEFINED;
    return check_range(all, begin->thread, begin->begin_ns);
}

static const char *check_sample(const struct sb_definitions *all,
                                const struct sb_host_sample_record *sample)
{
    if (!sample->thread || sample->thread >= all->threads.count ||
        sample->stack >= all->stacks.count || sample->holder_stack >= all->stacks.count)
        return UNDEFINED;
    if (sample->blocked_on >= SB_BLOCKED_COUNT)
        return sb_unknown_type;
    return (sample->at_ns | sample->cpu_ns | sample->run_delay_ns) < SB_MAX_TIME_NS ? NULL
                                                                                    : SB_BAD_TIME;
}

static const char *check_nccl_operation(struct sb_record_checker *checker,
                                        const struct sb_nccl_operation_record *operation)
{
    const struct sb_definitions *all = checker->definitions;
    const struct sb_checked_thread *open = open_call_of(checker, operation->thread);
    if (!open || !operation->communicator || operation->communicator >= all->communicators.count ||
        operation->stack >= all->stacks.count)
        return UNDEFINED;
    if (operation->kind >= SB_NCCL_KIND_COUNT)
        return sb_unknown_type;
    uint32_t size = all->communicators.items[operation->communicator].size;
    if (operation->peer >= (size ? size : SB_MAX_COMMUNICATOR_SIZE))
        return "an operation's peer is not in its communicator";
    if ((operation->sequence | operation->bytes) >= SB_MAX_TIME_NS)
        return "an operation has a bad number or size";
    if (operation->header.type == SB_RECORD_NCCL_LAUNCH && !open->is_open)
        return "an operation's launch has no call";
    return operation->at_ns < SB_MAX_TIME_NS ? NULL : SB_BAD_TIME;
}

static const char *check_nccl_return(const struct sb_definitions *all,
                                     const struct sb_nccl_return_record *returned)
{
    return returned->thread ? check_range(all, returned->thread, returned->return_ns) : UNDEFINED;
}

static const char *check_fields(struct sb_record_checker *checker, const union sb_record *record)
{
    switch (record->header.type) {
    case SB_RECORD_CALL:
        return check_call(checker, &record->call);
    case SB_RECORD_RETURN:
        return check_return(checker, &record->returned);
    case SB_RECORD_PROGRESS:
        if ((record->progress.pending_ns | record->progress.done_ns) >= SB_MAX_TIME_NS)
            return SB_BAD_TIME;
        return check_stream(checker, record->progress.stream);
    case SB_RECORD_LATE_MARK:
        if (record->late_mark.at_ns >= SB_MAX_TIME_NS)
            return SB_BAD_TIME;
        return check_stream(checker, record->late_mark.stream);
    case SB_RECORD_ACTIVITY:
        return check_activity(checker, &record->activity);
    case SB_RECORD_RANGE_BEGIN:
        return check_range_begin(checker->definitions, &record->range_begin.record);
    case SB_RECORD_RANGE_END:
        return check_range(checker->definitions, record->range_end.thread,
                           record->range_end.end_ns);
    case SB_RECORD_HEARTBEAT:
        return record->heartbeat.now_ns < SB_MAX_TIME_NS ? NULL : SB_BAD_TIME;
    case SB_RECORD_HOST_SAMPLE:
        return check_sample(checker->definitions, &record->sample);
    case SB_RECORD_NCCL_ENTRY:
    case SB_RECORD_NCCL_LAUNCH:
        return check_nccl_operation(checker, &record->nccl);
    case SB_RECORD_NCCL_RETURN:
        return check_nccl_return(checker->definitions, &record->nccl_return);
    case SB_RECORD_NOTE:
        if (record->note.kind >= SB_NOTE_KIND_COUNT)
            return sb_unknown_type;
        return record->note.text_string < checker->definitions->strings.count ? NULL : UNDEFINED;
    case SB_RECORD_STREAM_END:
        return check_stream(checker, record->stream_end.stream);
    case SB_RECORD_END:
        return record->end.end_ns < SB_MAX_TIME_NS ? NULL : SB_BAD_TIME;
    default:
        return sb_unknown_type;
    }
}

const char *sb_check_record(struct sb_record_checker *checker, const union sb_record *record)
{
    const char *problem = check_fields(checker, record);
    bool is_early = !checker->definitions->process.header.type && problem != sb_unknown_type;
    return is_early ? "it does not begin with its process" : problem;
}
