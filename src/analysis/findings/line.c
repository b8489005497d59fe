#include "analysis/findings/line.h"

#include "support/text.h"
#include "symbols/names/short_name.h"
#include "symbols/ownership.h"
#include "symbols/site_phrase.h"

#include <string.h>

/* A weighted majority vote, which needs no table of ranges. */
void sb_line_see_range(struct sb_line *line, const char *range, uint64_t weight)
{
    if (range == line->range) {
        line->range_lead += weight;
    } else if (weight >= line->range_lead) {
        line->range = range;
        line->range_lead = weight - line->range_lead;
    } else {
        line->range_lead -= weight;
    }
}

void sb_line_see(struct sb_line *line, const struct sb_rule_call *call, uint64_t weight)
{
    line->site = call->origin->site;
    line->call = call->name;
    line->via = call->origin->via;
    line->is_direct = call->origin->is_direct;
    line->stack = call->call->entry.stack;
    sb_line_see_range(line, call->range, weight);
}

/* An environment or a project may be named after a package too. One that is run from its source
 * tree is known by its own folders. */
static bool is_in_package(const char *path, const char *packages, const char *source_folder)
{
    const char *installed = sb_python_package_path(path);
    return installed ? sb_is_word_of(installed, strcspn(installed, "/"), packages)
                     : strstr(path, source_folder) != NULL;
}

static enum sb_dialect package_of(const char *path)
{
    if (path && is_in_package(path, "torch", "/torch/lib/libtorch"))
        return SB_DIALECT_PYTORCH;
    if (path && is_in_package(path, "cupy cupyx cupy_backends", "/cupy_backends/cuda/"))
        return SB_DIALECT_CUPY;
    return SB_DIALECT_PYTHON;
}

/* The innermost frame that is in a package we know. */
static enum sb_dialect python_dialect(const struct sb_definitions *all,
                                      const struct sb_stack *stack)
{
    enum sb_dialect dialect = SB_DIALECT_PYTHON;
    for (uint32_t i = 0; dialect == SB_DIALECT_PYTHON && i < stack->native_count; i++)
        dialect =
            package_of(sb_string(all, all->modules.items[stack->native[i].module].path_string));
    for (uint32_t i = 0; dialect == SB_DIALECT_PYTHON && i < stack->python_count; i++)
        dialect = package_of(sb_string(all, stack->python[i].file_string));
    return dialect;
}

enum sb_dialect sb_line_dialect(struct sb_rule_env *env, const struct sb_line *line)
{
    struct sb_origin origin = sb_name_origin(env->input, line->stack);
    enum sb_dialect package = python_dialect(env->input->definitions,
                                             &env->input->definitions->stacks.items[line->stack]);
    if (origin.via && sb_starts_with(origin.via, "thrust::"))
        return SB_DIALECT_THRUST;
    /* A thread of the package's own has no Python frames; an extension's line is CUDA C++. */
    if (package != SB_DIALECT_PYTHON && (origin.site->python || origin.role))
        return package;
    if (origin.site->python && origin.via)
        return SB_DIALECT_PYTHON;
    return origin.runtime_call ? SB_DIALECT_RUNTIME : SB_DIALECT_DRIVER;
}

bool sb_stack_passes(const struct sb_rule_env *env, uint32_t stack, const char *path,
                     const char *functions)
{
    const struct sb_definitions *all = env->input->definitions;
    const struct sb_stack *frames = &all->stacks.items[stack];
    for (uint32_t i = 0; i < frames->python_count; i++) {
        const char *file = sb_string(all, frames->python[i].file_string);
        const char *function = sb_string(all, frames->python[i].function_string);
        if (!file || !strstr(file, path))
            continue;
        /* Only Python 3.11 and later put the class before a method's name. */
        const char *dot = function ? strrchr(function, '.') : NULL;
        if (!functions || (function && sb_is_one_of(dot ? dot + 1 : function, functions)))
            return true;
    }
    return false;
}

const char *sb_in_dialect(struct sb_rule_env *env, const struct sb_line *line,
                          const char *const by_dialect[SB_DIALECT_COUNT])
{
    enum sb_dialect dialect = sb_line_dialect(env, line);
    if (!by_dialect[dialect] && dialect >= SB_DIALECT_PYTORCH)
        dialect = SB_DIALECT_PYTHON;
    return by_dialect[dialect] ? by_dialect[dialect] : by_dialect[SB_DIALECT_RUNTIME];
}

struct sb_finding *sb_add_finding_at(struct sb_rule_env *env, const struct sb_line *line,
                                     uint64_t stake_ns)
{
    struct sb_finding *finding =
        sb_add_finding(env->input->result, env->rule, env->input->process_index);
    finding->site = line->site;
    finding->call = line->call;
    finding->via = line->via;
    finding->range = line->range;
    finding->stake_ns = stake_ns;
    return finding;
}

struct sb_line sb_line_at(struct sb_rule_env *env, struct sb_host_place place)
{
    struct sb_origin origin = sb_name_origin(env->input, place.stack);
    return (struct sb_line){
        .site = origin.site,
        .call = sb_name_call(env->input, place.api, place.stack),
        .via = origin.via,
        .is_direct = origin.is_direct,
        .stack = place.stack,
    };
}

bool sb_explains_most_stalls(const struct sb_rule_env *env, uint64_t ns)
{
    SB_EACH (thread, env->input->process->threads)
        if (!thread->background &&
            ns < (thread->total_ns - thread->by_kind_ns[SB_CAUSE_STARTUP]) / 2)
            return false;
    return true;
}

const char *sb_say_at(struct sb_result *result, const struct sb_site *site)
{
    return sb_intern_and_free(&result->strings, sb_site_phrase(site));
}

const char *sb_say_line(struct sb_result *result, const struct sb_line *line)
{
    return SB_SAY(result, "%s %s", line->via ? line->via : line->call,
                  sb_say_at(result, line->site));
}
