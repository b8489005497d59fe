#include "watcher/short_launches.h"

#include "core/log.h"
#include "support/typed.h"

#define KIND_BITS 14

/* An entry is a part of its kind's hash, above the count of its runs since one was not short. */
#define RUNS_MASK 0xffU
#define RAN_LONG RUNS_MASK

/* Polls come each millisecond, so few kinds that outlast the marks before one escape this many. */
#define RUNS_TO_BE_SHORT 48U
#define SHORT_NS (25 * SB_US)

/* Marks before a poll are what times short launches. After so many polls of the same work, only
 * some need them. */
#define POLLS_TO_TIME_NEW_WORK 256U

static _Atomic uint32_t entries[1U << KIND_BITS];
static _Atomic uint64_t unmarked_until_ns;
static atomic_bool is_wanted;

/* Ids only grow, so a greater one is new work. A lost update only costs some marks. */
static _Atomic uint32_t newest_stack, newest_name;
static atomic_bool has_new_work;

static void note_if_new(_Atomic uint32_t *newest, uint32_t id)
{
    if (SB_LIKELY(id <= sb_load_relaxed(newest)))
        return;
    sb_store_relaxed(newest, id);
    sb_store_relaxed(&has_new_work, true);
}

static uint64_t hash_of(const struct sb_call_record *launch)
{
    const uint32_t *grid = launch->detail.launch.geometry.grid;
    uint64_t size_class = (uint64_t)__builtin_clzll((uint64_t)grid[0] * grid[1] * grid[2] | 1);
    uint64_t place = (uint64_t)launch->stack << 32 | launch->forward_stack;
    uint64_t work = size_class << 32 | launch->detail.launch.name_string;
    uint64_t mixed = place * 0x9e3779b97f4a7c15U + work * 0xc2b2ae3d27d4eb4fU;
    return (mixed ^ mixed >> 32) * 0xd1b54a32d192ed03U;
}

struct sb_launch_verdict sb_judge_launch(const struct sb_call_record *launch, bool gpu_keeps_up)
{
    uint64_t hash = hash_of(launch);
    sb_launch_kind kind = (sb_launch_kind)(hash >> (64 - KIND_BITS));
    uint32_t tag = (uint32_t)(hash >> 16) & ~RUNS_MASK;
    uint32_t entry = sb_load_relaxed(&entries[kind]);
    if (SB_LIKELY(entry == (tag | RUNS_TO_BE_SHORT)))
        return (struct sb_launch_verdict){kind, true};
    note_if_new(&newest_stack, launch->stack);
    note_if_new(&newest_name, launch->detail.launch.name_string);
    /* One that ran long keeps its entry, even from another kind. */
    if (kind && gpu_keeps_up && (entry & RUNS_MASK) != RAN_LONG && sb_load_relaxed(&is_wanted))
        atomic_compare_exchange_strong(&entries[kind], &entry,
                                       (entry & ~RUNS_MASK) == tag ? entry + 1 : tag);
    return (struct sb_launch_verdict){kind, false};
}

/* One that was not yet taken for short gets another chance, since another process may have had the
 * GPU. Nothing was lost, as it had a mark of its own. */
void sb_group_was_pending(const struct sb_launch_group *group, uint64_t launched_for_ns,
                          uint64_t running_for_ns)
{
    for (size_t i = 0; i < group->count && launched_for_ns > SHORT_NS; i++) {
        uint32_t entry = sb_load_relaxed(&entries[group->kinds[i]]);
        if (group->was_short && running_for_ns > SB_GROUP_RAN_LONG_NS)
            sb_store_relaxed(&entries[group->kinds[i]], RAN_LONG);
        else if (entry & RUNS_MASK && (entry & RUNS_MASK) != RAN_LONG)
            sb_store_relaxed(&entries[group->kinds[i]], entry & ~RUNS_MASK);
    }
}

static bool next_poll_times_launches(bool marks_were_shared)
{
    static uint64_t polls_of_same_work;
    if (sb_load_relaxed(&has_new_work) && atomic_exchange(&has_new_work, false))
        polls_of_same_work = 0;
    return !marks_were_shared || ++polls_of_same_work <= POLLS_TO_TIME_NEW_WORK ||
           polls_of_same_work % SB_POLLS_PER_TIMING == 0;
}

void sb_expect_poll_at(uint64_t poll_ns, bool marks_were_shared)
{
    /* The second is a bound for a watcher that is held up. */
    uint64_t until_ns = !poll_ns ? 0
                        : next_poll_times_launches(marks_were_shared)
                            ? poll_ns - SB_MARKED_BEFORE_POLL_NS
                            : poll_ns + SB_MS;
    if (until_ns != sb_load_relaxed(&unmarked_until_ns))
        sb_store_relaxed(&unmarked_until_ns, until_ns);
}

bool sb_poll_is_far_off(uint64_t now_ns)
{
    return now_ns < sb_load_relaxed(&unmarked_until_ns);
}

void sb_short_launches_start(void)
{
    bool marks_all = false;
    if (!sb_read_switch(SB_MARK_ALL_VARIABLE, &marks_all))
        sb_log_note(SB_NOTE_BAD_SETTING, 0, SB_MARK_ALL_VARIABLE " is not " SB_SWITCH_ADVICE);
    is_wanted = !marks_all;
}
