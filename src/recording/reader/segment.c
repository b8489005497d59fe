#include "recording/reader/segment.h"

#include "recording/folder.h"
#include "recording/packing/columns.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* One byte more than a segment may have, to notice one that has more. */
#define BUFFER_BYTES (SB_MAX_SEGMENT_BYTES + 1)
/* Given a whole frame at once, zstd needs no window of its own, which is as large as a segment. */
#define PACKED_CHUNK_BYTES BUFFER_BYTES
#define FRAME_HEADER_BYTES 18
#define MAX_WINDOW_LOG 23

static ssize_t read_fully(int descriptor, uint8_t *buffer, size_t capacity)
{
    size_t filled = 0;
    while (filled < capacity) {
        ssize_t got = read(descriptor, buffer + filled, capacity - filled);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        filled += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)filled;
}

static int cannot_read(const struct sb_segment *segment, struct sb_error *error)
{
    return sb_fail(error, errno, "cannot read %s: %s", segment->path, strerror(errno));
}

static void make_room(struct sb_segment *segment, size_t capacity)
{
    if (segment->capacity != capacity) {
        free(segment->bytes);
        /* Not zeroed, which would take longer than reading a first segment does. */
        segment->bytes = sb_allocated(malloc(capacity));
        segment->capacity = capacity;
    }
}

static int read_plain(struct sb_segment *segment, int descriptor, struct sb_error *error)
{
    ssize_t got = read_fully(descriptor, segment->bytes, BUFFER_BYTES);
    if (got < 0)
        return cannot_read(segment, error);
    segment->size = (size_t)got;
    return 0;
}

/* Columns that are cut short give no record at all. */
static int join_columns(struct sb_segment *segment, struct sb_error *error)
{
    size_t size = segment->size;
    if (!sb_are_columns(segment->bytes, size))
        return 0;
    uint8_t *columns = memcpy(sb_allocate(size), segment->bytes, size);
    segment->size = sb_columns_join(columns, size, segment->bytes, SB_MAX_SEGMENT_BYTES);
    free(columns);
    if (segment->size || segment->cut_off)
        return 0;
    return sb_fail(error, EBADMSG, "%s is damaged: its columns do not fit together", segment->path);
}

static int read_packed(struct sb_segment *segment, int descriptor, struct sb_error *error)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        sb_out_of_memory();
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    uint8_t *chunk = sb_allocated(malloc(PACKED_CHUNK_BYTES));
    ZSTD_inBuffer in = {.src = chunk};
    ZSTD_outBuffer out = {.dst = segment->bytes, .size = segment->capacity};
    int status = 0;
    for (size_t wanted = 1; wanted && out.pos < out.size && !status;) {
        if (in.pos == in.size) {
            ssize_t got = read_fully(descriptor, chunk, PACKED_CHUNK_BYTES);
            if (got <= 0) {
                status = got < 0 ? cannot_read(segment, error) : 0;
                segment->cut_off = true;
                break;
            }
            in = (ZSTD_inBuffer){.src = chunk, .size = (size_t)got};
        }
        wanted = ZSTD_decompressStream(context, &out, &in);
        if (ZSTD_isError(wanted))
            status = sb_fail(error, EBADMSG, "%s is damaged: %s", segment->path,
                             ZSTD_getErrorName(wanted));
    }
    free(chunk);
    ZSTD_freeDCtx(context);
    segment->size = out.pos;
    return status;
}

/* A checkpoint has no sequence in its name. */
static int check_header(struct sb_segment *segment, const uint32_t *sequence,
                        struct sb_error *error)
{
    static const char unwritten[sizeof SB_SEGMENT_MAGIC] = {0};
    struct sb_segment_header header;
    size_t magic_bytes = segment->size < sizeof header.magic ? segment->size : sizeof header.magic;
    bool is_ours = memcmp(segment->bytes, SB_SEGMENT_MAGIC, magic_bytes) == 0;
    if (!is_ours && memcmp(segment->bytes, unwritten, magic_bytes) != 0)
        return sb_fail(error, EBADMSG, "%s is not a stallblame recording", segment->path);
    if (!is_ours || segment->size < sizeof header) {
        segment->size = 0;
        return 0;
    }
    memcpy(&header, segment->bytes, sizeof header);
    if (header.version > SB_FORMAT_VERSION)
        return sb_fail(error, EPROTO,
                       "%s has format version %u, which is newer than this stallblame reads (%u)",
                       segment->path, header.version, SB_FORMAT_VERSION);
    if (header.version == 0 || (sequence && header.sequence != *sequence))
        return sb_fail(error, EBADMSG, "%s is damaged: its header does not fit its name",
                       segment->path);
    if (sequence && segment->size > SB_MAX_SEGMENT_BYTES)
        return sb_fail(error, EFBIG, "%s is damaged: it is larger than a segment's %u MiB",
                       segment->path, SB_MAX_SEGMENT_BYTES >> 20);
    return 0;
}

/* Takes the path over. O_NONBLOCK, because opening a pipe in a segment's place would otherwise wait
 * for a writer. Returns a descriptor or a negative errno. */
static int open_as(struct sb_segment *segment, char *path, struct sb_error *error)
{
    free(segment->path);
    segment->path = path;
    segment->size = 0;
    segment->cut_off = false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return cannot_read(segment, error);
    struct stat file;
    if (fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode))
        return descriptor;
    close(descriptor);
    return sb_fail(error, EBADMSG, "%s is not a regular file", path);
}

int sb_segment_load(struct sb_segment *segment, const char *prefix, uint32_t sequence,
                    struct sb_error *error)
{
    /* Packing removes the plain file last, so in this order one of the two is always found. */
    int descriptor = open_as(segment, sb_segment_path(prefix, sequence, SB_SEGMENT_SUFFIX), error);
    bool packed = descriptor == -ENOENT;
    if (packed)
        descriptor = open_as(segment, sb_segment_path(prefix, sequence, SB_PACKED_SUFFIX), error);
    if (descriptor < 0)
        return descriptor;
    make_room(segment, BUFFER_BYTES);
    int status = (packed ? read_packed : read_plain)(segment, descriptor, error);
    close(descriptor);
    if (!status && packed)
        status = join_columns(segment, error);
    return status ? status : check_header(segment, &sequence, error);
}

int sb_segment_load_checkpoint(struct sb_segment *segment, const char *prefix,
                               struct sb_error *error)
{
    int descriptor = open_as(segment, sb_format("%s" SB_CHECKPOINT_SUFFIX, prefix), error);
    if (descriptor < 0)
        return descriptor;
    uint8_t start[FRAME_HEADER_BYTES];
    ssize_t got = pread(descriptor, start, sizeof start, 0);
    unsigned long long size = ZSTD_getFrameContentSize(start, got < 0 ? 0 : (size_t)got);
    int status = 0;
    if (size <= SB_MAX_CHECKPOINT_BYTES) {
        make_room(segment, size + 1);
        status = read_packed(segment, descriptor, error);
    }
    close(descriptor);
    if (!status && segment->size)
        status = check_header(segment, NULL, error);
    if (!status && (segment->cut_off || segment->size < sizeof(struct sb_checkpoint_header)))
        status = sb_fail(error, EBADMSG, "%s is damaged: it is not a whole head", segment->path);
    return status;
}

void sb_segment_free(struct sb_segment *segment)
{
    free(segment->path);
    free(segment->bytes);
    *segment = (struct sb_segment){0};
}
