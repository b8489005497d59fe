#include "analysis/input/names.h"

#include "result/range_pattern.h"

#include <stdlib.h>
#include <string.h>

/* Each use of a path by another kind of call takes a descriptor, causes and totals, and ranges that
 * overlap can combine without end. Long steps are rolled up early, and only past the limits do
 * calls get the path SB_ANY_NAME. Some room is kept for the paths that take over from the first
 * steps'. */
#define MANY_PATH_USES 16384
#define MAX_PATH_USES 49152
#define MAX_USES_OF_ROLLED_UP_PATHS 81920
#define PATH_BYTES_PER_USE 256

void sb_names_free(struct sb_names *names)
{
    SB_EACH (descriptor, names->descriptors)
        free(*descriptor);
    free(names->descriptors.items);
    free(names->stacks.items);
    free((void *)names->paths.items);
    sb_index_clear(&names->path_index);
    sb_range_labels_free(&names->labels);
    free(names->apis.items);
    sb_index_clear(&names->descriptor_index);
}

const char *sb_name_string(struct sb_names *names, uint32_t string)
{
    return sb_intern(&names->result->strings, sb_string(names->definitions, string));
}

static struct sb_named_stack *named_stack(struct sb_names *names, uint32_t stack)
{
    return SB_ITEM_AT(names->stacks, stack);
}

struct sb_origin sb_name_origin(struct sb_names *names, uint32_t stack)
{
    struct sb_named_stack *named = named_stack(names, stack);
    if (!named->has_origin) {
        named->origin = sb_symbols_origin(names->result->symbols, names->definitions, stack);
        named->runtime_traits = sb_call_traits(named->origin.runtime_call);
        named->has_origin = true;
    }
    return named->origin;
}

void sb_name_stack(struct sb_names *names, uint32_t stack, const struct sb_frame **frames,
                   size_t *depth)
{
    if (!names->options->stacks)
        return;
    struct sb_named_stack *named = named_stack(names, stack);
    if (!named->frames) {
        named->depth =
            sb_symbols_frames(names->result->symbols, names->definitions, stack, &named->frames);
        *SB_APPEND(names->result->allocations) = named->frames;
    }
    *frames = named->frames;
    *depth = named->depth;
}

static uint64_t what_is_enqueued(const struct sb_names *names, const struct sb_call_record *call)
{
    enum sb_action action = names->definitions->apis.items[call->api].action;
    return action == SB_ACTION_KERNEL     ? call->detail.launch.name_string
           : action == SB_ACTION_GRAPH    ? call->detail.subject.name_string
           : action == SB_ACTION_CALLBACK ? call->detail.subject.handle
                                          : 0;
}

static uint64_t hash_of(const struct sb_label_list *list)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < list->count; i++) {
        hash = (hash ^ SB_WORD(list->items[i])) * 0x9e3779b97f4a7c15ULL;
        hash ^= hash >> 32;
    }
    return hash;
}

static size_t number_of_path(struct sb_names *names, const struct sb_label_list *list)
{
    const struct sb_range_path **path =
        SB_ITEM_FOR(&names->path_index, SB_KEY(hash_of(list)), names->paths);
    if (!*path) {
        *path = sb_range_path_of(names->job_paths, list, &names->result->strings);
        names->path_uses += 1 + strlen((*path)->text) / PATH_BYTES_PER_USE;
    }
    return (size_t)(path - names->paths.items);
}

static bool has_room_for(const struct sb_names *names, const struct sb_label_list *list)
{
    bool is_rolled_up = false;
    for (size_t i = 0; i < list->count; i++)
        is_rolled_up |= strchr(list->items[i], '*') != NULL;
    return names->path_uses < (is_rolled_up ? MAX_USES_OF_ROLLED_UP_PATHS : MAX_PATH_USES);
}

uint32_t sb_name_range_of_call(struct sb_names *names, const struct sb_label_list *list,
                               bool is_selected, const struct sb_call_record *call)
{
    if (!list->count)
        return 0;
    size_t number = 0;
    struct sb_key use = {{hash_of(list), call->api, call->stack, what_is_enqueued(names, call)}};
    bool is_known = sb_index_find(&names->path_index, &use, &number);
    if (!is_known && has_room_for(names, list)) {
        number = sb_index_of(&names->path_index, &use, number_of_path(names, list));
        names->labels.is_crowded = ++names->path_uses > MANY_PATH_USES;
    } else if (!is_known) {
        const char *any = sb_intern(&names->result->strings, SB_ANY_NAME);
        number = number_of_path(names, &(struct sb_label_list){1, {any}});
    }
    return (uint32_t)(number + 1) << 1 | is_selected;
}

struct sb_named_range sb_name_range(const struct sb_names *names, uint32_t range)
{
    return (struct sb_named_range){
        .path = range ? names->paths.items[(range >> 1) - 1]->text : NULL,
        .selected = !names->options->range || range & 1,
    };
}

void sb_names_catch_up(struct sb_names *names)
{
    if (names->path_generation == names->labels.generation)
        return;
    names->path_generation = names->labels.generation;
    SB_EACH (path, names->paths)
        *path = sb_range_path_now(names->job_paths, *path, &names->labels);
    SB_EACH (descriptor, names->descriptors)
        (*descriptor)->key.range = sb_name_range(names, (*descriptor)->range).path;
}

static const struct sb_named_api *named_api(struct sb_names *names, uint16_t api)
{
    while (names->apis.count <= api) {
        uint32_t string = names->definitions->apis.items[names->apis.count].name_string;
        const char *name = sb_name_string(names, string);
        *SB_APPEND(names->apis) = (struct sb_named_api){name, sb_call_traits(name)};
    }
    return &names->apis.items[api];
}

const char *sb_name_call(struct sb_names *names, uint16_t api, uint32_t stack)
{
    const char *runtime_call = sb_name_origin(names, stack).runtime_call;
    return runtime_call ? runtime_call : named_api(names, api)->name;
}

uint32_t sb_api_traits(struct sb_names *names, uint16_t api)
{
    return named_api(names, api)->traits;
}

uint32_t sb_runtime_traits(struct sb_names *names, uint32_t stack)
{
    sb_name_origin(names, stack);
    return named_stack(names, stack)->runtime_traits;
}

const char *sb_name_site(struct sb_names *names, const struct sb_site *site)
{
    if (!site->file)
        return site->function ? site->function : "an unknown line";
    const char *slash = strrchr(site->file, '/');
    return sb_intern_format(&names->result->strings, "%s:%u", slash ? slash + 1 : site->file,
                            site->line);
}

static bool is_communication(const char *kernel)
{
    /* NCCL's, PyTorch's symmetric memory, NVSHMEM's, and those of vLLM, SGLang, TensorRT-LLM,
     * FlashInfer, DeepEP, MSCCL++ and Transformer Engine. */
    static const char *const marks[] = {
        "ncclKernel",        "ncclDevKernel",       "ncclSym",          "symmetric_memory",
        "nvshmem",           "multimem_",           "one_shot_all",     "two_shot_",
        "oneShotAll",        "twoShotAll",          "allreduce_fusion", "allreduce_oneshot",
        "allreduce_twoshot", "cross_device_reduce", "deep_ep::",        "mscclpp",
        "userbuffers_",      "allToAllV",
    };
    for (size_t i = 0; i < SB_LENGTH(marks); i++)
        if (strcasestr(kernel, marks[i]))
            return true;
    return strncmp(kernel, "nccl", strlen("nccl")) == 0;
}

static void name_kernel(struct sb_names *names, struct sb_op_descriptor *descriptor,
                        uint32_t string)
{
    const char *mangled = sb_string(names->definitions, string);
    descriptor->key.kind = SB_CAUSE_KERNEL;
    descriptor->key.name = mangled ? sb_symbols_demangle(names->result->symbols, mangled) : NULL;
    descriptor->communication = mangled && is_communication(descriptor->key.name);
}

static void name_graph(struct sb_names *names, struct sb_op_descriptor *descriptor, uint32_t string)
{
    descriptor->key.kind = SB_CAUSE_GRAPH;
    const char *lines = sb_string(names->definitions, string);
    char *unsplit = sb_duplicate(lines ? lines : "");
    char *joined = NULL;
    SB_LIST(const char *) kernels = {0};
    for (char *rest = unsplit, *line; (line = strtok_r(rest, "\n", &rest));) {
        const char *kernel = sb_symbols_demangle(names->result->symbols, line);
        bool is_listed = false;
        SB_EACH (listed, kernels)
            is_listed |= *listed == kernel;
        if (is_listed)
            continue;
        *SB_APPEND(kernels) = kernel;
        char *longer = joined ? sb_format("%s; %s", joined, kernel) : sb_duplicate(kernel);
        free(joined);
        joined = longer;
    }
    *SB_APPEND(kernels) = NULL;
    *SB_APPEND(names->result->allocations) = kernels.items;
    descriptor->kernels = kernels.items;
    descriptor->key.name = sb_intern_and_free(&names->result->strings, joined);
    free(unsplit);
}

static void name_by_action(struct sb_names *names, struct sb_op_descriptor *descriptor,
                           const struct sb_call_record *call, enum sb_action action)
{
    if (action == SB_ACTION_KERNEL) {
        name_kernel(names, descriptor, call->detail.launch.name_string);
    } else if (action == SB_ACTION_GRAPH) {
        name_graph(names, descriptor, call->detail.subject.name_string);
    } else if (action == SB_ACTION_CALLBACK) {
        descriptor->key.kind = SB_CAUSE_CALLBACK;
        descriptor->key.name = sb_symbols_callback(names->result->symbols, names->definitions,
                                                   (uint32_t)call->detail.subject.handle,
                                                   sb_name_origin(names, call->stack).runtime_call);
    } else {
        bool is_external = action == SB_ACTION_EXTERNAL_WAIT || action == SB_ACTION_EVENT_WAIT;
        descriptor->key.kind = is_external ? SB_CAUSE_EXTERNAL : SB_CAUSE_COPY;
        descriptor->key.name = sb_name_call(names, call->api, call->stack);
    }
}

const struct sb_op_descriptor *sb_describe_op(struct sb_names *names,
                                              const struct sb_call_record *call)
{
    enum sb_action action = names->definitions->apis.items[call->api].action;
    uint64_t what = what_is_enqueued(names, call);
    struct sb_op_descriptor **descriptor =
        SB_ITEM_FOR(&names->descriptor_index, SB_KEY(0, call->api, call->stack, call->range, what),
                    names->descriptors);
    if (!*descriptor) {
        struct sb_origin origin = sb_name_origin(names, call->stack);
        *descriptor = sb_allocate(sizeof **descriptor);
        **descriptor = (struct sb_op_descriptor){
            .key = {.site = origin.site, .range = sb_name_range(names, call->range).path},
            .via = origin.via,
            .role = origin.role,
            .stack = call->stack,
            .range = call->range,
        };
        name_by_action(names, *descriptor, call, action);
    }
    return *descriptor;
}

const struct sb_op_descriptor *sb_describe_node(struct sb_names *names,
                                                const struct sb_op_descriptor *graph,
                                                const struct sb_activity_record *activity)
{
    uint32_t string =
        activity->kind == SB_ACTIVITY_KERNEL ? activity->detail.launch.name_string : 0;
    struct sb_op_descriptor **descriptor =
        SB_ITEM_FOR(&names->descriptor_index, SB_KEY(SB_WORD(graph), activity->kind, string),
                    names->descriptors);
    if (!*descriptor) {
        *descriptor = sb_allocate(sizeof **descriptor);
        **descriptor = *graph;
        (*descriptor)->kernels = NULL;
        (*descriptor)->key.kind = SB_CAUSE_COPY;
        (*descriptor)->key.name =
            sb_intern(&names->result->strings,
                      activity->kind == SB_ACTIVITY_COPY ? "copy node" : "memset node");
        if (activity->kind == SB_ACTIVITY_KERNEL)
            name_kernel(names, *descriptor, string);
    }
    return *descriptor;
}
