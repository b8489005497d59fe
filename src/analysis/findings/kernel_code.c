/* kernel-atomics, kernel-fp64 and kernel-no-stores: hints from the code of the most blamed few. */
#include "analysis/findings/kernel_use.h"
#include "device_code/device_code.h"
#include "support/text.h"

#include <stdlib.h>

#define KERNELS_READ 4
#define MODULES_SEARCHED 3

/* The disassembler takes some 0.4 s to start, so it is only for a kernel that cost about
 * as much. */
#define LEAST_BLAME_TO_DISASSEMBLE_NS (250 * SB_MS)

/* A kernel that took longer than this did something. */
#define LONGEST_EMPTY_KERNEL_NS (200 * SB_US)

struct sb_nominee {
    struct sb_kernel_use use;
    size_t process;
    const char *mangled;
    uint32_t compute_capability;
    struct sb_binary binaries[MODULES_SEARCHED]; /* on its launch's stack, innermost first */
    size_t binary_count;
};

static void add_binary(struct sb_nominee *nominee, struct sb_pass *pass, uint32_t id)
{
    const struct sb_module_record *module = &pass->definitions->modules.items[id];
    const char *path = sb_name_string(&pass->names, module->path_string);
    if (!path || sb_starts_with(sb_file_name(path), "libcuda"))
        return;
    for (size_t i = 0; i < nominee->binary_count; i++)
        if (nominee->binaries[i].path == path)
            return;
    nominee->binaries[nominee->binary_count++] = (struct sb_binary){path, *module};
}

void sb_nominate_kernel_code(struct sb_pass *pass, const struct sb_kernel_use *use)
{
    struct sb_result *result = pass->names.result;
    const struct sb_stack *stack = &pass->definitions->stacks.items[use->line.stack];
    /* A library's kernels are not the user's to change, but Thrust's hold the user's functors. */
    enum sb_dialect dialect = sb_line_dialect(pass, &use->line);
    if (!use->name_string || dialect >= SB_DIALECT_PYTORCH ||
        (!use->line.is_direct && dialect != SB_DIALECT_THRUST))
        return;
    struct sb_nominee *nominee = *SB_APPEND(result->allocations) = sb_allocate(sizeof *nominee);
    *SB_APPEND(result->nominees) = nominee;
    *nominee = (struct sb_nominee){
        .use = *use,
        .process = pass->totals->process,
        .mangled = sb_name_string(&pass->names, use->name_string),
        .compute_capability = pass->definitions->contexts.items[use->context].compute_capability,
    };
    for (uint32_t i = 0; i < stack->native_count && nominee->binary_count < MODULES_SEARCHED; i++)
        add_binary(nominee, pass, stack->native[i].module);
}

void sb_renumber_nominees(struct sb_result *result, const size_t *places)
{
    SB_EACH (nominee, result->nominees)
        (*nominee)->process = places[(*nominee)->process];
}

static struct sb_finding *add_hint(struct sb_result *result, const struct sb_nominee *nominee,
                                   const char *rule, const char *evidence, const char *fix)
{
    const struct sb_kernel_use *use = &nominee->use;
    struct sb_finding *finding = sb_add_finding(result, rule, nominee->process);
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

/* A block that first combines its threads' values, and then makes one atomic, does it right. */
static bool leans_on_atomics(const struct sb_instructions *code)
{
    return code->looped_atomics || (code->atomics && !code->loops && !code->combinings);
}

/* The slow paths of sinf and its kind hold a few double instructions too. */
static bool leans_on_fp64(const struct sb_instructions *code)
{
    return code->fp64 && code->fp64 * 4 >= code->fp32;
}

/* One without parameters is meant to be empty, and one that loops or reads a clock, to wait. */
static bool lost_its_work(const struct sb_kernel_use *use, const struct sb_instructions *code)
{
    return !code->effects && !code->loops && code->has_parameters &&
           !sb_ends_with(use->name, "()") &&
           use->blamed_ns < use->launches * LONGEST_EMPTY_KERNEL_NS;
}

static void judge(struct sb_result *result, const struct sb_nominee *nominee,
                  const struct sb_instructions *code, uint64_t most_blamed_ns)
{
    const struct sb_kernel_use *use = &nominee->use;
    bool matters = use->blamed_ns >= most_blamed_ns / 10;
    if (matters && use->blamed_ns >= SB_LEAST_KERNEL_BLAME_NS && leans_on_atomics(code))
        sb_add_figure(add_hint(result, nominee, "kernel-atomics",
                               code->looped_atomics ? "makes global atomics in a loop"
                                                    : "makes a global atomic in each thread",
                               "Atomics on one address take turns. If many threads add to one, "
                               "combine their values in shared memory, or within the warp, first."),
                      "atomic_instructions", code->atomics);
    if (matters && leans_on_fp64(code))
        sb_add_figure(add_hint(result, nominee, "kernel-fp64",
                               "computes in double precision (FP64)",
                               "Depending on the GPU, that is 2 to 64 times slower. If float is "
                               "enough, use it, and write constants as 0.5f."),
                      "fp64_instructions", code->fp64);
    if (lost_its_work(use, code))
        add_hint(result, nominee, "kernel-no-stores", "stores nothing",
                 "The compiler may have removed its work, so its time is not that of the work. "
                 "Store the result to measure it.");
}

static int by_blame(const void *left, const void *right)
{
    const struct sb_nominee *a = *(struct sb_nominee *const *)left;
    const struct sb_nominee *b = *(struct sb_nominee *const *)right;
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
static void finish(struct sb_result *result, const struct sb_analysis_options *options)
{
    (void)options;
    struct reading readings[KERNELS_READ];
    size_t count = 0;
    bool may_disassemble = true;
    SB_SORT(result->nominees, by_blame);
    SB_EACH (item, result->nominees) {
        const struct sb_nominee *nominee = *item;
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
            judge(result, nominee, &readings[i].code, result->nominees.items[0]->use.blamed_ns);
    }
}

const struct sb_rule sb_rule_kernel_code = {.finish = finish};
