#include "symbols/origin/tail_calls.h"

#include "symbols/names/runtime_names.h"

enum {
    MAX_FUNCTIONS_SEARCHED = 256
};

enum reach {
    REACH_NO,
    REACH_PERHAPS,
    REACH_YES
};

struct search {
    struct sb_module *module;
    const struct sb_arrival *arrival;
    unsigned functions_left;
};

/* A function's cold part and its clones count as itself. */
static bool is_same_function(const char *a, const char *b)
{
    size_t bytes = strcspn(a, ".@");
    return bytes == strcspn(b, ".@") && strncmp(a, b, bytes) == 0;
}

static bool has_arrived(const struct search *search, struct sb_callee callee)
{
    const struct sb_location *inner = search->arrival->location;
    if (!inner)
        return !callee.start && sb_is_driver_call(callee.name);
    if (callee.start && search->arrival->module == search->module && callee.start == inner->start)
        return true;
    return inner->symbol && is_same_function(callee.name, inner->symbol);
}

/* The runtime has no debug information, but its own jumps stay inside it. */
static enum reach reach_through_runtime(const struct search *search, const char *name)
{
    const struct sb_arrival *arrival = search->arrival;
    const char *inner = arrival->location ? arrival->location->symbol : NULL;
    if (!inner || !sb_is_runtime_call(inner))
        return !inner || sb_is_runtime_internal(inner) ? REACH_PERHAPS : REACH_NO;
    char *called = sb_name_as_written(name);
    char *reached = sb_name_as_written(inner);
    bool same = strcmp(called, reached) == 0;
    free(called);
    free(reached);
    return same ? REACH_YES : REACH_NO;
}

static struct sb_location *entry_of(struct sb_module *module, struct sb_callee function)
{
    struct sb_location *entry = sb_module_locate(module, function.start + 1);
    sb_module_detail(module, entry);
    return entry;
}

static enum reach reach_of(struct search *search, struct sb_callee callee, size_t depth)
{
    if (!callee.name)
        return REACH_PERHAPS;
    if (has_arrived(search, callee))
        return REACH_YES;
    if (sb_is_runtime_call(callee.name))
        return reach_through_runtime(search, callee.name);
    if (!callee.start)
        return sb_is_driver_call(callee.name) ? REACH_NO : REACH_PERHAPS;
    if (depth == SB_MAX_TAIL_CALLS || search->functions_left == 0)
        return REACH_PERHAPS;
    search->functions_left--;
    struct sb_location *entry = entry_of(search->module, callee);
    enum reach best = entry->lines.count ? REACH_NO : REACH_PERHAPS;
    SB_EACH (call, entry->tail_calls) {
        enum reach reach = reach_of(search, call->callee, depth + 1);
        best = reach > best ? reach : best;
    }
    return best;
}

/* Compilers copy a function's tail into several branches. */
static bool is_same_statement(struct sb_module *module, const struct sb_tail_call *a,
                              const struct sb_tail_call *b)
{
    struct sb_location *first = sb_module_locate(module, a->return_address);
    struct sb_location *second = sb_module_locate(module, b->return_address);
    sb_module_detail(module, first);
    sb_module_detail(module, second);
    bool same = a->callee.name == b->callee.name && first->lines.count == second->lines.count;
    for (size_t i = 0; same && i < first->lines.count; i++)
        same = first->lines.items[i].file == second->lines.items[i].file &&
               first->lines.items[i].line == second->lines.items[i].line;
    return same;
}

static const struct sb_tail_call *only_way_on(struct search *search, struct sb_callee function,
                                              size_t depth)
{
    const struct sb_tail_call *way = NULL;
    enum reach best = REACH_NO;
    bool several = false;
    struct sb_location *entry = entry_of(search->module, function);
    SB_EACH (call, entry->tail_calls) {
        enum reach reach =
            call->return_address ? reach_of(search, call->callee, depth + 1) : REACH_NO;
        if (reach > best) {
            best = reach;
            way = call;
            several = false;
        } else if (way && reach == best) {
            several |= !is_same_statement(search->module, way, call);
        }
    }
    return several ? NULL : way;
}

struct sb_tail_path sb_trace_tail_calls(struct sb_module *module, struct sb_callee callee,
                                        const struct sb_arrival *arrival)
{
    struct search search = {module, arrival, MAX_FUNCTIONS_SEARCHED};
    struct sb_tail_path path = {0};
    while (callee.name && !has_arrived(&search, callee)) {
        const struct sb_tail_call *way = callee.start && path.count < SB_MAX_TAIL_CALLS
                                             ? only_way_on(&search, callee, path.count)
                                             : NULL;
        if (!way) {
            path.lost = callee;
            break;
        }
        path.return_addresses[path.count++] = way->return_address;
        callee = way->callee;
    }
    return path;
}
