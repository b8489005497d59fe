#include "analysis/steps/series.h"

#include "support/times.h"

static void join(struct sb_step_point *point, const struct sb_step_point *next)
{
    point->count += next->count;
    point->total_ns += next->total_ns;
    point->gpu_idle_ns += next->gpu_idle_ns;
    point->min_ns = sb_min(point->min_ns, next->min_ns);
    if (next->max_ns <= point->max_ns)
        return;
    point->max_ns = next->max_ns;
    point->max_index = next->max_index;
    point->max_at_ns = next->max_at_ns;
}

static void halve(sb_step_series *series)
{
    for (size_t i = 0; i < series->count; i++) {
        if (i % 2)
            join(&series->items[i / 2], &series->items[i]);
        else
            series->items[i / 2] = series->items[i];
    }
    series->count = (series->count + 1) / 2;
}

void sb_series_add(sb_step_series *series, struct sb_step_point point, size_t limit)
{
    for (size_t count = series->count; count; count = series->count) {
        struct sb_step_point *last = &series->items[count - 1];
        if (count > 2 && last->count < last[-1].count && last->count < last[-2].count) {
            join(last, &point);
            return;
        }
        if (count < limit)
            break;
        halve(series);
    }
    *SB_APPEND(*series) = point;
}

sb_step_series sb_series_reduced(const sb_step_series *series, size_t limit)
{
    sb_step_series copy = {0};
    size_t each = sb_max((series->count + limit - 1) / limit, 1);
    for (size_t i = 0; i < series->count; i++) {
        if (i % each)
            join(&copy.items[copy.count - 1], &series->items[i]);
        else
            *SB_APPEND(copy) = series->items[i];
    }
    return copy;
}
