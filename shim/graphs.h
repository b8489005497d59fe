/* Names each executable graph by its kernels, whether it was captured or built by hand. */
#pragma once

#include "call.h"

/* After `exec` has been made from, or updated with, `graph`. */
void sb_graph_learn(CUgraphExec exec, CUgraph graph);
void sb_graph_forget(CUgraphExec exec);

void sb_graph_launch(struct sb_call *call, CUgraphExec exec, CUstream stream);
