#include "analysis/blame/contention.h"

#include "analysis/blame/critical_path.h"

/* Less than this is within the error of the polls. */
#define LEAST_OVERLAP_NS (5 * SB_US)
#define MAX_LOOKED_AT 8192
#define MAX_LISTED 32

static void list(struct sb_blamed *blamed, size_t first, const struct sb_op *other, uint64_t ns)
{
    const struct sb_cause_key *key = &other->descriptor->key;
    for (size_t i = first; i < blamed->bystanders.count; i++) {
        struct sb_bystander *known = &blamed->bystanders.items[i].who;
        if (known->name == key->name && known->site == key->site) {
            known->ns += ns;
            return;
        }
    }
    if (blamed->bystanders.count - first < MAX_LISTED)
        *SB_APPEND(blamed->bystanders) = (struct sb_part_bystander){
            .who = {key->name, key->site, ns},
            .part = blamed->parts.count - 1,
        };
}

static struct sb_interval on_device(struct sb_tracker *tracker, struct sb_op *op)
{
    if (op->activities.count == 1)
        return (struct sb_interval){op->activities.items->start_ns, op->activities.items->end_ns};
    if (sb_op_is_bounded(op)) {
        sb_resolve(&tracker->timeline, &tracker->baselines, op);
        return (struct sb_interval){op->start_ns, op->end_ns};
    }
    struct sb_edge last =
        sb_last_predecessor(&tracker->timeline, &tracker->baselines, op, SB_NEVER);
    bool is_watched = op->returned_ns && !op->given_up;
    return (struct sb_interval){sb_max(op->from_ns, sb_end_of(last.op)),
                                is_watched ? SB_NEVER : op->earliest_ns};
}

void sb_list_contenders(struct sb_tracker *tracker, const struct sb_op *op, uint64_t from_ns,
                        uint64_t to_ns, struct sb_blamed *blamed)
{
    struct sb_timeline *timeline = &tracker->timeline;
    if (to_ns - from_ns < LEAST_OVERLAP_NS)
        return;
    size_t first = blamed->bystanders.count;
    size_t looked_at = 0;
    uint32_t device = sb_timeline_device(timeline, op->stream);
    SB_EACH (id, timeline->active_streams) {
        const struct sb_stream_state *stream = &timeline->streams.items[*id];
        if (*id == op->stream || !stream->ops.count ||
            stream->ops.items[stream->ops.count - 1]->latest_ns <= from_ns ||
            stream->ops.items[0]->from_ns >= to_ns || sb_timeline_device(timeline, *id) != device)
            continue;
        for (size_t i = sb_stream_first_ending_after(stream, from_ns); i < stream->ops.count; i++) {
            struct sb_op *other = stream->ops.items[i];
            if (other->from_ns >= to_ns || ++looked_at > MAX_LOOKED_AT)
                break;
            if (other->action != SB_ACTION_KERNEL && other->action != SB_ACTION_GRAPH)
                continue;
            struct sb_interval run = on_device(tracker, other);
            if (run.start_ns >= to_ns)
                break;
            uint64_t ns = sb_overlap(from_ns, to_ns, run.start_ns, run.end_ns);
            if (ns >= sb_min(LEAST_OVERLAP_NS, sb_minus_or_zero(run.end_ns, run.start_ns)) && ns) {
                list(blamed, first, other, ns);
                sb_keep_contender(tracker, other, run, ns, blamed);
            }
        }
    }
}
