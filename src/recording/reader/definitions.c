#include "recording/reader/definitions.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define OUT_OF_ORDER "a definition is out of order"
#define UNDEFINED "a definition uses an id that was not defined"

/* Whether id is the one that the list's next item must have. */
#define IS_NEXT(list, id) ((id) == (list).count && (id) < SB_MAX_DEFINITIONS)

void sb_widen_record(void *out, size_t out_bytes, const uint8_t *record, size_t bytes)
{
    memset(out, 0, out_bytes);
    memcpy(out, record, bytes < out_bytes ? bytes : out_bytes);
}

void sb_definitions_init(struct sb_definitions *definitions)
{
    *definitions = (struct sb_definitions){0};
    (void)SB_APPEND(definitions->strings);
    (void)SB_APPEND(definitions->modules);
    (void)SB_APPEND(definitions->stacks);
    (void)SB_APPEND(definitions->graphs);
    (void)SB_APPEND(definitions->threads);
    (void)SB_APPEND(definitions->apis);
    (void)SB_APPEND(definitions->contexts);
    (void)SB_APPEND(definitions->streams);
    (void)SB_APPEND(definitions->ranges);
    (void)SB_APPEND(definitions->communicators);
}

void sb_definitions_free(struct sb_definitions *definitions)
{
    SB_EACH (string, definitions->strings)
        free(*string);
    SB_EACH (stack, definitions->stacks) {
        free(stack->native);
        free(stack->python);
    }
    SB_EACH (graph, definitions->graphs)
        free(graph->nodes.items);
    free(definitions->graphs.items);
    free(definitions->strings.items);
    free(definitions->modules.items);
    free(definitions->sources.items);
    free(definitions->stacks.items);
    free(definitions->threads.items);
    free(definitions->apis.items);
    free(definitions->contexts.items);
    free(definitions->streams.items);
    free(definitions->ranges.items);
    free(definitions->communicators.items);
}

static bool has_string(const struct sb_definitions *definitions, uint32_t id)
{
    return id < definitions->strings.count;
}

static void *copy_of(const uint8_t *source, size_t bytes, size_t spare_bytes)
{
    return memcpy(sb_allocate(bytes + spare_bytes), source, bytes);
}

static const char *add_string(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    struct sb_string_record string;
    sb_widen_record(&string, sizeof string, record, bytes);
    if (!IS_NEXT(all->strings, string.id))
        return OUT_OF_ORDER;
    if (string.bytes > SB_MAX_STRING_BYTES || sizeof string + string.bytes > bytes)
        return "a string has a bad length";
    *SB_APPEND(all->strings) = copy_of(record + sizeof string, string.bytes, 1);
    return NULL;
}

static const char *add_module(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    struct sb_module_record module;
    sb_widen_record(&module, sizeof module, record, bytes);
    if (!IS_NEXT(all->modules, module.id))
        return OUT_OF_ORDER;
    if (module.build_id_bytes > SB_MAX_BUILD_ID_BYTES)
        return "a build id has a bad length";
    if (!module.path_string || !has_string(all, module.path_string))
        return UNDEFINED;
    *SB_APPEND(all->modules) = module;
    return NULL;
}

/* The first record of a file is the nearest to its import. */
static const char *add_source(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    struct sb_source_record source;
    sb_widen_record(&source, sizeof source, record, bytes);
    if (!has_string(all, source.file_string))
        return UNDEFINED;
    struct sb_source_record *known = SB_ITEM_AT(all->sources, source.file_string);
    if (!known->header.type)
        *known = source;
    return NULL;
}

static bool has_frames(const struct sb_definitions *all, const struct sb_stack *stack)
{
    for (uint32_t i = 0; i < stack->native_count; i++)
        if (stack->native[i].module >= all->modules.count)
            return false;
    for (uint32_t i = 0; i < stack->python_count; i++)
        if (!has_string(all, stack->python[i].file_string) ||
            !has_string(all, stack->python[i].function_string))
            return false;
    return true;
}

static const char *add_stack(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    struct sb_stack_record checkpoint;
    sb_widen_record(&checkpoint, sizeof checkpoint, record, bytes);
    if (!IS_NEXT(all->stacks, checkpoint.id))
        return OUT_OF_ORDER;
    size_t native_bytes = checkpoint.native_count * sizeof(struct sb_native_frame);
    size_t python_bytes = checkpoint.python_count * sizeof(struct sb_python_frame);
    if (checkpoint.native_count > SB_MAX_NATIVE_FRAMES ||
        checkpoint.python_count > SB_MAX_PYTHON_FRAMES ||
        sizeof checkpoint + native_bytes + python_bytes > bytes)
        return "a stack has a bad length";
    size_t frames_end = sizeof checkpoint + native_bytes + python_bytes;
    struct sb_stack_tail tail;
    sb_widen_record(&tail, sizeof tail, record + frames_end, bytes - frames_end);
    if (tail.outer >= checkpoint.id)
        return UNDEFINED;
    struct sb_stack stack = {
        .native = copy_of(record + sizeof checkpoint, native_bytes, 0),
        .python = copy_of(record + sizeof checkpoint + native_bytes, python_bytes, 0),
        .native_count = checkpoint.native_count,
        .python_count = checkpoint.python_count,
        .outer = tail.outer,
    };
    if (!has_frames(all, &stack)) {
        free(stack.native);
        free(stack.python);
        return UNDEFINED;
    }
    *SB_APPEND(all->stacks) = stack;
    return NULL;
}

static const char *add_graph(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    struct sb_graph_record part;
    sb_widen_record(&part, sizeof part, record, bytes);
    if (!IS_NEXT(all->graphs, part.id))
        return OUT_OF_ORDER;
    if (sizeof part + part.node_count * sizeof(struct sb_graph_node) > bytes)
        return "a graph has a bad length";
    if (part.earlier_part >= part.id ||
        (part.earlier_part && !all->graphs.items[part.earlier_part].is_part))
        return UNDEFINED;
    struct sb_graph *graph = SB_APPEND(all->graphs);
    *graph = all->graphs.items[part.earlier_part];
    graph->is_part = part.is_part;
    if (part.earlier_part)
        all->graphs.items[part.earlier_part] = (struct sb_graph){0};
    for (size_t i = 0; i < part.node_count; i++) {
        struct sb_graph_node node;
        memcpy(&node, record + sizeof part + i * sizeof node, sizeof node);
        if (!has_string(all, node.name_string) || node.stack >= all->stacks.count ||
            node.forward_stack >= all->stacks.count)
            return UNDEFINED;
        *SB_APPEND(graph->nodes) = node;
    }
    return NULL;
}

static const char *add_thread(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    struct sb_thread_record thread;
    sb_widen_record(&thread, sizeof thread, record, bytes);
    if (!IS_NEXT(all->threads, thread.id))
        return OUT_OF_ORDER;
    if (!has_string(all, thread.name_string))
        return UNDEFINED;
    *SB_APPEND(all->threads) = thread;
    return NULL;
}

static const char *add_api(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    struct sb_api_record api;
    sb_widen_record(&api, sizeof api, record, bytes);
    if (!IS_NEXT(all->apis, api.id))
        return OUT_OF_ORDER;
    if (api.action >= SB_ACTION_COUNT || api.scope >= SB_SCOPE_COUNT)
        return "a call is of an unknown kind";
    if (!api.name_string || !has_string(all, api.name_string))
        return UNDEFINED;
    *SB_APPEND(all->apis) = api;
    return NULL;
}

static const char *add_context(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    struct sb_context_record context;
    sb_widen_record(&context, sizeof context, record, bytes);
    if (!IS_NEXT(all->contexts, context.id))
        return OUT_OF_ORDER;
    if (context.parent >= context.id || !has_string(all, context.device_name_string))
        return UNDEFINED;
    *SB_APPEND(all->contexts) = context;
    return NULL;
}

static const char *add_stream(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    struct sb_stream_record stream;
    sb_widen_record(&stream, sizeof stream, record, bytes);
    if (!IS_NEXT(all->streams, stream.id))
        return OUT_OF_ORDER;
    if (stream.kind >= SB_STREAM_KIND_COUNT)
        return "a stream is of an unknown kind";
    if (!stream.context || stream.context >= all->contexts.count)
        return UNDEFINED;
    *SB_APPEND(all->streams) = stream;
    return NULL;
}

static const char *add_range(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    struct sb_range_record range;
    sb_widen_record(&range, sizeof range, record, bytes);
    if (!IS_NEXT(all->ranges, range.id))
        return OUT_OF_ORDER;
    if (range.parent >= range.id || !has_string(all, range.name_string))
        return UNDEFINED;
    *SB_APPEND(all->ranges) = range;
    return NULL;
}

static const char *add_communicator(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    struct sb_communicator_record member;
    sb_widen_record(&member, sizeof member, record, bytes);
    if (!IS_NEXT(all->communicators, member.id))
        return OUT_OF_ORDER;
    bool is_unknown = !member.identity && !member.size && !member.rank;
    if (!is_unknown && (member.rank >= member.size || member.size > SB_MAX_COMMUNICATOR_SIZE))
        return "a communicator has a bad size or rank";
    *SB_APPEND(all->communicators) = member;
    return NULL;
}

static const char *add_process(struct sb_definitions *all, const uint8_t *record, size_t bytes)
{
    if (all->process.header.type)
        return "it has two process records";
    struct sb_process_record process;
    sb_widen_record(&process, sizeof process, record, bytes);
    if (process.start_ns >= SB_MAX_TIME_NS)
        return "a time is out of range";
    if (!has_string(all, process.host_string) || !has_string(all, process.command_string) ||
        !has_string(all, process.program_string) || !has_string(all, process.launcher_string))
        return UNDEFINED;
    all->process = process;
    return NULL;
}

const char *sb_definitions_add(struct sb_definitions *definitions, enum sb_record_type type,
                               const uint8_t *record, size_t bytes)
{
    static const char *(*const add[])(struct sb_definitions *, const uint8_t *, size_t) = {
        [SB_RECORD_STRING] = add_string,   [SB_RECORD_MODULE] = add_module,
        [SB_RECORD_STACK] = add_stack,     [SB_RECORD_THREAD] = add_thread,
        [SB_RECORD_API] = add_api,         [SB_RECORD_CONTEXT] = add_context,
        [SB_RECORD_STREAM] = add_stream,   [SB_RECORD_RANGE] = add_range,
        [SB_RECORD_PROCESS] = add_process, [SB_RECORD_SOURCE] = add_source,
        [SB_RECORD_GRAPH] = add_graph,     [SB_RECORD_COMMUNICATOR] = add_communicator,
    };
    if (type >= SB_LENGTH(add) || !add[type])
        return "a record is of an unknown type";
    return add[type](definitions, record, bytes);
}
