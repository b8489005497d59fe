#include "recording/packing/pack.h"

#include "recording/folder.h"
#include "recording/packing/columns.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* Packing competes with the program for a core, so speed counts for more than size. */
#define COMPRESSION_LEVEL 3
/* Shorter matches among the times are chance, and cost more than they save. */
#define SHORTEST_MATCH_BYTES 7

struct segment {
    uint8_t *bytes;
    size_t size;
    enum sb_record_type last_type;
};

static int read_contents(int fd, struct segment *segment)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode) || status.st_size > SB_MAX_SEGMENT_BYTES)
        return -EINVAL;
    size_t size = (size_t)status.st_size;
    segment->bytes = sb_allocate(size);
    while (segment->size < size) {
        ssize_t got = read(fd, segment->bytes + segment->size, size - segment->size);
        if (got <= 0)
            return got < 0 ? -errno : 0;
        segment->size += (size_t)got;
    }
    return 0;
}

/* Drops the space that was reserved but not used. Damage is kept, for the reader to report. */
static void trim(struct segment *segment)
{
    size_t offset = sizeof(struct sb_segment_header);
    struct sb_record_header header;
    while (offset + sizeof header <= segment->size) {
        memcpy(&header, segment->bytes + offset, sizeof header);
        if (header.type == SB_RECORD_UNWRITTEN) {
            segment->size = offset;
            return;
        }
        offset += header.words * SB_WORD_BYTES;
        if (header.words == 0 || offset > segment->size)
            return;
        segment->last_type = header.type;
    }
}

/* The caller frees segment->bytes either way. */
static int load(const char *path, struct segment *segment)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    int status = read_contents(fd, segment);
    close(fd);
    if (status == 0)
        trim(segment);
    return status;
}

/* Each part ends a block, and so gets entropy tables of its own. */
static bool compress_part(ZSTD_CCtx *context, ZSTD_outBuffer *out, const void *part, size_t bytes,
                          ZSTD_EndDirective end)
{
    return ZSTD_compressStream2(context, out, &(ZSTD_inBuffer){part, bytes, 0}, end) == 0;
}

static bool compress_columns(ZSTD_CCtx *context, ZSTD_outBuffer *out, const struct sb_columns *all)
{
    size_t total_bytes = sizeof all->header;
    for (size_t i = 0; i < SB_COLUMN_COUNT; i++)
        total_bytes += all->columns[i].count;
    ZSTD_CCtx_setPledgedSrcSize(context, total_bytes);
    bool done = compress_part(context, out, &all->header, sizeof all->header, ZSTD_e_continue);
    for (size_t i = 0; done && i < SB_COLUMN_COUNT; i++)
        done = compress_part(context, out, all->columns[i].items, all->columns[i].count,
                             i + 1 < SB_COLUMN_COUNT ? ZSTD_e_flush : ZSTD_e_end);
    return done;
}

static int write_compressed(int fd, const uint8_t *bytes, size_t size, bool in_columns)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        return -ENOMEM;
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, SHORTEST_MATCH_BYTES);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t capacity = ZSTD_compressBound(size);
    ZSTD_outBuffer frame = {.dst = sb_allocate(capacity), .size = capacity};
    struct sb_columns columns = {0};
    bool compressed = in_columns && sb_columns_split(bytes, size, &columns)
                          ? compress_columns(context, &frame, &columns)
                          : compress_part(context, &frame, bytes, size, ZSTD_e_end);
    sb_columns_free(&columns);
    ZSTD_freeCCtx(context);

    int status = compressed ? 0 : -ENOMEM;
    for (size_t done = 0; status == 0 && done < frame.pos;) {
        ssize_t written = write(fd, (char *)frame.dst + done, frame.pos - done);
        if (written < 0)
            status = -errno;
        else
            done += (size_t)written;
    }
    free(frame.dst);
    return status;
}

static int write_whole(const char *path, const uint8_t *bytes, size_t size, bool in_columns)
{
    char *temporary = sb_format("%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    int status = fd < 0 ? -errno : write_compressed(fd, bytes, size, in_columns);
    if (fd >= 0) {
        if (close(fd) < 0 && status == 0)
            status = -errno;
        if (status == 0 && rename(temporary, path) < 0)
            status = -errno;
        if (status < 0)
            unlink(temporary);
    }
    free(temporary);
    return status;
}

int sb_write_packed(const char *path, const uint8_t *bytes, size_t size)
{
    return write_whole(path, bytes, size, false);
}

static int replace(const char *path, const struct segment *segment, int64_t *freed_bytes)
{
    int stem_length = (int)(strlen(path) - strlen(SB_SEGMENT_SUFFIX));
    char *packed = sb_format("%.*s" SB_PACKED_SUFFIX, stem_length, path);
    int status = write_whole(packed, segment->bytes, segment->size, true);
    *freed_bytes = -(int64_t)sb_file_disk_bytes(packed);
    int64_t plain_bytes = (int64_t)sb_file_disk_bytes(path);
    if (status == 0 && unlink(path) == 0)
        *freed_bytes += plain_bytes;
    free(packed);
    return status;
}

int sb_pack_segment(const char *path, bool writer_is_gone, int64_t *freed_bytes)
{
    struct segment segment = {0};
    int status = load(path, &segment);
    if (status == 0 && !writer_is_gone && segment.last_type != SB_RECORD_NEXT_SEGMENT)
        status = -EAGAIN;
    if (status == 0)
        status = replace(path, &segment, freed_bytes);
    free(segment.bytes);
    return status;
}

bool sb_segment_has_end_record(const char *path)
{
    struct segment segment = {0};
    bool ended = load(path, &segment) == 0 && segment.last_type == SB_RECORD_END;
    free(segment.bytes);
    return ended;
}
