#include "report/text/phrases.h"

#include "result/terms.h"
#include "symbols/names/short_name.h"
#include "symbols/site_phrase.h"

#include <inttypes.h>
#include <string.h>

#define MOST_NAMED_IN_SENTENCE 32
#define GRAPH_KERNELS_NAMED 3
#define GRAPH_NAME_SEPARATOR "; "

const char *sb_function_phrase(struct sb_text *text, const char *function)
{
    return sb_intern_and_free(&text->phrases, sb_short_function_name(function));
}

const char *sb_kernel_phrase(struct sb_text *text, const char *name)
{
    return name ? sb_intern_and_free(&text->phrases, sb_short_kernel_name(name)) : "(unnamed)";
}

const char *sb_at(struct sb_text *text, const struct sb_site *site)
{
    return sb_intern_and_free(&text->phrases, sb_site_phrase(site));
}

const char *sb_call_phrase(const char *call, const char *via)
{
    return via ? via : call ? call : "a CUDA call";
}

static const char *graph_phrase(struct sb_text *text, const char *kernels)
{
    if (!kernels || !*kernels)
        return "a graph";
    const char *names = "";
    size_t count = 0;
    for (const char *next = kernels; next; count++) {
        const char *end = strstr(next, GRAPH_NAME_SEPARATOR);
        if (count < GRAPH_KERNELS_NAMED) {
            size_t length = end ? (size_t)(end - next) : strlen(next);
            const char *name = sb_intern_bytes(&text->phrases, next, length);
            names =
                SB_PHRASE(text, "%s%s%s", names, count ? ", " : "", sb_kernel_phrase(text, name));
        }
        next = end ? end + strlen(GRAPH_NAME_SEPARATOR) : NULL;
    }
    if (count <= GRAPH_KERNELS_NAMED)
        return SB_PHRASE(text, "a graph (%s)", names);
    return SB_PHRASE(text, "a graph (%s and %zu more)", names, count - GRAPH_KERNELS_NAMED);
}

static const char *with_name(struct sb_text *text, const char *phrase, const char *name)
{
    return name ? SB_PHRASE(text, "%s (%s)", phrase, name) : phrase;
}

const char *sb_cause_phrase(struct sb_text *text, const struct sb_cause_key *key)
{
    switch (key->kind) {
    case SB_CAUSE_KERNEL:
        return SB_PHRASE(text, "kernel %s", sb_kernel_phrase(text, key->name));
    case SB_CAUSE_GRAPH:
        return graph_phrase(text, key->name);
    case SB_CAUSE_COPY:
        return SB_PHRASE(text, "an earlier %s", key->name ? key->name : "copy");
    case SB_CAUSE_CALLBACK:
        return key->name ? SB_PHRASE(text, "host function %s", sb_function_phrase(text, key->name))
                         : "a host function";
    case SB_CAUSE_EXTERNAL:
        return with_name(text, "an outside signal", key->name);
    case SB_CAUSE_TRANSFER:
        return "its own transfer";
    case SB_CAUSE_STARTUP:
        if (key->name && key->library)
            return SB_PHRASE(text, "start-up (%s, for %s)", key->name, key->library);
        return with_name(text, "start-up", key->name);
    case SB_CAUSE_DRIVER:
        return with_name(text, "its own work in the driver", key->name);
    case SB_CAUSE_THREAD:
        return SB_PHRASE(text, "another thread's %s %s", sb_call_phrase(key->name, NULL),
                         sb_at(text, key->site));
    default:
        return with_name(text, "unexplained", key->name);
    }
}

const char *sb_launch_verb(enum sb_cause_kind kind)
{
    return kind == SB_CAUSE_KERNEL || kind == SB_CAUSE_GRAPH ? "launched" : "enqueued";
}

const char *sb_launch_phrase(struct sb_text *text, const struct sb_cause_key *key)
{
    return SB_PHRASE(text, "%s %s", sb_launch_verb(key->kind), sb_at(text, key->site));
}

const char *sb_kind_plural(enum sb_cause_kind kind)
{
    static const char *const plurals[SB_CAUSE_KIND_COUNT] = {
        [SB_CAUSE_KERNEL] = "kernels",           [SB_CAUSE_GRAPH] = "graphs",
        [SB_CAUSE_COPY] = "earlier copies",      [SB_CAUSE_CALLBACK] = "host functions",
        [SB_CAUSE_EXTERNAL] = "outside signals", [SB_CAUSE_TRANSFER] = "transfers",
        [SB_CAUSE_STARTUP] = "start-up",         [SB_CAUSE_DRIVER] = "driver work",
        [SB_CAUSE_THREAD] = "other threads",     [SB_CAUSE_UNEXPLAINED] = "reasons unknown",
    };
    return plurals[kind];
}

size_t sb_how_many_to_name(const struct sb_text *text, size_t count, size_t usual_limit)
{
    size_t limit = text->options.all ? MOST_NAMED_IN_SENTENCE : usual_limit;
    return count < limit ? count : limit;
}

const char *sb_list_separator(size_t index, size_t count)
{
    return index == 0 ? "" : index + 1 == count ? " and " : ", ";
}

const char *sb_kinds_phrase(struct sb_text *text, const uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT],
                            size_t limit)
{
    enum sb_cause_kind order[SB_CAUSE_KIND_COUNT];
    size_t count = 0;
    for (enum sb_cause_kind kind = 0; kind < SB_CAUSE_KIND_COUNT; kind++) {
        if (by_kind_ns[kind] == 0)
            continue;
        size_t place = count++;
        for (; place > 0 && by_kind_ns[order[place - 1]] < by_kind_ns[kind]; place--)
            order[place] = order[place - 1];
        order[place] = kind;
    }
    count = count < limit ? count : limit;
    const char *phrase = count ? "" : "for nothing";
    for (size_t i = 0; i < count; i++)
        phrase = SB_PHRASE(text, "%s%s%s for %s", phrase, sb_list_separator(i, count),
                           sb_duration(by_kind_ns[order[i]]).text, sb_kind_plural(order[i]));
    return phrase;
}

const char *sb_route_phrase(struct sb_text *text, const struct sb_copies *copies)
{
    static const char *const names[SB_MEMORY_KIND_COUNT] = {
        [SB_MEMORY_PAGEABLE] = "pageable host", [SB_MEMORY_PINNED] = "pinned host",
        [SB_MEMORY_DEVICE] = "device",          [SB_MEMORY_ARRAY] = "CUDA array",
        [SB_MEMORY_MANAGED] = "managed",
    };
    const char *from = names[copies->source];
    const char *to = names[copies->destination];
    if (from && to)
        return SB_PHRASE(text, " from %s to %s", from, to);
    if (from || to)
        return SB_PHRASE(text, " %s %s memory", from ? "from" : "into", from ? from : to);
    return "";
}

const char *sb_rate_phrase(struct sb_text *text, const struct sb_copies *copies)
{
    if (!copies->own_ns || !copies->bytes)
        return "";
    return SB_PHRASE(text, ", %s/s%s", sb_size(sb_bytes_per_second(copies)).text,
                     copies->estimated ? " (estimated)" : "");
}

const char *sb_copies_phrase(struct sb_text *text, const struct sb_copies *copies)
{
    uint64_t count = copies->count ? copies->count : 1;
    const char *times = count > 1 ? SB_PHRASE(text, "%s x ", sb_number(count).text) : "";
    return SB_PHRASE(text, "%s%s%s%s%s", times, copies->bytes % count ? "about " : "",
                     sb_size((double)copies->bytes / (double)count).text,
                     sb_route_phrase(text, copies), sb_rate_phrase(text, copies));
}

const char *sb_process_phrase(struct sb_text *text, size_t process)
{
    const struct sb_process *details = &text->result->processes.items[process];
    return details->rank >= 0 ? SB_PHRASE(text, "rank %" PRId32, details->rank)
                              : SB_PHRASE(text, "process %" PRIu32, details->pid);
}

const char *sb_thread_phrase(struct sb_text *text, size_t process, uint32_t tid)
{
    const char *phrase = SB_PHRASE(text, "thread %" PRIu32, tid);
    bool is_main = false;
    SB_EACH (thread, text->result->processes.items[process].threads) {
        if (thread->tid != tid)
            continue;
        is_main = thread->main;
        phrase = is_main ? "main thread" : with_name(text, phrase, thread->name);
        break;
    }
    if (text->result->processes.count > 1)
        return SB_PHRASE(text, "%s's %s", sb_process_phrase(text, process), phrase);
    return is_main ? "the main thread" : phrase;
}
