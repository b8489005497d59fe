/* Builds stacks by hand. This program stands in for every module, through links to it that are
 * named like PyTorch's or Python's, and so defines functions with those modules' symbols. */
#include "symbols/symbols.h"

#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

/* The bodies differ, so that the linker cannot fold them into one. */
#define STAND_IN(name, symbol)                                                                     \
    int name(void) __asm__(symbol);                                                                \
    int name(void)                                                                                 \
    {                                                                                              \
        return __LINE__;                                                                           \
    }

STAND_IN(loop, "_PyEval_EvalFrameDefault")
STAND_IN(copy_async, "cudaMemcpyAsync_ptsz")
STAND_IN(item, "_ZN5torch8autograd16THPVariable_itemEP7_objectS2_")
STAND_IN(aten_mm, "_ZN2at4_ops2mm4callERKNS_6TensorES4_")
STAND_IN(node, "_ZN5torch8autograd9generated14AddmmBackward05applyEv")
STAND_IN(engine, "_ZN5torch8autograd6Engine11thread_mainEv")
STAND_IN(watchdog, "_ZN4c10d16ProcessGroupNCCL8Watchdog3runEv")
STAND_IN(timeout_watchdog, "_ZN4c10d5nccl216ProcessGroupNCCL15timeoutWatchdogEv")
STAND_IN(cupy_get, "__pyx_pw_4cupy_5_core_4core_13_ndarray_base_3get_x")
STAND_IN(cupy_array, "__pyx_f_4cupy_5_core_4core_array")
STAND_IN(users, "users_function")

#define PACKAGES "/env/lib/python3.12/site-packages/"

enum module {
    NO_MODULE,
    PYTHON,
    RUNTIME,
    TORCH,
    EXTENSION,
    MODULE_COUNT
};

static const char *const module_names[MODULE_COUNT] = {NULL, "python3.12", "libcudart.so.13",
                                                       "libtorch_cpu.so", "mine.so"};

struct fixture {
    char folder[32];
    struct sb_definitions definitions;
    struct sb_native_frame native[16];
    struct sb_python_frame python[16];
    struct sb_stack *stack;
    struct sb_symbols *symbols;
};

static struct fixture fixture;

static uint32_t add_string(char *text)
{
    *SB_APPEND(fixture.definitions.strings) = text;
    return (uint32_t)fixture.definitions.strings.count - 1;
}

static const char *module_path(enum module module)
{
    return fixture.definitions.strings.items[fixture.definitions.modules.items[module].path_string];
}

static void reopen(struct sb_symbol_options options)
{
    sb_symbols_close(fixture.symbols);
    fixture.symbols = sb_symbols_open(&options);
}

static int set_up(void **state)
{
    (void)state;
    fixture = (struct fixture){.folder = "/tmp/test_symbols.XXXXXX"};
    assert_non_null(mkdtemp(fixture.folder));
    add_string(NULL);
    (void)SB_APPEND(fixture.definitions.modules);
    for (enum module module = PYTHON; module < MODULE_COUNT; module++) {
        uint32_t path = add_string(sb_format("%s/%s", fixture.folder, module_names[module]));
        SB_APPEND(fixture.definitions.modules)->path_string = path;
        assert_int_equal(symlink("/proc/self/exe", module_path(module)), 0);
    }
    (void)SB_APPEND(fixture.definitions.stacks);
    fixture.stack = SB_APPEND(fixture.definitions.stacks);
    *fixture.stack = (struct sb_stack){.native = fixture.native, .python = fixture.python};
    reopen((struct sb_symbol_options){0});
    return 0;
}

static void remove_modules(void)
{
    for (enum module module = PYTHON; module < MODULE_COUNT; module++)
        unlink(module_path(module));
}

static int tear_down(void **state)
{
    (void)state;
    sb_symbols_close(fixture.symbols);
    remove_modules();
    char *saved = sb_format("%s/symbols.json.gz", fixture.folder);
    unlink(saved);
    free(saved);
    SB_EACH (string, fixture.definitions.strings)
        free(*string);
    free(fixture.definitions.strings.items);
    free(fixture.definitions.modules.items);
    free(fixture.definitions.stacks.items);
    return rmdir(fixture.folder);
}

static void native(enum module module, int (*function)(void))
{
    fixture.native[fixture.stack->native_count++] = (struct sb_native_frame){
        .address = (uintptr_t)function - _r_debug.r_map->l_addr + 1, .module = module};
}

static void python(const char *file, const char *function, uint32_t line, uint32_t flags)
{
    uint32_t file_string = add_string(sb_duplicate(file));
    fixture.python[fixture.stack->python_count++] =
        (struct sb_python_frame){file_string, add_string(sb_duplicate(function)), line, flags};
}

static void start_over(void)
{
    fixture.stack->native_count = fixture.stack->python_count = 0;
}

static struct sb_origin origin(void)
{
    return sb_symbols_origin(fixture.symbols, &fixture.definitions, 1);
}

static void assert_only_note_has(const char *words)
{
    const char *const *notes = NULL;
    assert_int_equal(sb_symbols_notes(fixture.symbols, &notes), 1);
    assert_non_null(strstr(notes[0], words));
}

static void tensor_item_from_a_script(void)
{
    native(RUNTIME, copy_async);
    native(TORCH, aten_mm);
    native(TORCH, item);
    native(PYTHON, loop);
    python("/work/train.py", "step", 88, 0);
    python("/work/train.py", "<module>", 99, SB_PYTHON_FRAME_ENTRY);
}

static void python_line_is_the_site(void **state)
{
    (void)state;
    tensor_item_from_a_script();
    struct sb_origin found = origin();
    assert_string_equal(found.site->file, "/work/train.py");
    assert_int_equal(found.site->line, 88);
    assert_true(found.site->python);
    assert_string_equal(found.runtime_call, "cudaMemcpyAsync");
    assert_string_equal(found.via, "Tensor.item");
    assert_string_equal(found.library, "libtorch_cpu.so");
    assert_null(found.role);

    fixture.python[1].line++;
    assert_ptr_equal(origin().site, found.site);
    assert_int_not_equal(origin().caller_key, found.caller_key);
}

static void via_from_native_frames(void **state)
{
    (void)state;
    const struct {
        int (*function)(void);
        const char *via;
    } examples[] = {{aten_mm, "aten::mm"}, {cupy_get, "ndarray.get_x"}, {cupy_array, "cupy.array"}};
    for (size_t i = 0; i < SB_LENGTH(examples); i++) {
        start_over();
        native(TORCH, examples[i].function);
        python("/work/train.py", "step", 88, SB_PYTHON_FRAME_ENTRY);
        assert_string_equal(origin().via, examples[i].via);
    }
}

static void via_from_python_frames_skips_plumbing(void **state)
{
    (void)state;
    static const char *const examples[][3] = {
        {PACKAGES "cupy/__init__.py", "asnumpy", "cupy.asnumpy"},
        {PACKAGES "cupy/linalg/_solve.py", "solve", "cupy.linalg.solve"},
        {PACKAGES "torch/_tensor.py", "Tensor.backward", "Tensor.backward"},
        {PACKAGES "torch/_tensor.py", "backward", "Tensor.backward"},
    };
    for (size_t i = 0; i < SB_LENGTH(examples); i++) {
        start_over();
        python(examples[i][0], examples[i][1], 1, 0);
        python("/tmp/torchinductor_me/ab/cab.py", "call", 2, 0);
        python("/cache/qx/cqxw3kzvbmrt5e6yhd2pfl7oainjsu4gcqxw3kzvbmrt5e6yhd2p.py", "call", 2, 0);
        python("<eval_with_key>.3", "forward", 3, 0);
        python("<string>", "__init__", 3, 0);
        python("/usr/lib/python3.12/contextlib.py", "ContextDecorator.run", 4, 0);
        python(PACKAGES "torch/nn/modules/module.py", "Module._call_impl", 5, 0);
        python(PACKAGES "torch/utils/x.py", "no_grad.<locals>.decorate", 6, 0);
        python("/work/train.py", "step", 88, SB_PYTHON_FRAME_ENTRY);
        assert_int_equal(origin().site->line, 88);
        assert_string_equal(origin().via, examples[i][2]);
    }
}

static void own_and_skip_move_the_line(void **state)
{
    (void)state;
    python(PACKAGES "mylib/ops.py", "scale", 1, 0);
    python("/work/util/timer.py", "wait", 2, 0);
    python("/work/utility.py", "step", 3, SB_PYTHON_FRAME_ENTRY);
    assert_int_equal(origin().site->line, 2);
    reopen((struct sb_symbol_options){.skip_paths = (const char *[]){"/work/util/"},
                                      .skip_path_count = 1});
    assert_int_equal(origin().site->line, 3);
    reopen((struct sb_symbol_options){.own_paths = (const char *[]){PACKAGES "mylib"},
                                      .own_path_count = 1});
    assert_int_equal(origin().site->line, 1);
}

static void installed_application_beats_its_framework(void **state)
{
    (void)state;
    python(PACKAGES "torch/cuda/__init__.py", "synchronize", 1, 0);
    python(PACKAGES "server/engine.py", "Engine.step", 2, 0);
    python("<frozen runpy>", "_run_code", 3, SB_PYTHON_FRAME_ENTRY);
    assert_int_equal(origin().site->line, 2);
    assert_string_equal(origin().via, "torch.cuda.synchronize");
}

static void frames_interleave_at_the_interpreter_loop(void **state)
{
    (void)state;
    native(TORCH, item);
    native(PYTHON, loop);
    native(EXTENSION, users);
    native(PYTHON, loop);
    python(PACKAGES "torch/a.py", "inner", 1, 0);
    python(PACKAGES "torch/a.py", "entered", 2, SB_PYTHON_FRAME_ENTRY);
    python("/work/train.py", "<module>", 3, SB_PYTHON_FRAME_ENTRY);
    static const char *const expected[] = {"THPVariable_item", "inner", "entered", "users_function",
                                           "<module>"};
    struct sb_frame *frames = NULL;
    assert_int_equal(sb_symbols_frames(fixture.symbols, &fixture.definitions, 1, &frames),
                     SB_LENGTH(expected));
    for (size_t i = 0; i < SB_LENGTH(expected); i++) {
        assert_non_null(strstr(frames[i].site->function, expected[i]));
        assert_int_equal(frames[i].own, i >= 3);
    }
    assert_ptr_equal(origin().site, frames[3].site);
    assert_non_null(strstr(origin().site->file, "tests/unit/test_symbols.c"));
    free(frames);
}

static void backward_thread_has_one_site_per_node(void **state)
{
    (void)state;
    native(TORCH, aten_mm);
    native(TORCH, node);
    native(TORCH, engine);
    struct sb_origin found = origin();
    assert_string_equal(found.role, "PyTorch's backward thread");
    assert_string_equal(found.site->function,
                        "torch::autograd::generated::AddmmBackward0::apply()");
    assert_string_equal(found.via, "aten::mm");
    fixture.native[1].address += 2;
    assert_ptr_equal(origin().site, found.site);

    python("/work/model.py", "Square.backward", 7, SB_PYTHON_FRAME_ENTRY);
    assert_int_equal(origin().site->line, 7);
    assert_ptr_equal(origin().role, found.role);

    start_over();
    native(TORCH, watchdog);
    assert_string_equal(origin().role, "NCCL's watchdog thread");
    start_over();
    native(TORCH, timeout_watchdog);
    assert_string_equal(origin().role, "NCCL's watchdog thread");
}

static void other_build_gives_no_names(void **state)
{
    (void)state;
    native(EXTENSION, users);
    assert_string_equal(sb_symbols_callback(fixture.symbols, &fixture.definitions, 1, NULL),
                        "users_function");
    fixture.definitions.modules.items[EXTENSION].build_id_bytes = 20;
    const struct sb_site *site = origin().site;
    assert_null(site->function);
    assert_string_equal(site->module, module_path(EXTENSION));
    assert_int_equal(site->offset, fixture.native[0].address);
    assert_only_note_has("rebuilt");
}

static void pipe_in_place_of_a_module_does_not_block(void **state)
{
    (void)state;
    remove_modules();
    assert_int_equal(mkfifo(module_path(EXTENSION), 0600), 0);
    native(EXTENSION, users);
    alarm(10);
    assert_null(origin().site->function);
    alarm(0);
    assert_only_note_has("missing");
}

static void saved_facts_outlive_the_binaries(void **state)
{
    (void)state;
    native(RUNTIME, copy_async);
    native(EXTENSION, users);
    uint32_t line = origin().site->line;
    assert_int_equal(line, users());
    assert_int_equal(sb_symbols_save(fixture.symbols, fixture.folder), 0);
    remove_modules();
    reopen((struct sb_symbol_options){0});
    assert_int_equal(sb_symbols_load(fixture.symbols, fixture.folder), 0);
    assert_int_equal(origin().site->line, line);
    assert_string_equal(origin().site->function, "users_function");
    assert_string_equal(origin().runtime_call, "cudaMemcpyAsync");
    const char *const *notes = NULL;
    assert_int_equal(sb_symbols_notes(fixture.symbols, &notes), 0);
}

static void no_stack_gives_an_empty_site(void **state)
{
    (void)state;
    struct sb_origin found = sb_symbols_origin(fixture.symbols, &fixture.definitions, 0);
    assert_null(found.site->function);
    assert_null(found.site->module);
    assert_int_equal(found.caller_key, 0);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(python_line_is_the_site),
        TEST(via_from_native_frames),
        TEST(via_from_python_frames_skips_plumbing),
        TEST(own_and_skip_move_the_line),
        TEST(installed_application_beats_its_framework),
        TEST(frames_interleave_at_the_interpreter_loop),
        TEST(backward_thread_has_one_site_per_node),
        TEST(other_build_gives_no_names),
        TEST(pipe_in_place_of_a_module_does_not_block),
        TEST(saved_facts_outlive_the_binaries),
        TEST(no_stack_gives_an_empty_site),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
