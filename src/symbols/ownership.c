#include "symbols/ownership.h"

#include "support/files/path_text.h"
#include "support/text.h"
#include "symbols/names/cxx_name.h"
#include "symbols/names/runtime_names.h"

#include <stdlib.h>
#include <unistd.h>

struct sb_chosen_path {
    char *path;
    enum sb_choice choice;
};

/* A recording may hold the path with its links resolved, or without. */
static void choose(struct sb_ownership *ownership, const char *path, enum sb_choice choice)
{
    char *folder = getcwd(NULL, 0);
    *SB_APPEND(ownership->paths) = (struct sb_chosen_path){sb_path_join(folder, path), choice};
    free(folder);
    char *resolved = realpath(path, NULL);
    if (resolved)
        *SB_APPEND(ownership->paths) = (struct sb_chosen_path){resolved, choice};
}

void sb_ownership_init(struct sb_ownership *ownership, const struct sb_symbol_options *options)
{
    *ownership = (struct sb_ownership){.has_own_paths = options && options->own_path_count};
    for (size_t i = 0; options && i < options->own_path_count; i++)
        choose(ownership, options->own_paths[i], SB_CHOICE_OWN);
    for (size_t i = 0; options && i < options->skip_path_count; i++)
        choose(ownership, options->skip_paths[i], SB_CHOICE_SKIP);
}

void sb_ownership_clear(struct sb_ownership *ownership)
{
    SB_EACH (chosen, ownership->paths)
        free(chosen->path);
    free(ownership->paths.items);
}

enum sb_choice sb_ownership_choice(const struct sb_ownership *ownership, const char *path)
{
    if (!ownership->paths.count)
        return SB_CHOICE_NONE;
    char *normal = sb_path_join(NULL, path);
    const struct sb_chosen_path *best = NULL;
    for (size_t i = 0; i < ownership->paths.count; i++) {
        const struct sb_chosen_path *chosen = &ownership->paths.items[i];
        if (sb_path_is_under(normal, chosen->path) &&
            (!best || strlen(chosen->path) >= strlen(best->path)))
            best = chosen;
    }
    free(normal);
    return best ? best->choice : SB_CHOICE_NONE;
}

bool sb_is_xla(const char *path)
{
    const char *package = sb_python_package_path(path);
    return package && sb_is_word_of(package, strcspn(package, "/"), "jaxlib jax_plugins");
}

enum sb_module_kind sb_module_kind_of(const char *path)
{
    static const char *const interpreters[] = {"python", "python[23]", "python[23].[0-9]*",
                                               "libpython[23]*", "platform-python*"};
    static const char *const library_names[] = {
        "libcublas*",   "libcudnn*",         "libcufft*",     "libcurand*",     "libcusolver*",
        "libcusparse*", "libcufile*",        "libcutensor*",  "libcudss*",      "libcupti*",
        "libnccl*",     "libnpp*",           "libnvrtc*",     "libnvJitLink*",  "libnvjpeg*",
        "libnvinfer*",  "libnvshmem*",       "libnvidia-*",   "libnvblas*",     "libtorch.*",
        "libtorch_c*",  "libtorch_python.*", "libc10*",       "libtensorflow*", "libonnxruntime*",
        "libmpi.*",     "libmpi_*",          "libopen-pal*",  "libuc[mpst].*",  "libuct_*",
        "libkokkos*",   "libopencv_*",       "libomptarget*", "libacc*.so*",    "libcudafor*",
    };
    static const char *const library_folders[] = {
        "/lib/*",        "/lib64/*", "/usr/lib/*", "/usr/lib64/*", "/usr/local/cuda*/lib*/*",
        "/opt/nvidia/*",
    };
    const char *name = sb_file_name(path);
    size_t stem_bytes = strcspn(name, ".-");
    bool shared = strstr(name, ".so") != NULL;
    if (shared && sb_is_word_of(name, stem_bytes, "libcuda"))
        return SB_MODULE_DRIVER;
    if (shared && sb_is_word_of(name, stem_bytes, "libcudart"))
        return SB_MODULE_RUNTIME;
    if (SB_MATCHES_ANY(name, interpreters))
        return SB_MODULE_INTERPRETER;
    if (shared &&
        (strstr(path, "/lib-dynload/") ||
         sb_is_word_of(name, stem_bytes,
                       "ld linux libc libm libdl librt libpthread libstdc++ libc++ libc++abi "
                       "libgcc_s libgomp libomp libiomp5 libtbb libffi libasan libtsan "
                       "libcoreclr libjvm libstallblame _ctypes _cffi_backend")))
        return SB_MODULE_SYSTEM;
    bool library = SB_MATCHES_ANY(name, library_names) ||
                   (shared && SB_MATCHES_ANY(path, library_folders)) ||
                   sb_python_package_path(path) || sb_is_generated_by_framework(path);
    return library ? SB_MODULE_LIBRARY : SB_MODULE_OWN;
}

bool sb_is_library_source(const char *path)
{
    static const char *const folders[] = {
        "/usr/include/*",
        "/usr/local/include/*",
        "/usr/lib/*",
        "/usr/lib64/*",
        "/usr/local/cuda*/include/*",
        "/opt/cuda*/include/*",
        "/opt/nvidia/*/include/*",
        "*/targets/*-linux/include/*",
        "*/include/c++/*",
        "*/include/crt/*",
        "*/include/cccl/*",
        "*/libcudacxx/include/*",
        "*/sysroot/usr/include/*",
        "*/lib/gcc/*/include/*",
        "*/lib/clang/*/include/*",
        "*/libtorch/include/*",
        "*/_deps/*-src/*",
        "/rustc/*",
        "*/.cargo/registry/*",
    };
    static const char *const files[] = {"tmpxft_*", "*.cudafe1.*", "link.stub", "cuda_runtime.h",
                                        "cuda_runtime_api.h"};
    return SB_MATCHES_ANY(path, folders) || SB_MATCHES_ANY(sb_file_name(path), files) ||
           sb_python_package_path(path);
}

bool sb_is_library_function(const char *plain, bool has_lines)
{
    /* Users have namespaces named cuda too, so only libcu++'s own parts of it count. */
    const char *in_cuda = sb_after(plain, "cuda::");
    if (in_cuda && (sb_is_in_namespace(in_cuda, "std mr experimental stream_ref") ||
                    sb_starts_with(in_cuda, "__")))
        return true;
    if (sb_is_generated(plain) ||
        sb_is_in_namespace(plain, "thrust cub at_cuda_detail std __gnu_cxx"))
        return true;
    bool obfuscated = sb_starts_with(plain, "lib") && strstr(plain, "_static_");
    return !has_lines &&
           (obfuscated || sb_is_runtime_internal(plain) || sb_is_runtime_call(plain) ||
            sb_is_in_namespace(
                plain, "at c10 torch pybind11 nanobind Kokkos RAJA cutlass Eigen boost rmm") ||
            sb_is_one_of(plain, "_start __libc_start_main __libc_start_call_main __libc_csu_init"));
}
