#include "symbols/origin/frame_kinds.h"

#include "support/text.h"
#include "symbols/names/cxx_name.h"
#include "symbols/names/demangle.h"
#include "symbols/names/runtime_names.h"

static struct sb_level name_level(struct sb_symbols *symbols, struct sb_source_line source)
{
    struct sb_level level = {.source = source};
    if (source.function) {
        level.plain = sb_intern_and_free(&symbols->strings, sb_plain_name(source.function));
        level.stub_of = sb_intern_and_free(&symbols->strings, sb_stub_kernel(level.plain));
    }
    return level;
}

static bool is_interpreter_function(const char *plain)
{
    const char *rest = sb_after(plain + (*plain == '_'), "Py");
    return rest && sb_is_word_of(rest, strcspn(rest, "_"), "Eval Object Function Vectorcall Run");
}

/* The part of a function that is not the user's. */
static enum sb_frame_part foreign_part(const struct sb_level *level, enum sb_module_kind kind)
{
    const char *plain = level->plain ? level->plain : "";
    if (kind == SB_MODULE_SYSTEM || kind == SB_MODULE_INTERPRETER || kind == SB_MODULE_DRIVER)
        return SB_PART_PLUMBING;
    if (sb_is_runtime_call(plain) ||
        (kind == SB_MODULE_RUNTIME && sb_looks_like_runtime_call(plain)))
        return SB_PART_RUNTIME_CALL;
    if (kind == SB_MODULE_RUNTIME || sb_is_runtime_internal(plain))
        return SB_PART_RUNTIME_INTERNAL;
    if (sb_is_generated(plain) || sb_is_driver_call(plain))
        return SB_PART_PLUMBING;
    return sb_is_library_call(plain) ? SB_PART_LIBRARY_CALL : SB_PART_LIBRARY;
}

static bool is_own_by_name(const struct sb_level *level)
{
    if (!level->plain)
        return true;
    /* CUDA's libraries have C linkage, which a user's cublasCheck(status) seldom has. */
    bool c_linkage = strcmp(level->plain, level->source.function) == 0;
    return !sb_is_library_function(level->plain, level->source.file != NULL) &&
           !(c_linkage && is_interpreter_function(level->plain)) &&
           !(c_linkage && !level->source.file && sb_is_library_call(level->plain));
}

static bool is_own(const struct sb_symbols *symbols, const struct sb_module *module,
                   const struct sb_level *level)
{
    const char *file = level->source.file;
    enum sb_choice choice = file ? sb_ownership_choice(&symbols->ownership, file) : SB_CHOICE_NONE;
    if (choice)
        return choice == SB_CHOICE_OWN && !(level->plain && sb_is_generated(level->plain));
    choice = sb_ownership_choice(&symbols->ownership, module->key.path);
    bool own_module = module->kind == SB_MODULE_OWN
                          ? choice != SB_CHOICE_SKIP
                          : module->kind == SB_MODULE_LIBRARY && choice == SB_CHOICE_OWN;
    return own_module && !(file && sb_is_library_source(file)) && is_own_by_name(level);
}

const struct sb_frame_kinds *sb_frame_kinds_of(struct sb_symbols *symbols, struct sb_module *module,
                                               struct sb_location *location, bool detailed)
{
    detailed |= module->kind == SB_MODULE_OWN ||
                (module->kind == SB_MODULE_LIBRARY && symbols->ownership.has_own_paths);
    if (location->frame_kinds && location->frame_kinds->detailed >= detailed)
        return location->frame_kinds;
    if (detailed)
        sb_module_detail(module, location);

    size_t lines = detailed ? location->lines.count : 0;
    size_t count = lines ? lines : 1;
    struct sb_frame_kinds *frame_kinds =
        sb_allocate(sizeof *frame_kinds + count * sizeof *frame_kinds->levels);
    frame_kinds->detailed = detailed;
    frame_kinds->level_count = count;
    for (size_t i = 0; i < count; i++) {
        struct sb_source_line source = {0};
        if (lines)
            source = location->lines.items[i];
        else if (location->symbol)
            source.function =
                sb_intern_and_free(&symbols->strings, sb_demangle_symbol(location->symbol));
        struct sb_level *level = &frame_kinds->levels[i];
        *level = name_level(symbols, source);
        level->part =
            is_own(symbols, module, level) ? SB_PART_OWN : foreign_part(level, module->kind);
    }
    free(location->frame_kinds);
    location->frame_kinds = frame_kinds;
    return frame_kinds;
}

struct sb_level sb_level_of_symbol(struct sb_symbols *symbols, const char *symbol)
{
    struct sb_level level = name_level(
        symbols, (struct sb_source_line){.function = sb_symbols_demangle(symbols, symbol)});
    bool own = is_own_by_name(&level) && !sb_is_driver_call(level.plain);
    level.part = own ? SB_PART_OWN : foreign_part(&level, SB_MODULE_LIBRARY);
    return level;
}
