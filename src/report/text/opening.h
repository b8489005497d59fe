/* What the verdict and the live view share with the report's opening. */
#pragma once

#include "report/text/text.h"

void sb_write_sentence(struct sb_text *text, struct sb_sentence sentence);
void sb_write_faults(struct sb_text *text);

/* In a hung job most ranks stand at one line, and the few that do not are the news. So the first
 * of like waits speaks for them all, and the others for none. */
size_t sb_wait_speaks_for(const struct sb_text *text, const struct sb_waiting *waiting);
size_t sb_away_speaks_for(const struct sb_text *text, const struct sb_away *away);

/* Adds "kernel k, launched at a.cu:3". */
void sb_add_operation(struct sb_text *text, enum sb_style style, const struct sb_cause_key *key);
