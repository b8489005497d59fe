#include "recording/writer.h"

#include "recording/budget.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Segments double from here, so that a short program reserves little. */
#define FIRST_SEGMENT_BYTES (128U << 10)
#define POPULATE_BYTES (128U << 10)
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
/* Packing needs room to work in, however low the size limit is. */
#define LEAST_SEGMENTS_IN_LIMIT 16
#define PATH_BYTES (PATH_MAX + 32)

/* Reserving and committing are inlined into the shim's path of every call. */
#define OFF_THE_PATH __attribute__((cold, noinline))

static size_t whole_words(size_t bytes)
{
    return (bytes + SB_WORD_BYTES - 1) / SB_WORD_BYTES * SB_WORD_BYTES;
}

/* A thread that was cancelled in open, pwrite or close would take the caller's lock with it. */
static int forbid_cancelling(void)
{
    int state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

/* A handler that calls exit must not find the writer between two segments. Returns the old mask. */
static sigset_t block_signals(void)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    return before;
}

static void segment_path(const struct sb_writer *writer, uint32_t sequence, char path[PATH_BYTES])
{
    snprintf(path, PATH_BYTES, "%s.%06u" SB_SEGMENT_SUFFIX, writer->prefix, sequence);
}

static bool is_our_file(const struct sb_writer *writer, int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_ino == writer->inode &&
           status.st_dev == writer->device;
}

/* The program may have closed our descriptor and reused its number. */
static int write_through(struct sb_writer *writer, size_t offset, size_t bytes)
{
    if (!is_our_file(writer, writer->descriptor)) {
        char path[PATH_BYTES];
        segment_path(writer, writer->sequence, path);
        writer->descriptor = open(path, O_WRONLY | O_CLOEXEC);
        if (writer->descriptor < 0)
            return -errno;
    }
    ssize_t written = pwrite(writer->descriptor, writer->segment + offset, bytes, (off_t)offset);
    if (written < 0)
        return -errno;
    return (size_t)written == bytes ? 0 : -ENOSPC;
}

static void release_segment(struct sb_writer *writer)
{
    if (!writer->segment)
        return;
    if (writer->segment != writer->lent_segment)
        munmap(writer->segment, writer->segment_bytes);
    writer->segment = NULL;
    if (!writer->mapped && is_our_file(writer, writer->descriptor))
        close(writer->descriptor);
}

/* Growing a file past the limit would raise SIGXFSZ in the host. */
static size_t size_for_segment(const struct sb_writer *writer, uint32_t sequence)
{
    size_t bytes = sequence < 8 ? (size_t)FIRST_SEGMENT_BYTES << sequence : SB_MAX_SEGMENT_BYTES;
    if (bytes > SB_MAX_SEGMENT_BYTES)
        bytes = SB_MAX_SEGMENT_BYTES;
    if (bytes > writer->max_bytes / LEAST_SEGMENTS_IN_LIMIT)
        bytes = sb_disk_bytes(writer->max_bytes / LEAST_SEGMENTS_IN_LIMIT);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes)
        bytes = limit.rlim_cur / SB_WORD_BYTES * SB_WORD_BYTES;
    return bytes;
}

/* Leaves room for a packed copy, which is written before its original is removed. */
static bool next_segment_fits(const struct sb_writer *writer)
{
    uint64_t needed_bytes =
        writer->written_bytes + 2 * size_for_segment(writer, writer->sequence + 1);
    int cancel_state = forbid_cancelling();
    bool fits = (int64_t)(needed_bytes - writer->max_bytes) <= sb_freed_bytes(writer->prefix);
    pthread_setcancelstate(cancel_state, NULL);
    return fits;
}

/* The first touch of a mapped file reads ahead, by megabytes on some disks, and the caller holds
 * its lock. Pages that were written need no reading, which leaves it to whoever borrows the next.
 */
static void write_first_pages(int descriptor, size_t segment_bytes)
{
    static char zeros[POPULATE_BYTES];
    size_t bytes = segment_bytes < sizeof zeros ? segment_bytes : sizeof zeros;
    if (pwrite(descriptor, zeros, bytes, 0) < 0)
        errno = 0; /* they are zeros already */
}

/* Leaves the current segment in place on failure, so that it can take the end record. */
static int start_segment(struct sb_writer *writer, uint32_t sequence, size_t record_bytes)
{
    size_t bytes = size_for_segment(writer, sequence);
    if (bytes < sizeof(struct sb_segment_header) + record_bytes + sizeof(struct sb_end_record))
        return -EFBIG;
    char path[PATH_BYTES];
    segment_path(writer, sequence, path);
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return -errno;

    int error = 0;
    do
        error = posix_fallocate(descriptor, 0, (off_t)bytes);
    while (error == EINTR);
    if (!error)
        write_first_pages(descriptor, bytes);
    struct stat status = {0};
    if (!error && fstat(descriptor, &status) != 0)
        error = errno;
    void *segment = MAP_FAILED;
    if (!error && !writer->avoids_mapping)
        segment = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    bool mapped = segment != MAP_FAILED;
    if (!error && !mapped)
        segment = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (segment == MAP_FAILED) {
        close(descriptor);
        unlink(path);
        return error ? -error : -ENOMEM;
    }
    /* A forked child would keep the file's disk space after it was packed and removed. */
    madvise(segment, bytes, MADV_DONTFORK);
    if (mapped)
        close(descriptor);

    release_segment(writer);
    writer->sequence = sequence;
    writer->segment = segment;
    writer->segment_bytes = bytes;
    writer->populated_bytes = 0;
    writer->written_bytes += sb_disk_bytes(bytes);
    writer->mapped = mapped;
    writer->descriptor = mapped ? -1 : descriptor;
    writer->inode = status.st_ino;
    writer->device = status.st_dev;

    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* a SIGBUS below is known by its address */

    /* The magic goes last: until it stands, a reader takes the segment for an empty one. */
    struct sb_segment_header *header = segment;
    header->version = SB_FORMAT_VERSION;
    header->sequence = sequence;
    __atomic_thread_fence(__ATOMIC_RELEASE);
    memcpy(header->magic, SB_SEGMENT_MAGIC, sizeof header->magic);
    writer->used_bytes = sizeof *header;
    return mapped ? 0 : write_through(writer, 0, sizeof *header);
}

int sb_writer_open(struct sb_writer *writer, const char *prefix)
{
    *writer = (struct sb_writer){.descriptor = -1};
    size_t length = strlen(prefix);
    if (length >= sizeof writer->prefix)
        return -ENAMETOOLONG;
    memcpy(writer->prefix, prefix, length + 1);
    sb_max_size_setting(&writer->max_bytes);
    return start_segment(writer, 0, 0);
}

/* The next batch of pages, which from now on count as populated. */
static struct sb_pages take_pages(struct sb_writer *writer)
{
    size_t offset = writer->populated_bytes;
    size_t left_bytes = writer->segment_bytes - offset;
    size_t bytes = left_bytes < POPULATE_BYTES ? left_bytes : POPULATE_BYTES;
    writer->populated_bytes += bytes;
    return (struct sb_pages){writer->segment, writer->segment_bytes, offset, bytes};
}

/* Pages cost several times less in a batch than by a fault each. Kernels before 5.14 refuse. */
void sb_pages_populate(const struct sb_pages *pages)
{
    madvise(pages->segment + pages->offset, pages->bytes, MADV_POPULATE_WRITE);
}

bool sb_writer_wants_pages(const struct sb_writer *writer, size_t ahead_bytes)
{
    return writer->used_bytes + ahead_bytes > writer->populated_bytes &&
           writer->populated_bytes < writer->segment_bytes && writer->segment &&
           !writer->lent_segment;
}

bool sb_writer_lend_pages(struct sb_writer *writer, size_t ahead_bytes, struct sb_pages *pages)
{
    if (!sb_writer_wants_pages(writer, ahead_bytes))
        return false;
    *pages = take_pages(writer);
    writer->lent_segment = writer->segment;
    return true;
}

void sb_writer_return_pages(struct sb_writer *writer, const struct sb_pages *pages)
{
    writer->lent_segment = NULL;
    if (pages->segment != writer->segment)
        munmap(pages->segment, pages->segment_bytes);
}

static bool fits_in_segment(const struct sb_writer *writer, size_t bytes)
{
    return writer->used_bytes + bytes + sizeof(struct sb_end_record) <= writer->segment_bytes;
}

OFF_THE_PATH static int make_room(struct sb_writer *writer, size_t bytes)
{
    if (!fits_in_segment(writer, bytes)) {
        if (!next_segment_fits(writer))
            return -SB_END_AT_MAX_SIZE;
        /* A segment may be packed as soon as its successor exists, so it is ended first. */
        uint32_t sequence = writer->sequence;
        size_t used_bytes = writer->used_bytes;
        sigset_t mask = block_signals();
        int error =
            sb_writer_commit(writer, SB_RECORD_NEXT_SEGMENT, sizeof(struct sb_next_segment_record));
        int cancel_state = forbid_cancelling();
        if (!error)
            error = start_segment(writer, sequence + 1, bytes);
        pthread_setcancelstate(cancel_state, NULL);
        if (error && writer->sequence == sequence)
            writer->used_bytes = used_bytes;
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
        if (error)
            return error;
    }
    while (writer->used_bytes >= writer->populated_bytes) {
        struct sb_pages pages = take_pages(writer);
        sb_pages_populate(&pages);
    }
    return 0;
}

int sb_writer_reserve(struct sb_writer *writer, size_t bytes, void **record)
{
    bytes = whole_words(bytes);
    bool is_ready = fits_in_segment(writer, bytes) && writer->used_bytes < writer->populated_bytes;
    int error = is_ready ? 0 : make_room(writer, bytes);
    if (!error)
        *record = writer->segment + writer->used_bytes;
    return error;
}

OFF_THE_PATH static int write_record_through(struct sb_writer *writer, size_t bytes)
{
    int cancel_state = forbid_cancelling();
    int error = write_through(writer, writer->used_bytes, bytes);
    pthread_setcancelstate(cancel_state, NULL);
    return error;
}

int sb_writer_commit(struct sb_writer *writer, enum sb_record_type type, size_t bytes)
{
    bytes = whole_words(bytes);
    struct sb_record_header header = {.type = type, .words = (uint16_t)(bytes / SB_WORD_BYTES)};
    uint32_t word = 0;
    memcpy(&word, &header, sizeof word);
    /* Release: a reader that sees the header sees the body. */
    __atomic_store_n((uint32_t *)(writer->segment + writer->used_bytes), word, __ATOMIC_RELEASE);
    int error = writer->mapped ? 0 : write_record_through(writer, bytes);
    if (!error)
        writer->used_bytes += bytes;
    return error;
}

static void write_end(struct sb_writer *writer, int error, uint64_t end_ns)
{
    struct sb_end_record *end = (struct sb_end_record *)(writer->segment + writer->used_bytes);
    end->error = (uint32_t)error;
    end->end_ns = end_ns;
    sb_writer_commit(writer, SB_RECORD_END, sizeof *end);
}

void sb_writer_end_for_now(struct sb_writer *writer, uint64_t end_ns)
{
    size_t used_bytes = writer->used_bytes;
    write_end(writer, 0, end_ns);
    writer->used_bytes = used_bytes;
}

void sb_writer_go_on(struct sb_writer *writer)
{
    uint8_t *end = writer->segment + writer->used_bytes;
    __atomic_store_n((uint32_t *)end, 0, __ATOMIC_SEQ_CST);
    memset(end, 0, sizeof(struct sb_end_record));
    if (!writer->mapped)
        write_record_through(writer, sizeof(struct sb_end_record));
}

void sb_writer_settle(struct sb_writer *writer)
{
    struct sb_record_header header;
    memcpy(&header, writer->segment + writer->used_bytes, sizeof header);
    if (header.type && header.type != SB_RECORD_END && header.type != SB_RECORD_NEXT_SEGMENT)
        sb_writer_commit(writer, header.type, (size_t)header.words * SB_WORD_BYTES);
}

bool sb_writer_stop_mapping(struct sb_writer *writer)
{
    writer->avoids_mapping = true;
    if (writer->mapped && mmap(writer->segment, writer->segment_bytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        return false;
    writer->mapped = false;
    return true;
}

void sb_writer_close(struct sb_writer *writer, int error, uint64_t end_ns)
{
    if (!writer->segment)
        return;
    write_end(writer, error, end_ns);
    int cancel_state = forbid_cancelling();
    release_segment(writer);

    char path[PATH_BYTES];
    segment_path(writer, writer->sequence, path);
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    /* Only gives back the reserved space; the recording reads the same if it fails. */
    if (is_our_file(writer, descriptor) && ftruncate(descriptor, (off_t)writer->used_bytes) != 0)
        errno = 0;
    if (descriptor >= 0)
        close(descriptor);
    pthread_setcancelstate(cancel_state, NULL);
}
