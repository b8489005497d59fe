/* The page's sections, and the account of what they left out. */
#include "report/html/content.h"

#include "report/json/shape.h"

#define CAUSES_NAMED 8
#define WAITS_NAMED 16
#define DEVICES_NAMED 16

typedef void section_writer(struct sb_text *text);

static json_t *section(struct sb_html *html, section_writer *write)
{
    write(&html->text);
    return sb_html_take_paragraphs(html);
}

/* As --all would have it. */
static json_t *whole_section(struct sb_html *html, section_writer *write)
{
    html->text.options.all = true;
    json_t *paragraphs = section(html, write);
    html->text.options.all = false;
    return paragraphs;
}

static void write_opening(struct sb_text *text)
{
    sb_write_unfinished(text);
    sb_write_verdict(text);
    sb_write_shared_gpus(text);
}

static void write_ranges(struct sb_text *text)
{
    enum sb_grouping asked = text->options.grouping;
    text->options.grouping = text->result->ranges.count ? SB_GROUP_BY_RANGE : SB_GROUP_AUTOMATIC;
    sb_write_ranges(text);
    text->options.grouping = asked;
}

static json_t *time_json(const struct sb_process *process, const struct sb_thread_totals *thread)
{
    if (!thread)
        return json_null();
    return json_pack("{so so}", "ns", sb_json_count(process->covered_ns), "kinds",
                     sb_html_kinds(thread->by_kind_ns));
}

static json_t *process_json(struct sb_html *html, size_t index)
{
    const struct sb_process *process = &html->text.result->processes.items[index];
    json_t *devices = json_array();
    for (size_t i = 0; i < process->devices.count && i < DEVICES_NAMED; i++) {
        const struct sb_device *device = &process->devices.items[i];
        const char *busy = device->span_ns
                               ? SB_PHRASE(&html->text, "%s%s", process->cupti ? "" : "about ",
                                           sb_percent(device->busy_ns, device->span_ns).text)
                               : NULL;
        json_array_append_new(devices,
                              json_pack("{so so so}", "ordinal", sb_json_count(device->ordinal),
                                        "name", sb_html_string(html, device->name), "busy",
                                        sb_html_string(html, busy)));
    }
    // clang-format off
    return json_pack("{ss sb so so sb sb so so so}",
        "name", sb_process_phrase(&html->text.phrases, html->text.result, index),
        "ranked", process->rank >= 0,
        "host", sb_html_string(html, process->host),
        "command", sb_html_string(html, process->command),
        "complete", process->complete,
        "cupti", process->cupti,
        "devices", devices,
        "account", sb_html_account(html, process),
        "time", time_json(process, sb_busiest_thread(process)));
    // clang-format on
}

static json_t *processes_json(struct sb_html *html)
{
    json_t *processes = json_array();
    size_t shown = sb_html_limit(html->text.result->processes.count, html->limits.processes,
                                 &html->left_out.processes);
    for (size_t i = 0; i < shown; i++)
        json_array_append_new(processes, process_json(html, i));
    return processes;
}

/* The verdict's stall is shown even where longer start-up calls fill the list. */
static json_t *stalls_json(struct sb_html *html)
{
    struct sb_text *text = &html->text;
    const struct sb_entry *main_entry = sb_main_entry(&text->entries);
    json_t *stalls = json_array();
    size_t bytes = 0;
    SB_EACH (entry, text->entries.list) {
        if (bytes >= html->limits.stall_bytes && entry != main_entry) {
            text->left_out.stalls++;
            text->left_out.stall_ns += entry->shown_ns;
            continue;
        }
        json_t *stall = sb_html_stall(html, entry);
        json_object_set_new(stall, "main", json_boolean(entry == main_entry));
        bytes += json_dumpb(stall, NULL, 0, JSON_COMPACT);
        json_array_append_new(stalls, stall);
    }
    return stalls;
}

static json_t *kind_names_json(void)
{
    json_t *names = json_object();
    for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++)
        json_object_set_new(names, sb_cause_kind_name(kind), json_string(sb_kind_plural(kind)));
    return names;
}

static json_t *left_out_json(struct sb_html *html)
{
    const struct sb_left_out *by_text = &html->text.left_out;
    const struct sb_html_left_out *by_page = &html->left_out;
    const struct {
        size_t count;
        const char *one;
        const char *many;
        uint64_t ns;
    } parts[] = {
        {by_text->stalls, "stall", "stalls", by_text->stall_ns},
        {by_text->idle_lines, "idle line", "idle lines", by_text->idle_ns},
        {by_page->idle_stacks, "stack of the flame graph", "stacks of the flame graph", 0},
        {by_page->causes, "cause", "causes", 0},
        {by_page->nodes, "row of a graph's nodes", "rows of graphs' nodes", 0},
        {by_page->frames, "outer stack frame", "outer stack frames", 0},
        {by_page->operations, "operation in a timeline", "operations in timelines", 0},
        {by_page->step_timelines, "timeline of a step", "timelines of steps", 0},
        {by_page->kernel_rows, "row of the GPU's work", "rows of the GPU's work", 0},
        {by_page->processes, "process", "processes", 0},
        {by_page->paragraphs + by_text->table_rows + by_text->notes, "finding, note or row",
         "findings, notes or rows", 0},
        {by_page->text_ends, "end of a very long name", "ends of very long names", 0},
    };
    json_t *phrases = json_array();
    for (size_t i = 0; i < SB_LENGTH(parts); i++) {
        if (!parts[i].count)
            continue;
        const char *extent =
            parts[i].ns ? SB_PHRASE(&html->text, " (%s)", sb_duration(parts[i].ns).text) : "";
        json_array_append_new(
            phrases, json_sprintf("%s %s%s", sb_number(parts[i].count).text,
                                  parts[i].count == 1 ? parts[i].one : parts[i].many, extent));
    }
    return phrases;
}

json_t *sb_html_content(const struct sb_result *result, const struct sb_report_options *options,
                        struct sb_html_limits limits)
{
    struct sb_html html = {.step_timelines = options->step_timelines, .limits = limits};
    html.text = (struct sb_text){
        .result = result,
        .options = {.grouping = options->grouping, .threads = true, .stacks = true},
        .entries = sb_make_entries(result, true),
        .idle = sb_make_idle_entries(result),
        .layout = {.causes = CAUSES_NAMED,
                   .notes = limits.paragraphs,
                   .waiting = WAITS_NAMED,
                   .table_rows = limits.paragraphs,
                   .findings = limits.paragraphs},
    };
    sb_html_divert(&html);
    struct sb_typical typical = sb_typical_thread(&html.text);
    json_t *content = json_object();
    json_object_set_new(content, "kindNames", kind_names_json());
    json_object_set_new(content, "opening", section(&html, write_opening));
    json_object_set_new(content, "starved",
                        json_boolean(result->gpu_starved && !html.text.idle.list.count));
    json_object_set_new(content, "totals", section(&html, sb_write_totals));
    json_object_set_new(content, "time",
                        typical.thread
                            ? time_json(&result->processes.items[typical.process], typical.thread)
                            : json_null());
    json_object_set_new(content, "idleNames", sb_html_idle_names(&html));
    json_object_set_new(
        content, "account",
        sb_html_account(&html, typical.thread ? &result->processes.items[typical.process] : NULL));
    json_object_set_new(content, "idleLeads",
                        json_boolean(result->verdict.kind == SB_VERDICT_HOST));
    json_object_set_new(content, "idleLines", sb_html_idle_lines(&html));
    json_object_set_new(content, "idleStacks", sb_html_idle_stacks(&html));
    json_object_set_new(content, "gaps", sb_html_gaps(&html));
    json_object_set_new(content, "stalls", stalls_json(&html));
    json_object_set_new(content, "steps", sb_html_steps(&html));
    json_object_set_new(content, "stepText", section(&html, sb_write_steps));
    json_object_set_new(content, "kernels", sb_html_kernels(&html));
    json_object_set_new(content, "rankWaits", sb_html_rank_waits(&html));
    json_object_set_new(content, "stragglers", section(&html, sb_write_stragglers));
    json_object_set_new(content, "help", section(&html, sb_write_help));
    json_object_set_new(content, "findings", whole_section(&html, sb_write_help));
    json_object_set_new(content, "processes", processes_json(&html));
    json_object_set_new(content, "processCount", sb_json_count(result->processes.count));
    json_object_set_new(content, "collectives", whole_section(&html, sb_write_collectives));
    json_object_set_new(content, "ranges", section(&html, write_ranges));
    json_object_set_new(content, "threads", section(&html, sb_write_threads));
    json_object_set_new(content, "idle", whole_section(&html, sb_write_idle));
    json_object_set_new(content, "startup", whole_section(&html, sb_write_startup));
    json_object_set_new(content, "notes", section(&html, sb_write_notes));
    json_object_set_new(content, "leftOut", left_out_json(&html));

    json_decref(html.paragraphs);
    sb_text_free(&html.text);
    return content;
}
