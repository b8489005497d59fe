#include "report/text/ranking.h"

#include "support/times.h"

#include <string.h>

/* Fractions of the main entry's time. */
#define MAJOR 0.25
#define MINOR 0.05
#define NOTICEABLE 0.01

#define TINY_COPIES_SHOWN 2

/* So many entries about as large as the main one are shown, however short the layout. */
#define PEERS_SHOWN 4
#define PEER 0.8

struct choice {
    const struct sb_text *text;
    const struct sb_entry *main_stall;
    const struct sb_ranked *leader; /* the one that the verdict is about */
    uint64_t main_ns;               /* its time, or the main stall's if that is more */
};

/* Set-up and warm-up do not head the list of a report that is about the steady steps. */
static void put_steps_first(sb_ranking *ranking)
{
    size_t first = 0;
    SB_EACH (item, *ranking) {
        item->steady_ns = item->idle                 ? item->idle->steady_ns
                          : sb_is_stall(item->stall) ? item->stall->steady_ns
                                                     : 0;
        item->is_set_apart = item->steady_ns < item->ns / 2;
        if (item->steady_ns > ranking->items[first].steady_ns)
            first = (size_t)(item - ranking->items);
    }
    if (!first || !ranking->items[0].is_set_apart)
        return;
    struct sb_ranked largest = ranking->items[first];
    memmove(ranking->items + 1, ranking->items, first * sizeof largest);
    ranking->items[0] = largest;
}

sb_ranking sb_rank_entries(const struct sb_text *text)
{
    sb_ranking ranking = {0};
    const struct sb_entry *stalls = text->entries.list.items;
    const struct sb_idle_entry *idle = text->idle.list.items;
    size_t stall_count = text->entries.list.count, idle_count = text->idle.list.count;
    for (size_t i = 0, j = 0; i < stall_count || j < idle_count;) {
        struct sb_ranked *item = SB_APPEND(ranking);
        if (j == idle_count || (i < stall_count && stalls[i].shown_ns >= idle[j].ns)) {
            item->stall = &stalls[i++];
            item->ns = item->stall->ns;
        } else {
            item->idle = &idle[j++];
            item->ns = item->idle->ns;
        }
    }
    if (text->entries.is_steady && !text->options.all)
        put_steps_first(&ranking);
    return ranking;
}

static bool reaches(const struct choice *choice, const struct sb_ranked *item, double fraction)
{
    return (double)item->ns >= fraction * (double)choice->main_ns;
}

/* Every program has slivers of idle time, which must not crowd out its small copies. */
static bool competes(const struct choice *choice, const struct sb_ranked *item)
{
    return item->stall ? sb_is_stall(item->stall)
                       : item == choice->leader || reaches(choice, item, NOTICEABLE);
}

/* One line says all there is about the driver's own work. */
static bool is_worth_full_form(const struct choice *choice, const struct sb_ranked *item)
{
    const struct sb_entry *entry = item->stall;
    if (item == choice->leader)
        return true;
    if (item->is_set_apart)
        return false;
    if (!entry)
        return reaches(choice, item, MAJOR);
    uint64_t held_ns = entry->by_kind_ns[SB_CAUSE_THREAD] + entry->by_kind_ns[SB_CAUSE_UNEXPLAINED];
    bool has_culprit = entry->awaited_ns || held_ns > entry->ns / 2;
    return (has_culprit && reaches(choice, item, MINOR)) ||
           (entry->copies.count && reaches(choice, item, MAJOR));
}

/* The entries that are shown are always the largest, so this is where the list is cut: after the
 * last that the reader came for. Those are copies, waits and idle time, and a few of the
 * allocations and launches that happen to be longer. */
static size_t count_shown(const struct choice *choice, const sb_ranking *ranking)
{
    const struct sb_layout *layout = &choice->text->layout;
    const struct sb_entry *main_stall = choice->leader->stall;
    size_t room = layout->full_stalls + layout->brief_stalls;
    size_t rank = 0;
    size_t shown = 0;
    size_t plain = 0;
    size_t tiny = 0;
    SB_EACH (item, *ranking) {
        if (!competes(choice, item))
            continue;
        bool is_peer = ++rank <= PEERS_SHOWN && reaches(choice, item, PEER);
        if (rank > room && !is_peer)
            break;
        const struct sb_entry *entry = item->stall;
        bool is_wanted = false;
        if (is_peer || !entry || is_worth_full_form(choice, item))
            is_wanted = true;
        else if (reaches(choice, item, NOTICEABLE))
            is_wanted =
                entry->copies.count || entry->awaited_ns || plain++ < layout->brief_stalls / 2;
        else if (main_stall) /* Beside a long wait, a copy or two show what a copy really costs. */
            is_wanted = main_stall->awaited_ns > main_stall->ns / 2
                            ? entry->copies.count && tiny++ < TINY_COPIES_SHOWN
                            : entry->copies.count || entry->awaited_ns;
        shown = is_wanted ? rank : shown;
    }
    return shown;
}

/* NULL if the verdict is about a stall. */
static const struct sb_idle_entry *leading_idle(const struct sb_text *text,
                                                const struct sb_entry *main_stall)
{
    const struct sb_verdict *verdict = &text->result->verdict;
    if (!text->idle.list.count ||
        (main_stall && (verdict->kind == SB_VERDICT_GPU || verdict->kind == SB_VERDICT_CALLS)))
        return NULL;
    SB_EACH (entry, text->idle.list)
        if (verdict->kind == SB_VERDICT_HOST && entry->site == verdict->site)
            return entry;
    const struct sb_idle_entry *largest = text->idle.list.items;
    SB_EACH (entry, text->idle.list)
        if (text->entries.is_steady && entry->steady_ns > largest->steady_ns)
            largest = entry;
    return !main_stall || (text->entries.is_steady ? largest->steady_ns > main_stall->steady_ns
                                                   : largest->ns > main_stall->ns)
               ? largest
               : NULL;
}

static struct choice begin_choice(const struct sb_text *text, const sb_ranking *ranking)
{
    struct choice choice = {.text = text, .main_stall = sb_main_entry(&text->entries)};
    const struct sb_idle_entry *idle = leading_idle(text, choice.main_stall);
    SB_EACH (item, *ranking)
        if (idle ? item->idle == idle : item->stall && item->stall == choice.main_stall)
            choice.leader = item;
    choice.main_ns = sb_max(idle ? idle->ns : 0, choice.main_stall ? choice.main_stall->ns : 0);
    return choice;
}

void sb_choose_forms(const struct sb_text *text, sb_ranking *ranking)
{
    if (text->options.all) {
        SB_EACH (item, *ranking)
            item->form = SB_FORM_FULL;
        return;
    }
    struct choice choice = begin_choice(text, ranking);
    if (!choice.leader)
        return;
    size_t left = count_shown(&choice, ranking);
    size_t full = 1; /* the leader */
    bool hides_larger = false;
    SB_EACH (item, *ranking) {
        if (!competes(&choice, item))
            continue;
        bool is_shown = left > 0;
        left -= is_shown;
        if (item == choice.leader) {
            item->form = SB_FORM_FULL;
        } else if (is_shown) {
            bool is_full = full < text->layout.full_stalls && is_worth_full_form(&choice, item);
            full += is_full;
            is_full |= text->options.stacks && reaches(&choice, item, NOTICEABLE);
            item->form = is_full ? SB_FORM_FULL : SB_FORM_BRIEF;
        } else if (item->stall && item->stall == choice.main_stall &&
                   (!hides_larger || text->result->verdict.kind != SB_VERDICT_HOST)) {
            item->form = SB_FORM_BRIEF; /* the verdict may name it too */
        } else {
            hides_larger = true;
        }
    }
}
