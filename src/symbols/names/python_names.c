#include "symbols/names/python_names.h"

#include "support/memory.h"
#include "support/text.h"
#include "symbols/names/cxx_name.h"
#include "symbols/names/python_paths.h"

#include <stdlib.h>

static bool is_private(const char *name)
{
    return *name == '_' && !(sb_starts_with(name, "__") && sb_ends_with(name, "__"));
}

/* Packages export what their private modules define, so the path ends before the first of those. */
static char *in_public_module(const char *dotted_module, const char *function)
{
    const char *hidden = strstr(dotted_module, "._");
    int bytes = hidden ? (int)(hidden - dotted_module) : (int)strlen(dotted_module);
    return sb_format("%.*s.%s", bytes, dotted_module, function);
}

char *sb_python_name(const char *file, const char *function)
{
    const char *local = strstr(function, ".<locals>");
    if (!local && strchr(function, '.'))
        return sb_duplicate(function);
    /* Before 3.11 a frame does not know its class, and this is the one that matters most. */
    if (!local && sb_ends_with(file, "/torch/_tensor.py"))
        return sb_format("Tensor.%s", function);
    const char *path = sb_python_package_path(file);
    char *module = sb_duplicate(path ? path : sb_file_name(file));
    sb_remove_suffix(module, ".py");
    for (char *slash = module; (slash = strchr(slash, '/'));)
        *slash = '.';
    char *outer =
        sb_format("%.*s", local ? (int)(local - function) : (int)strlen(function), function);
    char *name = strcmp(outer, "<module>") == 0 ? sb_format("import %s", module)
                                                : in_public_module(module, outer);
    sb_remove_suffix(name, ".__init__");
    free(outer);
    free(module);
    return name;
}

bool sb_is_python_plumbing(const char *file, const char *function)
{
    const char *dot = strrchr(function, '.');
    const char *name = dot ? dot + 1 : function;
    if (*file == '<' || (sb_is_python_library(file) && !sb_python_package_path(file)))
        return true;
    return is_private(name) || strstr(function, "<locals>") ||
           (*name == '<' && strcmp(name, "<module>") != 0) ||
           sb_is_one_of(name, "wrapper wrapped inner decorator decorated decorate_context "
                              "handle_torch_function __torch_function__");
}

static char *torch_function(const char *name, const char *unit)
{
    static const struct {
        const char *binding;
        const char *method;
    } special_methods[] = {
        {"getitem", "__getitem__"},        {"setitem", "__setitem__"},
        {"bool_scalar", "__bool__"},       {"float_scalar", "__float__"},
        {"integral_scalar", "__int__"},    {"index_scalar", "__index__"},
        {"complex_scalar", "__complex__"},
    };
    for (size_t i = 0; i < SB_LENGTH(special_methods); i++)
        if (strcmp(name, special_methods[i].binding) == 0)
            return sb_format("Tensor.%s", special_methods[i].method);
    size_t bytes = strcspn(name, "_");
    if (name[bytes] && sb_is_word_of(name, bytes, "linalg fft special"))
        return sb_format("torch.%.*s.%s", (int)bytes, name, name + bytes + 1);
    /* A method and a function can have one symbol name; only their source files differ. */
    if (unit && sb_starts_with(unit, "python_nn_functions"))
        return sb_format("torch.nn.functional.%s", name);
    if (unit && sb_starts_with(unit, "python_torch_functions"))
        return sb_format("torch.%s", name);
    return sb_format("Tensor.%s", name);
}

static char *torch_binding(const char *name, const char *unit)
{
    static const struct {
        const char *prefix;
        const char *owner;
    } owners[] = {
        {"THCPStream_", "Stream"}, {"THPStream_", "Stream"},          {"THCPEvent_", "Event"},
        {"THPEvent_", "Event"},    {"THPStorage_", "UntypedStorage"},
    };
    const char *rest = sb_after(name, "THPVariable_");
    if (rest)
        return torch_function(rest, unit);
    for (size_t i = 0; i < SB_LENGTH(owners); i++)
        if ((rest = sb_after(name, owners[i].prefix)))
            return sb_format("%s.%s", owners[i].owner, strcmp(rest, "pynew") ? rest : "__new__");
    if (strcmp(name, "THCPModule_cudaSynchronize") == 0)
        return sb_duplicate("torch.cuda.synchronize");
    if (strcmp(name, "THCPModule_emptyCache") == 0)
        return sb_duplicate("torch.cuda.empty_cache");
    return strcmp(name, "THPEngine_run_backward") == 0 ? sb_duplicate("Tensor.backward") : NULL;
}

/* Cython writes each scope as <length><name>_, and puts a serial number before a def function:
 * 4cupy_5_core_4core_13_ndarray_base_15item. */
static char *cython_binding(const char *at, bool has_serial)
{
    char *scopes = sb_allocate(strlen(at) + 1);
    char *end = scopes;
    const char *last_scope = scopes;
    while (isdigit((unsigned char)*at)) {
        char *word = NULL;
        size_t bytes = strtoul(at, &word, 10);
        at = word;
        if (!bytes || bytes + 1 >= strlen(word) || word[bytes] != '_')
            break;
        if (has_serial && !isdigit((unsigned char)word[bytes + 1]))
            break;
        last_scope = end == scopes ? end : (end = stpcpy(end, "."));
        end = mempcpy(end, word, bytes);
        at = word + bytes + 1;
    }
    const char *type = last_scope + (*last_scope == '_');
    char *name = NULL;
    if (end == scopes || is_private(at))
        name = NULL;
    else if (strcmp(type, "ndarray_base") == 0)
        name = sb_format("ndarray.%s", at);
    else if (isupper((unsigned char)*type) || sb_starts_with(at, "__"))
        name = sb_format("%s.%s", strcmp(type, "BaseStream") ? type : "Stream", at);
    else
        name = in_public_module(scopes, at);
    free(scopes);
    return name;
}

char *sb_python_name_of_binding(const char *plain, const char *unit)
{
    const char *name = sb_last_component(plain);
    if (sb_starts_with(name, "TH"))
        return torch_binding(name, unit);
    const char *kind = sb_after(name, "__pyx_");
    size_t bytes = kind ? strcspn(kind, "_") : 0;
    return kind && kind[bytes] && sb_is_word_of(kind, bytes, "pw pf f")
               ? cython_binding(kind + bytes + 1, *kind == 'p')
               : NULL;
}
