#include "analysis/findings/kernel_use.h"
#include "result/phrases.h"

#include "analysis/findings/rule_call.h"

#include <stdlib.h>

uint64_t sb_dimensions_product(const uint32_t sides[3])
{
    return (uint64_t)sides[0] * sides[1] * sides[2];
}

/* The oldest launch calls do not say their block. */
bool sb_has_few_lanes(const struct sb_geometry *geometry)
{
    return sb_dimensions_product(geometry->block) &&
           sb_dimensions_product(geometry->block) <= SB_WARP_LANES / 2;
}

/* A green context has only some of the device's multiprocessors. */
bool sb_has_few_blocks(const struct sb_context_record *context, const struct sb_geometry *geometry)
{
    return !context->parent && sb_dimensions_product(geometry->block) &&
           sb_dimensions_product(geometry->grid) &&
           sb_dimensions_product(geometry->grid) < context->multiprocessors / 2;
}

static bool is_small(const struct sb_context_record *context, const struct sb_geometry *geometry)
{
    return sb_has_few_lanes(geometry) || sb_has_few_blocks(context, geometry);
}

/* A kernel's code may count on its geometry, so a new one alone could change the result. */
static struct sb_kernel_use *use_of(struct sb_kernel_uses *uses, struct sb_rule_env *env,
                                    const struct sb_op_descriptor *descriptor)
{
    /* A node's geometry and arguments stand at the line that put it into its graph. */
    bool is_node = descriptor->origin_stack && !descriptor->is_backward;
    const struct sb_site *site = is_node ? descriptor->key.origin : descriptor->key.site;
    uint32_t stack = is_node ? descriptor->origin_stack : descriptor->stack;
    struct sb_kernel_use *use =
        SB_ITEM_FOR(&uses->index, SB_KEY(SB_WORD(descriptor->key.name), SB_WORD(site)), uses->list);
    if (!use->line.site)
        *use = (struct sb_kernel_use){
            .line = {.site = site,
                     .via = sb_name_origin(env->input, stack).via,
                     .is_direct = sb_name_origin(env->input, stack).is_direct,
                     .stack = stack},
            .name = descriptor->key.name,
            .context = env->input->definitions->contexts.count > 1,
            .communication = descriptor->communication,
        };
    return use;
}

static void add_pointing(struct sb_pointing *pointing, uint32_t kib, bool is_direct)
{
    pointing->launches += kib > 0;
    pointing->direct_launches += is_direct;
    pointing->bytes = sb_max(pointing->bytes, (uint64_t)kib << 10);
}

static void take_launch(struct sb_kernel_use *use, const struct sb_rule_env *env,
                        const struct sb_rule_call *call)
{
    const struct sb_call_record *entry = &call->call->entry;
    const struct sb_return_record *exit = &call->call->exit;
    use->line.call = call->name;
    sb_line_see_range(&use->line, call->range, 0);
    use->name_string = entry->detail.launch.name_string;
    use->context = env->input->definitions->streams.items[entry->stream].context;
    use->debug_code |= entry->flags & SB_CALL_DEBUG_CODE;
    use->launches++;
    use->small_launches += is_small(&env->input->definitions->contexts.items[use->context],
                                    &entry->detail.launch.geometry);
    if (!(exit->flags & SB_RETURN_ARGUMENTS_READ))
        return;
    use->read_launches++;
    add_pointing(&use->mapped, exit->detail.arguments.mapped_kib,
                 exit->flags & SB_RETURN_MAPPED_ARGUMENT);
    add_pointing(&use->managed, exit->detail.arguments.managed_kib,
                 exit->flags & SB_RETURN_MANAGED_ARGUMENT);
}

static void take_share(struct sb_kernel_use *use, const struct sb_rule_env *env,
                       const struct sb_part *part, bool had_company)
{
    sb_line_see_range(&use->line, part->key.range, part->ns);
    use->blamed_ns += part->ns;
    use->migration_ns += part->migration_ns;
    if (had_company ||
        !is_small(&env->input->definitions->contexts.items[use->context], &part->geometry))
        return;
    use->small_ns += part->ns;
    use->small_launches += part->in_graph;
    use->long_small_shares += part->ns >= SB_LEAST_LONG_SHARE_NS;
    if (part->ns > use->small_share_ns) {
        use->small_share_ns = part->ns;
        use->small_geometry = part->geometry;
    }
}

void sb_kernel_uses_take_call(struct sb_kernel_uses *uses, struct sb_rule_env *env,
                              const struct sb_rule_call *call)
{
    const struct sb_op *op = call->call->op;
    if (call->call->action == SB_ACTION_KERNEL && op && op->descriptor && sb_call_counts(call))
        take_launch(use_of(uses, env, op->descriptor), env, call);
    if (!call->selected || !call->awaited_ns || call->blamed->failed)
        return;
    /* Both lists are in the order of the parts. */
    const struct sb_blamed *blamed = call->blamed;
    size_t next = 0;
    for (const struct sb_part *part = call->parts; part < call->parts + call->part_count; part++) {
        size_t number = (size_t)(part - blamed->parts.items);
        uint64_t company_ns = 0;
        for (; next < blamed->bystanders.count && blamed->bystanders.items[next].part <= number;
             next++)
            if (blamed->bystanders.items[next].part == number)
                company_ns += blamed->bystanders.items[next].who.ns;
        if (part->key.kind == SB_CAUSE_KERNEL && part->descriptor && !part->descriptor->last)
            take_share(use_of(uses, env, part->descriptor), env, part, company_ns > part->ns / 2);
    }
}

uint64_t sb_pointing_stake_ns(struct sb_rule_env *env, const struct sb_kernel_use *use,
                              const struct sb_pointing *pointing)
{
    /* PyTorch passes large structs that it fills only in part, and the rest holds old pointers. */
    uint64_t launches = sb_line_dialect(env, &use->line) == SB_DIALECT_PYTORCH
                            ? pointing->direct_launches
                            : pointing->launches;
    if (!launches || launches > use->read_launches)
        return 0;
    uint64_t ns =
        (uint64_t)((double)use->blamed_ns * ((double)launches / (double)use->read_launches));
    return ns >= SB_LEAST_KERNEL_BLAME_NS ? ns : 0;
}

struct sb_finding *sb_add_kernel_finding(struct sb_rule_env *env, const struct sb_kernel_use *use,
                                         uint64_t stake_ns)
{
    struct sb_finding *finding = sb_add_finding_at(env, &use->line, stake_ns);
    finding->subject = use->name;
    return finding;
}

const char *sb_say_launch(struct sb_result *result, const char *name, const struct sb_site *site)
{
    return SB_SAY(result, "%s, launched %s,", sb_kernel_phrase(&result->strings, name),
                  sb_say_at(result, site));
}

static int by_blame(const void *left, const void *right)
{
    const struct sb_kernel_use *a = left;
    const struct sb_kernel_use *b = right;
    return a->blamed_ns != b->blamed_ns ? sb_order(b->blamed_ns, a->blamed_ns)
                                        : sb_order(a->name_string, b->name_string);
}

/* The time that a kernel takes to die says nothing about its speed. */
static bool was_in_fault(const struct sb_rule_env *env, const struct sb_kernel_use *use)
{
    SB_EACH (lost, env->fault->in_flight)
        if (lost->key.name == use->name && lost->key.site == use->line.site)
            return true;
    return false;
}

void sb_kernel_uses_rank(struct sb_kernel_uses *uses, const struct sb_rule_env *env)
{
    SB_SORT(uses->list, by_blame);
    /* A collective's kernel is small, and reads host memory, by design. */
    SB_EACH (use, uses->list)
        use->is_exempt = use->communication || was_in_fault(env, use);
}

void sb_kernel_uses_free(struct sb_kernel_uses *uses)
{
    free(uses->list.items);
    sb_index_clear(&uses->index);
}
