#include "symbols/sources/versions.h"

#include "support/times.h"
#include "symbols/sources/native_source.h"
#include "symbols/sources/source_file.h"
#include "symbols/store.h"

#include <inttypes.h>
#include <sys/utsname.h>

static struct sb_source_record stamp_of(struct sb_symbols *symbols,
                                        const struct sb_definitions *definitions, uint32_t stack,
                                        const char *file)
{
    const struct sb_stack *frames = &definitions->stacks.items[stack];
    for (uint32_t i = 0; i < frames->python_count; i++) {
        uint32_t id = frames->python[i].file_string;
        if (id && id < definitions->sources.count &&
            sb_store_python_file(symbols, sb_string(definitions, id))->normal_path == file)
            return definitions->sources.items[id];
    }
    return (struct sb_source_record){0};
}

static char *name_of(const struct sb_source_use *use)
{
    const struct sb_module_key *key = use->module ? &use->module->key : NULL;
    if (key && key->build_id_bytes) {
        char digits[2 * SB_MAX_BUILD_ID_BYTES + 1];
        for (size_t i = 0; i < key->build_id_bytes; i++)
            snprintf(digits + 2 * i, 3, "%02x", key->build_id[i]);
        return sb_format("build %s", digits);
    }
    if (use->stamp.changed_unix_ns)
        return sb_format("stamp %" PRIu64 " %" PRIu64, use->stamp.changed_unix_ns,
                         use->stamp.bytes);
    return sb_format("start %" PRIu64 " %s", use->start_unix_ns, key ? key->path : "");
}

void sb_versions_add_site(struct sb_symbols *symbols, const struct sb_definitions *definitions,
                          uint32_t stack, const char *file, struct sb_module *module,
                          uint64_t return_address)
{
    struct sb_source_use seen = {
        .has_site = true,
        .host =
            sb_intern(&symbols->strings, sb_string(definitions, definitions->process.host_string)),
        .start_unix_ns = definitions->process.start_unix_ns,
        .module = module,
        .address = return_address - 1,
    };
    if (!module)
        seen.stamp = stamp_of(symbols, definitions, stack, file);
    seen.name = sb_intern_and_free(&symbols->strings, name_of(&seen));
    struct sb_source_use *use = sb_store_source_use(&symbols->versions, file, seen.name);
    seen.digest = use->digest;
    if (!use->has_site)
        *use = seen;
}

/* No program can set a file's time of change, and every host that mounts it sees the same. With no
 * stamp, a file is known only on its own host, by being older than the process. */
static bool is_as_it_was(const struct sb_source_use *use, const char *path,
                         const struct stat *status)
{
    uint64_t changed_ns = sb_timespec_ns(status->st_ctim);
    if (use->stamp.header.type)
        return changed_ns && changed_ns == use->stamp.changed_unix_ns &&
               (uint64_t)status->st_size == use->stamp.bytes;
    struct utsname system;
    return path == use->digest.file && use->host && uname(&system) == 0 &&
           strcmp(system.nodename, use->host) == 0 && changed_ns < use->start_unix_ns;
}

static void find_python_source(struct sb_symbols *symbols, struct sb_source_use *use)
{
    sb_paths paths = {0};
    *SB_APPEND(paths) = use->digest.file;
    sb_add_moved_paths(&paths, &symbols->strings, ".", use->digest.file);
    SB_EACH (path, paths) {
        struct sb_source_file file;
        if (use->digest.md5 || stat(*path, &file.status) != 0 ||
            !is_as_it_was(use, *path, &file.status) || !sb_source_file_read(*path, &file))
            continue;
        if (is_as_it_was(use, *path, &file.status)) {
            use->digest.md5 = sb_intern(&symbols->strings, file.md5);
            use->digest.path = *path;
        }
        free(file.text);
    }
    free(paths.items);
}

/* What was saved stands, as it was proved nearer to the run. */
static void find_digest(struct sb_symbols *symbols, struct sb_source_use *use)
{
    const char *saved = use->digest.md5;
    if (use->module)
        sb_find_native_source(use->module, use->address, use->start_unix_ns, &use->digest);
    else if (!saved)
        find_python_source(symbols, use);
    symbols->versions.has_news |= use->digest.md5 != saved;
}

/* Each host of a job may have its own copy, which only a report made there could prove. */
static bool agrees(const struct sb_source_use *other, const struct sb_source_use *proved)
{
    if (other->digest.md5)
        return other->digest.md5 == proved->digest.md5;
    return other->host != proved->host && other->stamp.changed_unix_ns &&
           other->stamp.bytes == proved->stamp.bytes;
}

static int by_file(const void *left, const void *right)
{
    return strcmp(((const struct sb_source_digest *)left)->file,
                  ((const struct sb_source_digest *)right)->file);
}

void sb_symbols_sources(struct sb_symbols *symbols, sb_source_digests *digests)
{
    struct sb_index index = {0};
    SB_LIST(struct {
        const struct sb_source_use *proved;
        bool is_disputed;
    })
    files = {0};
    SB_EACH (use, symbols->versions.uses) {
        if (!use->has_site)
            continue;
        find_digest(symbols, use);
        if (use->digest.md5)
            SB_ITEM_FOR(&index, SB_KEY(SB_WORD(use->digest.file)), files)->proved = use;
    }
    SB_EACH (use, symbols->versions.uses) {
        size_t i = 0;
        if (use->has_site && sb_index_find(&index, SB_KEY(SB_WORD(use->digest.file)), &i))
            files.items[i].is_disputed |= !agrees(use, files.items[i].proved);
    }
    SB_EACH (file, files)
        if (!file->is_disputed)
            *SB_APPEND(*digests) = file->proved->digest;
    SB_SORT(*digests, by_file);
    free(files.items);
    sb_index_clear(&index);
}
