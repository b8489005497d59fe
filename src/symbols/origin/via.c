#include "symbols/origin/via.h"

#include "support/text.h"
#include "symbols/names/cxx_name.h"
#include "symbols/names/python_names.h"
#include "symbols/names/runtime_names.h"

static char *cxx_via(const char *plain)
{
    /* Classes that users know by the name of one derived from them. */
    static const struct {
        const char *base;
        const char *known_as;
    } bases[] = {
        {"thrust::reference::", "thrust::device_reference::"},
        {"thrust::detail::vector_base::", "thrust::device_vector::"},
    };
    const char *member = sb_last_component(plain);
    char *scope = sb_format("%.*s", (int)(member - plain), plain);
    sb_remove_suffix(scope, "::");
    bool special = strcmp(sb_last_component(scope), member + (*member == '~')) == 0;
    const char *shown = NULL;
    for (size_t i = 0; i < SB_LENGTH(bases); i++)
        if (member == sb_after(plain, bases[i].base))
            shown = bases[i].known_as;
    int scope_bytes = shown ? (int)strlen(shown) : (int)(member - plain);
    shown = shown ? shown : plain;
    free(scope);
    if (special)
        return sb_format("%.*s %s", scope_bytes - 2, shown,
                         *member == '~' ? "destructor" : "constructor");
    return sb_format("%.*s%s", scope_bytes, shown, member);
}

static char *native_via(const struct sb_step *step)
{
    if (step->python || !step->level.plain)
        return NULL;
    if (step->level.part == SB_PART_LIBRARY_CALL)
        return sb_name_as_written(step->level.plain);
    return step->level.part == SB_PART_LIBRARY ? cxx_via(step->level.plain) : NULL;
}

static char *python_api(const struct sb_step *step)
{
    const struct sb_level *level = &step->level;
    if (!level->plain)
        return NULL;
    if (!step->python)
        return sb_python_name_of_binding(level->plain,
                                         step->location ? step->location->unit : NULL);
    if (!level->source.file || sb_is_python_plumbing(level->source.file, level->plain))
        return NULL;
    return sb_python_name(level->source.file, level->plain);
}

/* The dispatcher's entry points are exported, so they outlive stripping. */
static char *aten_operator(const struct sb_step *step)
{
    const char *name = step->level.plain ? sb_after(step->level.plain, "at::_ops::") : NULL;
    return name ? sb_format("aten::%.*s", (int)sb_identifier_bytes(name), name) : NULL;
}

static char *library_call(const struct sb_step *step)
{
    return step->level.part == SB_PART_LIBRARY_CALL ? native_via(step) : NULL;
}

static char *any_package_function(const struct sb_step *step)
{
    const struct sb_source_line *source = &step->level.source;
    bool installed = step->python && source->file && sb_python_package_path(source->file);
    return installed && source->function ? sb_python_name(source->file, source->function) : NULL;
}

static char *outermost(struct sb_walk *walk, size_t first, size_t site,
                       char *(*name_of)(const struct sb_step *step))
{
    char *name = NULL;
    while (!name && site-- > first)
        name = name_of(sb_walk_step(walk, site));
    return name;
}

const char *sb_via(struct sb_walk *walk, size_t first, size_t site)
{
    static char *(*const from_python[])(const struct sb_step *) = {
        python_api, aten_operator, library_call, any_package_function};
    if (!sb_walk_step(walk, site)->python)
        return sb_intern_and_free(&walk->symbols->strings,
                                  outermost(walk, first, site, native_via));
    char *name = NULL;
    for (size_t i = 0; !name && i < SB_LENGTH(from_python); i++)
        name = outermost(walk, first, site, from_python[i]);
    return sb_intern_and_free(&walk->symbols->strings, name);
}

const char *sb_via_operator(struct sb_walk *walk, size_t first, size_t site)
{
    return sb_intern_and_free(&walk->symbols->strings, outermost(walk, first, site, aten_operator));
}
