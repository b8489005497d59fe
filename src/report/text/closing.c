/* The lines after the stalls: start-up, notes, and what was left out. */
#include "report/text/text.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>

static int compare_phases(const void *left, const void *right)
{
    const struct sb_startup *a = left, *b = right;
    int order = sb_order(b->ns, a->ns);
    return order ? order : strcmp(a->phase, b->phase);
}

static void add_overhead(struct sb_text *text, bool follows_sentence)
{
    uint64_t overhead_ns = 0;
    SB_EACH (process, text->result->processes)
        overhead_ns += process->overhead_ns;
    if (overhead_ns)
        sb_page_add(&text->page, SB_FAINT, "%sRecording added about %s.",
                    follows_sentence ? " " : "", sb_duration(overhead_ns).text);
}

void sb_write_startup(struct sb_text *text)
{
    SB_LIST(struct sb_startup) phases = {0};
    uint64_t total_ns = 0;
    SB_EACH (part, text->result->startup) {
        const char *phase = part->phase ? part->phase : "other";
        size_t i = 0;
        while (i < phases.count && strcmp(phases.items[i].phase, phase) != 0)
            i++;
        if (i == phases.count)
            SB_APPEND(phases)->phase = phase;
        phases.items[i].ns += part->ns;
        total_ns += part->ns;
    }
    SB_SORT(phases, compare_phases);

    struct sb_page *page = &text->page;
    if (total_ns) {
        sb_page_add(page, SB_PLAIN, "Start-up took %s", sb_duration(total_ns).text);
        SB_EACH (phase, phases)
            sb_page_add(page, SB_PLAIN, "%s %s %s", phase == phases.items ? ":" : ",", phase->phase,
                        sb_duration(phase->ns).text);
        sb_page_add(page, SB_PLAIN, ".");
    }
    add_overhead(text, total_ns);
    if (sb_page_column(page))
        sb_page_wrap(page, 2);
    free(phases.items);
    SB_EACH (part, text->result->startup) {
        if (!text->options.all || !total_ns)
            break;
        sb_start_row(text, SB_STALL_COLUMN, SB_PLAIN, part->ns);
        sb_page_add(page, SB_PLAIN, "%s", part->phase ? part->phase : "other");
        if (part->library)
            sb_page_add(page, SB_PLAIN, ", for %s", part->library);
        sb_page_wrap(page, SB_STALL_COLUMN + 2);
    }
}

void sb_write_notes(struct sb_text *text)
{
    SB_EACH (note, text->result->notes) {
        if ((size_t)(note - text->result->notes.items) >= text->layout.notes) {
            text->left_out.notes++;
            continue;
        }
        bool warning = note->level == SB_LEVEL_WARNING;
        sb_page_add(&text->page, warning ? SB_WARNING : SB_STRONG,
                    warning ? "warning: " : "hint: ");
        sb_page_add(&text->page, SB_PLAIN, "%s", note->text);
        sb_page_wrap(&text->page, 2);
    }
}

static const char *left_out_phrase(struct sb_text *text)
{
    const struct sb_left_out *left_out = &text->left_out;
    const struct {
        size_t count;
        const char *noun;
        const char *extent;
    } parts[] = {
        {left_out->stalls, "stall", SB_PHRASE(text, " (%s)", sb_duration(left_out->stall_ns).text)},
        {left_out->idle_lines, "idle line",
         SB_PHRASE(text, " (%s)", sb_duration(left_out->idle_ns).text)},
        {left_out->causes, "cause", ""},
        {left_out->table_rows, "row", ""},
        {left_out->findings, "finding", ""},
        {left_out->notes, "note", ""},
    };
    const char *phrase = NULL;
    for (size_t i = 0; i < SB_LENGTH(parts); i++)
        if (parts[i].count)
            phrase = SB_PHRASE(text, "%s%s %s %s%s%s", phrase ? phrase : "Left out",
                               phrase ? "," : ":", sb_number(parts[i].count).text, parts[i].noun,
                               sb_plural(parts[i].count), parts[i].extent);
    return phrase;
}

void sb_write_left_out(struct sb_text *text)
{
    struct sb_page *page = &text->page;
    const char *folder = text->options.folder;
    const char *phrase = left_out_phrase(text);
    if (phrase)
        sb_page_add(page, SB_FAINT, "%s. ", phrase);
    if (!folder) {
        if (!phrase)
            return;
        sb_page_add(page, SB_FAINT, "To see all, add --all.");
    } else if (text->options.all) {
        sb_page_add(page, SB_FAINT, "The recording is in %s", folder);
    } else {
        const char *command = SB_PHRASE(text, "stallblame report --all %s", folder);
        sb_page_add(page, SB_FAINT, "See all: ");
        /* A command that is broken across lines cannot be pasted. */
        if (sb_page_column(page) + strlen(command) > SB_PAGE_COLUMNS)
            sb_page_wrap(page, 0);
        sb_page_end_command(page, SB_FAINT, command);
        return;
    }
    sb_page_wrap(page, 0);
}
