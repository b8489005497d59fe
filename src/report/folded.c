/* Folded stacks, as flame graph tools read them: "outer;inner;leaf nanoseconds". */
#include "report/export.h"
#include "support/index.h"
#include "support/text.h"
#include "support/utf8.h"

#include <inttypes.h>
#include <stdlib.h>

struct line {
    struct sb_seen_stack stack;
    const char *call; /* NULL for a launch that the runtime did not make */
    enum sb_cause_kind kind;
    const char *name;
    const struct sb_site *origin;
    enum sb_origin_kind origin_kind;
    bool is_idle;
    struct sb_host_stretch stretch; /* of idle time, which has no kind or name */
    uint64_t ns;
    char *text;
};

struct folded {
    FILE *out;
    bool by_launch;
    struct sb_index index;
    SB_LIST(struct line) lines;
};

static void take_call(void *data, const struct sb_seen_call *call)
{
    struct folded *folded = data;
    for (size_t i = 0; i < call->part_count; i++) {
        const struct sb_seen_part *part = &call->parts[i];
        bool at_launch = folded->by_launch && part->has_launch;
        struct line key = {
            .stack = at_launch ? part->launch : call->stack,
            .call = at_launch ? part->launch.runtime_call : call->name,
            .kind = part->key.kind,
            .name = part->key.name,
            .origin = part->key.origin,
            .origin_kind = part->key.origin_kind,
        };
        struct line *line =
            SB_ITEM_FOR(&folded->index,
                        SB_KEY(SB_WORD(key.stack.frames), SB_WORD(key.call), key.kind,
                               SB_WORD(key.name), SB_WORD(key.origin), key.origin_kind),
                        folded->lines);
        key.ns = line->ns + part->ns;
        *line = key;
    }
}

static void take_idle(void *data, const struct sb_seen_idle *idle)
{
    struct folded *folded = data;
    const struct sb_host_stretch *stretch = idle->stretch;
    /* Time that is only known to lie between two calls belongs under the stack of neither. */
    struct sb_seen_stack stack = stretch->after ? (struct sb_seen_stack){0} : idle->stack;
    struct line *line =
        SB_ITEM_FOR(&folded->index,
                    SB_KEY(SB_WORD(stack.frames), SB_WORD(stretch->site), SB_WORD(stretch->after),
                           stretch->kind, stretch->activity),
                    folded->lines);
    *line = (struct line){
        .stack = stack,
        .call = stack.runtime_call,
        .is_idle = true,
        .stretch = *stretch,
        .ns = line->ns + stretch->idle_ns,
    };
}

/* Frees the label. The format has no escapes, so a separator becomes a comma. */
static void add_frame(FILE *text, char *label)
{
    char *safe = sb_printable(label);
    for (char *at = safe; (at = strchr(at, ';'));)
        *at = ',';
    fprintf(text, "%s%s", ftell(text) ? ";" : "", safe);
    free(safe);
    free(label);
}

static char *frame_label(const struct sb_site *site)
{
    if (site->file && site->line)
        return sb_format("%s (%s:%" PRIu32 ")", site->function ? site->function : "?", site->file,
                         site->line);
    if (site->function)
        return sb_duplicate(site->function);
    return sb_format("%s+0x%" PRIx64, site->module ? sb_file_name(site->module) : "?",
                     site->offset);
}

/* Ends in a bracket, since readers take a number at a name's end for a second count. */
static char *cause_label(const struct line *line)
{
    const char *kind = sb_cause_kind_name(line->kind);
    return line->name ? sb_format("%s [%s]", line->name, kind) : sb_format("[%s]", kind);
}

static void add_idle_frames(FILE *text, const struct line *line)
{
    const struct sb_host_stretch *stretch = &line->stretch;
    if (stretch->after) {
        char *after = frame_label(stretch->after), *until = frame_label(stretch->site);
        add_frame(text, sb_format("[between %s and %s]", after, until));
        free(after);
        free(until);
    } else if (!line->stack.depth) {
        add_frame(text, frame_label(stretch->site));
    }
    const char *activity = sb_host_activity_name(stretch->activity);
    add_frame(text, sb_format("%s%s%s [idle]", activity ? activity : "", activity ? ": " : "",
                              sb_host_kind_name(stretch->kind)));
}

static char *text_of(const struct line *line)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *stream = sb_open_memory(&text, &bytes);
    /* The frames inside a runtime call are CUDA's own, and have no names worth a box. */
    for (size_t i = line->stack.depth; i--;) {
        const struct sb_frame *frame = &line->stack.frames[i];
        if (!frame->own && line->call && frame->site->function &&
            strcmp(frame->site->function, line->call) == 0)
            break;
        add_frame(stream, frame_label(frame->site));
    }
    if (line->call)
        add_frame(stream, sb_duplicate(line->call));
    if (line->origin && line->origin_kind) {
        char *origin = frame_label(line->origin);
        add_frame(stream, sb_format("%s [%s]", origin, sb_origin_kind_name(line->origin_kind)));
        free(origin);
    }
    if (line->is_idle)
        add_idle_frames(stream, line);
    else
        add_frame(stream, cause_label(line));
    sb_close_memory(stream);
    return text;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(((const struct line *)left)->text, ((const struct line *)right)->text);
}

/* Stacks of different processes, or of different addresses on one line, may read the same. */
static void write_lines(struct folded *folded)
{
    SB_EACH (line, folded->lines)
        line->text = text_of(line);
    SB_SORT(folded->lines, by_text);
    SB_EACH (line, folded->lines) {
        if (line + 1 < folded->lines.items + folded->lines.count && by_text(line, line + 1) == 0)
            line[1].ns += line->ns;
        else
            fprintf(folded->out, "%s %" PRIu64 "\n", line->text, line->ns);
        free(line->text);
    }
}

static void finish(void *data, const struct sb_result *result)
{
    struct folded *folded = data;
    if (result)
        write_lines(folded);
    sb_index_clear(&folded->index);
    free(folded->lines.items);
    free(folded);
}

struct sb_export sb_export_folded(const struct sb_report_options *options, FILE *out)
{
    struct folded *folded = sb_allocate(sizeof *folded);
    *folded = (struct folded){.out = out, .by_launch = options->folding == SB_FOLD_BY_LAUNCH};
    bool is_idle = options->folding == SB_FOLD_BY_IDLE;
    return (struct sb_export){
        .observer = {.data = folded,
                     .take_call = is_idle ? NULL : take_call,
                     .take_idle = is_idle ? take_idle : NULL},
        .needs_stacks = true,
        .needs_samples = is_idle,
        .finish = finish,
    };
}
