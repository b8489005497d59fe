#include "cli/run/given_command.h"

#include "command_line/invocation.h"
#include "command_line/secrets.h"
#include "support/memory.h"

#include <stdlib.h>
#include <unistd.h>

void sb_pass_command_on(char *const *words, bool is_rank)
{
    char *folder = getcwd(NULL, 0);
    char *text = sb_allocated(sb_invocation_encode(folder ? folder : "", words));
    setenv(is_rank ? SB_RANK_COMMAND_VARIABLE : SB_COMMAND_VARIABLE, text, 1);
    unsetenv(is_rank ? SB_COMMAND_VARIABLE : SB_RANK_COMMAND_VARIABLE);
    free(text);
    free(folder);
}

struct sb_shown_word sb_shown_word(const char *word)
{
    struct sb_shown_word shown;
    char *hidden = sb_allocated(sb_hide_in_argument((char *[]){(char *)word, NULL}, 0));
    snprintf(shown.text, sizeof shown.text, "%s", hidden);
    free(hidden);
    return shown;
}
