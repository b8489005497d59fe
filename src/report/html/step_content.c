/* The steps on the page: the points of the plot, the slow steps, and the timelines that it opens.
 */
#include "report/html/content.h"
#include "report/html/step_timelines.h"
#include "report/json/shape.h"
#include "result/extra_phrases.h"
#include "support/times.h"

#include <stdlib.h>

#define LEAST_RESOLUTION 15

/* The script shows what is left of the whole as one more. */
static json_t *parts_json(struct sb_html *html, const struct sb_extra_cause *parts, size_t count)
{
    struct sb_string_pool *pool = &html->text.phrases;
    json_t *list = json_array();
    size_t shown = sb_min(count, html->limits.causes);
    for (size_t i = 0; i < shown; i++) {
        const struct sb_extra_cause *part = &parts[i];
        const char *style =
            part->on_host ? SB_PHRASE(&html->text, "host-%s", sb_host_kind_name(part->host_kind))
                          : sb_cause_kind_name(part->kind);
        json_array_append_new(
            list, json_pack("{ss so so so}", "kind", style, "ns", sb_json_count(part->ns), "what",
                            sb_html_string(html, sb_extra_cause_subject(pool, part)), "place",
                            sb_html_string(html, sb_extra_cause_place(pool, part))));
    }
    return list;
}

static json_t *points_json(const struct sb_steps *steps)
{
    json_t *points = json_array();
    for (size_t i = 0; i < steps->series.count && i < SB_MAX_STEP_POINTS; i++) {
        const struct sb_step_point *point = &steps->series.items[i];
        // clang-format off
        json_array_append_new(points, json_pack("{so so so so so so so}",
            "first", sb_json_count(point->index),
            "count", sb_json_count(sb_max(point->count, 1)),
            "totalNs", sb_json_count(point->total_ns),
            "idleNs", sb_json_count(point->gpu_idle_ns),
            "index", sb_json_count(point->max_index),
            "atNs", sb_json_count(point->max_at_ns),
            "ns", sb_json_count(point->max_ns)));
        // clang-format on
    }
    return points;
}

/* Null unless there are several. */
static json_t *process_json(struct sb_html *html, size_t process)
{
    const struct sb_result *result = html->text.result;
    return sb_html_string(html, result->processes.count > 1 && process < result->processes.count
                                    ? sb_process_phrase(&html->text.phrases, result, process)
                                    : NULL);
}

static json_t *slow_json(struct sb_html *html, const struct sb_steps *steps)
{
    json_t *list = json_array();
    for (size_t i = 0; i < steps->slow.count && i < html->limits.paragraphs; i++) {
        const struct sb_slow_step *slow = &steps->slow.items[i];
        // clang-format off
        json_array_append_new(list, json_pack("{so so so so so so}",
            "process", process_json(html, slow->process),
            "index", sb_json_count(slow->index),
            "atNs", sb_json_count(slow->at_ns),
            "ns", sb_json_count(slow->ns),
            "extraNs", sb_json_count(slow->extra_ns),
            "causes", parts_json(html, slow->causes.items, slow->causes.count)));
        // clang-format on
    }
    return list;
}

/* The page gets only the labels that its blocks use, numbered anew. */
struct labels {
    const struct sb_step_timelines *timelines;
    struct sb_index numbers;
    json_t *list;
};

static size_t number_label(struct sb_html *html, struct labels *labels, uint32_t label)
{
    size_t number = sb_index_of(&labels->numbers, SB_KEY(label), json_array_size(labels->list));
    const struct sb_block_label *found = &labels->timelines->block_labels.items[label];
    if (number == json_array_size(labels->list))
        json_array_append_new(labels->list,
                              json_pack("[so]", found->style, sb_html_string(html, found->text)));
    return number;
}

/* The caller frees the items. */
static sb_step_blocks joined(const struct sb_step_timeline *step, const struct sb_step_row *row,
                             size_t resolution)
{
    sb_step_blocks blocks = {0};
    SB_EACH (block, row->blocks)
        *SB_APPEND(blocks) = *block;
    sb_join_short_blocks(&blocks, step->ns, sb_min(step->resolution, resolution));
    return blocks;
}

/* Each block is [start, time, label], and a joined one adds its count and its busy time. */
static json_t *row_json(struct sb_html *html, struct labels *labels,
                        const struct sb_step_timeline *step, const struct sb_step_row *row,
                        size_t resolution)
{
    sb_step_blocks blocks = joined(step, row, resolution);
    json_t *list = json_array();
    SB_EACH (block, blocks) {
        json_t *item = json_pack("[ooo]", sb_json_count(block->from_ns),
                                 sb_json_count(block->to_ns - block->from_ns),
                                 sb_json_count(number_label(html, labels, block->label)));
        if (block->count > 1) {
            json_array_append_new(item, sb_json_count(block->count));
            json_array_append_new(item, sb_json_count(block->busy_ns));
        }
        json_array_append_new(list, item);
    }
    free(blocks.items);
    const struct sb_row_label *label = &labels->timelines->row_labels.items[row->label];
    return json_pack("{so si so}", "name", sb_html_string(html, label->text), "order", label->kind,
                     "blocks", list);
}

static size_t count_blocks(const struct sb_step_timeline *step, size_t resolution)
{
    size_t count = 0;
    SB_EACH (row, step->rows) {
        sb_step_blocks blocks = joined(step, row, resolution);
        count += blocks.count;
        free(blocks.items);
    }
    return count;
}

/* The finest at which the slow steps, or the others, fit into so many blocks. */
static size_t fitting_resolution(const struct sb_step_timelines *timelines, bool slow, size_t room)
{
    size_t resolution = 0;
    SB_EACH (step, timelines->steps)
        resolution = step->is_slow == slow ? sb_max(resolution, step->resolution) : resolution;
    for (; resolution / 2 >= LEAST_RESOLUTION; resolution /= 2) {
        size_t count = 0;
        SB_EACH (step, timelines->steps)
            count += step->is_slow == slow ? count_blocks(step, resolution) : 0;
        if (count <= room)
            break;
    }
    return resolution;
}

/* Returns how much of the room is left. */
static size_t add_timelines(struct sb_html *html, struct labels *labels, bool slow, size_t room,
                            json_t *by_index)
{
    size_t resolution = fitting_resolution(labels->timelines, slow, room);
    SB_EACH (step, labels->timelines->steps) {
        if (step->is_slow != slow)
            continue;
        const char *key = SB_PHRASE(&html->text, "%ju", (uintmax_t)step->index);
        if (step->detail != SB_DETAIL_READ) {
            json_object_set_new(
                by_index, key,
                json_string(step->detail == SB_DETAIL_DROPPED ? "dropped" : "unread"));
            continue;
        }
        size_t count = count_blocks(step, resolution);
        if (count > room) {
            html->left_out.step_timelines++;
            continue;
        }
        room -= count;
        json_t *rows = json_array();
        SB_EACH (row, step->rows)
            json_array_append_new(rows, row_json(html, labels, step, row, resolution));
        json_object_set_new(by_index, key,
                            json_pack("{so sb}", "rows", rows, "partial", step->is_partial));
    }
    return room;
}

static json_t *detail_json(struct sb_html *html)
{
    const struct sb_step_timelines *timelines = html->step_timelines;
    if (!timelines)
        return json_null();
    struct labels labels = {.timelines = timelines, .list = json_array()};
    json_t *by_index = json_object();
    size_t half = html->limits.step_blocks / 2;
    size_t unused = add_timelines(html, &labels, true, half, by_index);
    add_timelines(html, &labels, false, half + unused, by_index);
    sb_index_clear(&labels.numbers);
    return json_pack("{so so}", "timelines", by_index, "labels", labels.list);
}

json_t *sb_html_steps(struct sb_html *html)
{
    const struct sb_result *result = html->text.result;
    const struct sb_steps *steps = result->steps;
    if (!steps || !steps->series.count || steps->process >= result->processes.count)
        return json_null();
    // clang-format off
    return json_pack("{so sb so so so so so so so so so so}",
        "process", process_json(html, steps->process),
        "cupti", result->processes.items[steps->process].cupti,
        "warmupCount", sb_json_count(steps->warmup_count),
        "slowCount", sb_json_count(steps->slow_count),
        "medianNs", sb_json_count(steps->median_ns),
        "p99Ns", sb_json_count(steps->p99_ns),
        "typical", parts_json(html, steps->typical.items, steps->typical.count),
        "warmupNs", sb_json_count(steps->warmup_ns),
        "warmup", parts_json(html, steps->warmup.items, steps->warmup.count),
        "points", points_json(steps),
        "slow", slow_json(html, steps),
        "detail", detail_json(html));
    // clang-format on
}
