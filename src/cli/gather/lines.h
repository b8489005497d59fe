/* A host's answer as lines of text, which get through a launcher that labels, mixes and cuts its
 * tasks' output. A line is <sb:SENDER:NUMBER:BASE64:CRC>. The first has the host's name, and an
 * empty one is the last. Each is sent twice, so a cut anywhere costs only one copy. */
#pragma once

#include "support/index.h"
#include "support/memory.h"

struct sb_line_sender {
    int descriptor;
    uint64_t id;
    uint64_t number;
};

struct sb_line_sender sb_lines_begin(int descriptor, const char *host);
void sb_lines_end(struct sb_line_sender *sender, const sb_bytes *answer);

struct sb_answer {
    char *host; /* NULL if its first line was lost */
    uint64_t next_number;
    bool is_whole;
    sb_bytes bytes;
};

/* All zeros is empty. */
struct sb_answers {
    SB_LIST(struct sb_answer) list;
    struct sb_index by_sender;
    sb_bytes rest; /* of the output, from where a line may have begun */
};

/* Takes more of the launcher's output, and ignores whatever else is in it. */
void sb_answers_take(struct sb_answers *answers, const char *output, size_t bytes);
void sb_answers_free(struct sb_answers *answers);
