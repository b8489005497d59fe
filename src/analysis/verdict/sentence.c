#include "analysis/verdict/sentence.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns where the new words begin. */
static size_t append(struct sb_draft *draft, const char *format, va_list arguments)
{
    const char *before = draft->sentence.text ? draft->sentence.text : "";
    char *words = NULL;
    if (vasprintf(&words, format, arguments) < 0)
        words = NULL;
    draft->sentence.text =
        sb_intern_format(draft->pool, "%s%s", before, (char *)sb_allocated(words));
    free(words);
    return strlen(before);
}

void sb_draft_say(struct sb_draft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(draft, format, arguments);
    va_end(arguments);
}

void sb_draft_accuse(struct sb_draft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t start = append(draft, format, arguments);
    va_end(arguments);
    draft->sentence.culprit_start = start;
    draft->sentence.culprit_bytes = strlen(draft->sentence.text) - start;
}
