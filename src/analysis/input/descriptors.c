#include "analysis/input/descriptors.h"

#include "analysis/input/graph_nodes.h"
#include "analysis/input/names.h"
#include "analysis/input/origins.h"

#include <stdlib.h>
#include <string.h>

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

static void name_kernel(struct sb_input *input, struct sb_op_descriptor *descriptor,
                        uint32_t string)
{
    descriptor->key.kind = SB_CAUSE_KERNEL;
    descriptor->key.name = sb_name_kernel(input, string);
    descriptor->communication = descriptor->key.name && is_communication(descriptor->key.name);
}

static void name_graph(struct sb_input *input, struct sb_op_descriptor *descriptor, uint32_t string)
{
    descriptor->key.kind = SB_CAUSE_GRAPH;
    const char *lines = sb_string(input->definitions, string);
    char *unsplit = sb_duplicate(lines ? lines : "");
    char *joined = NULL;
    SB_LIST(const char *) kernels = {0};
    for (char *rest = unsplit, *line; (line = strtok_r(rest, "\n", &rest));) {
        const char *kernel = sb_symbols_demangle(input->result->symbols, line);
        bool is_listed = false;
        SB_EACH (listed, kernels)
            is_listed |= *listed == kernel;
        if (is_listed)
            continue;
        *SB_APPEND(kernels) = kernel;
        char *longer =
            joined ? sb_format("%s" SB_NAME_SEPARATOR "%s", joined, kernel) : sb_duplicate(kernel);
        free(joined);
        joined = longer;
    }
    *SB_APPEND(kernels) = NULL;
    *SB_APPEND(input->result->allocations) = kernels.items;
    descriptor->kernels = kernels.items;
    descriptor->key.name = sb_intern_and_free(&input->result->strings, joined);
    free(unsplit);
}

static void name_by_action(struct sb_input *input, struct sb_op_descriptor *descriptor,
                           const struct sb_call_record *call, enum sb_action action)
{
    if (action == SB_ACTION_KERNEL) {
        name_kernel(input, descriptor, call->detail.launch.name_string);
    } else if (action == SB_ACTION_GRAPH) {
        name_graph(input, descriptor, call->detail.subject.name_string);
        descriptor->graph = (uint32_t)call->detail.subject.handle;
        sb_list_graph_nodes(input, descriptor);
    } else if (action == SB_ACTION_CALLBACK) {
        descriptor->key.kind = SB_CAUSE_CALLBACK;
        descriptor->key.name = sb_symbols_callback(input->result->symbols, input->definitions,
                                                   (uint32_t)call->detail.subject.handle,
                                                   sb_name_origin(input, call->stack).runtime_call);
    } else {
        bool is_external = action == SB_ACTION_EXTERNAL_WAIT || action == SB_ACTION_EVENT_WAIT;
        descriptor->key.kind = is_external ? SB_CAUSE_EXTERNAL : SB_CAUSE_COPY;
        descriptor->key.name = sb_name_call(input, call->api, call->stack);
    }
}

const struct sb_op_descriptor *
sb_describe_op(struct sb_input *input, const struct sb_call_record *call, uint32_t forward_stack)
{
    enum sb_action action = input->definitions->apis.items[call->api].action;
    uint64_t what = sb_what_is_enqueued(input, call);
    struct sb_op_descriptor **descriptor =
        SB_ITEM_FOR(&input->names.descriptor_index,
                    SB_KEY(0, call->api, call->stack, call->range, what, forward_stack),
                    input->names.descriptors);
    if (!*descriptor) {
        struct sb_origin origin = sb_name_origin(input, call->stack);
        *descriptor = sb_allocate(sizeof **descriptor);
        **descriptor = (struct sb_op_descriptor){
            .key = {.site = origin.site, .range = sb_name_range(input, call->range).path},
            .via = origin.via,
            .role = origin.role,
            .stack = call->stack,
            .range = call->range,
        };
        name_by_action(input, *descriptor, call, action);
        if (forward_stack)
            sb_set_forward_origin(input, *descriptor, call->stack, forward_stack);
    }
    return *descriptor;
}

static struct sb_graph_nodes row_of_member(const struct sb_op_descriptor *launch)
{
    const struct sb_cause_key *key = &launch->key;
    return (struct sb_graph_nodes){key->name, sb_made_at(key),
                                   key->origin ? key->origin_kind : SB_ORIGIN_LAUNCHED,
                                   launch->origin_operator, 0};
}

static void list_members(struct sb_result *result, struct sb_op_descriptor *group,
                         const struct sb_op_descriptor *const *launches, size_t count)
{
    SB_LIST(const struct sb_op_descriptor *) members = {0};
    SB_LIST(struct sb_graph_nodes) rows = {0};
    struct sb_index member_index = {0}, index = {0};
    for (size_t i = 0; i < count; i++) {
        *SB_ITEM_FOR(&member_index, SB_KEY(SB_WORD(launches[i])), members) = launches[i];
        struct sb_graph_nodes like = row_of_member(launches[i]);
        struct sb_graph_nodes *row = SB_ITEM_FOR(
            &index, SB_KEY(SB_WORD(like.name), SB_WORD(like.origin), like.origin_kind), rows);
        like.count = row->count + 1;
        *row = like;
    }
    sb_index_clear(&member_index);
    sb_index_clear(&index);
    group->members.items = *SB_APPEND(result->allocations) = (void *)members.items;
    group->members.count = members.count;
    group->nodes = (struct sb_node_rows){*SB_APPEND(result->allocations) = rows.items, rows.count};
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* In the order of the alphabet, so that groups of the same kernels have one name. */
static const char *name_group(struct sb_result *result, const struct sb_node_rows *rows)
{
    SB_LIST(const char *) names = {0};
    SB_EACH (row, *rows)
        *SB_APPEND(names) = row->name ? row->name : "(unnamed)";
    SB_SORT(names, by_text);
    const char *joined = sb_intern_format(&result->strings, SB_GROUP_PREFIX "%s", names.items[0]);
    for (size_t i = 1; i < names.count; i++)
        if (strcmp(names.items[i], names.items[i - 1]) != 0)
            joined = sb_intern_format(&result->strings, "%s" SB_NAME_SEPARATOR "%s", joined,
                                      names.items[i]);
    free((void *)names.items);
    return joined;
}

const struct sb_op_descriptor *sb_describe_group(struct sb_input *input,
                                                 const struct sb_op_descriptor *const *launches,
                                                 size_t count)
{
    const struct sb_op_descriptor *last = launches[count - 1];
    bool has_one_name = true, has_one_place = true, has_one_range = true;
    for (size_t i = 0; i < count; i++) {
        const struct sb_cause_key *key = &launches[i]->key;
        has_one_name &= key->name == last->key.name;
        has_one_place &= key->site == last->key.site && key->origin == last->key.origin;
        has_one_range &= key->range == last->key.range;
    }
    if (has_one_name && has_one_place)
        return last;
    struct sb_op_descriptor *group = *SB_APPEND(input->names.descriptors) =
        sb_allocate(sizeof *group);
    *group = (struct sb_op_descriptor){.key.kind = SB_CAUSE_KERNEL, .last = last};
    list_members(input->result, group, launches, count);
    group->key.name = name_group(input->result, &group->nodes);
    if (has_one_place) {
        group->key.site = last->key.site;
        group->key.origin = last->key.origin;
        group->key.origin_kind = last->key.origin_kind;
    }
    if (has_one_range) {
        group->key.range = last->key.range;
        group->range = last->range;
    }
    return group;
}

const struct sb_op_descriptor *sb_describe_node(struct sb_input *input,
                                                const struct sb_op_descriptor *graph,
                                                const struct sb_activity_record *activity)
{
    enum sb_action action = activity->kind == SB_ACTIVITY_KERNEL ? SB_ACTION_KERNEL
                            : activity->kind == SB_ACTIVITY_COPY ? SB_ACTION_COPY
                                                                 : SB_ACTION_MEMSET;
    uint32_t string = action == SB_ACTION_KERNEL ? activity->detail.launch.name_string : 0;
    struct sb_op_descriptor **descriptor =
        SB_ITEM_FOR(&input->names.descriptor_index, SB_KEY(SB_WORD(graph), action, string),
                    input->names.descriptors);
    if (!*descriptor) {
        *descriptor = sb_allocate(sizeof **descriptor);
        **descriptor = *graph;
        (*descriptor)->kernels = NULL;
        (*descriptor)->nodes = (struct sb_node_rows){0};
        (*descriptor)->key.kind = SB_CAUSE_COPY;
        (*descriptor)->key.name = sb_name_node(input, action, string);
        if (action == SB_ACTION_KERNEL)
            name_kernel(input, *descriptor, string);
    }
    return *descriptor;
}

const struct sb_op_descriptor *sb_describe_paired_node(struct sb_input *input,
                                                       const struct sb_op_descriptor *timed,
                                                       const struct sb_graph_node *node)
{
    struct sb_op_descriptor **descriptor = SB_ITEM_FOR(
        &input->names.descriptor_index, SB_KEY(SB_WORD(timed), node->stack, node->forward_stack),
        input->names.descriptors);
    if (!*descriptor) {
        *descriptor = sb_allocate(sizeof **descriptor);
        **descriptor = *timed;
        sb_set_node_origin(input, *descriptor, node);
    }
    return *descriptor;
}
