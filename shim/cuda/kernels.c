#include "cuda/kernels.h"

#include "core/handle_map.h"
#include "core/log.h"
#include "core/safe_read.h"
#include "cuda/copies.h"
#include "cuda/events.h"
#include "cuda/images.h"
#include "driver/driver.h"
#include "loader/modules.h"
#include "stacks/stacks.h"

/* A kernel's entry packs its name's string id with these. Lazy loading is per context, so there is
 * a bit for each context that it was launched in, by the context's id modulo their number. */
#define NAME_MASK 0xffffffULL
#define NAME_IS_SURE (1ULL << 24)
#define DEBUG_CODE (1ULL << 25)
#define FIRST_CONTEXT_BIT 26
#define CONTEXT_BITS (64 - FIRST_CONTEXT_BIT)
_Static_assert(NAME_MASK + 1 == SB_MAX_DEFINITIONS, "a string id must fit");

/* CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT, which headers before 12.3 lack. */
#define LAUNCH_COMPLETION_EVENT 12

static struct sb_handle_map kernels = SB_HANDLE_MAP_INITIALIZER;

/* For each kernel, the contexts in which a question about it may have loaded it, each as a bit that
 * is chosen by a hash of its handle. */
static struct sb_handle_map touched = SB_HANDLE_MAP_INITIALIZER;

SB_SELDOM const char *sb_kernel_ask_name(void *kernel)
{
    const char *name = NULL;
    if (kernel && SB_DRIVER(function_name, &name, kernel) != CUDA_SUCCESS &&
        SB_DRIVER(kernel_name, &name, kernel) != CUDA_SUCCESS)
        return NULL;
    return name;
}

static uint64_t with_name(uint64_t entry, uint32_t name)
{
    return (name == (entry & NAME_MASK) ? entry : name) | NAME_IS_SURE;
}

void sb_kernel_named(void *kernel, const char *name, void *module)
{
    uint64_t entry = with_name(sb_handle_map_get(&kernels, kernel), sb_log_string(name));
    sb_handle_map_set(&kernels, kernel,
                      (entry & ~DEBUG_CODE) | (sb_image_is_debug(module) ? DEBUG_CODE : 0));
}

SB_HOT void sb_kernel_alias(void *function, void *kernel)
{
    uint64_t original = sb_handle_map_get(&kernels, kernel);
    uint64_t entry = sb_handle_map_get(&kernels, function);
    uint64_t named =
        (with_name(entry, original & NAME_MASK) & ~DEBUG_CODE) | (original & DEBUG_CODE);
    if (SB_UNLIKELY(named != entry) && original & NAME_IS_SURE)
        sb_handle_map_set(&kernels, function, named);
}

void sb_kernels_invalidate(void)
{
    sb_handle_map_clear_bits(&kernels, NAME_IS_SURE);
}

SB_HOT void sb_kernel_touch(struct sb_hooked_call *call, void *kernel)
{
    CUcontext context = NULL;
    SB_DRIVER(context_current, &context);
    uint64_t bit = 1ULL << ((uintptr_t)context * 0x9e3779b97f4a7c15ULL >> 58);
    uint64_t contexts = sb_handle_map_get(&touched, kernel);
    if (SB_LIKELY(contexts & bit)) {
        sb_leave_unrecorded(call);
        return;
    }
    sb_handle_map_set(&touched, kernel, contexts | bit);
    call->entry.detail.subject.name_string = sb_handle_map_get(&kernels, kernel) & NAME_MASK;
}

void sb_kernel_lookup(struct sb_hooked_call *call, const char *name)
{
    call->entry.detail.subject.name_string = name ? sb_log_string(name) : 0;
}

SB_HOT void sb_launch(struct sb_hooked_call *call, void *kernel, CUstream stream,
                      const struct sb_geometry *geometry)
{
    sb_on_stream(call, stream);
    uint64_t known = sb_handle_map_get(&kernels, kernel);
    uint64_t entry = known;
    if (!(entry & NAME_IS_SURE)) {
        const char *name = sb_kernel_ask_name(kernel);
        entry = with_name(entry, name ? sb_log_string(name) : entry & NAME_MASK);
    }
    if (SB_LIKELY(call->stream)) {
        uint64_t bit = 1ULL << (FIRST_CONTEXT_BIT + call->stream->context->id % CONTEXT_BITS);
        if (SB_UNLIKELY(!(entry & bit)))
            call->entry.flags |= SB_CALL_FIRST_LAUNCH;
        entry |= bit;
    }
    if (SB_UNLIKELY(entry & DEBUG_CODE))
        call->entry.flags |= SB_CALL_DEBUG_CODE;
    if (SB_UNLIKELY(entry != known))
        sb_handle_map_set(&kernels, kernel, entry);
    call->entry.detail.launch = (struct sb_launch_detail){entry & NAME_MASK, *geometry};
}

void sb_launch_configured(struct sb_hooked_call *call, void *kernel, const CUlaunchConfig *config)
{
    if (!config)
        return;
    sb_launch(call, kernel, config->hStream,
              &SB_GEOMETRY(config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                           config->blockDimY, config->blockDimZ, config->sharedMemBytes));
    /* These events fire before the kernel ends, so a wait for one says nothing of its end. */
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
            (int)config->attrs[i].id == LAUNCH_COMPLETION_EVENT)
            sb_event_is_shared(config->attrs[i].value.programmaticEvent.event);
}

void sb_launch_on_devices(struct sb_hooked_call *call, const CUDA_LAUNCH_PARAMS *launches,
                          unsigned count)
{
    if (launches && count)
        sb_launch(call, launches->function, launches->hStream,
                  &SB_GEOMETRY(launches->gridDimX, launches->gridDimY, launches->gridDimZ,
                               launches->blockDimX, launches->blockDimY, launches->blockDimZ,
                               launches->sharedMemBytes));
}

void sb_host_function(struct sb_hooked_call *call, void *function, CUstream stream)
{
    sb_on_stream(call, stream);
    call->entry.detail.subject.handle = sb_stack_of_function(function, NULL);
}

/* The runtime passes a trampoline of its own, with data that starts with the program's function.
 * Only symbols can tell whose call this is, so both go on record. */
void sb_stream_callback(struct sb_hooked_call *call, void *function, const void *data,
                        CUstream stream)
{
    uintptr_t word = 0;
    bool holds_function = sb_memory_kind_at((uintptr_t)data) == SB_MEMORY_PAGEABLE &&
                          sb_safe_read((uintptr_t)data, &word) && sb_module_frame(word + 1).module;
    sb_on_stream(call, stream);
    call->entry.detail.subject.handle =
        sb_stack_of_function(function, holds_function ? (void *)word : NULL);
}
