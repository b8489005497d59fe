#include "analysis/partial/merge.h"

#include "analysis/idle/longest_gaps.h"
#include "analysis/partial/encoding.h"
#include "analysis/partial/stalls.h"
#include "analysis/partial/tables.h"
#include "analysis/summaries/notes.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define MAX_PARTIAL_BYTES (256U << 20)
#define COMPRESSION_LEVEL 1

struct range_path {
    SB_LIST(const char *) labels;
};

struct partial {
    struct sb_result result;
    struct sb_job_state state;
    SB_LIST(struct range_path) range_paths;
};

static const struct sb_field range_path_fields[] = {
    {SB_FIELD_LIST(range_path, labels, sb_name_fields)},
    {0},
};

static const struct sb_field partial_fields[] = {
    {SB_FIELD_STRUCT(partial, result, sb_result_fields)},
    {SB_FIELD_STRUCT(partial, state, sb_job_state_fields)},
    {SB_FIELD_LIST(partial, range_paths, range_path_fields)},
    {0},
};

static void compress(const sb_bytes *plain, sb_bytes *out)
{
    size_t most_bytes = ZSTD_compressBound(plain->count);
    uint8_t *packed = sb_allocate(most_bytes);
    size_t bytes = ZSTD_compress(packed, most_bytes, plain->items, plain->count, COMPRESSION_LEVEL);
    if (ZSTD_isError(bytes))
        sb_out_of_memory();
    sb_bytes_append(out, packed, bytes);
    free(packed);
}

bool sb_pack_partial(const struct sb_job_state *partial, sb_bytes *out)
{
    struct partial whole = {.result = *partial->tallies.result, .state = *partial};
    SB_EACH (path, partial->tallies.range_paths.all)
        *SB_APPEND(whole.range_paths) = (struct range_path){{(*path)->labels, (*path)->count, 0}};
    sb_bytes plain = {0};
    sb_encode(partial_fields, &whole, &plain);
    bool fits = plain.count <= MAX_PARTIAL_BYTES;
    if (fits)
        compress(&plain, out);
    free(plain.items);
    free(whole.range_paths.items);
    return fits;
}

static bool unpack(const sb_bytes *packed, struct sb_result *job, struct partial *out)
{
    unsigned long long bytes = ZSTD_getFrameContentSize(packed->items, packed->count);
    if (bytes > MAX_PARTIAL_BYTES)
        return false;
    uint8_t *plain = sb_allocate(bytes);
    struct sb_decoding into = {&job->strings, job->symbols, job->processes.count};
    bool is_sound = ZSTD_decompress(plain, bytes, packed->items, packed->count) == bytes &&
                    sb_decode(partial_fields, out, plain, bytes, into);
    free(plain);
    out->state.tallies.result = &out->result;
    return is_sound;
}

static bool adds_up(const struct sb_stall *stall)
{
    uint64_t by_kind_ns[SB_CAUSE_KIND_COUNT] = {0};
    uint64_t total_ns = 0;
    SB_EACH (cause, stall->causes) {
        if (!cause->count || __builtin_add_overflow(total_ns, cause->ns, &total_ns))
            return false;
        by_kind_ns[cause->key.kind] += cause->ns;
    }
    return stall->count && stall->threads.count && total_ns == stall->total_ns &&
           memcmp(by_kind_ns, stall->by_kind_ns, sizeof by_kind_ns) == 0;
}

/* What the tables cannot say. */
static bool is_consistent(const struct partial *partial)
{
    bool is_sound = partial->result.processes.count == 1;
    SB_EACH (path, partial->range_paths)
        is_sound &= path->labels.count && path->labels.count <= SB_MAX_PATH_LABELS;
    SB_EACH (stall, partial->result.stalls)
        is_sound &= adds_up(stall);
    SB_EACH (finding, partial->result.findings)
        for (size_t i = 0; i < finding->figure_count; i++)
            is_sound &= finding->figures[i].name != NULL;
    SB_EACH (nominee, partial->state.nominees.list)
        for (size_t i = 0; i < nominee->binary_count; i++)
            is_sound &= nominee->binaries[i].path != NULL;
    return is_sound;
}

static void merge_idle_lines(struct sb_merge_index *index, struct sb_job_state *job,
                             struct partial *partial)
{
    struct sb_result *result = job->tallies.result;
    for (size_t i = 0; i < partial->result.idle_by_line.count; i++) {
        struct sb_idle_line *line = &partial->result.idle_by_line.items[i];
        struct sb_merge_owner owner = {index, NULL};
        size_t number =
            sb_merge_find(&owner, sb_idle_line_fields, line, result->idle_by_line.count);
        struct sb_idle_line *sum = SB_ITEM_AT(result->idle_by_line, number);
        sb_merge_fields(owner, sb_idle_line_fields, sum, line);
        uint64_t *most_ns = SB_ITEM_AT(job->job.idle_lines.typical_ns, number);
        uint64_t ns = *SB_ITEM_AT(partial->state.job.idle_lines.typical_ns, i);
        if (ns > *most_ns) {
            *most_ns = ns;
            sum->via = line->via;
            sum->stack = line->stack;
            sum->stack_depth = line->stack_depth;
        }
    }
}

static void merge_range_paths(struct sb_tallies *tallies, const struct partial *partial)
{
    SB_EACH (path, partial->range_paths) {
        struct sb_label_list list = {0};
        SB_EACH (label, path->labels)
            list.items[list.count++] = *label;
        sb_range_path_of(&tallies->range_paths, &list, &tallies->result->strings);
    }
}

static void merge(struct sb_merge_index *index, struct sb_job_state *job, struct partial *partial)
{
    struct sb_result *result = job->tallies.result;
    struct sb_merge_owner top = {index, NULL};
    sb_merge_fields(top, sb_result_fields, result, &partial->result);
    sb_merge_fields(top, sb_job_state_fields, job, &partial->state);
    sb_merge_stalls(index, &job->tallies, &partial->state.tallies);
    merge_idle_lines(index, job, partial);
    merge_range_paths(&job->tallies, partial);
    SB_EACH (gap, partial->result.longest_gaps)
        sb_end_gap(result, gap);
    SB_EACH (note, partial->result.notes)
        sb_add_note(result, note->level, note->id, "%s", note->text);
}

bool sb_merge_partial(struct sb_merge_index *index, struct sb_job_state *job,
                      const sb_bytes *packed)
{
    struct partial partial = {0};
    bool is_sound = unpack(packed, job->tallies.result, &partial) && is_consistent(&partial);
    if (is_sound)
        merge(index, job, &partial);
    sb_free_fields(partial_fields, &partial);
    return is_sound;
}
