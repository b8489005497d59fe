#include "cuda/images.h"

#include "core/handle_map.h"
#include "support/fatbin.h"

#define WRAPPER_MAGIC "\xb1\x43\x62\x46"
#define MAX_FATBIN_BYTES (1ULL << 40)
#define MAX_PTX_HEADER_BYTES 1024

/* __fatBinC_Wrapper_t, which is what the runtime hands to the driver. */
struct wrapper {
    char magic[4];
    uint32_t version;
    const uint8_t *fatbin;
};

static struct sb_handle_map debug_modules = SB_HANDLE_MAP_INITIALIZER;

/* ".target sm_90, debug". A cubin has a zero within its first bytes, which ends the search. */
static bool ptx_is_debug(const char *text)
{
    const char *end = text + strnlen(text, MAX_PTX_HEADER_BYTES);
    const char *target = memmem(text, (size_t)(end - text), ".target ", strlen(".target "));
    const char *line_end = target ? memchr(target, '\n', (size_t)(end - target)) : NULL;
    return line_end && memmem(target, (size_t)(line_end - target), "debug", strlen("debug"));
}

void sb_image_loaded(struct sb_hooked_call *call, void *module, const void *image)
{
    const uint8_t *start = image;
    if (start && strncmp(image, WRAPPER_MAGIC, strlen(WRAPPER_MAGIC)) == 0) {
        struct wrapper wrapper;
        memcpy(&wrapper, image, sizeof wrapper);
        start = wrapper.fatbin;
    }
    uint64_t bytes = start ? sb_fatbin_bytes(start, MAX_FATBIN_BYTES) : 0;
    bool is_debug = start && !bytes && ptx_is_debug((const char *)start);
    struct sb_image_detail *detail = &call->exit.detail.image;
    struct sb_fatbin_image part;
    for (uint64_t at = 0; sb_fatbin_next(start, bytes, &at, &part);) {
        is_debug |= part.flags & SB_FATBIN_DEBUG;
        if (part.kind != SB_FATBIN_CUBIN || part.compute_capability / 10 >= 32)
            continue;
        detail->majors |= 1U << part.compute_capability / 10;
        if (part.compute_capability > detail->newest_capability)
            detail->newest_capability = part.compute_capability;
    }
    call->exit.flags |= SB_RETURN_IMAGE_READ;
    sb_handle_map_set(&debug_modules, module, is_debug);
}

void sb_image_alias(void *module, void *library)
{
    sb_handle_map_set(&debug_modules, module, sb_image_is_debug(library));
}

bool sb_image_is_debug(void *module)
{
    return sb_handle_map_get(&debug_modules, module);
}
