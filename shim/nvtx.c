#include "nvtx.h"

#include "base.h"
#include "installation.h"
#include "log.h"
#include "ranges.h"

#include <stdlib.h>
#include <string.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#define WIDE_NAME_BYTES 200

/* What NVTX returns when no tool is attached, so the program sees no difference. */
#define NO_DEPTH (-2)

/* Libraries that put a range around each of their calls, which the stack already shows. */
static const char *const library_domains[] = {"CCCL", "NCCL", "cuBLAS", "cuDNN", "cuSPARSE"};
static char library_domain;

static const struct sb_range_name *wide_name(const wchar_t *wide)
{
    static const uint8_t lead_bits[] = {0x00, 0xc0, 0xe0, 0xf0};
    char text[WIDE_NAME_BYTES + 1];
    size_t bytes = 0;
    for (; wide && *wide && bytes + 4 <= WIDE_NAME_BYTES; wide++) {
        uint32_t point = (uint32_t)*wide & 0x1fffff;
        int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        text[bytes++] = (char)(lead_bits[more] | point >> 6 * more);
        while (more--)
            text[bytes++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    text[bytes] = '\0';
    return wide ? sb_range_name(text) : NULL;
}

static const struct sb_range_name *name_in(const nvtxEventAttributes_t *attributes)
{
    switch (attributes ? attributes->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return sb_range_name(attributes->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
        return wide_name(attributes->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return (const struct sb_range_name *)attributes->message.registered;
    default:
        return NULL;
    }
}

static int push_in_domain(void *domain, const nvtxEventAttributes_t *attributes)
{
    if (domain != &library_domain)
        sb_range_push(domain, name_in(attributes));
    return NO_DEPTH;
}

static int pop_in_domain(void *domain)
{
    if (domain != &library_domain)
        sb_range_pop(domain);
    return NO_DEPTH;
}

static int push_attributes(const nvtxEventAttributes_t *attributes)
{
    return push_in_domain(NULL, attributes);
}

static int push_text(const char *text)
{
    sb_range_push(NULL, sb_range_name(text));
    return NO_DEPTH;
}

static int push_wide(const wchar_t *text)
{
    sb_range_push(NULL, wide_name(text));
    return NO_DEPTH;
}

static int pop(void)
{
    return pop_in_domain(NULL);
}

static nvtxRangeId_t start_in_domain(void *domain, const nvtxEventAttributes_t *attributes)
{
    return sb_range_start(domain == &library_domain ? NULL : name_in(attributes));
}

static nvtxRangeId_t start_attributes(const nvtxEventAttributes_t *attributes)
{
    return start_in_domain(NULL, attributes);
}

static nvtxRangeId_t start_text(const char *text)
{
    return sb_range_start(sb_range_name(text));
}

static nvtxRangeId_t start_wide(const wchar_t *text)
{
    return sb_range_start(wide_name(text));
}

static void end_in_domain(void *domain, nvtxRangeId_t handle)
{
    (void)domain;
    sb_range_end(handle);
}

static const void *register_text(void *domain, const char *text)
{
    (void)domain;
    return sb_range_name(text);
}

static const void *register_wide(void *domain, const wchar_t *text)
{
    (void)domain;
    return wide_name(text);
}

static const void *domain_of(const struct sb_range_name *name)
{
    for (size_t i = 0; i < SB_LENGTH(library_domains); i++)
        if (strcmp(sb_range_name_text(name), library_domains[i]) == 0)
            return &library_domain;
    return name;
}

static const void *create_domain(const char *text)
{
    return domain_of(sb_range_name(text));
}

static const void *create_wide_domain(const wchar_t *text)
{
    return domain_of(wide_name(text));
}

#define CORE(name, function)                                                                       \
    {                                                                                              \
        NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_##name, (NvtxFunctionPointer)(function)                \
    }
#define DOMAIN(name, function)                                                                     \
    {                                                                                              \
        NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_Domain##name, (NvtxFunctionPointer)(function)        \
    }

static const struct {
    NvtxCallbackModule module;
    unsigned index;
    NvtxFunctionPointer function;
} handlers[] = {
    CORE(RangePushEx, push_attributes),
    CORE(RangePushA, push_text),
    CORE(RangePushW, push_wide),
    CORE(RangePop, pop),
    CORE(RangeStartEx, start_attributes),
    CORE(RangeStartA, start_text),
    CORE(RangeStartW, start_wide),
    CORE(RangeEnd, sb_range_end),
    DOMAIN(RangePushEx, push_in_domain),
    DOMAIN(RangePop, pop_in_domain),
    DOMAIN(RangeStartEx, start_in_domain),
    DOMAIN(RangeEnd, end_in_domain),
    DOMAIN(RegisterStringA, register_text),
    DOMAIN(RegisterStringW, register_wide),
    DOMAIN(CreateA, create_domain),
    DOMAIN(CreateW, create_wide_domain),
};

/* Each library that embeds NVTX calls this once. Returns 1 on success. */
SB_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    if (!callbacks)
        return 0;
    for (size_t i = 0; i < SB_LENGTH(handlers); i++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        if (callbacks->GetModuleFunctionTable(handlers[i].module, &table, &size) &&
            handlers[i].index <= size && table[handlers[i].index])
            *table[handlers[i].index] = handlers[i].function;
    }
    return 1;
}

void sb_nvtx_note_rival(void)
{
    const char *tool = getenv("NVTX_INJECTION64_PATH");
    if (tool && *tool && !sb_is_the_shim(tool) && !strstr(tool, "libstallblame"))
        sb_log_note(SB_NOTE_NVTX_TAKEN, 0, tool);
}
