#include "analysis/summaries/notes.h"

#include "support/times.h"
#include "symbols/ownership.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NOTES 100
#define MAX_TEXT_BYTES 1024

void sb_add_note(struct sb_result *result, enum sb_note_level level, const char *id,
                 const char *format, ...)
{
    char text[MAX_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct sb_note note = {level, id, sb_intern(&result->strings, text)};
    size_t place = 0;
    SB_EACH (known, result->notes) {
        if (known->text == note.text)
            return;
        place += known->level <= level;
    }
    if (result->notes.count == MAX_NOTES)
        return;
    (void)SB_APPEND(result->notes);
    struct sb_note *notes = result->notes.items;
    memmove(notes + place + 1, notes + place, (result->notes.count - 1 - place) * sizeof *notes);
    notes[place] = note;
}

/* Each format takes the note's text, if it has a use for it. */
static const struct {
    enum sb_note_level level;
    const char *id;
    const char *format;
} recorded_notes[SB_NOTE_KIND_COUNT] = {
    [SB_NOTE_PASSED_THROUGH] = {SB_LEVEL_WARNING, "passed-through",
                                "The program called %s in a form that stallblame does not know. "
                                "Those calls are not seen, and others may get their blame."},
    [SB_NOTE_MARKS_SKIPPED] = {SB_LEVEL_WARNING, "marks-skipped",
                               "Some operations have no mark, because %s. Their shares are "
                               "estimates."},
    [SB_NOTE_NO_WATCHER] = {SB_LEVEL_WARNING, "no-watcher",
                            "The watcher thread could not run (%s), so shares are estimates."},
    [SB_NOTE_DEVICE_FAULT] = {SB_LEVEL_WARNING, "device-fault",
                              "The device reported %s. No work is timed from then on."},
    [SB_NOTE_SLOW_UNWINDER] = {SB_LEVEL_HINT, "slow-unwinder",
                               "libunwind.so.8 was not found, so each call cost some microseconds "
                               "more."},
    [SB_NOTE_NVTX_TAKEN] = {SB_LEVEL_WARNING, "nvtx-taken",
                            "NVTX ranges are missing, because NVTX_INJECTION64_PATH names %s."},
    [SB_NOTE_CUPTI_UNAVAILABLE] =
        {SB_LEVEL_WARNING, "cupti-unavailable",
         "CUPTI could not be used (%s), so this report comes from marks."},
    [SB_NOTE_CUPTI_TAKEN] = {SB_LEVEL_WARNING, "cupti-taken",
                             "Another profiler took CUPTI over, so from then on this report comes "
                             "from marks."},
    [SB_NOTE_ACTIVITIES_DROPPED] =
        {SB_LEVEL_WARNING, "spans-dropped",
         "CUPTI lost or garbled some records. Those operations are timed by "
         "marks."},
    [SB_NOTE_PYTHON_UNKNOWN] = {SB_LEVEL_WARNING, "python-unknown",
                                "Python %s is not one whose frames stallblame can read, so sites "
                                "are native frames."},
    [SB_NOTE_PYTORCH_UNKNOWN] = {SB_LEVEL_HINT, "pytorch-unknown",
                                 "This build of PyTorch is not one whose autograd nodes stallblame "
                                 "can read, so backward kernels have no forward line."},
    [SB_NOTE_TABLE_FULL] = {SB_LEVEL_WARNING, "table-full",
                            "The program has more %s than stallblame keeps. Later ones are left "
                            "out."},
    [SB_NOTE_BAD_SETTING] = {SB_LEVEL_WARNING, "bad-setting", "%s, and was ignored."},
};

void sb_note_record(struct sb_input *input, const struct sb_note_record *note)
{
    const char *text = sb_string(input->definitions, note->text_string);
    if (recorded_notes[note->kind].id)
        sb_add_note(input->result, recorded_notes[note->kind].level, recorded_notes[note->kind].id,
                    recorded_notes[note->kind].format, text ? text : "unknown");
}

void sb_note_process(struct sb_input *input, const struct sb_end_record *end, bool cut_off)
{
    struct sb_result *result = input->result;
    uint32_t flags = input->definitions->process.flags;
    if (!end && !cut_off)
        sb_add_note(result, SB_LEVEL_WARNING, "incomplete",
                    "A process is still running, or ended without its exit handlers. This report "
                    "covers what it had done.");
    else if (end && end->error && end->error != SB_END_AT_MAX_SIZE)
        sb_add_note(result, SB_LEVEL_WARNING, "stopped-early",
                    "The recording stopped early (%s), and the program ran on. This report covers "
                    "what came before.",
                    strerror((int)end->error));
    if (flags & SB_PROCESS_ONE_CORE)
        sb_add_note(result, SB_LEVEL_HINT, "one-core",
                    "The process had one core, so the GPU was polled more coarsely. "
                    "STALLBLAME_WATCHER_CPU=N gives the watcher another.");
    if (flags & SB_PROCESS_WSL)
        sb_add_note(result, SB_LEVEL_WARNING, "wsl",
                    "This ran under WSL, where the accuracy of marks has not been measured.");
}

void sb_note_unseen_waits(struct sb_input *input, struct sb_process *process)
{
    SB_EACH (module, input->definitions->modules) {
        const char *path = sb_string(input->definitions, module->path_string);
        process->waits_outside_cuda |= path && sb_is_xla(path);
    }
    if (process->waits_outside_cuda)
        sb_add_note(input->result, SB_LEVEL_WARNING, "waits-unseen",
                    "JAX waits for the GPU outside CUDA, so time in block_until_ready() or in "
                    "reading an array is not in this report.");
}

static void suggest_cupti(struct sb_result *result)
{
    uint64_t total_ns = 0;
    uint64_t graphs_ns = 0;
    uint64_t contended_ns = 0;
    uint64_t estimated_ns = 0;
    SB_EACH (stall, result->stalls) {
        total_ns += stall->total_ns - stall->by_kind_ns[SB_CAUSE_STARTUP];
        graphs_ns += stall->by_kind_ns[SB_CAUSE_GRAPH];
        SB_EACH (cause, stall->causes) {
            estimated_ns += cause->estimated_ns;
            contended_ns += cause->contended_with.count ? cause->contended_with.items->ns : 0;
        }
    }
    uint64_t notable_ns = sb_max(total_ns / 5, SB_MS);
    bool lacks_idle_lines = result->gpu_starved && !result->has_idle_by_line;
    const char *gain = graphs_ns > notable_ns      ? "split graphs into their kernels"
                       : contended_ns > notable_ns ? "tell running from being queued behind "
                                                     "another stream's kernel"
                       : lacks_idle_lines          ? "see which lines left the GPU idle"
                       : estimated_ns > notable_ns ? "replace the estimated shares with true times"
                                                   : NULL;
    if (gain)
        sb_add_note(result, SB_LEVEL_HINT, "try-cupti", "Run with --cupti to %s.", gain);
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Sorted, since workers meet binaries in any order. */
static void note_symbols(struct sb_result *result)
{
    const char *const *texts = NULL;
    SB_LIST(const char *) sorted = {0};
    for (size_t count = sb_symbols_notes(result->symbols, &texts); count--;)
        *SB_APPEND(sorted) = texts[count];
    SB_SORT(sorted, by_text);
    SB_EACH (text, sorted)
        sb_add_note(result, SB_LEVEL_HINT, "no-lines", "%s", *text);
    free((void *)sorted.items);
}

void sb_note_result(struct sb_result *result, const struct sb_analysis_options *options)
{
    note_symbols(result);
    bool has_dropped = false;
    SB_EACH (process, result->processes)
        has_dropped |= process->dropped_ns != 0;
    if (!result->stalls.count && options->range && has_dropped)
        sb_add_note(result, SB_LEVEL_WARNING, "nothing-selected",
                    "No call in the detail that is kept lies in an NVTX range named \"%s\". To "
                    "keep earlier ranges, raise --max-size.",
                    options->range);
    else if (!result->stalls.count && options->range)
        sb_add_note(result, SB_LEVEL_WARNING, "nothing-selected",
                    "No call that was selected lies in an NVTX range named \"%s\". Ranges are "
                    "recorded under `stallblame run` and `stallblame-exec`.",
                    options->range);
    else if (!result->stalls.count && (options->from_ns || options->to_ns || options->last_ns))
        sb_add_note(result, SB_LEVEL_WARNING, "nothing-selected",
                    "No call lies in the time that was selected.");

    bool tried_cupti = options->marks_only;
    SB_EACH (process, result->processes)
        tried_cupti |= process->cupti;
    SB_EACH (note, result->notes)
        tried_cupti |= strncmp(note->id, "cupti", strlen("cupti")) == 0;
    if (!tried_cupti)
        suggest_cupti(result);
}
