/* Walks the images in a fatbin, the container in which nvcc embeds device code. NVIDIA does not
 * publish its layout; these are the few fields that have stood still since CUDA 4. The shim uses
 * this too, so it needs libc alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SB_FATBIN_MAGIC "\x50\xed\x55\xba"
#define SB_FATBIN_MAGIC_BYTES 4

struct sb_fatbin_header {
    char magic[SB_FATBIN_MAGIC_BYTES];
    uint16_t version;
    uint16_t header_bytes;
    uint64_t body_bytes;
};

enum sb_fatbin_kind {
    SB_FATBIN_PTX = 1,
    SB_FATBIN_CUBIN = 2,
};

enum sb_fatbin_flags {
    SB_FATBIN_DEBUG = 0x2,         /* built with -G */
    SB_FATBIN_COMPRESSED = 0xf000, /* a bit for each method */
};

struct sb_fatbin_image {
    uint16_t kind;
    uint16_t version;
    uint32_t header_bytes;
    uint64_t body_bytes;
    uint32_t unknown[3];
    uint32_t compute_capability; /* 90 for sm_90 */
    uint32_t name[2];
    uint64_t flags;
};

/* The whole length of the fatbin at `start`, or 0 if there is none within `limit_bytes`. */
static inline uint64_t sb_fatbin_bytes(const uint8_t *start, uint64_t limit_bytes)
{
    struct sb_fatbin_header header;
    /* strncmp reads no further than the first difference, which may be a short string's end. */
    if (limit_bytes < sizeof header ||
        strncmp((const char *)start, SB_FATBIN_MAGIC, SB_FATBIN_MAGIC_BYTES) != 0)
        return 0;
    memcpy(&header, start, sizeof header);
    bool is_sound = header.version == 1 && header.header_bytes == sizeof header &&
                    header.body_bytes <= limit_bytes - sizeof header;
    return is_sound ? sizeof header + header.body_bytes : 0;
}

/* Reads the image at *offset, which begins as 0, and moves on. Returns false after the last. */
static inline bool sb_fatbin_next(const uint8_t *start, uint64_t bytes, uint64_t *offset,
                                  struct sb_fatbin_image *image)
{
    uint64_t at = *offset ? *offset : sizeof(struct sb_fatbin_header);
    if (at > bytes || bytes - at < sizeof *image)
        return false;
    memcpy(image, start + at, sizeof *image);
    if (image->header_bytes < sizeof *image || image->header_bytes > bytes - at ||
        image->body_bytes > bytes - at - image->header_bytes)
        return false;
    *offset = at + image->header_bytes + image->body_bytes;
    return true;
}
