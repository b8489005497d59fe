#include "module.h"

#include "memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOAD_COST_NS (300 * SIM_US)
#define LINK_COST_NS (2 * SIM_MS)
#define LARGE_LOCAL_BYTES 4096
#define GLOBAL_BYTES 65536
/* The name of a second parameter that points to where the kernel stores its start and end. */
#define GATE_MARKER "stallblame_gate"
#define STAMPS_MARKER "stallblame_stamps"

/* A CUlibrary and a CUlinkState are one of these too. */
struct CUmod_st {
    struct sim_object object;
    char *text; /* the image up to its first zero byte, which is all of it for PTX */
    CUfunction functions;
};

static void append_text(CUmodule module, const char *text, size_t max_bytes)
{
    size_t before = module->text ? strlen(module->text) : 0;
    size_t added = strnlen(text, max_bytes);
    module->text = sim_resize(module->text, before + added + 1);
    memcpy(module->text + before, text, added);
    module->text[before + added] = '\0';
}

static CUresult append_file(CUmodule module, const char *path)
{
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return CUDA_ERROR_FILE_NOT_FOUND;
    char *text = NULL;
    size_t capacity = 0;
    ssize_t bytes = getdelim(&text, &capacity, '\0', file);
    if (bytes > 0)
        append_text(module, text, (size_t)bytes);
    free(text);
    fclose(file);
    return CUDA_SUCCESS;
}

static CUmodule new_module(enum sim_kind kind)
{
    CUmodule module = sim_object_new(kind, sizeof *module);
    append_text(module, "", 1);
    return module;
}

static CUresult unload(void *handle, enum sim_kind kind)
{
    CUmodule module = handle;
    if (!sim_is(module, kind))
        return CUDA_ERROR_INVALID_HANDLE;
    for (CUfunction function = module->functions; function; function = function->next) {
        free(function->name);
        sim_object_free(function);
    }
    free(module->text);
    sim_object_free(module);
    return CUDA_SUCCESS;
}

static CUresult load_library(CUmodule *out, const char *image, const char *path)
{
    if (!out || (!image && !path))
        return CUDA_ERROR_INVALID_VALUE;
    CUmodule module = new_module(SIM_MODULE);
    if (image) {
        append_text(module, image, strlen(image));
    } else if (append_file(module, path)) {
        unload(module, SIM_MODULE);
        return CUDA_ERROR_FILE_NOT_FOUND;
    }
    sim_charge(LOAD_COST_NS);
    return SIM_PUT(out, module);
}

static CUresult await_current_context(void)
{
    CUcontext context;
    SIM_TRY(sim_context_use(&context));
    return sim_context_await(context);
}

static CUresult load_module(CUmodule *out, const char *image, const char *path)
{
    SIM_TRY(await_current_context());
    return load_library(out, image, path);
}

static CUresult unload_module(CUmodule module)
{
    SIM_TRY(await_current_context());
    return unload(module, SIM_MODULE);
}

/* ".param .u64 name" or ".param .align 8 .b8 name[24]". */
static void read_parameter_sizes(CUfunction function, const char *entry)
{
    const char *end = entry + strcspn(entry, "){");
    function->parameter_count = 0;
    for (const char *at = entry; (at = strstr(at, ".param ")) && at < end; at++) {
        const char *next = at + strcspn(at, ",)");
        const char *array = memchr(at, '[', (size_t)(next - at));
        size_t bytes = array ? strtoul(array + 1, NULL, 10)
                             : strtoul(at + strcspn(at, "123456789"), NULL, 10) / 8;
        if (function->parameter_count < SIM_MAX_PARAMETERS)
            function->parameter_bytes[function->parameter_count++] = bytes;
    }
}

static CUresult get_parameter(void *handle, enum sim_kind kind, size_t index, size_t *offset,
                              size_t *bytes)
{
    CUfunction function = handle;
    if (!sim_is(function, kind))
        return CUDA_ERROR_INVALID_HANDLE;
    if (index >= function->parameter_count)
        return CUDA_ERROR_INVALID_VALUE;
    size_t start = 0;
    for (size_t i = 0; i < index; i++)
        start += (function->parameter_bytes[i] + 7) / 8 * 8;
    if (bytes)
        *bytes = function->parameter_bytes[index];
    return SIM_PUT(offset, start);
}

static void read_declaration(CUfunction function, const char *text)
{
    size_t name_bytes = strlen(function->name);
    for (const char *entry = text; (entry = strstr(entry, ".entry "));) {
        entry += strlen(".entry ");
        if (strncmp(entry, function->name, name_bytes) || !strchr("( \n", entry[name_bytes]))
            continue;
        const char *next = strstr(entry, ".entry ");
        size_t bytes = next ? (size_t)(next - entry) : strlen(entry);
        read_parameter_sizes(function, entry);
        function->takes_stamps = memmem(entry, bytes, STAMPS_MARKER, strlen(STAMPS_MARKER));
        function->takes_gate = memmem(entry, bytes, GATE_MARKER, strlen(GATE_MARKER));
        const char *local = memmem(entry, bytes, ".local ", strlen(".local "));
        const char *size = local ? strchr(local, '[') : NULL;
        function->needs_local_memory = size && strtoul(size + 1, NULL, 10) >= LARGE_LOCAL_BYTES;
        return;
    }
}

static CUfunction intern(CUmodule module, const char *name, enum sim_kind kind)
{
    for (CUfunction known = module->functions; known; known = known->next)
        if (sim_is(known, kind) && !strcmp(known->name, name))
            return known;
    CUfunction function = sim_object_new(kind, sizeof *function);
    function->module = module;
    function->name = sim_duplicate(name, strlen(name) + 1);
    function->function = kind == SIM_KERNEL ? intern(module, name, SIM_FUNCTION) : function;
    function->block[0] = function->block[1] = function->block[2] = 1;
    function->parameter_bytes[function->parameter_count++] = sizeof(uint64_t);
    read_declaration(function, module->text);
    function->next = module->functions;
    return module->functions = function;
}

static CUresult find(CUfunction *out, void *module, const char *name, enum sim_kind kind)
{
    if (!sim_is(module, SIM_MODULE))
        return CUDA_ERROR_INVALID_HANDLE;
    return name ? SIM_PUT(out, intern(module, name, kind)) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_global(CUdeviceptr *out, size_t *bytes, void *module, const char *name)
{
    CUfunction symbol;
    SIM_TRY(find(&symbol, module, name, SIM_FUNCTION));
    if (!symbol->global)
        SIM_TRY(sim_memory_allocate(&symbol->global, GLOBAL_BYTES, SIM_MEMORY_DEVICE));
    if (out)
        *out = symbol->global;
    if (bytes)
        *bytes = GLOBAL_BYTES;
    return CUDA_SUCCESS;
}

static CUresult get_attribute(int *out, CUfunction_attribute attribute)
{
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return SIM_PUT(out, 1024);
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        return SIM_PUT(out, 16);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return SIM_PUT(out, 90);
    default:
        return SIM_PUT(out, 0);
    }
}

static CUresult add_to_link(CUlinkState link, const char *image, size_t bytes, const char *path)
{
    if (!sim_is(link, SIM_LINK))
        return CUDA_ERROR_INVALID_HANDLE;
    sim_charge(LINK_COST_NS);
    if (!image)
        return append_file((CUmodule)link, path);
    append_text((CUmodule)link, image, bytes);
    return CUDA_SUCCESS;
}

static CUresult complete_link(CUlinkState link, void **image, size_t *bytes)
{
    if (!sim_is(link, SIM_LINK))
        return CUDA_ERROR_INVALID_HANDLE;
    sim_charge(LINK_COST_NS);
    char *text = ((CUmodule)link)->text;
    if (bytes)
        *bytes = strlen(text) + 1;
    return SIM_PUT(image, text);
}

#define FIELD_OF(handle, kind, out, field)                                                         \
    (sim_is(handle, kind) ? SIM_PUT(out, ((CUfunction)(handle))->field) : CUDA_ERROR_INVALID_HANDLE)
#define JIT_OPTIONS unsigned option_count, CUjit_option *options, void **option_values
#define LIBRARY_OPTIONS                                                                            \
    CUjit_option *jit_options, void **jit_values, unsigned jit_count, CUlibraryOption *options,    \
        void **option_values, unsigned option_count

SIM_CALL(cuModuleLoad, , 2000, (CUmodule * out, const char *path), load_module(out, NULL, path));
SIM_CALL(cuModuleLoadData, , 2000, (CUmodule * out, const void *image),
         load_module(out, image, NULL));
SIM_CALL(cuModuleLoadDataEx, , 2010, (CUmodule * out, const void *image, JIT_OPTIONS),
         load_module(out, image, NULL));
SIM_CALL(cuModuleLoadFatBinary, , 2000, (CUmodule * out, const void *image),
         load_module(out, image, NULL));
SIM_CALL(cuModuleUnload, , 2000, (CUmodule module), unload_module(module));
SIM_CALL(cuModuleGetFunction, , 2000, (CUfunction * out, CUmodule module, const char *name),
         find(out, module, name, SIM_FUNCTION));
SIM_CALL(cuModuleGetGlobal, _v2, 3020,
         (CUdeviceptr * out, size_t *bytes, CUmodule module, const char *name),
         get_global(out, bytes, module, name));
SIM_CALL(cuModuleGetLoadingMode, , 11070, (CUmoduleLoadingMode * out),
         SIM_PUT(out,
                 sim_settings.eager_loading ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING));
SIM_CALL(cuLibraryLoadData, , 12000, (CUlibrary * out, const void *image, LIBRARY_OPTIONS),
         load_library((CUmodule *)out, image, NULL));
SIM_CALL(cuLibraryLoadFromFile, , 12000, (CUlibrary * out, const char *path, LIBRARY_OPTIONS),
         load_library((CUmodule *)out, NULL, path));
SIM_CALL(cuLibraryUnload, , 12000, (CUlibrary library), unload(library, SIM_MODULE));
SIM_CALL(cuLibraryGetKernel, , 12000, (CUkernel * out, CUlibrary library, const char *name),
         find((CUfunction *)out, library, name, SIM_KERNEL));
SIM_CALL(cuLibraryGetModule, , 12000, (CUmodule * out, CUlibrary library),
         SIM_PUT(out, (CUmodule)library));
SIM_CALL(cuLibraryGetGlobal, , 12000,
         (CUdeviceptr * out, size_t *bytes, CUlibrary library, const char *name),
         get_global(out, bytes, library, name));
SIM_CALL(cuLibraryGetManaged, , 12000,
         (CUdeviceptr * out, size_t *bytes, CUlibrary library, const char *name),
         get_global(out, bytes, library, name));
SIM_CALL(cuKernelGetFunction, , 12000, (CUfunction * out, CUkernel kernel),
         FIELD_OF(kernel, SIM_KERNEL, out, function));
SIM_CALL(cuKernelGetName, , 12030, (const char **out, CUkernel kernel),
         FIELD_OF(kernel, SIM_KERNEL, out, name));
SIM_CALL(cuKernelGetLibrary, , 12050, (CUlibrary * out, CUkernel kernel),
         FIELD_OF(kernel, SIM_KERNEL, (CUmodule *)out, module));
SIM_CALL(cuKernelGetAttribute, , 12000,
         (int *out, CUfunction_attribute attribute, CUkernel kernel, CUdevice device),
         sim_is(kernel, SIM_KERNEL) ? get_attribute(out, attribute) : CUDA_ERROR_INVALID_HANDLE);
SIM_CALL(cuFuncGetName, , 12030, (const char **out, CUfunction function),
         FIELD_OF(function, SIM_FUNCTION, out, name));
SIM_CALL(cuFuncGetParamInfo, , 12040,
         (CUfunction function, size_t index, size_t *offset, size_t *bytes),
         get_parameter(function, SIM_FUNCTION, index, offset, bytes));
SIM_CALL(cuKernelGetParamInfo, , 12040,
         (CUkernel kernel, size_t index, size_t *offset, size_t *bytes),
         get_parameter(kernel, SIM_KERNEL, index, offset, bytes));
SIM_CALL(cuFuncGetModule, , 11000, (CUmodule * out, CUfunction function),
         FIELD_OF(function, SIM_FUNCTION, out, module));
SIM_CALL(cuFuncGetAttribute, , 2020,
         (int *out, CUfunction_attribute attribute, CUfunction function),
         sim_is(function, SIM_FUNCTION) ? get_attribute(out, attribute)
                                        : CUDA_ERROR_INVALID_HANDLE);

#define LINK_CALLS(abi, since)                                                                     \
    SIM_CALL(cuLinkCreate, abi, since, (JIT_OPTIONS, CUlinkState * out),                           \
             SIM_PUT(out, (CUlinkState)new_module(SIM_LINK)));                                     \
    SIM_CALL(cuLinkAddData, abi, since,                                                            \
             (CUlinkState link, CUjitInputType type, void *image, size_t bytes, const char *name,  \
              JIT_OPTIONS),                                                                        \
             add_to_link(link, image, bytes, NULL));                                               \
    SIM_CALL(cuLinkAddFile, abi, since,                                                            \
             (CUlinkState link, CUjitInputType type, const char *path, JIT_OPTIONS),               \
             add_to_link(link, NULL, 0, path))
LINK_CALLS(, 5050);
LINK_CALLS(_v2, 6050);
SIM_CALL(cuLinkComplete, , 5050, (CUlinkState link, void **image, size_t *bytes),
         complete_link(link, image, bytes));
SIM_CALL(cuLinkDestroy, , 5050, (CUlinkState link), unload(link, SIM_LINK));
