/* The picture of who waited for whom, on the page. */
#include "report/html/content.h"
#include "report/json/shape.h"

#define MAX_CELLS (64 * 128)

static json_t *rank_json(int32_t rank)
{
    return rank < 0 ? json_null() : json_integer(rank);
}

json_t *sb_html_rank_waits(struct sb_html *html)
{
    const struct sb_result *result = html->text.result;
    const struct sb_rank_waits *waits = result->rank_waits;
    if (!waits || !waits->cells.count || waits->cells.count > MAX_CELLS ||
        waits->cells.count != waits->rows.count * waits->columns.count)
        return json_null();
    json_t *rows = json_array(), *columns = json_array(), *cells = json_array();
    SB_EACH (row, waits->rows)
        json_array_append_new(
            rows, json_pack("{si si}", "first", row->first_rank, "last", row->last_rank));
    SB_EACH (column, waits->columns)
        json_array_append_new(
            columns, json_pack("{so so so}", "first", sb_json_count(column->first), "count",
                               sb_json_count(column->count), "ns", sb_json_count(column->ns)));
    SB_EACH (cell, waits->cells)
        json_array_append_new(
            cells, json_pack("[oo]", sb_json_count(cell->wait_ns), rank_json(cell->waited_for)));
    return json_pack("{sb so so so}", "bySteps", waits->by_steps, "rows", rows, "columns", columns,
                     "cells", cells);
}
