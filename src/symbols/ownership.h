/* Tells the user's code from libraries', by path and by name.
 * docs/reference/sites.md lists the rules. */
#pragma once

#include "support/memory.h"
#include "symbols/names/python_paths.h"
#include "symbols/symbols.h"

enum sb_module_kind {
    SB_MODULE_OWN,
    SB_MODULE_LIBRARY,
    SB_MODULE_SYSTEM, /* the C and C++ libraries, which say nothing about a call */
    SB_MODULE_INTERPRETER,
    SB_MODULE_RUNTIME,
    SB_MODULE_DRIVER,
};

enum sb_choice {
    SB_CHOICE_NONE,
    SB_CHOICE_OWN,
    SB_CHOICE_SKIP,
};

/* What --own and --skip named. */
struct sb_ownership {
    SB_LIST(struct sb_chosen_path) paths;
    bool has_own_paths;
};

void sb_ownership_init(struct sb_ownership *ownership, const struct sb_symbol_options *options);
void sb_ownership_clear(struct sb_ownership *ownership);

/* The longest chosen path above this one decides. */
enum sb_choice sb_ownership_choice(const struct sb_ownership *ownership, const char *path);

enum sb_module_kind sb_module_kind_of(const char *path);
bool sb_is_library_source(const char *path);

/* By a plain name alone. Without lines there is nothing else to go by, so more names count. */
bool sb_is_library_function(const char *plain, bool has_lines);

/* Whether the module is part of JAX's runtime. */
bool sb_is_xla(const char *path);
