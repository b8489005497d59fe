/* Remarks on work that one line made and another launched. Both may return NULL. */
#pragma once

#include "report/text/text.h"
#include "result/cause_rows.h"

/* What placing a row at its origin leaves unsaid: the operator, and the launch. */
const char *sb_origin_remark(struct sb_text *text, const struct sb_cause_row *row);

/* Marks time a graph as a whole, so its lines can be ranked only by their count of nodes. */
const char *sb_nodes_remark(struct sb_text *text, const struct sb_cause *graph);
