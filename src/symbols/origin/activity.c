#include "symbols/origin/activity.h"

#include "support/text.h"
#include "symbols/ownership.h"

#define LOADING SB_HOST_ACTIVITY_DATA_LOADING
#define COMPILING SB_HOST_ACTIVITY_COMPILING
#define IMPORT SB_HOST_ACTIVITY_IMPORT
#define CHECKPOINT SB_HOST_ACTIVITY_CHECKPOINT
#define COMMUNICATION SB_HOST_ACTIVITY_COMMUNICATION

/* Only frames that are gone once the work is done may stand here. Much of a compiler's package also
 * lies around the compiled code while that runs. */
static const struct {
    const char *path;      /* a part of the file's */
    const char *functions; /* without their classes; NULL for any */
    enum sb_host_activity activity;
} python_signs[] = {
    {"/torch/utils/data/dataloader.py", NULL, LOADING},
    {"/torch/utils/data/_utils/", NULL, LOADING},
    {"/torchdata/stateful_dataloader/", NULL, LOADING},
    {"/accelerate/data_loader.py", "__iter__ _fetch_batches", LOADING},
    {"/transformers/trainer.py", "get_batch_samples", LOADING},
    {"/loops/fetchers.py", "__next__ __iter__", LOADING},
    {"/utilities/combined_loader.py", "__next__ __iter__", LOADING},
    {"/datasets/iterable_dataset.py", "__iter__ iter", LOADING},
    {"/datasets/arrow_dataset.py", "__iter__ iter __getitem__ __getitems__", LOADING},
    {"/tensorflow/python/data/ops/", "__next__", LOADING},
    {"/grain/_src/", "__next__", LOADING},
    {"/nvidia/dali/plugin/", "__next__", LOADING},

    {"/torch/_dynamo/convert_frame.py", "_compile compile_inner _compile_inner", COMPILING},
    {"/torch/_inductor/compile_fx.py", "compile_fx compile_fx_inner _compile_fx_inner", COMPILING},
    {"/torch/_inductor/async_compile.py", NULL, COMPILING},
    {"/torch/_inductor/runtime/triton_heuristics.py",
     "precompile autotune_to_one_config coordinate_descent_tuning", COMPILING},
    {"/triton/compiler/compiler.py", "compile", COMPILING},
    {"/triton/runtime/jit.py", "_do_compile", COMPILING},
    {"/triton/runtime/build.py", NULL, COMPILING},
    {"/torch/utils/cpp_extension.py", "_jit_compile", COMPILING},
    {"/jax/_src/compiler.py", NULL, COMPILING},
    {"/jax/_src/interpreters/partial_eval.py", "trace_to_jaxpr_dynamic trace_to_jaxpr", COMPILING},
    {"/jax/_src/interpreters/pxla.py", "lower_sharding_computation compile from_hlo", COMPILING},
    {"/jax/_src/interpreters/mlir.py", "lower_jaxpr_to_module", COMPILING},
    {"/cupy/cuda/compiler.py", NULL, COMPILING},
    {"/numba/core/dispatcher.py", "compile _compile_for_args", COMPILING},
    {"/numba/cuda/dispatcher.py", "compile _compile_for_args", COMPILING},

    {"<frozen importlib._bootstrap", NULL, IMPORT},

    {"/torch/serialization.py", "save load", CHECKPOINT},
    {"/torch/distributed/checkpoint/", NULL, CHECKPOINT},
    {"/safetensors/", "save save_file save_model load load_file load_model", CHECKPOINT},
    {"/transformers/trainer.py", "_save_checkpoint save_model _load_from_checkpoint", CHECKPOINT},
    {"/transformers/modeling_utils.py", "save_pretrained", CHECKPOINT},
    {"/accelerate/accelerator.py", "save_state save_model load_state", CHECKPOINT},
    {"/trainer/trainer.py", "save_checkpoint", CHECKPOINT},
    {"/deepspeed/runtime/engine.py", "save_checkpoint load_checkpoint", CHECKPOINT},
    {"/orbax/checkpoint/", "save restore wait_until_finished", CHECKPOINT},
    {"/flax/training/checkpoints.py", NULL, CHECKPOINT},

    {"/torch/distributed/distributed_c10d.py",
     "init_process_group new_group barrier monitored_barrier all_reduce all_gather "
     "all_gather_into_tensor all_gather_object broadcast broadcast_object_list reduce "
     "reduce_scatter reduce_scatter_tensor all_to_all all_to_all_single gather gather_object "
     "scatter scatter_object_list send recv send_object_list recv_object_list",
     COMMUNICATION},
};

static const struct {
    const char *prefix;
    enum sb_host_activity activity;
} function_signs[] =
    {
        {"nvrtcCompileProgram", COMPILING},
        {"nvJitLinkComplete", COMPILING},
        {"xla::gpu::GpuCompiler::", COMPILING},
        {"MPI_", COMMUNICATION},
        {"PMPI_", COMMUNICATION},
        {"gloo::", COMMUNICATION},
        {"c10d::ProcessGroupGloo::", COMMUNICATION},
        {"c10d::TCPStore::", COMMUNICATION},
},
  module_signs[] = {
      {"libnvrtc", COMPILING},    {"libnvJitLink", COMPILING}, {"libnvvm", COMPILING},
      {"libmpi.", COMMUNICATION}, {"libmpi_", COMMUNICATION},  {"libmpich", COMMUNICATION},
      {"libgloo", COMMUNICATION},
};

static enum sb_host_activity python_activity(const struct sb_source_line *source)
{
    if (!source->file || !source->function)
        return SB_HOST_ACTIVITY_NONE;
    const char *dot = strrchr(source->function, '.');
    for (size_t i = 0; i < SB_LENGTH(python_signs); i++)
        if (strstr(source->file, python_signs[i].path) &&
            (!python_signs[i].functions ||
             sb_is_one_of(dot ? dot + 1 : source->function, python_signs[i].functions)))
            return python_signs[i].activity;
    return SB_HOST_ACTIVITY_NONE;
}

static enum sb_host_activity activity_of(const struct sb_step *step)
{
    if (step->python)
        return python_activity(&step->level.source);
    for (size_t i = 0; step->level.plain && i < SB_LENGTH(function_signs); i++)
        if (sb_starts_with(step->level.plain, function_signs[i].prefix))
            return function_signs[i].activity;
    for (size_t i = 0; step->module && i < SB_LENGTH(module_signs); i++)
        if (sb_starts_with(sb_file_name(step->module->key.path), module_signs[i].prefix))
            return module_signs[i].activity;
    return SB_HOST_ACTIVITY_NONE;
}

static bool is_jax(const struct sb_step *step)
{
    const char *file = step->level.source.file;
    if (step->python)
        return file && (strstr(file, "/jax/_src/") || strstr(file, "/jaxlib/"));
    return step->module && sb_is_xla(step->module->key.path);
}

/* The outermost sign decides: a compiler imports modules, and a checkpoint has barriers. But a
 * whole program can run inside an import, so that counts only where the user's line asks for it. */
void sb_read_activity(struct sb_walk *walk, size_t site, struct sb_origin *origin)
{
    bool wants_outer = false;
    const struct sb_step *step = NULL;
    sb_walk_skip_native(walk);
    for (size_t i = 0; (step = sb_walk_step(walk, i)); i++) {
        origin->is_in_jax |= i <= site && is_jax(step);
        if (step->python && step->level.part == SB_PART_OWN) {
            if (wants_outer)
                origin->outer = i == site ? NULL : sb_step_site(walk->symbols, step, false);
            wants_outer = false;
            continue;
        }
        enum sb_host_activity activity = activity_of(step);
        if (activity && (activity != IMPORT || i < site || !origin->is_own)) {
            origin->activity = activity;
            wants_outer = true;
        }
    }
    /* Users know the iterator by its loader's name. */
    const char *via = origin->via;
    if (origin->activity == LOADING && !origin->outer && via &&
        (strstr(via, "DataLoaderIter.") || strstr(via, "dataloader.__next__") ||
         sb_starts_with(via, "tqdm")))
        origin->via = sb_intern(&walk->symbols->strings, "DataLoader.__next__");
}
