/* A command as a recording keeps it: its folder and then each of its words, as LENGTH:TEXT. Each
 * function returns one block for the caller to free, or NULL if memory ran out. */
#pragma once

#include <stddef.h>

/* `stallblame run` passes its command on in one of these: the first if it supervises the command,
 * the second if it is only one rank of a launcher's. */
#define SB_COMMAND_VARIABLE "STALLBLAME_COMMAND"
#define SB_RANK_COMMAND_VARIABLE "STALLBLAME_RANK_COMMAND"

/* Without its secrets. A command that does not fit the format's strings keeps only its folder. */
char *sb_invocation_encode(const char *folder, char *const *words);

/* The folder, the words, and NULL. A text that is malformed gives an empty folder and no words. */
char **sb_invocation_decode(const char *text);

/* The words without their secrets, with spaces between them. Those that do not fit are "...". */
char *sb_invocation_join(char *const *words);

/* The words of a text in which a zero byte ends each, and NULL. */
char **sb_split_words(const char *text, size_t bytes);

size_t sb_word_count(char *const *words);
