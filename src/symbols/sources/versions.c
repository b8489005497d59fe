#include "symbols/sources/versions.h"

#include "support/times.h"
#include "symbols/origin/walk.h"
#include "symbols/sources/native_source.h"
#include "symbols/sources/source_file.h"
#include "symbols/store.h"

#include <inttypes.h>
#include <sys/utsname.h>

/* Its strings are interned. */
struct sb_witness {
    struct sb_source_digest digest;
    const char *name; /* equal for witnesses that are bound to say the same */
    bool has_site;    /* else it was only loaded */
    const char *host;
    uint64_t start_unix_ns;
    struct sb_source_record stamp; /* Python's; all zeros in format 1 */
    struct sb_module *module;      /* native code's */
    uint64_t address;
};

void sb_versions_clear(struct sb_versions *versions)
{
    free(versions->witnesses.items);
    sb_index_clear(&versions->index);
}

static struct sb_witness *witness_for(struct sb_versions *versions, const char *file,
                                      const char *name)
{
    struct sb_witness *witness =
        SB_ITEM_FOR(&versions->index, SB_KEY(SB_WORD(file), SB_WORD(name)), versions->witnesses);
    witness->digest.file = file;
    witness->name = name;
    return witness;
}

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

static char *name_of(const struct sb_witness *witness)
{
    const struct sb_module_key *key = witness->module ? &witness->module->key : NULL;
    if (key && key->build_id_bytes) {
        char digits[2 * SB_MAX_BUILD_ID_BYTES + 1];
        for (size_t i = 0; i < key->build_id_bytes; i++)
            snprintf(digits + 2 * i, 3, "%02x", key->build_id[i]);
        return sb_format("build %s", digits);
    }
    if (witness->stamp.changed_unix_ns)
        return sb_format("stamp %" PRIu64 " %" PRIu64, witness->stamp.changed_unix_ns,
                         witness->stamp.bytes);
    return sb_format("start %" PRIu64 " %s", witness->start_unix_ns, key ? key->path : "");
}

void sb_versions_add_site(struct sb_symbols *symbols, const struct sb_definitions *definitions,
                          uint32_t stack, const struct sb_step *step)
{
    const char *file = step->level.source.file;
    if (!file || (!step->python && !step->location))
        return;
    struct sb_witness seen = {
        .has_site = true,
        .host =
            sb_intern(&symbols->strings, sb_string(definitions, definitions->process.host_string)),
        .start_unix_ns = definitions->process.start_unix_ns,
        .module = step->module,
        .address = step->address - 1,
    };
    if (step->python)
        seen.stamp = stamp_of(symbols, definitions, stack, file);
    seen.name = sb_intern_and_free(&symbols->strings, name_of(&seen));
    struct sb_witness *witness = witness_for(&symbols->versions, file, seen.name);
    seen.digest = witness->digest;
    if (!witness->has_site)
        *witness = seen;
}

/* No program can set a file's time of change, and every host that mounts it sees the same. With no
 * stamp, a file is known only on its own host, by being older than the process. */
static bool is_as_it_was(const struct sb_witness *witness, const char *path,
                         const struct stat *status)
{
    uint64_t changed_ns = sb_timespec_ns(status->st_ctim);
    if (witness->stamp.header.type)
        return changed_ns && changed_ns == witness->stamp.changed_unix_ns &&
               (uint64_t)status->st_size == witness->stamp.bytes;
    struct utsname system;
    return path == witness->digest.file && witness->host && uname(&system) == 0 &&
           strcmp(system.nodename, witness->host) == 0 && changed_ns < witness->start_unix_ns;
}

static void find_python_source(struct sb_symbols *symbols, struct sb_witness *witness)
{
    sb_paths paths = {0};
    *SB_APPEND(paths) = witness->digest.file;
    sb_add_moved_paths(&paths, &symbols->strings, ".", witness->digest.file);
    SB_EACH (path, paths) {
        struct sb_source_file file;
        if (witness->digest.md5 || stat(*path, &file.status) != 0 ||
            !is_as_it_was(witness, *path, &file.status) || !sb_source_file_read(*path, &file))
            continue;
        if (is_as_it_was(witness, *path, &file.status)) {
            witness->digest.md5 = sb_intern(&symbols->strings, file.md5);
            witness->digest.path = *path;
        }
        free(file.text);
    }
    free(paths.items);
}

/* What was saved stands, as it was proved nearer to the run. */
static void hear(struct sb_symbols *symbols, struct sb_witness *witness)
{
    const char *saved = witness->digest.md5;
    if (witness->module)
        sb_find_native_source(witness->module, witness->address, witness->start_unix_ns,
                              &witness->digest);
    else if (!saved)
        find_python_source(symbols, witness);
    symbols->versions.has_news |= witness->digest.md5 != saved;
}

/* Each host of a job may have its own copy, which only a report made there could prove. */
static bool agrees(const struct sb_witness *other, const struct sb_witness *proved)
{
    if (other->digest.md5)
        return other->digest.md5 == proved->digest.md5;
    return other->host != proved->host && other->stamp.changed_unix_ns &&
           other->stamp.bytes == proved->stamp.bytes;
}

void sb_symbols_sources(struct sb_symbols *symbols, sb_source_digests *digests)
{
    struct sb_index index = {0};
    SB_LIST(struct {
        const struct sb_witness *proved;
        bool is_disputed;
    })
    files = {0};
    SB_EACH (witness, symbols->versions.witnesses) {
        if (!witness->has_site)
            continue;
        hear(symbols, witness);
        if (witness->digest.md5)
            SB_ITEM_FOR(&index, SB_KEY(SB_WORD(witness->digest.file)), files)->proved = witness;
    }
    SB_EACH (witness, symbols->versions.witnesses) {
        size_t i = 0;
        if (witness->has_site && sb_index_find(&index, SB_KEY(SB_WORD(witness->digest.file)), &i))
            files.items[i].is_disputed |= !agrees(witness, files.items[i].proved);
    }
    SB_EACH (file, files)
        if (!file->is_disputed)
            *SB_APPEND(*digests) = file->proved->digest;
    free(files.items);
    sb_index_clear(&index);
}

json_t *sb_versions_to_json(const struct sb_versions *versions)
{
    json_t *list = json_array();
    SB_EACH (witness, versions->witnesses)
        if (witness->digest.md5)
            json_array_append_new(list,
                                  json_pack("{s:s, s:s, s:s}", "file", witness->digest.file,
                                            "witness", witness->name, "md5", witness->digest.md5));
    return list;
}

void sb_versions_load(struct sb_symbols *symbols, const json_t *list)
{
    struct sb_string_pool *strings = &symbols->strings;
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (list, index, item) {
        const char *file = NULL, *name = NULL, *md5 = NULL;
        if (json_unpack(item, "{s:s, s:s, s:s}", "file", &file, "witness", &name, "md5", &md5) == 0)
            witness_for(&symbols->versions, sb_intern(strings, file), sb_intern(strings, name))
                ->digest.md5 = sb_intern(strings, md5);
    }
}
