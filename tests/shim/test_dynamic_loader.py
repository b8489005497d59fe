"""The shim sees calls however they are found, and the dynamic loader behaves as without it."""

import re
import shutil
import sys

import harness
import pytest
from harmless import (
    BUILT,
    LOADER,
    QUICK,
    calls,
    library,
    notes,
    preloaded,
    succeed,
    trial,
    waited_ms,
)

MAX_THREAD_LOCAL_BYTES = 1024

PLAIN_PROGRAMS = {
    "sh": ["sh", "-c", "echo $((6 * 7)) | cat; ls /proc/self/fd /proc/self/task | wc -l; exit 3"],
    "bash": [
        "bash",
        "-c",
        "trap 'echo caught' USR1; kill -USR1 $$; grep ^Sig[BIC] /proc/self/status",
    ],
    "cc": ["sh", "-c", "echo 'int main(){return 5;}' | cc -xc - -o p && ./p; echo $?; rm p"],
    "git": ["sh", "-c", "git init -q r && echo a | git -C r hash-object -w --stdin; rm -rf r"],
    "python": [
        sys.executable,
        "-Bc",
        "import ctypes, ssl; print(hasattr(ctypes.CDLL(None), 'cuInit'))",
    ],
}

DRIVER = "libcuda.so.1"
BINDINGS = ["lazy", "now", "no_plt"]
SCOPES = ["start", "local", "global", "deep"]


def same_output(folder, *words, program=LOADER, after=(), **settings):
    preloads = ":".join(map(str, after))
    plain = succeed(program, *words, env=harness.environment(**QUICK, LD_PRELOAD=preloads))
    under = succeed(program, *words, env=preloaded(folder, after=after, **settings))
    assert (under.stdout, under.stderr) == (plain.stdout, plain.stderr)
    return under.stdout


def run_plugin(folder, name, scope, earlier=()):
    """What the plugin returns, which is the same with the shim as without it."""
    if scope == "start":
        return int(same_output(folder, "plugins", after=[library(name)]))
    return int(same_output(folder, "plugins", *earlier, scope, library(name)))


def passed_through(result):
    texts = " ".join(note["text"] for note in result["notes"] if note["id"] == "passed-through")
    return sorted(re.findall(r"\bcu[A-Z]\w+", texts))


def compiled(output, source, *flags):
    if not shutil.which("cc"):
        pytest.skip("needs a compiler")
    done = harness.execute("cc", "-w", "-xc", "-", "-xnone", *flags, "-o", output, input=source)
    assert done.returncode == 0, done.stderr
    return output


def build_sanitized(folder, sanitizer, source):
    program = folder / "program"
    flags = "-w", f"-fsanitize={sanitizer}", f"-L{harness.SIMULATOR}", "-l:libcuda.so.1", "-pthread"
    build = "cc", "-xc", "-", *flags, "-o", program
    if not shutil.which("cc") or harness.execute(*build, input=source).returncode:
        pytest.skip(f"needs a compiler with -fsanitize={sanitizer}")
    return program


def test_every_way_of_finding_a_call_is_seen(tmp_path):
    same_output(tmp_path, "routes")
    result = harness.report(tmp_path)
    assert (calls(result, "cuLaunchKernel"), calls(result, "cuStreamSynchronize")) == (5, 5)
    for route in ("by_handle", "by_resolver", "by_resolved", "per_thread", "by_default_scope"):
        assert waited_ms(result, route) > 50, route
    assert "passed-through" not in notes(result)


@pytest.mark.parametrize("also", [[], ["cuFutureSum"]], ids=["looked_up", "called"])
def test_the_report_names_calls_that_were_passed_through(also, tmp_path):
    env = preloaded(tmp_path, SIMCUDA_FUTURE_ABI="cuCtxSynchronize")
    succeed(LOADER, "unknown_abis", *also, env=env)
    result = harness.report(tmp_path)
    assert passed_through(result) == sorted(["cuCtxSynchronize", "cuMemcpyDtoH", *also])
    assert calls(result, "cuInit") == 1, "a later version with the same ABI is still hooked"


def test_unknown_calls_that_are_linked_directly_work_and_are_named(tmp_path):
    assert same_output(tmp_path, program=BUILT / "future") == "0 205.25 0\n801 0\n"
    assert passed_through(harness.report(tmp_path)) == ["cuFutureSum", "cuMemcpyDtoH"]


@pytest.mark.parametrize("driver_file", ["libcuda.so.1", library("old_driver")], ids=["new", "old"])
def test_lookups_find_nothing_new_and_leave_errno_and_dlerror(driver_file, tmp_path):
    assert same_output(tmp_path / "recording", "probes", driver_file).startswith("cuInit 0")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["closed_driver", "unused_driver"])
def test_the_driver_may_be_closed_and_opened_again(name, tmp_path):
    same_output(tmp_path, name, library("old_driver"))
    assert calls(harness.report(tmp_path), "cuInit") == 3


def test_rtld_next_and_rtld_default_count_from_the_caller(tmp_path):
    assert run_plugin(tmp_path, "interposer", "local") == 100


@pytest.mark.unsanitized
@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize(
    ("plugin", "result", "seen"),
    [("own_variable", 100, 1), ("lazy_stub", 100, 1), ("linked", 100, 3)],
)
def test_a_library_is_seen_however_it_reaches_the_driver(plugin, result, seen, scope, tmp_path):
    for binding in BINDINGS:
        assert run_plugin(tmp_path, f"{plugin}_{binding}", scope) == result
        assert run_plugin(tmp_path, f"{plugin}_{binding}", scope, ["local", DRIVER]) == result
    assert calls(harness.report("--job", "all", tmp_path), "cuInit") == 2 * len(BINDINGS) * seen


@pytest.mark.unsanitized
@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize(("plugin", "result"), [("weak", 0), ("own_function", 142)])
def test_a_name_that_does_not_mean_the_driver_is_left_alone(plugin, result, scope, tmp_path):
    for binding in BINDINGS:
        for earlier in ([], ["local", DRIVER, "local", library("mock_cupti")]):
            assert run_plugin(tmp_path, f"{plugin}_{binding}", scope, earlier) == result
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("plugin", "earlier", "result"),
    [
        ("weak_now", ["global", DRIVER], 110),
        ("own_function_lazy", ["global", DRIVER], 102),
        ("underlinked", [], 100),
    ],
)
def test_a_driver_in_the_global_scope_is_found_and_seen(plugin, earlier, result, tmp_path):
    assert run_plugin(tmp_path, plugin, "local", earlier) == result
    assert calls(harness.report(tmp_path), "cuInit") == 1


EARLY_PROGRAM = """int cuInit(int), plugin(void);
    int (*volatile start)(int) = cuInit;
    __attribute__((constructor)) void early(void) { cuInit(0); }
    int main(void) { return start(0) + (start != cuInit) + plugin() - 100; }"""


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", ["-pie -fPIE -fno-plt -Wl,-z,now", "-no-pie -fno-PIE"])
def test_a_linked_program_is_seen_from_its_libraries_constructors_on(flags, tmp_path):
    libraries = library("linked_now"), harness.SIMULATOR / DRIVER
    program = compiled(tmp_path / "program", EARLY_PROGRAM, *flags.split(), *libraries)
    quiet = harness.environment(**QUICK, STALLBLAME_OUTPUT=tmp_path / "exec", STALLBLAME_REPORT=0)
    succeed(harness.EXEC_WRAPPER, program, env=quiet)
    succeed(program, env=preloaded(tmp_path / "bare"))
    harness.record(tmp_path / "run", program, env=QUICK)
    for way in ("exec", "bare", "run"):
        assert calls(harness.report(tmp_path / way), "cuInit") == 5, way


@pytest.mark.unsanitized
def test_a_program_built_for_gprof_is_seen_and_still_profiled(tmp_path):
    """It has its own __gmon_start__, by which the shim otherwise hears of libraries."""
    source = """#include <dlfcn.h>
        int cuInit(int) __attribute__((weak));
        int main(int count, char **words) {
            if (count == 1) return cuInit(0);
            return ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "plugin"))() - 100;
        }"""
    linked = compiled(
        tmp_path / "a", source, "-pg", "-ldl", "-Wl,--no-as-needed", harness.SIMULATOR / DRIVER
    )
    succeed(linked, env=preloaded(tmp_path / "linked"), cwd=tmp_path)
    assert calls(harness.report(tmp_path / "linked"), "cuInit") == 1
    assert (tmp_path / "gmon.out").stat().st_size
    host = compiled(tmp_path / "b", source, "-pg", "-ldl", "-rdynamic")
    succeed(host, library("linked_now"), env=preloaded(tmp_path / "opened"), cwd=tmp_path)
    assert calls(harness.report(tmp_path / "opened"), "cuInit") >= 2


def test_lookups_are_still_seen_where_the_drivers_symbols_cannot_be_changed(tmp_path):
    after = [library("no_protect")]
    same_output(tmp_path, "plugins", "local", library("own_variable_now"), after=after)
    result = harness.report(tmp_path)
    assert calls(result, "cuInit") == 1
    assert "libcuda" in notes(result)["passed-through"]


@pytest.mark.unsanitized
def test_a_shim_that_only_nvtx_has_opened_records_nothing(tmp_path):
    words = "plugins", "local", DRIVER, "local", harness.SHIM, "local", library("linked_lazy")
    succeed(LOADER, *words, env=harness.environment(**QUICK, STALLBLAME_OUTPUT=tmp_path))
    assert not list(tmp_path.iterdir())


def test_cupti_is_given_up_to_a_profiler_that_is_linked_against_it(tmp_path):
    settings = {"STALLBLAME_CUPTI": 1, "STALLBLAME_CUPTI_LIBRARY": library("mock_cupti")}
    assert same_output(tmp_path, "plugin_after_cuda", library("profiler"), **settings) == "100\n"
    assert "cupti-taken" in notes(harness.report(tmp_path))


@pytest.mark.parametrize("cupti", [0, 1])
@pytest.mark.parametrize(
    ("later_lookup", "message"),
    [([], "/no/such/library.so: cannot open"), (["cuInit"], "none"), (["gone"], "symbol: gone")],
)
def test_an_unread_dlerror_outlives_the_first_call(later_lookup, message, cupti, tmp_path):
    settings = {"STALLBLAME_CUPTI": cupti, "STALLBLAME_CUPTI_LIBRARY": library("mock_cupti")}
    lines = same_output(tmp_path, "unread_error", *later_lookup, **settings).splitlines()
    assert lines[0].endswith("undefined symbol: no_such_symbol")
    assert message in lines[1]
    assert lines[2] == "none"


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
@pytest.mark.unsanitized
def test_exceptions_work_in_a_library_that_a_c_host_loads_later(tmp_path):
    source, plugin = (
        harness.SOURCE / "tests/fixtures/harmless/plugins/throws.cpp",
        tmp_path / "throws.so",
    )
    succeed("c++", "-shared", "-fPIC", source, "-o", plugin, env=None)
    assert same_output(tmp_path, "plugin_after_cuda", plugin) == "100\n"


@pytest.mark.parametrize("name", PLAIN_PROGRAMS)
@pytest.mark.unsanitized
def test_a_program_without_cuda_behaves_the_same_and_leaves_no_file(name, tmp_path):
    if name != "python" and not shutil.which(name):
        pytest.skip(f"needs {name}")
    environments = harness.environment(), harness.environment(LD_PRELOAD=harness.SHIM)
    plain, under = (
        harness.execute(*PLAIN_PROGRAMS[name], env=e, cwd=tmp_path) for e in environments
    )
    assert plain.stdout
    assert (under.returncode, under.stdout, under.stderr) == (
        plain.returncode,
        plain.stdout,
        plain.stderr,
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.unsanitized
def test_asan_still_finds_a_programs_bug(tmp_path):
    source = "int cuInit(int); int main(int n) { char a[2] = {0}; return cuInit(0) + a[n + 1]; }"
    program = build_sanitized(tmp_path, "address", source)
    run = harness.record(tmp_path / "recording", program, exit_code=1)
    assert "stack-buffer-overflow" in run.text
    assert calls(run.json, "cuInit") == 1


@pytest.mark.unsanitized
def test_a_tsan_programs_threads_end_as_without_the_shim(tmp_path):
    source = """#include <pthread.h>
        int cuInit(int);
        void *work(void *unused) { cuInit(0); return unused; }
        int main() { pthread_t t; pthread_create(&t, 0, work, 0); return pthread_join(t, 0); }"""
    program = build_sanitized(tmp_path, "thread", source)
    if harness.execute(program).returncode:
        pytest.skip("TSan does not start on this kernel")
    assert calls(harness.record(tmp_path / "recording", program).json, "cuInit") == 1


@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("readelf"), reason="needs readelf")
def test_the_shim_needs_only_libc_and_little_thread_local_space():
    text = succeed("readelf", "-Wdl", harness.SHIM, env=None).stdout
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([a-z]+)", text))
    assert needed <= {"c", "dl", "pthread", "ld"}
    (size,) = re.findall(r"^\s*TLS(?:\s+\S+){4}\s+(\S+)", text, flags=re.M)
    assert int(size, 16) <= MAX_THREAD_LOCAL_BYTES


@pytest.mark.unsanitized
def test_code_that_is_loaded_where_other_code_was_is_unwound_afresh(tmp_path):
    same_output(tmp_path, "replaced_plugin", library("huge_frame"), library("big_frame"))
    stalls = [stall for stall in harness.report(tmp_path)["stalls"] if stall["call"] == "cuInit"]
    assert sum(stall["count"] for stall in stalls) == 2
    assert {stall["site"]["function"] for stall in stalls} == {"plugin"}


@pytest.mark.parametrize("settings", [{}, {"QUOTA_EAGER": 1}], ids=["lazy", "eager"])
def test_another_preloads_hook_stays_in_the_chain(tmp_path, settings):
    result = trial(tmp_path, "quota", after=[library("quota")], **settings)
    sites = [stall["site"] for stall in result["stalls"] if stall["call"] == "cuMemAlloc"]
    assert {"allocate", "trial_quota"} & {site["function"] for site in sites}
