/* Holds returned calls until they can be blamed, and operations while a call may await them. */
#pragma once

#include "analysis/pass.h"

/* After each record. Blames the older half of a full window. */
void sb_window_advance(struct sb_pass *pass);

/* After the last record, in this order. */
void sb_window_blame_all(struct sb_pass *pass);
void sb_window_forget_all(struct sb_pass *pass);
