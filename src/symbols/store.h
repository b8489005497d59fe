/* What the parts of this folder share: modules, interned strings and sites, and notes. */
#pragma once

#include "support/index.h"
#include "symbols/module.h"
#include "symbols/symbols.h"

/* One process's or binary's use of a source file. Its strings are interned. */
struct sb_source_use {
    struct sb_source_digest digest;
    const char *name; /* equal for uses that are bound to say the same */
    bool has_site;    /* else it was only loaded */
    const char *host;
    uint64_t start_unix_ns;
    struct sb_source_record stamp; /* Python's; all zeros in format 1 */
    struct sb_module *module;      /* native code's */
    uint64_t address;
};

struct sb_versions {
    SB_LIST(struct sb_source_use) uses;
    struct sb_index index;
    bool has_news; /* something was proved that no folder had saved */
};

struct sb_symbols {
    struct sb_string_pool strings;
    struct sb_ownership ownership;
    struct sb_module *modules;
    struct sb_site_entry *sites;
    struct sb_python_file *python_files;
    struct sb_demangled *demangled;
    struct sb_versions versions;
    SB_LIST(const char *) notes;
};

/* The site's strings must be interned. */
const struct sb_site *sb_store_site(struct sb_symbols *symbols, struct sb_site site);

struct sb_python_file {
    const char *path; /* interned, as recorded */
    const char *normal_path;
    bool own;
    UT_hash_handle hh;
};

const struct sb_python_file *sb_store_python_file(struct sb_symbols *symbols, const char *path);

/* Finds the use, or adds it. The strings must be interned. */
struct sb_source_use *sb_store_source_use(struct sb_versions *versions, const char *file,
                                          const char *name);

/* Says once why the module gave no lines: it has none, or is missing, or was rebuilt. */
void sb_store_note_no_lines(struct sb_symbols *symbols, struct sb_module *module,
                            const struct sb_location *location);

/* Warns once if a module without a build id may no longer be the one that ran. */
void sb_store_note_if_changed(struct sb_symbols *symbols, struct sb_module *module,
                              uint64_t start_unix_ns);
