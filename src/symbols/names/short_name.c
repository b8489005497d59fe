#include "symbols/names/short_name.h"

#include "support/memory.h"
#include "support/text.h"
#include "support/utf8.h"
#include "symbols/names/cxx_name.h"

#include <stdlib.h>

enum {
    MAX_KERNEL_NAME_BYTES = 60,
    MAX_INSTANCE_NAME_BYTES = 40,
    MAX_FUNCTOR_DEPTH = 12,
};

#define THRUST_NAMESPACES "thrust cub at_cuda_detail"
#define LIBRARY_NAMESPACES THRUST_NAMESPACES " cuda std c10 Kokkos RAJA"
#define BUILT_IN_TYPES                                                                             \
    "void bool char short int long unsigned signed float double true false __int128 __half "       \
    "__nv_bfloat16 float2 float3 float4 double2 double3 double4 int2 int3 int4 uint2 uint3 uint4"
#define STANDARD_OPERATORS                                                                         \
    "plus minus multiplies divides modulus negate square maximum minimum equal_to greater less"
/* Templates and functions of ATen that only carry the operation. */
#define ATEN_CARRIERS                                                                              \
    "AUnaryFunctor BUnaryFunctor BinaryFunctor ReduceOp func_wrapper_t gpu_kernel_impl "           \
    "gpu_kernel_impl_nocast gpu_index_kernel gpu_kernel_multiple_outputs_impl"

/* How one family of kernels tells its functor from its other template arguments. */
struct search {
    const char *kernel;
    bool (*accepts)(const struct search *search, const char *argument, const char *plain);
};

static bool is_lambda(const char *plain)
{
    return strstr(plain, "::" SB_LAMBDA) != NULL;
}

/* Cuts a lambda's plain name down to the function around it. */
static const char *enclosing_function(char *plain)
{
    *strstr(plain, "::" SB_LAMBDA) = '\0';
    sb_remove_suffix(plain, "::operator()");
    return sb_last_component(plain);
}

static bool is_element_type(const char *kernel, const char *type)
{
    static const char *const uses[] = {"_ptr<%s>",   "_ptr<%s >", "_ptr<%s const>", " %s*",
                                       " %s const*", "<%s*",      "<%s const*"};
    bool found = false;
    for (size_t i = 0; i < SB_LENGTH(uses) && !found; i++) {
        char *use = sb_format(uses[i], type);
        found = strstr(kernel, use) != NULL;
        free(use);
    }
    return found;
}

static bool accepts_users(const struct search *search, const char *argument, const char *plain)
{
    if (sb_is_in_namespace(plain, LIBRARY_NAMESPACES) || sb_starts_with(plain, "__nv_"))
        return false;
    return is_lambda(plain) ||
           (!sb_is_word_of(argument, sb_identifier_bytes(argument), BUILT_IN_TYPES) &&
            !is_element_type(search->kernel, argument));
}

static bool accepts_standard(const struct search *search, const char *argument, const char *plain)
{
    (void)search, (void)argument;
    return sb_is_one_of(sb_last_component(plain), STANDARD_OPERATORS);
}

static bool accepts_lambda(const struct search *search, const char *argument, const char *plain)
{
    return is_lambda(plain) && accepts_users(search, argument, plain);
}

static bool accepts_aten(const struct search *search, const char *argument, const char *plain)
{
    (void)argument;
    char *copy = sb_duplicate(plain);
    const char *name = is_lambda(plain) ? enclosing_function(copy) : sb_last_component(copy);
    bool operation = is_lambda(plain) || strcasestr(name, "functor") || sb_ends_with(name, "Op") ||
                     sb_ends_with(name, "Ops") || sb_ends_with(name, "Epilogue") ||
                     (strstr(search->kernel, "elementwise_kernel<") && strstr(plain, "native::"));
    bool accepted = operation && !sb_is_one_of(name, ATEN_CARRIERS) && !strstr(plain, "memory::");
    free(copy);
    return accepted;
}

/* The function in __nv_dl_tag<its type, &function, number>, which stands for an extended lambda in
 * host code, as that lambda's plain name. */
static char *tagged_lambda(const char *tag)
{
    const char *cursor = sb_template_arguments(tag);
    free(sb_next_template_argument(&cursor));
    char *address = sb_next_template_argument(&cursor);
    if (!address)
        return NULL;
    bool bracketed = sb_starts_with(address, "&(") && !sb_starts_with(address, "&(anonymous");
    if (bracketed)
        sb_remove_suffix(address, ")");
    char *function = sb_plain_name(address + (*address == '&') + bracketed);
    char *lambda = sb_format("%s::" SB_LAMBDA, function);
    free(function);
    free(address);
    return lambda;
}

/* The plain name of the first template argument, at any depth, that the search accepts. */
static char *find_functor(const struct search *search, const char *name, unsigned depth)
{
    const char *cursor = depth < MAX_FUNCTOR_DEPTH ? sb_template_arguments(name) : NULL;
    char *found = NULL;
    for (char *argument; !found && (argument = sb_next_template_argument(&cursor));) {
        bool is_class = (isalpha((unsigned char)*argument) || *argument == '_' ||
                         sb_starts_with(argument, "(anonymous")) &&
                        !sb_ends_with(argument, "*") && !sb_ends_with(argument, ")");
        char *plain = sb_plain_name(argument);
        if (strcmp(plain, "__nv_dl_tag") == 0)
            found = tagged_lambda(argument);
        else if (is_class && search->accepts(search, argument, plain))
            found = sb_duplicate(plain);
        else if (is_class && !strstr(plain, "policy_hub"))
            found = find_functor(search, argument, depth + 1);
        free(plain);
        free(argument);
    }
    return found;
}

/* Frees both parts. */
static char *with_functor(char *name, char *functor, const char *lambda_label)
{
    if (!functor)
        return name;
    char *joined = is_lambda(functor)
                       ? sb_format("%s(%s%s)", name, lambda_label, enclosing_function(functor))
                       : sb_format("%s(%s)", name, sb_last_component(functor));
    free(name);
    free(functor);
    return joined;
}

/* Thrust keeps each algorithm's parts in a namespace cuda_cub::__<algorithm>. */
static char *algorithm_by_namespace(const char *kernel)
{
    static const char marker[] = "cuda_cub::__";
    for (const char *at = kernel; (at = strstr(at, marker));) {
        at += strlen(marker);
        size_t bytes = sb_identifier_bytes(at);
        if (!sb_is_word_of(at, bytes, "parallel_for"))
            return sb_format("thrust::%.*s", (int)bytes, at);
    }
    return NULL;
}

static char *thrust_algorithm(const char *kernel, const char *plain)
{
    static const struct {
        const char *sign;
        const char *algorithm;
    } algorithms[] = {
        {"compute_sequence_value", "sequence"}, {"generate_functor", "generate"},
        {"::for_each_f<", "for_each"},          {"::op_wrapper_t<", "for_each"},
        {"::transform_kernel<", "transform"},   {"::DeviceReduceByKeyKernel<", "reduce_by_key"},
        {"::DeviceReduceKernel<", "reduce"},    {"::DeviceReduceSingleTileKernel<", "reduce"},
        {"::DeviceScanKernel<", "scan"},        {"::DeviceScanByKeyKernel<", "scan_by_key"},
        {"::DeviceMergeSort", "sort"},
    };
    bool loop = strstr(plain, "::for_each::") != NULL;
    for (size_t i = 0; i < SB_LENGTH(algorithms); i++)
        if (strstr(kernel, algorithms[i].sign) && (loop || strstr(kernel, "thrust::")))
            return sb_format("thrust::%s", algorithms[i].algorithm);
    char *algorithm = algorithm_by_namespace(kernel);
    if (algorithm || loop)
        return algorithm ? algorithm : sb_duplicate("thrust::for_each");
    const char *library = sb_is_in_namespace(plain, "thrust") ? "thrust" : "cub";
    algorithm = sb_format("%s::%s", library, sb_last_component(plain));
    sb_remove_suffix(algorithm, "Kernel");
    sb_remove_suffix(algorithm, "_kernel");
    return algorithm;
}

static char *thrust_name(const char *kernel, const char *plain)
{
    char *algorithm = thrust_algorithm(kernel, plain);
    if (sb_ends_with(algorithm, "fill"))
        return algorithm;
    char *functor = find_functor(&(struct search){kernel, accepts_users}, kernel, 0);
    if (!functor)
        functor = find_functor(&(struct search){kernel, accepts_standard}, kernel, 0);
    return with_functor(algorithm, functor, "lambda in ");
}

static char *aten_name(const char *kernel, const char *plain)
{
    const char *name = sb_last_component(plain);
    char *functor = find_functor(&(struct search){kernel, accepts_aten}, kernel, 0);
    if (!functor)
        return sb_duplicate(name);
    bool variant = sb_starts_with(name, "vectorized_") || sb_starts_with(name, "unrolled_");
    char *family = sb_duplicate(variant ? strchr(name, '_') + 1 : name);
    sb_remove_suffix(family, "_kernel");
    return with_functor(family, functor, "");
}

/* CUTLASS has a few entry points for all kernels; the first argument says which one this is. */
static char *cutlass_name(const char *kernel, const char *plain)
{
    const char *cursor = sb_template_arguments(kernel);
    char *argument = sb_next_template_argument(&cursor);
    char *operation = sb_plain_name(argument ? argument : plain);
    const char *last = sb_last_component(operation);
    char *name = sb_format("%s%s", sb_starts_with(last, "cutlass") ? "" : "cutlass::", last);
    free(operation);
    free(argument);
    return name;
}

/* A few simple template arguments are kept, as they tell instances apart. */
static char *users_name(const char *kernel, const char *plain)
{
    bool carrier = sb_is_in_namespace(plain, "Kokkos RAJA");
    char *functor =
        find_functor(&(struct search){kernel, carrier ? accepts_users : accepts_lambda}, kernel, 0);
    if (functor)
        return with_functor(sb_duplicate(sb_last_component(plain)), functor, "lambda in ");
    const char *arguments = sb_template_arguments(kernel);
    size_t bytes = arguments ? strcspn(arguments, "<>(") : 0;
    if (!bytes || arguments[bytes] != '>' || strlen(plain) + bytes + 2 > MAX_INSTANCE_NAME_BYTES)
        return sb_duplicate(plain);
    return sb_format("%s<%.*s>", plain, (int)bytes, arguments);
}

/* Outer namespaces go first, and then the end. */
static void fit(char *name)
{
    while (strlen(name) > MAX_KERNEL_NAME_BYTES && !strchr(name, '(') && strstr(name, "::")) {
        const char *rest = strstr(name, "::") + 2;
        memmove(name, rest, strlen(rest) + 1);
    }
    if (strlen(name) <= MAX_KERNEL_NAME_BYTES)
        return;
    const char *ending = sb_ends_with(name, ")") ? "...)" : "...";
    strcpy(name + sb_utf8_prefix_bytes(name, MAX_KERNEL_NAME_BYTES - strlen(ending)), ending);
}

static bool is_cxx_name(const char *name)
{
    return strchr(name, '(') || strstr(name, "::") || sb_starts_with(name, "_Z");
}

char *sb_short_kernel_name(const char *demangled)
{
    char *plain = sb_plain_name(demangled);
    char *name = NULL;
    if (!is_cxx_name(demangled))
        name = sb_duplicate(demangled);
    else if (sb_is_in_namespace(plain, THRUST_NAMESPACES))
        name = thrust_name(demangled, plain);
    else if (sb_is_in_namespace(plain, "at"))
        name = aten_name(demangled, plain);
    else if (sb_is_one_of(plain, "cutlass::Kernel cutlass::Kernel2 cutlass::device_kernel"))
        name = cutlass_name(demangled, plain);
    else
        name = users_name(demangled, plain);
    free(plain);
    fit(name);
    return name;
}

char *sb_short_function_name(const char *demangled)
{
    /* Python's <module> and f.<locals>.g are no templates. */
    if (!is_cxx_name(demangled) && (*demangled == '<' || strstr(demangled, ".<")))
        return sb_duplicate(demangled);
    char *plain = sb_plain_name(demangled);
    char *name = NULL;
    if (is_lambda(plain)) {
        *strstr(plain, "::" SB_LAMBDA) = '\0';
        name = sb_format("a lambda in %s()", plain);
    } else {
        name = sb_format("%s%s", plain, sb_ends_with(plain, "()") ? "" : "()");
    }
    free(plain);
    return name;
}
