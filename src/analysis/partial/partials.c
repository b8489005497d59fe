#include "analysis/partial/partials.h"

#include "analysis/partial/encoding.h"
#include "analysis/partial/tables.h"
#include "support/times.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define MAGIC "SBTOTAL1"
#define MAGIC_BYTES (sizeof MAGIC - 1)

static const struct sb_field packed_partial_fields[] = {
    {SB_FIELD(sb_packed_partial, name), .required = true},
    {SB_FIELD(sb_packed_partial, host)},
    {SB_FIELD(sb_packed_partial, pid)},
    {SB_FIELD(sb_packed_partial, rank)},
    {SB_FIELD(sb_packed_partial, world_size)},
    {SB_FIELD(sb_packed_partial, start_ns)},
    {SB_FIELD(sb_packed_partial, start_unix_ns)},
    {SB_FIELD(sb_packed_partial, launchers_id)},
    {SB_FIELD(sb_packed_partial, wall_ns)},
    {SB_FIELD(sb_packed_partial, behind_ns)},
    {SB_FIELD(sb_packed_partial, ended)},
    {SB_FIELD(sb_packed_partial, cut_off)},
    {SB_FIELD(sb_packed_partial, status)},
    {SB_FIELD(sb_packed_partial, problem)},
    {SB_FIELD_AS(SB_FIELD_TYPE_BYTES, sb_packed_partial, packed)},
    {0},
};

static const struct sb_field partials_fields[] = {
    {SB_FIELD_LIST(sb_partials, processes, packed_partial_fields)},
    {SB_FIELD_LIST(sb_partials, symbols, sb_name_fields)},
    {SB_FIELD_LIST(sb_partials, notes, sb_note_fields)},
    {SB_FIELD_LIST(sb_partials, unread, sb_name_fields)},
    {0},
};

static bool reaches_further(const struct sb_packed_partial *one,
                            const struct sb_packed_partial *other)
{
    if (one->status || other->status)
        return !one->status;
    return one->wall_ns != other->wall_ns ? one->wall_ns > other->wall_ns : one->ended;
}

void sb_partials_add(struct sb_partials *partials, struct sb_packed_partial partial)
{
    partial.name = sb_intern(&partials->strings, partial.name);
    partial.host = sb_intern(&partials->strings, partial.host);
    partial.problem = sb_intern(&partials->strings, partial.problem);
    struct sb_packed_partial *known =
        SB_ITEM_FOR(&partials->by_name, SB_KEY(SB_WORD(partial.name)), partials->processes);
    if (!known->name || reaches_further(&partial, known)) {
        free(known->packed.items);
        *known = partial;
    } else {
        free(partial.packed.items);
    }
}

struct sb_packed_partial *sb_partials_find(struct sb_partials *partials, const char *name)
{
    size_t number = 0;
    name = sb_intern(&partials->strings, name);
    bool is_known = sb_index_find(&partials->by_name, SB_KEY(SB_WORD(name)), &number);
    return is_known ? &partials->processes.items[number] : NULL;
}

void sb_partials_add_symbols(struct sb_partials *partials, const char *exported)
{
    exported = sb_intern(&partials->strings, exported);
    *SB_ITEM_FOR(&partials->known_symbols, SB_KEY(SB_WORD(exported)), partials->symbols) = exported;
}

void sb_partials_add_unread(struct sb_partials *partials, const char *name)
{
    name = sb_intern(&partials->strings, name);
    *SB_ITEM_FOR(&partials->known_unread, SB_KEY(SB_WORD(name)), partials->unread) = name;
}

void sb_partials_add_warning(struct sb_partials *partials, const char *id, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = sb_intern_and_free(&partials->strings, sb_vformat(format, arguments));
    va_end(arguments);
    *SB_APPEND(partials->notes) = (struct sb_note){SB_LEVEL_WARNING, id, text};
}

static struct sb_process identity_of(const struct sb_packed_partial *partial)
{
    return (struct sb_process){.pid = partial->pid,
                               .host = partial->host,
                               .rank = partial->rank,
                               .start_ns = partial->start_ns};
}

static int by_rank(const void *left, const void *right)
{
    const struct sb_packed_partial *a = left, *b = right;
    struct sb_process one = identity_of(a), other = identity_of(b);
    int order = sb_compare_processes(&one, &other);
    return order ? order : strcmp(a->name, b->name);
}

void sb_partials_sort(struct sb_partials *partials)
{
    SB_SORT(partials->processes, by_rank);
    sb_index_clear(&partials->by_name);
    for (size_t i = 0; i < partials->processes.count; i++)
        sb_index_of(&partials->by_name, SB_KEY(SB_WORD(partials->processes.items[i].name)), i);
}

void sb_partials_save(const struct sb_partials *partials, sb_bytes *out)
{
    size_t start = out->count;
    sb_bytes_append(out, MAGIC, MAGIC_BYTES);
    sb_encode(partials_fields, partials, out);
    uint32_t checksum = (uint32_t)crc32_z(0, out->items + start, out->count - start);
    sb_bytes_append(out, &checksum, sizeof checksum);
}

static bool is_whole(const uint8_t *bytes, size_t count)
{
    const size_t checksum_bytes = sizeof(uint32_t);
    return count >= MAGIC_BYTES + checksum_bytes && memcmp(bytes, MAGIC, MAGIC_BYTES) == 0 &&
           crc32_z(0, bytes, count - checksum_bytes) ==
               sb_number_at(bytes + count - checksum_bytes, checksum_bytes);
}

bool sb_partials_load(struct sb_partials *partials, const uint8_t *bytes, size_t count)
{
    struct sb_partials loaded = {0};
    bool is_sound =
        is_whole(bytes, count) && sb_decode(partials_fields, &loaded, bytes + MAGIC_BYTES,
                                            count - MAGIC_BYTES - sizeof(uint32_t),
                                            (struct sb_decoding){.strings = &partials->strings});
    SB_EACH (partial, loaded.processes)
        is_sound &= partial->status ? partial->status < 0 && partial->problem : !partial->problem;
    if (is_sound) {
        SB_EACH (partial, loaded.processes)
            sb_partials_add(partials, *partial);
        loaded.processes.count = 0;
        SB_EACH (exported, loaded.symbols)
            sb_partials_add_symbols(partials, *exported);
        SB_EACH (name, loaded.unread)
            sb_partials_add_unread(partials, *name);
        SB_EACH (note, loaded.notes)
            *SB_APPEND(partials->notes) = *note;
    }
    sb_free_fields(partials_fields, &loaded);
    return is_sound;
}

void sb_partials_free(struct sb_partials *partials)
{
    sb_free_fields(partials_fields, partials);
    sb_string_pool_clear(&partials->strings);
    sb_index_clear(&partials->known_symbols);
    sb_index_clear(&partials->known_unread);
    sb_index_clear(&partials->by_name);
}
