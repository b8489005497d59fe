#include "analysis/findings/kernel_code.h"

#include "support/text.h"

#include <stdlib.h>

#define KERNELS_READ 4

/* The disassembler takes some 0.4 s to start, so it is only for a kernel that cost about
 * as much. */
#define LEAST_BLAME_TO_DISASSEMBLE_NS (250 * SB_MS)

static void add_binary(struct sb_nominee *nominee, struct sb_rule_env *env, uint32_t id)
{
    const struct sb_module_record *module = &env->input->definitions->modules.items[id];
    const char *path = sb_name_string(env->input, module->path_string);
    if (!path || sb_starts_with(sb_file_name(path), "libcuda"))
        return;
    for (size_t i = 0; i < nominee->binary_count; i++)
        if (nominee->binaries[i].path == path)
            return;
    nominee->binaries[nominee->binary_count++] = (struct sb_binary){path, *module};
}

void sb_nominate_kernel(struct sb_nominees *nominees, struct sb_rule_env *env,
                        const struct sb_kernel_use *use)
{
    const struct sb_stack *stack = &env->input->definitions->stacks.items[use->line.stack];
    /* A library's kernels are not the user's to change, but Thrust's hold the user's functors. */
    enum sb_dialect dialect = sb_line_dialect(env, &use->line);
    if (!use->name_string || dialect >= SB_DIALECT_PYTORCH ||
        (!use->line.is_direct && dialect != SB_DIALECT_THRUST))
        return;
    struct sb_nominee *nominee = SB_APPEND(nominees->list);
    *nominee = (struct sb_nominee){
        .use = *use,
        .process = env->input->process_index,
        .mangled = sb_name_string(env->input, use->name_string),
        .compute_capability =
            env->input->definitions->contexts.items[use->context].compute_capability,
    };
    for (uint32_t i = 0; i < stack->native_count && nominee->binary_count < SB_MODULES_SEARCHED;
         i++)
        add_binary(nominee, env, stack->native[i].module);
}

struct sb_finding *sb_add_code_hint(const char *rule, struct sb_result *result,
                                    const struct sb_kernel_code *code, const char *evidence,
                                    const char *fix)
{
    const struct sb_kernel_use *use = code->use;
    struct sb_finding *finding = sb_add_finding(result, rule, code->process);
    finding->site = use->line.site;
    finding->call = use->line.call;
    finding->via = use->line.via;
    finding->range = use->line.range;
    finding->subject = use->name;
    finding->stake_ns = use->blamed_ns;
    finding->hint = true;
    finding->evidence =
        SB_SAY(result, "%s %s.", sb_say_launch(result, use->name, use->line.site), evidence);
    finding->fix = sb_intern(&result->strings, fix);
    return finding;
}

static int by_blame(const void *left, const void *right)
{
    const struct sb_nominee *a = left;
    const struct sb_nominee *b = right;
    return a->use.blamed_ns != b->use.blamed_ns ? sb_order(b->use.blamed_ns, a->use.blamed_ns)
                                                : strcmp(a->mangled, b->mangled);
}

struct reading {
    const char *mangled;
    bool found;
    struct sb_instructions code;
};

static bool read_code(const struct sb_nominee *nominee, bool *may_disassemble,
                      struct sb_instructions *code)
{
    bool is_worth_it = nominee->use.blamed_ns >= LEAST_BLAME_TO_DISASSEMBLE_NS;
    struct sb_code_request request = {nominee->mangled, nominee->compute_capability,
                                      *may_disassemble && is_worth_it};
    *may_disassemble = false; /* for the most blamed only */
    for (size_t i = 0; i < nominee->binary_count; i++)
        if (sb_read_device_code(&nominee->binaries[i], &request, code))
            return true;
    return false;
}

/* Ranks share their kernels, so each is read once for all. */
void sb_read_nominees(struct sb_nominees *nominees,
                      void (*take)(void *data, const struct sb_kernel_code *code), void *data)
{
    struct reading readings[KERNELS_READ];
    size_t count = 0;
    bool may_disassemble = true;
    SB_SORT(nominees->list, by_blame);
    SB_EACH (nominee, nominees->list) {
        size_t i = 0;
        while (i < count && readings[i].mangled != nominee->mangled)
            i++;
        if (i == KERNELS_READ)
            continue;
        if (i == count) {
            readings[count++].mangled = nominee->mangled;
            readings[i].found = read_code(nominee, &may_disassemble, &readings[i].code);
        }
        if (readings[i].found)
            take(data, &(struct sb_kernel_code){&nominee->use, nominee->process, &readings[i].code,
                                                nominee->use.blamed_ns >=
                                                    nominees->list.items->use.blamed_ns / 10});
    }
}
