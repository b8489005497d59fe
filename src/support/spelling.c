#include "support/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define LONGEST_WORD 40
#define SHORTEST_PART 4
#define LETTERS_PER_SLIP 3

static bool is_same(char typed, char letter)
{
    return (typed == '_' ? '-' : tolower((unsigned char)typed)) == letter;
}

static void keep_least(size_t *least, size_t other)
{
    if (other < *least)
        *least = other;
}

/* Letters added, dropped, changed or swapped with the next. Each row is one letter of the name. */
static size_t count_slips(const char *word, size_t bytes, const char *name)
{
    size_t rows[3][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= bytes; i++)
        rows[0][i] = i;
    size_t n = 0;
    for (; name[n]; n++) {
        size_t *row = rows[(n + 1) % 3];
        const size_t *above = rows[n % 3], *two_above = rows[(n + 2) % 3];
        row[0] = n + 1;
        for (size_t i = 1; i <= bytes; i++) {
            row[i] = above[i - 1] + !is_same(word[i - 1], name[n]);
            keep_least(&row[i], above[i] + 1);
            keep_least(&row[i], row[i - 1] + 1);
            if (n && i > 1 && is_same(word[i - 2], name[n]) && is_same(word[i - 1], name[n - 1]))
                keep_least(&row[i], two_above[i - 2] + 1);
        }
    }
    return rows[n % 3][bytes];
}

struct sb_guess sb_guess_for(const char *word, size_t bytes)
{
    size_t most_slips = (bytes + LETTERS_PER_SLIP - 1) / LETTERS_PER_SLIP;
    return (struct sb_guess){.word = word, .bytes = bytes, .slips = most_slips};
}

void sb_guess_consider(struct sb_guess *guess, const char *name)
{
    if (guess->bytes > LONGEST_WORD)
        return;
    bool is_part =
        guess->bytes >= SHORTEST_PART && memmem(name, strlen(name), guess->word, guess->bytes);
    size_t slips = is_part ? 1 : count_slips(guess->word, guess->bytes, name);
    /* People seldom get the first letter wrong. */
    bool wins_tie = !guess->name || (*name == *guess->word && *guess->name != *name);
    if (slips < guess->slips || (slips == guess->slips && wins_tie)) {
        guess->name = name;
        guess->slips = slips;
    }
}
