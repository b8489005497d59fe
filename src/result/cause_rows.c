#include "result/cause_rows.h"
#include "support/text.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

#define WORTH_NAMING_ONE_IN 5
#define NEGLIGIBLE_ONE_IN 10

/* A cause, with what it must share with others to be in their row. */
struct member {
    struct {
        uintptr_t kind;
        uintptr_t communication;
        uintptr_t origin_kind;
        const void *first;
        const void *second;
    } group;
    struct sb_cause_key key;
    const struct sb_cause *cause;
    size_t position;
};

static struct member make_member(const struct sb_entry *entry, const struct sb_cause *cause,
                                 enum sb_grouping grouping, size_t position)
{
    struct sb_cause_key key = sb_key_in_entry(entry, cause);
    struct member member = {{key.kind, cause->communication, 0, NULL, NULL}, key, cause, position};
    if (!sb_cause_is_awaited(key.kind)) {
        member.group.first = key.name;
        member.group.second = key.site ? (const void *)key.site : key.library;
    } else if (grouping == SB_GROUP_BY_RANGE) {
        member.group.first = key.range;
    } else {
        member.group.first = grouping == SB_GROUP_BY_LINE ? NULL : key.name;
        member.group.second = grouping == SB_GROUP_BY_KERNEL ? NULL : sb_made_at(&key);
        member.group.origin_kind = grouping == SB_GROUP_BY_KERNEL ? 0 : key.origin_kind;
    }
    return member;
}

/* Any order will do that brings a group together, and equal names within it. */
static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = memcmp(&a->group, &b->group, sizeof a->group);
    return order ? order : memcmp(&a->key.name, &b->key.name, sizeof a->key.name);
}

static int compare_rows(const void *left, const void *right)
{
    const struct sb_cause_row *a = left, *b = right;
    int order = sb_order(b->ns, a->ns);
    return order ? order : sb_order(a->position, b->position);
}

static void add_member(struct sb_cause_row *row, const struct member *member)
{
    const struct sb_cause *cause = member->cause;
    if (row->largest) {
        row->one_site &= sb_made_at(&row->key) == sb_made_at(&member->key) &&
                         row->key.origin_kind == member->key.origin_kind;
        row->one_range &= row->key.range == member->key.range;
    }
    if (!row->largest || cause->ns > row->largest->ns ||
        (cause->ns == row->largest->ns && member->position < row->position)) {
        row->largest = cause;
        row->key = member->key;
        row->position = member->position;
    }
    row->ambiguous |= cause->ambiguous;
    row->ns += cause->ns;
    row->estimated_ns += cause->estimated_ns;
    row->queued_ns += cause->queued_ns;
    row->migration_ns += cause->migration_ns;
}

static void take_inner_line(struct sb_cause_row *row, sb_inner_lines *lines)
{
    sb_rank_inner_lines(lines);
    if (row && lines->count && lines->items->ns >= row->ns / WORTH_NAMING_ONE_IN)
        row->inner = lines->items[0];
    lines->count = 0;
}

struct sb_cause_rows sb_roll_up(const struct sb_entry *entry, enum sb_grouping grouping)
{
    SB_LIST(struct member) members = {0};
    SB_EACH (stall, entry->stalls) {
        SB_EACH (cause, (*stall)->causes) {
            struct member member = make_member(entry, cause, grouping, members.count);
            *SB_APPEND(members) = member;
        }
    }
    SB_SORT(members, compare_members);

    struct sb_cause_rows rows = {0};
    struct sb_cause_row *row = NULL;
    sb_inner_lines inner = {0};
    SB_EACH (member, members) {
        if (!row || memcmp(&member->group, &member[-1].group, sizeof member->group) != 0) {
            take_inner_line(row, &inner);
            row = SB_APPEND(rows.list);
            *row = (struct sb_cause_row){.name_count = 1, .one_site = true, .one_range = true};
        } else if (member->key.name != member[-1].key.name) {
            row->name_count++;
        }
        add_member(row, member);
        sb_add_inner_lines(&inner, &member->cause->inner_lines);
    }
    take_inner_line(row, &inner);
    free(inner.items);
    free(members.items);
    SB_SORT(rows.list, compare_rows);
    return rows;
}

struct sb_place_phrase sb_row_place(struct sb_string_pool *pool, const struct sb_cause_row *row,
                                    const struct sb_site *known)
{
    struct sb_place_phrase phrase = sb_launch_parts(pool, &row->key);
    const char *how_much = row->one_site ? "" : "chiefly ";
    if (row->inner.site) {
        const char *at = sb_starts_with(phrase.place, "at ") ? "at " : "";
        const char *inner = sb_inner_place(pool, row->inner.site);
        phrase.place =
            sb_made_at(&row->key) == known
                ? sb_intern_format(pool, "%s%s", at, inner)
                : sb_intern_format(pool, "%s%s under %s", at, inner, phrase.place + strlen(at));
        if (row->inner.ns < row->ns - row->ns / NEGLIGIBLE_ONE_IN)
            how_much = row->inner.ns >= row->ns / 2 ? "chiefly " : "partly ";
    }
    phrase.lead = sb_intern_format(pool, "%s%s", how_much, phrase.lead);
    return phrase;
}

const struct sb_cause_row *sb_first_row(const struct sb_cause_rows *rows, enum sb_cause_kind kind)
{
    SB_EACH (row, rows->list)
        if (row->key.kind == kind)
            return row;
    return NULL;
}
