#include "result/phrases.h"

#include "result/terms.h"
#include "support/text.h"
#include "symbols/names/short_name.h"
#include "symbols/site_phrase.h"

#include <inttypes.h>
#include <string.h>

#define KERNELS_NAMED 3

const char *sb_function_phrase(struct sb_string_pool *pool, const char *function)
{
    return sb_intern_and_free(pool, sb_short_function_name(function));
}

const char *sb_group_kernels(const char *name)
{
    return name ? sb_after(name, SB_GROUP_PREFIX) : NULL;
}

static const char *list_kernels(struct sb_string_pool *pool, const char *kernels)
{
    const char *names = "";
    size_t count = 0;
    for (const char *next = kernels; next; count++) {
        const char *end = strstr(next, SB_NAME_SEPARATOR);
        if (count < KERNELS_NAMED) {
            size_t length = end ? (size_t)(end - next) : strlen(next);
            const char *name = sb_intern_bytes(pool, next, length);
            names = sb_intern_format(pool, "%s%s%s", names, count ? ", " : "",
                                     sb_intern_and_free(pool, sb_short_kernel_name(name)));
        }
        next = end ? end + strlen(SB_NAME_SEPARATOR) : NULL;
    }
    return count <= KERNELS_NAMED
               ? names
               : sb_intern_format(pool, "%s and %zu more", names, count - KERNELS_NAMED);
}

const char *sb_kernel_phrase(struct sb_string_pool *pool, const char *name)
{
    if (sb_group_kernels(name))
        return sb_intern_format(pool, "group (%s)", list_kernels(pool, sb_group_kernels(name)));
    return name ? sb_intern_and_free(pool, sb_short_kernel_name(name)) : "(unnamed)";
}

const char *sb_at(struct sb_string_pool *pool, const struct sb_site *site)
{
    return sb_intern_and_free(pool, sb_site_phrase(site));
}

const char *sb_call_phrase(const char *call, const char *via)
{
    return via ? via : call ? call : "a CUDA call";
}

static const char *graph_phrase(struct sb_string_pool *pool, const char *kernels)
{
    return kernels && *kernels ? sb_intern_format(pool, "a graph (%s)", list_kernels(pool, kernels))
                               : "a graph";
}

static const char *with_name(struct sb_string_pool *pool, const char *phrase, const char *name)
{
    return name ? sb_intern_format(pool, "%s (%s)", phrase, name) : phrase;
}

const char *sb_cause_phrase(struct sb_string_pool *pool, const struct sb_cause_key *key)
{
    switch (key->kind) {
    case SB_CAUSE_KERNEL:
        return sb_intern_format(pool, "kernel %s", sb_kernel_phrase(pool, key->name));
    case SB_CAUSE_GRAPH:
        return graph_phrase(pool, key->name);
    case SB_CAUSE_COPY:
        return sb_intern_format(pool, "an earlier %s", key->name ? key->name : "copy");
    case SB_CAUSE_CALLBACK:
        return key->name
                   ? sb_intern_format(pool, "host function %s", sb_function_phrase(pool, key->name))
                   : "a host function";
    case SB_CAUSE_EXTERNAL:
        return with_name(pool, "an outside signal", key->name);
    case SB_CAUSE_TRANSFER:
        return "its own transfer";
    case SB_CAUSE_STARTUP:
        if (key->name && key->library)
            return sb_intern_format(pool, "start-up (%s, for %s)", key->name, key->library);
        return with_name(pool, "start-up", key->name);
    case SB_CAUSE_DRIVER:
        return with_name(pool, "its own work in the driver", key->name);
    case SB_CAUSE_THREAD:
        return sb_intern_format(pool, "another thread's %s %s", sb_call_phrase(key->name, NULL),
                                sb_at(pool, key->site));
    default:
        return with_name(pool, "unexplained", key->name);
    }
}

const char *sb_launch_verb(enum sb_cause_kind kind)
{
    return kind == SB_CAUSE_KERNEL || kind == SB_CAUSE_GRAPH ? "launched" : "enqueued";
}

struct sb_place_phrase sb_launch_parts(struct sb_string_pool *pool, const struct sb_cause_key *key)
{
    if (!sb_made_at(key) && sb_group_kernels(key->name))
        return (struct sb_place_phrase){"launched", "at several lines"};
    if (!key->origin || key->origin_kind == SB_ORIGIN_NONE)
        return (struct sb_place_phrase){sb_launch_verb(key->kind), sb_at(pool, key->site)};
    const char *at = sb_at(pool, key->origin);
    if (key->origin_kind != SB_ORIGIN_BACKWARD)
        return (struct sb_place_phrase){sb_origin_kind_name(key->origin_kind), at};
    const char *line = sb_after(at, "at ");
    return line ? (struct sb_place_phrase){"in the backward pass of", line}
                : (struct sb_place_phrase){"in the backward pass of a call", at};
}

const char *sb_launch_phrase(struct sb_string_pool *pool, const struct sb_cause_key *key)
{
    struct sb_place_phrase parts = sb_launch_parts(pool, key);
    return sb_intern_format(pool, "%s %s", parts.lead, parts.place);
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

const char *sb_list_separator(size_t index, size_t count)
{
    return index == 0 ? "" : index + 1 == count ? " and " : ", ";
}

const char *sb_kinds_phrase(struct sb_string_pool *pool,
                            const uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT], size_t limit)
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
        phrase = sb_intern_format(pool, "%s%s%s for %s", phrase, sb_list_separator(i, count),
                                  sb_duration(by_kind_ns[order[i]]).text, sb_kind_plural(order[i]));
    return phrase;
}

const char *sb_route_phrase(struct sb_string_pool *pool, const struct sb_copies *copies)
{
    static const char *const names[SB_MEMORY_KIND_COUNT] = {
        [SB_MEMORY_PAGEABLE] = "pageable host", [SB_MEMORY_PINNED] = "pinned host",
        [SB_MEMORY_DEVICE] = "device",          [SB_MEMORY_ARRAY] = "CUDA array",
        [SB_MEMORY_MANAGED] = "managed",
    };
    const char *from = names[copies->source];
    const char *to = names[copies->destination];
    if (from && to)
        return sb_intern_format(pool, " from %s to %s", from, to);
    if (from || to)
        return sb_intern_format(pool, " %s %s memory", from ? "from" : "into", from ? from : to);
    return "";
}

const char *sb_rate_phrase(struct sb_string_pool *pool, const struct sb_copies *copies)
{
    if (!copies->own_ns || !copies->bytes)
        return "";
    return sb_intern_format(pool, ", %s/s%s", sb_size(sb_bytes_per_second(copies)).text,
                            copies->estimated ? " (estimated)" : "");
}

const char *sb_copies_phrase(struct sb_string_pool *pool, const struct sb_copies *copies)
{
    uint64_t count = copies->count ? copies->count : 1;
    const char *times = count > 1 ? sb_intern_format(pool, "%s x ", sb_number(count).text) : "";
    return sb_intern_format(pool, "%s%s%s%s%s", times, copies->bytes % count ? "about " : "",
                            sb_size((double)copies->bytes / (double)count).text,
                            sb_route_phrase(pool, copies), sb_rate_phrase(pool, copies));
}

const char *sb_process_phrase(struct sb_string_pool *pool, const struct sb_result *result,
                              size_t process)
{
    const struct sb_process *details = &result->processes.items[process];
    return details->rank >= 0 ? sb_intern_format(pool, "rank %" PRId32, details->rank)
                              : sb_intern_format(pool, "process %" PRIu32, details->pid);
}

const char *sb_thread_phrase(struct sb_string_pool *pool, const struct sb_result *result,
                             size_t process, uint32_t tid)
{
    const char *phrase = sb_intern_format(pool, "thread %" PRIu32, tid);
    bool is_main = false;
    SB_EACH (thread, result->processes.items[process].threads) {
        if (thread->tid != tid)
            continue;
        is_main = thread->main;
        phrase = is_main ? "main thread" : with_name(pool, phrase, thread->name);
        break;
    }
    if (result->processes.count > 1)
        return sb_intern_format(pool, "%s's %s", sb_process_phrase(pool, result, process), phrase);
    return is_main ? "the main thread" : phrase;
}
