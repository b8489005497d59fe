#include "support/memory.h"
#include "symbols/names/operator_names.h"
#include "symbols/names/short_name.h"
#include "symbols/symbols.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

struct example {
    const char *expected;
    const char *name;
};

/* From a Thrust program built by nvcc 13.0, and from PyTorch 2.11. */
static const struct example library_kernels[] = {
    {"thrust::for_each(add_to_bin)",
     "_ZN3cub17CUB_300001_SM_7506detail8for_each13static_kernelINS2_12policy_hub_t12policy_500_t"
     "ElNS2_12op_wrapper_tIl10add_to_binN6thrust23THRUST_300001_SM_750_NS6detail15normal_iterato"
     "rINS9_10device_ptrIiEEEEEEEEvT0_T1_"},
    {"thrust::for_each(lambda in main)",
     "_ZN3cub17CUB_300001_SM_7506detail8for_each13static_kernelINS2_12policy_hub_t12policy_500_t"
     "ElNS2_12op_wrapper_tIlZ4mainEUlRiE_N6thrust23THRUST_300001_SM_750_NS6detail15normal_iterat"
     "orINSA_10device_ptrIiEEEEEEEEvT0_T1_"},
    {"thrust::transform(saxpy)",
     "_ZN3cub17CUB_300001_SM_7506detail9transform16transform_kernelINS2_10policy_hubILb1EN4cuda3"
     "std3__45tupleIJN6thrust23THRUST_300001_SM_750_NS6detail15normal_iteratorINSA_10device_ptrI"
     "iEEEESF_EEEE10policy1000EiN3app5saxpyIiEESF_JPiSM_EEEvT0_iT1_T2_DpNS2_10kernel_argIT3_EE"},
    {"thrust::transform(plus)",
     "_ZN3cub17CUB_300001_SM_7506detail9transform16transform_kernelINS2_10policy_hubILb0EN4cuda3"
     "std3__45tupleIJN6thrust23THRUST_300001_SM_750_NS6detail15normal_iteratorINSA_10device_ptrI"
     "iEEEESF_EEEE10policy1000EiNS7_4plusIiEESF_JPiSL_EEEvT0_iT1_T2_DpNS2_10kernel_argIT3_EE"},
    {"thrust::reduce(is_odd)",
     "_ZN3cub17CUB_300001_SM_7506detail6reduce28DeviceReduceSingleTileKernelINS2_10policy_hubIlj"
     "N4cuda3std3__44plusIlEEE10Policy1000EN6thrust23THRUST_300001_SM_750_NS18transform_iterator"
     "I6is_oddNSD_6detail15normal_iteratorINSD_10device_ptrIiEEEEllEEPljS9_llNS7_10__identityEEE"
     "vT0_T1_T2_T3_T4_T6_"},
    {"thrust::scan(plus)",
     "_ZN3cub17CUB_300001_SM_7506detail4scan16DeviceScanKernelINS2_10policy_hubIiiijN4cuda3std3_"
     "_44plusIvEEE10Policy1000EN6thrust23THRUST_300001_SM_750_NS6detail15normal_iteratorINSD_10d"
     "evice_ptrIiEEEESI_NS0_13ScanTileStateIiLb1EEES9_NS0_8NullTypeEjiLb0ESL_EEvT0_T1_T2_iT3_T4_"
     "T5_"},
    {"thrust::fill",
     "_ZN3cub17CUB_300001_SM_7506detail8for_each13static_kernelINS2_12policy_hub_t12policy_500_t"
     "ElN6thrust23THRUST_300001_SM_750_NS8cuda_cub6__fill7functorINS7_6detail15normal_iteratorIN"
     "S7_10device_ptrIiEEEEiEEEEvT0_T1_"},
    {"thrust::uninitialized_fill",
     "_ZN3cub17CUB_300001_SM_7506detail8for_each13static_kernelINS2_12policy_hub_t12policy_500_t"
     "EmN6thrust23THRUST_300001_SM_750_NS8cuda_cub20__uninitialized_fill7functorINS7_10device_pt"
     "rIiEEiEEEEvT0_T1_"},
    {"thrust::sequence",
     "_ZN3cub17CUB_300001_SM_7506detail8for_each13static_kernelINS2_12policy_hub_t12policy_500_t"
     "ElN6thrust23THRUST_300001_SM_750_NS8cuda_cub10__tabulate7functorINS7_6detail15normal_itera"
     "torINS7_10device_ptrIiEEEENS7_6system6detail7generic6detail22compute_sequence_valueIivEElE"
     "EEEvT0_T1_"},
    {"cub::DeviceRadixSortSingleTile",
     "_ZN3cub17CUB_300001_SM_7506detail10radix_sort31DeviceRadixSortSingleTileKernelINS1_5radix1"
     "0policy_hubIiNS0_8NullTypeEyE10Policy1000ELNS0_9SortOrderE0EiS6_yNS1_21identity_decomposer"
     "_tEEEvPKT1_PSB_PKT2_PSF_T3_iiT4_"},
    {"elementwise(CUDAFunctor_add)",
     "_ZN2at6native29vectorized_elementwise_kernelILi2ENS0_15CUDAFunctor_addIaEESt5arrayIPcLm3EE"
     "EEviT0_T1_"},
    {"elementwise(sqrt_kernel_cuda)",
     "_ZN2at6native29vectorized_elementwise_kernelILi2EZZZNS0_16sqrt_kernel_cudaERNS_18TensorIte"
     "ratorBaseEENKUlvE0_clEvENKUlvE_clEvEUldE_St5arrayIPcLm2EEEEviT0_T1_"},
    {"reduce(NormOps)",
     "_ZN2at6native13reduce_kernelILi128ELi4ENS0_8ReduceOpIdNS0_7NormOpsIdddLb0EEEjdLi4ELi4EEEEE"
     "vT1_"},
    {"multi_tensor_apply(FusedSgdMathFunctor)",
     "_ZN2at6native50_GLOBAL__N__c32bc2c2_17_FusedSgdKernel_cu_a550329a25multi_tensor_apply_kern"
     "elINS1_18TensorListMetadataILi2EEENS1_19FusedSgdMathFunctorIdLi2EEEJddPfddbbbS7_S7_EEEvT_T"
     "0_DpT1_"},
    {"elementwise(MulFunctor)",
     "_ZN2at6native18elementwise_kernelILi128ELi2EZNS0_22gpu_kernel_impl_nocastINS0_13AUnaryFunc"
     "torIdddNS0_15binary_internal10MulFunctorIdEEEEEEvRNS_18TensorIteratorBaseERKT_EUliE_EEviT1"
     "_"},
};

static const struct example other_kernels[] = {
    {"move_bodies", "_Z11move_bodiesP4Bodyi"},
    {"sim::advance", "_ZN3sim7advanceEPf"},
    {"product<double>", "_Z7productIdEvPT_"},
    {"hidden", "_ZN33_GLOBAL__N__1275d624_4_b_cu__Z1kl6hiddenEl"},
    {"scale", "__nv_static_21__1275d624_4_b_cu_main__Z5scalePf"},
    {"triton_poi_fused_add_0", "triton_poi_fused_add_0"},
    {"forall(lambda in solve)", "void forall<solve(int)::{lambda(int)#1}>(int)"},
    {"forall(lambda in solve)",
     "void forall<__nv_dl_wrapper_t<__nv_dl_tag<void (*)(int), &(solve(int)), 1u>, float*> >(int)"},
    {"cutlass_80_simt_sgemm",
     "void cutlass::Kernel2<cutlass_80_simt_sgemm>(cutlass_80_simt_sgemm::Params)"},
    {"thrust::for_each(kick)",
     "void "
     "thrust::cuda_cub::core::_kernel_agent<thrust::cuda_cub::__parallel_for::ParallelForAgent<"
     "thrust::cuda_cub::for_each_f<thrust::device_ptr<Body>, "
     "thrust::detail::wrapped_function<kick, "
     "void> >, long> >(long)"},
    {"cub::DeviceReduce(heavier)",
     "void cub::DeviceReduceKernel<Body*, Body, heavier>(Body*, heavier)"},
};

static void check_kernels(const struct example *examples, size_t count)
{
    struct sb_symbols *symbols = sb_symbols_open(&(struct sb_symbol_options){0});
    for (size_t i = 0; i < count; i++) {
        char *name = sb_short_kernel_name(sb_symbols_demangle(symbols, examples[i].name));
        assert_string_equal(name, examples[i].expected);
        free(name);
    }
    sb_symbols_close(symbols);
}

static void library_kernels_show_algorithm_and_functor(void **state)
{
    (void)state;
    check_kernels(library_kernels, SB_LENGTH(library_kernels));
}

static void other_kernels_show_their_name(void **state)
{
    (void)state;
    check_kernels(other_kernels, SB_LENGTH(other_kernels));
}

static void functions_lose_types_and_qualifiers(void **state)
{
    static const struct example examples[] = {
        {"main()", "main"},
        {"Solver::step()", "Solver::step(int, float*) const &"},
        {"Solver::step()",
         "std::vector<int, std::allocator<int> > const& Solver<float>::step<3>(int)"},
        {"run()",
         "std::enable_if<(2)<(3), void>::type (anonymous namespace)::run<2>(void (*)(int))"},
        {"name()", "name[abi:cxx11]() [clone .cold]"},
        {"Grid::operator()", "Grid::operator()(int) const"},
        {"Grid::operator=()", "Grid<int>& Grid<int>::operator=<std::allocator<int> >(Rows const&)"},
        {"operator<<()", "std::ostream& operator<< <int>(std::ostream&, Grid<int> const&)"},
        {"Grid::operator unsigned int()", "Grid::operator unsigned int() const"},
        {"a lambda in main()", "main::{lambda(int)#1}::operator()(int) const"},
        {"a lambda in main()", "main::$_0::operator()(int) const"},
        {"<module>", "<module>"},
    };
    (void)state;
    for (size_t i = 0; i < SB_LENGTH(examples); i++) {
        char *name = sb_short_function_name(examples[i].name);
        assert_string_equal(name, examples[i].expected);
        free(name);
    }
}

/* A recording may hold any text as a name. */
static void every_cut_of_a_name_gives_a_short_one(void **state)
{
    (void)state;
    struct sb_symbols *symbols = sb_symbols_open(&(struct sb_symbol_options){0});
    for (size_t i = 0; i < SB_LENGTH(library_kernels); i++) {
        const char *whole = sb_symbols_demangle(symbols, library_kernels[i].name);
        for (size_t cut = 0; cut < strlen(whole); cut += 3) {
            char *start = sb_format("%.*s", (int)cut, whole);
            char *names[] = {sb_short_kernel_name(start), sb_short_kernel_name(whole + cut)};
            assert_in_range(strlen(names[0]), 0, 60);
            assert_in_range(strlen(names[1]), 0, 60);
            free(names[0]);
            free(names[1]);
            free(start);
        }
    }
    sb_symbols_close(symbols);
}

static void long_names_are_demangled_but_explosive_ones_are_not(void **state)
{
    (void)state;
    struct sb_symbols *symbols = sb_symbols_open(&(struct sb_symbol_options){0});
    char name[4000] = "_Z1f";
    for (char *end = name + strlen(name); end < name + 3000;)
        end = stpcpy(end, "9parameter");
    assert_memory_equal(sb_symbols_demangle(symbols, name), "f(parameter, ", 13);

    /* Each parameter is a pair of the one before, so the last has 2^30 parts. */
    char *end = stpcpy(name, "_Z1f1pIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRST"; *digit; digit++)
        end = stpcpy(end, (char[]){'S', '_', 'I', 'S', *digit, '_', 'S', *digit, '_', 'E', '\0'});
    assert_string_equal(sb_symbols_demangle(symbols, name), name);
    sb_symbols_close(symbols);
}

static void operators_lose_their_overloads(void **state)
{
    (void)state;
    static const struct example operators[] = {
        {"aten::addmm", "at::_ops::addmm::call"},
        {"aten::add", "at::_ops::add_Tensor::redispatch"},
        {"aten::add_", "at::_ops::add__Tensor::call"},
        {"aten::sum", "at::_ops::sum_dim_IntList::call"},
        {"aten::_to_copy", "at::_ops::_to_copy::call"},
        {"aten::_foreach_lerp_", "at::_ops::_foreach_lerp__Scalar::call"},
        {"aten::native_layer_norm_backward", "at::_ops::native_layer_norm_backward::call"},
        {"aten::gelu_backward", "at::_ops::gelu_backward_grad_input::call"},
        {"aten::take_along_dim", "at::_ops::take_along_dim_out::call"},
    };
    for (size_t i = 0; i < SB_LENGTH(operators); i++) {
        char *name = sb_operator_name(operators[i].name);
        assert_string_equal(name, operators[i].expected);
        free(name);
    }
    assert_null(sb_operator_name("at::native::addmm"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(library_kernels_show_algorithm_and_functor),
        cmocka_unit_test(other_kernels_show_their_name),
        cmocka_unit_test(functions_lose_types_and_qualifiers),
        cmocka_unit_test(operators_lose_their_overloads),
        cmocka_unit_test(every_cut_of_a_name_gives_a_short_one),
        cmocka_unit_test(long_names_are_demangled_but_explosive_ones_are_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
