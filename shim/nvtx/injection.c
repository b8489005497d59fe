/* NVTX's tool interface. NVTX loads the shim as its tool through NVTX_INJECTION64_PATH. */
#include "core/base.h"
#include "core/collector.h"
#include "core/digest.h"
#include "core/log.h"
#include "loader/installation.h"
#include "nvtx/ranges.h"

#include <stdlib.h>
#include <string.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

/* What NVTX returns when no tool is attached, so the program sees no difference. */
#define NO_DEPTH (-2)

/* Libraries that put a range around each of their calls, which the stack already shows. */
static const char *const library_domains[] = {"CCCL", "NCCL", "cuBLAS", "cuDNN", "cuSPARSE"};
#define LIBRARY_DOMAIN 2U
#define NAMED_DOMAIN_BIT 4U

/* Room for the last character to cross the limit, so that a name is cut as in its narrow form. */
struct narrowed {
    char text[SB_MAX_RANGE_NAME_BYTES + 4];
};

static const char *narrow(const wchar_t *wide, struct narrowed *out)
{
    static const uint8_t lead_bits[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t bytes = 0;
    for (; wide && *wide && bytes < SB_MAX_RANGE_NAME_BYTES; wide++) {
        uint32_t point = (uint32_t)*wide & 0x1fffff;
        int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        out->text[bytes++] = (char)(lead_bits[more] | point >> 6 * more);
        while (more--)
            out->text[bytes++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    out->text[bytes] = '\0';
    return wide ? out->text : NULL;
}

static struct sb_range_name name_in(const nvtxEventAttributes_t *attributes, struct narrowed *room)
{
    switch (attributes ? attributes->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return (struct sb_range_name){.text = attributes->message.ascii};
    case NVTX_MESSAGE_TYPE_UNICODE:
        return (struct sb_range_name){.text = narrow(attributes->message.unicode, room)};
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return sb_registered_name((uintptr_t)attributes->message.registered);
    default:
        return (struct sb_range_name){0};
    }
}

static int push_in_domain(uintptr_t domain, const nvtxEventAttributes_t *attributes)
{
    struct narrowed room;
    if (domain != LIBRARY_DOMAIN)
        sb_range_push((uint32_t)domain, name_in(attributes, &room));
    return NO_DEPTH;
}

static int pop_in_domain(uintptr_t domain)
{
    if (domain != LIBRARY_DOMAIN)
        sb_range_pop((uint32_t)domain);
    return NO_DEPTH;
}

static int push_attributes(const nvtxEventAttributes_t *attributes)
{
    return push_in_domain(0, attributes);
}

static int push_text(const char *text)
{
    sb_range_push(0, (struct sb_range_name){.text = text});
    return NO_DEPTH;
}

static int push_wide(const wchar_t *text)
{
    struct narrowed room;
    return push_text(narrow(text, &room));
}

static int pop(void)
{
    return pop_in_domain(0);
}

static nvtxRangeId_t start_in_domain(uintptr_t domain, const nvtxEventAttributes_t *attributes)
{
    struct narrowed room;
    return domain == LIBRARY_DOMAIN ? SB_NO_RANGE : sb_range_start(name_in(attributes, &room));
}

static nvtxRangeId_t start_attributes(const nvtxEventAttributes_t *attributes)
{
    return start_in_domain(0, attributes);
}

static nvtxRangeId_t start_text(const char *text)
{
    return sb_range_start((struct sb_range_name){.text = text});
}

static nvtxRangeId_t start_wide(const wchar_t *text)
{
    struct narrowed room;
    return start_text(narrow(text, &room));
}

static void end_in_domain(uintptr_t domain, nvtxRangeId_t handle)
{
    (void)domain;
    sb_range_end(handle);
}

static uintptr_t register_text(uintptr_t domain, const char *text)
{
    (void)domain;
    return sb_register_name(text);
}

static uintptr_t register_wide(uintptr_t domain, const wchar_t *text)
{
    struct narrowed room;
    return register_text(domain, narrow(text, &room));
}

/* A handle is a digest of the name, so any number of domains take no memory. */
static uintptr_t create_domain(const char *text)
{
    if (!text)
        return 0;
    for (size_t i = 0; i < SB_LENGTH(library_domains); i++)
        if (strcmp(text, library_domains[i]) == 0)
            return LIBRARY_DOMAIN;
    struct sb_digest digest = {0};
    sb_digest_add(&digest, text, strnlen(text, SB_MAX_RANGE_NAME_BYTES));
    return (uint32_t)digest.halves[0] | NAMED_DOMAIN_BIT;
}

static uintptr_t create_wide_domain(const wchar_t *text)
{
    struct narrowed room;
    return create_domain(narrow(text, &room));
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

/* If the variable names another tool, there will be no ranges. */
static void note_other_tool(void)
{
    const char *tool = getenv("NVTX_INJECTION64_PATH");
    if (tool && *tool && !sb_is_the_shim(tool) && !strstr(tool, "libstallblame"))
        sb_log_note(SB_NOTE_NVTX_TAKEN, 0, tool);
}

const struct sb_collector sb_nvtx_collector = {
    .start = note_other_tool,
    .thread_started = sb_ranges_admit_thread,
    .forked = sb_ranges_in_forked_child,
};
