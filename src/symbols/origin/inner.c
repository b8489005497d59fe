#include "symbols/origin/inner.h"

#include "support/files/path_text.h"
#include "support/text.h"
#include "symbols/names/python_paths.h"
#include "symbols/origin/via.h"
#include "symbols/ownership.h"
#include "symbols/sources/versions.h"

/* These carry out what a line asks of them, so the line that asked says more than any of theirs. */
static const char tool_packages[] =
    "torch functorch triton cupy cupyx cupy_backends numba numba_cuda cuda pycuda jax jaxlib "
    "jax_plugins flax tensorflow numpy accelerate lightning_fabric lightning_utilities einops "
    "opt_einsum tqdm wrapt decorator.py typing_extensions.py _pytest pluggy IPython ipykernel";

/* Parts of those that are whole models. */
static const char *const models_in_tools[] = {"torch/nn/modules/transformer.py"};

/* Parts of other packages that only pass a call on. */
static const char *const tools_in_applications[] = {
    "lightning/fabric/*",          "*lightning*/plugins/*", "*lightning*/strategies/*",
    "*lightning*/trainer/call.py", "transformers/utils/*",
};

static bool is_telling_python(const struct sb_source_line *source)
{
    const char *package = source->file ? sb_python_package_path(source->file) : NULL;
    if (!package)
        return source->file && *source->file != '<' && !sb_is_python_library(source->file);
    if (sb_is_word_of(package, strcspn(package, "/"), tool_packages))
        return SB_MATCHES_ANY(package, models_in_tools);
    return !SB_MATCHES_ANY(package, tools_in_applications);
}

/* Native code tells only by its lines, which a library has where it was built with the program. */
static bool is_telling_native(const struct sb_step *step)
{
    const struct sb_level *level = &step->level;
    const char *file = level->source.file;
    return level->part == SB_PART_LIBRARY && file && level->source.line && !step->lost &&
           step->module && step->module->kind == SB_MODULE_OWN &&
           !(level->plain && sb_is_library_function(level->plain, true)) &&
           (!sb_is_library_source(file) || strstr(file, "/_deps/"));
}

void sb_read_inner(struct sb_walk *walk, size_t first, size_t site, struct sb_origin *origin)
{
    for (size_t i = first; i < site; i++) {
        const struct sb_step *step = sb_walk_step(walk, i);
        if (!(step->python ? is_telling_python(&step->level.source) : is_telling_native(step)))
            continue;
        origin->inner = sb_step_site(walk->symbols, step, false);
        sb_versions_add_site(walk->symbols, walk->definitions, walk->stack_id,
                             step->level.source.file, step->module, step->address);
        origin->inner_via = sb_via(walk, first, i);
        return;
    }
}
