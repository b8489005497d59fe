/* Passes on the command that the user gave, without its secrets. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* To the processes that it will start, which record it. */
void sb_pass_command_on(char *const *words, bool is_rank);

struct sb_shown_word {
    char text[PATH_MAX];
};

/* To a message. What is no program may be TOKEN=VALUE, or a whole command in quotes. */
struct sb_shown_word sb_shown_word(const char *word);
