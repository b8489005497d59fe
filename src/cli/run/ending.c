#include "cli/run/ending.h"

#include "analysis/summaries/waiting.h"
#include "analysis/verdict/verdict.h"
#include "cli/common/messages.h"
#include "live/snapshot.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static char *words_for(int status, bool skipped_handlers)
{
    if (WIFSIGNALED(status))
        return sb_format("was ended by signal %d (%s)", WTERMSIG(status),
                         strsignal(WTERMSIG(status)));
    return sb_format("exited with code %d%s", WEXITSTATUS(status),
                     skipped_handlers ? ", without running its exit handlers" : "");
}

/* First, since the text report may have room for only one. */
static void put_note(struct sb_result *result, const char *words, bool explains_incomplete)
{
    size_t place = 0;
    while (place < result->notes.count &&
           !(explains_incomplete && strcmp(result->notes.items[place].id, "incomplete") == 0))
        place++;
    if (place == result->notes.count)
        (void)SB_APPEND(result->notes);
    memmove(result->notes.items + 1, result->notes.items, place * sizeof *result->notes.items);
    result->notes.items[0] = (struct sb_note){
        SB_LEVEL_WARNING, "ending", sb_intern_format(&result->strings, "The program %s.", words)};
}

void sb_tell_ending(const struct sb_ending *ending, struct sb_result *result)
{
    size_t unended = 0;
    size_t own = SIZE_MAX; /* after an exec, the last of several */
    for (size_t i = 0; result && i < result->processes.count; i++) {
        const struct sb_process *process = &result->processes.items[i];
        unended += !process->ended;
        if (process->pid == (uint32_t)ending->pid && sb_process_is_local(process))
            own = i;
    }
    bool is_unended = own != SIZE_MAX && !result->processes.items[own].ended;
    if (is_unended) {
        sb_extend_waits(result, own, ending->at_ns);
        sb_decide_verdict(result);
    }

    char *words = words_for(ending->status, is_unended);
    if (result && (ending->status || is_unended))
        put_note(result, words, is_unended && unended == 1);
    else if (WIFSIGNALED(ending->status))
        sb_say("the program %s", words);
    free(words);
}

void sb_share_interruption(const struct sb_ending *ending)
{
    if (!ending->by_ctrl_c)
        return;
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}
