/* Pairs the activities of a graph's launch with the graph's nodes, to give each its origin. */
#pragma once

#include "analysis/timeline/tracker.h"

/* For every launch that has new activities. Call it before any of them is blamed. */
void sb_pair_graph_nodes(struct sb_tracker *tracker);
