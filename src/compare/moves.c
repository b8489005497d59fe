#include "compare/moves.h"

#include "compare/noise.h"
#include "support/index.h"

#include <stdlib.h>

/* One call's time on one piece of work, in the two runs. */
struct share {
    size_t work;
    size_t change;
    int64_t gained_ns;
    struct sb_cause_key key;
};

struct flow {
    size_t from;
    size_t to;
    bool is_notable;
    struct sb_move move;
};

struct ledger {
    struct sb_diff *diff;
    struct sb_index work_index, share_index, flow_index;
    SB_LIST(struct share) shares;
    SB_LIST(struct flow) flows;
};

/* A kernel is known by its name. A copy is known by its direction and size, whether a call made
 * it itself or waited for it. Returns false for time that cannot move. */
static bool identify(struct ledger *ledger, const struct sb_entry *entry,
                     const struct sb_cause *cause, struct sb_key *out)
{
    struct sb_cause_key key = sb_key_in_entry(entry, cause);
    const struct sb_copies *copies = &cause->copies;
    if (key.kind == SB_CAUSE_TRANSFER && entry->copies.count == 1)
        copies = entry->copies.items;
    if (copies->count)
        *out = *SB_KEY(SB_CAUSE_COPY, 0, sb_direction_of(copies), copies->bytes / copies->count);
    else
        *out = *SB_KEY(key.kind, SB_WORD(sb_intern(&ledger->diff->sides.strings, key.name)));
    return copies->count || sb_cause_is_awaited(key.kind);
}

static void add_entry(struct ledger *ledger, size_t change, const struct sb_entry *entry, int sign)
{
    if (!entry)
        return;
    SB_EACH (stall, entry->stalls) {
        SB_EACH (cause, (*stall)->causes) {
            struct sb_key identity;
            if (cause->key.kind == SB_CAUSE_STARTUP || !identify(ledger, entry, cause, &identity))
                continue;
            size_t work = sb_index_of(&ledger->work_index, &identity, ledger->shares.count);
            struct share *share =
                SB_ITEM_FOR(&ledger->share_index, SB_KEY(work, change), ledger->shares);
            *share = (struct share){work, change, share->gained_ns + sign * (int64_t)cause->ns,
                                    sb_key_in_entry(entry, cause)};
        }
    }
}

/* By work; within that, from the largest loss to the largest gain. */
static int by_work(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    if (a->work != b->work)
        return sb_order(a->work, b->work);
    if (a->gained_ns != b->gained_ns)
        return a->gained_ns < b->gained_ns ? -1 : 1;
    return sb_order(a->change, b->change);
}

static void add_flow(struct ledger *ledger, struct share *loss, struct share *gain)
{
    uint64_t ns = sb_min(sb_magnitude(loss->gained_ns), sb_magnitude(gain->gained_ns));
    loss->gained_ns += (int64_t)ns;
    gain->gained_ns -= (int64_t)ns;
    struct flow *flow =
        SB_ITEM_FOR(&ledger->flow_index, SB_KEY(loss->change, gain->change), ledger->flows);
    flow->from = loss->change;
    flow->to = gain->change;
    flow->move.ns += ns;
    if (ns > flow->move.largest_ns) {
        flow->move.largest_ns = ns;
        flow->move.largest_cause = gain->key;
    }
}

static void settle(struct ledger *ledger)
{
    SB_SORT(ledger->shares, by_work);
    struct share *shares = ledger->shares.items;
    for (size_t start = 0, end = 0; start < ledger->shares.count; start = end) {
        while (end < ledger->shares.count && shares[end].work == shares[start].work)
            end++;
        struct share *loss = &shares[start], *gain = &shares[end - 1];
        while (loss < gain && loss->gained_ns < 0 && gain->gained_ns > 0) {
            add_flow(ledger, loss, gain);
            loss += loss->gained_ns == 0;
            gain -= gain->gained_ns == 0;
        }
    }
}

static int by_size(const void *left, const void *right)
{
    return sb_order(((const struct sb_move *)right)->ns, ((const struct sb_move *)left)->ns);
}

/* One call a little faster and another a little slower is chance, not a move. */
static void keep_notable(struct ledger *ledger)
{
    struct sb_diff *diff = ledger->diff;
    struct sb_change *changes = diff->changes.items;
    SB_EACH (flow, ledger->flows)
        flow->is_notable = flow->move.ns >= sb_min(sb_change_noise_ns(&changes[flow->from]),
                                                   sb_change_noise_ns(&changes[flow->to]));
    SB_EACH (flow, ledger->flows) {
        if (!flow->is_notable)
            continue;
        changes[flow->from].moved_out_ns += flow->move.ns;
        changes[flow->to].moved_in_ns += flow->move.ns;
        flow->move.from = changes[flow->from].before;
        flow->move.to = changes[flow->to].after;
        *SB_APPEND(diff->moves) = flow->move;
    }
    SB_SORT(diff->moves, by_size);
}

void sb_find_moves(struct sb_diff *diff)
{
    struct ledger ledger = {.diff = diff};
    for (size_t i = 0; i < diff->changes.count; i++) {
        add_entry(&ledger, i, diff->changes.items[i].before, -1);
        add_entry(&ledger, i, diff->changes.items[i].after, 1);
    }
    settle(&ledger);
    keep_notable(&ledger);
    sb_index_clear(&ledger.work_index);
    sb_index_clear(&ledger.share_index);
    sb_index_clear(&ledger.flow_index);
    free(ledger.shares.items);
    free(ledger.flows.items);
}
