#include "analysis/input/names.h"

#include "result/range_pattern.h"
#include "symbols/names/short_name.h"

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

void sb_names_free(struct sb_input *input)
{
    SB_EACH (descriptor, input->names.descriptors)
        free(*descriptor);
    free(input->names.descriptors.items);
    free(input->names.stacks.items);
    free((void *)input->names.paths.items);
    sb_index_clear(&input->names.path_index);
    sb_range_labels_free(&input->names.labels);
    free(input->names.apis.items);
    free(input->names.graphs.items);
    SB_EACH (same, input->names.namesakes)
        free(same->all.items);
    free(input->names.namesakes.items);
    sb_index_clear(&input->names.namesake_index);
    sb_index_clear(&input->names.descriptor_index);
}

const char *sb_name_string(struct sb_input *input, uint32_t string)
{
    return sb_intern(&input->result->strings, sb_string(input->definitions, string));
}

const char *sb_name_kernel(struct sb_input *input, uint32_t string)
{
    const char *mangled = sb_string(input->definitions, string);
    return mangled ? sb_symbols_demangle(input->result->symbols, mangled) : NULL;
}

static struct sb_named_stack *named_stack(struct sb_input *input, uint32_t stack)
{
    return SB_ITEM_AT(input->names.stacks, stack);
}

struct sb_origin sb_name_origin(struct sb_input *input, uint32_t stack)
{
    struct sb_named_stack *named = named_stack(input, stack);
    if (!named->has_origin) {
        named->origin = sb_symbols_origin(input->result->symbols, input->definitions, stack);
        named->runtime_traits = sb_call_traits(named->origin.runtime_call);
        named->has_origin = true;
    }
    return named->origin;
}

struct sb_inner_line sb_name_inner(struct sb_input *input, uint32_t stack, uint64_t ns)
{
    struct sb_origin origin = sb_name_origin(input, stack);
    return (struct sb_inner_line){origin.inner, origin.inner_via, ns};
}

struct sb_inner_line sb_name_inner_of_op(struct sb_input *input,
                                         const struct sb_op_descriptor *descriptor, uint64_t ns)
{
    return sb_name_inner(input,
                         descriptor->key.origin ? descriptor->origin_stack : descriptor->stack, ns);
}

void sb_name_stack(struct sb_input *input, uint32_t stack, const struct sb_frame **frames,
                   size_t *depth)
{
    if (!input->options->stacks)
        return;
    struct sb_named_stack *named = named_stack(input, stack);
    if (!named->frames) {
        named->depth =
            sb_symbols_frames(input->result->symbols, input->definitions, stack, &named->frames);
        *SB_APPEND(input->result->allocations) = named->frames;
    }
    *frames = named->frames;
    *depth = named->depth;
}

uint64_t sb_what_is_enqueued(const struct sb_input *input, const struct sb_call_record *call)
{
    enum sb_action action = input->definitions->apis.items[call->api].action;
    return action == SB_ACTION_KERNEL ? call->detail.launch.name_string
           : action == SB_ACTION_GRAPH
               ? call->detail.subject.handle << 32 | call->detail.subject.name_string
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

static size_t number_of_path(struct sb_input *input, const struct sb_label_list *list)
{
    const struct sb_range_path **path =
        SB_ITEM_FOR(&input->names.path_index, SB_KEY(hash_of(list)), input->names.paths);
    if (!*path) {
        *path = sb_range_path_of(input->names.job_paths, list, &input->result->strings);
        input->names.path_uses += 1 + strlen((*path)->text) / PATH_BYTES_PER_USE;
    }
    return (size_t)(path - input->names.paths.items);
}

static bool has_room_for(const struct sb_input *input, const struct sb_label_list *list)
{
    bool is_rolled_up = false;
    for (size_t i = 0; i < list->count; i++)
        is_rolled_up |= strchr(list->items[i], '*') != NULL;
    return input->names.path_uses < (is_rolled_up ? MAX_USES_OF_ROLLED_UP_PATHS : MAX_PATH_USES);
}

uint32_t sb_name_range_of_call(struct sb_input *input, const struct sb_label_list *list,
                               bool is_selected, const struct sb_call_record *call)
{
    if (!list->count)
        return 0;
    size_t number = 0;
    struct sb_key use = {{hash_of(list), call->api, call->stack, sb_what_is_enqueued(input, call)}};
    bool is_known = sb_index_find(&input->names.path_index, &use, &number);
    if (!is_known && has_room_for(input, list)) {
        number = sb_index_of(&input->names.path_index, &use, number_of_path(input, list));
        input->names.labels.is_crowded = ++input->names.path_uses > MANY_PATH_USES;
    } else if (!is_known) {
        const char *any = sb_intern(&input->result->strings, SB_ANY_NAME);
        number = number_of_path(input, &(struct sb_label_list){1, {any}});
    }
    return (uint32_t)(number + 1) << 1 | is_selected;
}

struct sb_named_range sb_name_range(const struct sb_input *input, uint32_t range)
{
    return (struct sb_named_range){
        .path = range ? input->names.paths.items[(range >> 1) - 1]->text : NULL,
        .selected = !input->options->range || range & 1,
    };
}

void sb_names_catch_up(struct sb_input *input)
{
    if (input->names.path_generation == input->names.labels.generation)
        return;
    input->names.path_generation = input->names.labels.generation;
    SB_EACH (path, input->names.paths)
        *path = sb_range_path_now(input->names.job_paths, *path, &input->names.labels);
    SB_EACH (descriptor, input->names.descriptors)
        (*descriptor)->key.range = sb_name_range(input, (*descriptor)->range).path;
}

static const struct sb_named_api *named_api(struct sb_input *input, uint16_t api)
{
    while (input->names.apis.count <= api) {
        uint32_t string = input->definitions->apis.items[input->names.apis.count].name_string;
        const char *name = sb_name_string(input, string);
        *SB_APPEND(input->names.apis) = (struct sb_named_api){name, sb_call_traits(name)};
    }
    return &input->names.apis.items[api];
}

const char *sb_name_call(struct sb_input *input, uint16_t api, uint32_t stack)
{
    const char *runtime_call = sb_name_origin(input, stack).runtime_call;
    return runtime_call ? runtime_call : named_api(input, api)->name;
}

uint32_t sb_api_traits(struct sb_input *input, uint16_t api)
{
    return named_api(input, api)->traits;
}

uint32_t sb_runtime_traits(struct sb_input *input, uint32_t stack)
{
    sb_name_origin(input, stack);
    return named_stack(input, stack)->runtime_traits;
}

const char *sb_name_site(struct sb_input *input, const struct sb_site *site)
{
    if (!site->file && site->function)
        return sb_intern_and_free(&input->result->strings, sb_short_function_name(site->function));
    if (!site->file)
        return "an unknown line";
    const char *slash = strrchr(site->file, '/');
    return sb_intern_format(&input->result->strings, "%s:%u", slash ? slash + 1 : site->file,
                            site->line);
}

struct sb_seen_thread sb_seen_thread_of(struct sb_input *input, uint32_t thread)
{
    const struct sb_thread_record *record = &input->definitions->threads.items[thread];
    return (struct sb_seen_thread){record->tid, sb_name_string(input, record->name_string)};
}
